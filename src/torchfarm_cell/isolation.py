"""Runs a function in a forked process, so that nothing it does can hurt the caller."""

from __future__ import annotations

import contextlib
import faulthandler
import json
import math
import os
import select
import signal
import sys
import time
import traceback
from dataclasses import dataclass
from typing import Any, Callable, Dict, NoReturn

from torchfarm_cell import procfs
from torchfarm_cell.simulator import playing

Message = Dict[str, Any]
Send = Callable[[Message], None]

OUTPUT_KEPT = 30_000
_MEMORY_POLL_SECONDS = 0.2


@dataclass
class ProcessLimits:
    """The clock restarts with each message, and the receiver of a message may change the limits."""

    seconds: float = math.inf
    memory: float = math.inf


@dataclass
class ProcessEnding:
    status: str
    """`crashed` or `timeout`: what to call it if the work was not finished."""
    message: str
    output: str
    exit_code: int | None = None
    """None if the process was killed."""
    simulator_notes: str = ""


class Channel:
    """Sends messages to the watching process. A test's own forks send nothing."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.file = open(descriptor, "w", closefd=False)  # noqa: SIM115
        self.owner = os.getpid()
        # Bound now, since a test may patch them.
        self.getpid = os.getpid
        self.dumps = json.dumps

    def __call__(self, message: Message) -> None:
        if self.getpid() == self.owner:
            self.file.write(self.dumps(message) + "\n")
            self.file.flush()


def isolate(work: Callable[[Channel], None], receive: Send, limits: ProcessLimits) -> ProcessEnding:
    """`receive` gets each message that `work` sends. No process that `work` started is left afterwards."""
    procfs.adopt_orphans()
    spare = procfs.descendants() if procfs.has_children() else {}
    oom_kills = procfs.oom_kills()
    messages, messages_in = os.pipe()
    output, output_in = os.pipe()
    earlier_notes = playing.notes()
    _flush()
    pid = _fork()
    if pid == 0:
        os.close(messages)
        os.close(output)
        _be_the_child(work, messages_in, output_in)
    os.close(messages_in)
    os.close(output_in)
    watch = _Watch(pid, messages, output, receive)
    try:
        status, message = watch.until_the_end(limits, spare)
    finally:
        procfs.end_descendants(spare)
    watch.drain()
    if "SIGKILL" in message and procfs.oom_kills() > oom_kills:
        message = "out of memory: killed by the kernel at the container's memory limit"
    simulator_notes = playing.notes()
    playing.forget_notes_after(earlier_notes)
    return ProcessEnding(status, message, watch.output.decode(errors="replace"), watch.exit_code, simulator_notes)


def _fork() -> int:
    return playing.fork() if playing.can_fork_after_cuda() else os.fork()


def _flush() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a test may have closed or replaced it
            stream.flush()


def _be_the_child(work: Callable[[Channel], None], messages: int, output: int) -> NoReturn:
    code = 1
    try:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        os.dup2(output, 1)
        os.dup2(output, 2)
        faulthandler.enable(2)
        faulthandler.register(signal.SIGUSR2, 2)
        work(Channel(messages))
        code = 0
    except BaseException:
        traceback.print_exc()
    finally:
        _flush()
        os._exit(code)


class _Watch:
    def __init__(self, pid: int, messages: int, output: int, receive: Send) -> None:
        self.pid = pid
        self.messages = messages
        self.open = [messages, output]
        self.receive = receive
        self.output = b""
        self.exit_code: int | None = None
        self.partial_line = b""
        self.last_message = time.monotonic()

    def until_the_end(self, limits: ProcessLimits, spare: dict[int, int]) -> tuple[str, str]:
        """The status and the message of its ending."""
        polled = time.monotonic()
        while True:
            is_exiting = self.messages not in self.open
            self._read(wait=0.002 if is_exiting else 0.05)
            ended, status = os.waitpid(self.pid, os.WNOHANG)
            if ended and os.WIFSIGNALED(status):
                return "crashed", f"killed by {_describe_signal(os.WTERMSIG(status))}"
            if ended:
                self.exit_code = os.WEXITSTATUS(status)
                return "crashed", f"the process exited with code {self.exit_code} before the test ended"
            if time.monotonic() - self.last_message > limits.seconds:
                os.kill(self.pid, signal.SIGUSR2)  # prints where it hangs
                time.sleep(0.1)
                return "timeout", f"no result within {limits.seconds:g} s"
            if limits.memory < math.inf and time.monotonic() - polled > _MEMORY_POLL_SECONDS:
                polled = time.monotonic()
                if procfs.uses_more_than(limits.memory, spare):
                    return "crashed", f"out of memory: used more than the limit of {limits.memory / 1e9:.3g} GB"

    def drain(self) -> None:
        while self.open and self._read(0):
            pass
        for descriptor in self.open:
            os.close(descriptor)

    def _read(self, wait: float) -> bool:
        ready = select.select(self.open, [], [], wait)[0]
        for descriptor in ready:
            data = os.read(descriptor, 1 << 20)
            if not data:
                self.open.remove(descriptor)
                os.close(descriptor)
            elif descriptor == self.messages:
                self._deliver(data)
            else:
                self.output = (self.output + data[-OUTPUT_KEPT:])[-OUTPUT_KEPT:]
        return bool(ready)

    def _deliver(self, data: bytes) -> None:
        *lines, self.partial_line = (self.partial_line + data).split(b"\n")
        for line in lines:
            self.receive(json.loads(line))
            self.last_message = time.monotonic()


def _describe_signal(number: int) -> str:
    try:
        name = signal.Signals(number).name
    except ValueError:  # a real-time signal
        name = f"signal {number}"
    return f"{name} ({signal.strsignal(number)})"
