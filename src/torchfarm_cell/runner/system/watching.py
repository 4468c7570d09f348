"""The parent's side of `isolate`, on any system."""

from __future__ import annotations

import math
import os
import stat
import time
from typing import Callable, Iterable

from torchfarm_cell.runner.events import Send
from torchfarm_cell.runner.records import decode
from torchfarm_cell.runner.system.records import Ending, Limits

_OUTPUT_KEPT = 30_000
_START_KEPT = 1000
_MEMORY_POLL_SECONDS = 0.2


class Watch:
    """Passes a process's events on, keeps the start and the end of its output, and tells when it is over a limit."""

    def __init__(self, receive: Send, limits: Limits) -> None:
        self.receive = receive
        self.limits = limits
        self.output = b""
        self.partial_line = b""
        self.last_event = self.last_poll = time.monotonic()

    def add_events(self, data: bytes) -> None:
        *lines, self.partial_line = (self.partial_line + data).split(b"\n")
        for line in lines:
            self.receive(decode(line.decode()))
            self.last_event = time.monotonic()

    def add_output(self, data: bytes) -> None:
        self.output += data
        if len(self.output) > _OUTPUT_KEPT:
            self.output = self.output[:_START_KEPT] + b"\n[...]\n" + self.output[2 * _START_KEPT - _OUTPUT_KEPT :]

    def overrun(self, ask_for_stacks: Callable[[], None], uses_more_than: Callable[[float], bool]) -> Ending | None:
        limits = self.limits
        if time.monotonic() - self.last_event > limits.seconds:
            ask_for_stacks()
            return Ending("timeout", f"no result within {limits.seconds:g} s")
        if limits.memory < math.inf and time.monotonic() - self.last_poll > _MEMORY_POLL_SECONDS:
            self.last_poll = time.monotonic()
            if uses_more_than(limits.memory):
                return Ending("crashed", f"out of memory: used more than the limit of {limits.memory / 1e9:.3g} GB")
        return None


def exited(code: int) -> Ending:
    return Ending("crashed", f"the process exited with code {code} before the test ended", code)


def last_captured(descriptors: Iterable[int]) -> str | None:
    """Returns the end of each of pytest's captures that is a file, and closes all the descriptors."""
    tails = []
    for descriptor in descriptors:
        status = os.fstat(descriptor)
        if stat.S_ISREG(status.st_mode):
            os.lseek(descriptor, max(0, status.st_size - _OUTPUT_KEPT), os.SEEK_SET)
            tails.append(os.read(descriptor, _OUTPUT_KEPT))
        os.close(descriptor)
    return b"".join(tails).decode(errors="replace") if tails else None
