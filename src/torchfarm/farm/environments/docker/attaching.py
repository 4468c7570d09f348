"""Connects this terminal, or these pipes, to a command in a container."""

import io
import os
import shutil
import signal
import socket
import sys
import termios
import threading
import tty
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

from docker.utils.socket import STDERR, frames_iter


def wants_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def relay(channel: Any, resize: Callable[[int, int], None]) -> None:
    """Relays input and output until the command's output ends. `channel` is the SDK's, for `socket=True`."""

    def send_size(*_: object) -> None:
        columns, lines = shutil.get_terminal_size()
        resize(lines, columns)

    with ExitStack() as stack:
        connection = channel
        if isinstance(channel, io.RawIOBase):  # without TLS it is a file that only reads, on top of the socket
            connection = stack.enter_context(socket.socket(fileno=os.dup(channel.fileno())))
        connection.settimeout(None)
        if wants_terminal():
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0, termios.TCSANOW)
            signal.signal(signal.SIGWINCH, send_size)
            send_size()
        threading.Thread(target=_send_input, args=(connection,), daemon=True).start()
        for stream, data in frames_iter(channel, wants_terminal()):  # type: ignore[no-untyped-call]
            output = sys.stderr.buffer if stream == STDERR else sys.stdout.buffer
            output.write(data)
            output.flush()


def _send_input(connection: socket.socket) -> None:
    with suppress(OSError):
        while data := os.read(0, 4096):
            connection.sendall(data)
        connection.shutdown(socket.SHUT_WR)
