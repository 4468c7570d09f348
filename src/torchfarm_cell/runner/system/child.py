"""The child's side of `isolate`, on any system."""

from __future__ import annotations

import contextlib
import faulthandler
import os
import sys
from typing import IO, Callable

from torchfarm_cell.runner.events import Event
from torchfarm_cell.runner.records import encode

# Not `-m`, with which a project's tokenize.py or random.py would take the place of Python's own.
_START = """
import sys
sys.path[:] = filter(None, sys.path)
from {} import resume
sys.exit(resume(*sys.argv[1:]))
"""


def new_interpreter(module: str, *arguments: object) -> list[str]:
    """The command that calls the module's `resume`."""
    return [sys.executable, "-c", _START.format(module), *map(str, arguments)]


class FileChannel:
    """Sends each event as a line. A test's own forks send nothing."""

    def __init__(self, events: IO[str], share_capture: Callable[[], None]) -> None:
        self.file = events
        self._share_capture = share_capture
        self.owner = os.getpid()
        self.getpid = os.getpid  # a test may patch it
        self.errors = os.dup(2)  # pytest may redirect it
        faulthandler.enable(self.errors)

    def send(self, event: Event) -> None:
        if self.getpid() == self.owner:
            self.file.write(encode(event) + "\n")
            self.file.flush()

    def share_capture(self) -> None:
        self._share_capture()


def flush_output() -> None:
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(Exception):  # a test may have closed or replaced it
            stream.flush()
