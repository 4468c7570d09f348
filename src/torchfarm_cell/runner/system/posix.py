"""What Linux and macOS share: signals, and open files that pass between processes."""

from __future__ import annotations

import array
import faulthandler
import os
import signal
import socket
import time

from torchfarm_cell.runner.system.records import Ending
from torchfarm_cell.runner.system.watching import exited

_STREAMS = array.array("i", [1, 2])


def ending_of(code: int) -> Ending:
    """Describes how a process ended from its return code, which is negative for a signal."""
    if code >= 0:
        return exited(code)
    try:
        name = signal.Signals(-code).name
    except ValueError:  # a real-time signal
        name = f"signal {-code}"
    return Ending("crashed", f"killed by {name} ({signal.strsignal(-code)})")


def print_stacks_when_asked(errors: int) -> None:
    faulthandler.register(signal.SIGUSR2, errors)


def ask_for_stacks(pid: int) -> None:
    os.kill(pid, signal.SIGUSR2)
    time.sleep(0.1)


def send_captures(descriptor: int) -> None:
    with socket.socket(fileno=os.dup(descriptor)) as sender:
        sender.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, _STREAMS)])


def received_captures(receiver: socket.socket) -> list[int]:
    descriptors = array.array("i")
    try:
        _, attached, _, _ = receiver.recvmsg(1, socket.CMSG_SPACE(len(_STREAMS.tobytes())), socket.MSG_DONTWAIT)
    except BlockingIOError:
        return []
    _level, _kind, data = attached[0]
    descriptors.frombytes(data)
    return list(descriptors)
