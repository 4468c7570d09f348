"""Controls a child process and its descendants with what any POSIX system has: a process group, and `ps`. macOS runs on
this."""

from __future__ import annotations

import contextlib
import functools
import os
import signal
import socket
import subprocess
from typing import Any, Callable

from torchfarm_cell.runner.system import posix
from torchfarm_cell.runner.system.posix import ending_of

__all__ = ["Child", "capture_sharer", "ending_of", "print_stacks_when_asked"]

_LIST_PROCESSES = ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "rss="]


class Child:
    """A process group. Its command gets one more argument, for `capture_sharer` and `print_stacks_when_asked`."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self._captures, self._far_end = socket.socketpair(type=socket.SOCK_DGRAM)
        link = self._far_end.fileno()
        self.process = subprocess.Popen([*command, str(link)], pass_fds=[link], start_new_session=True, **options)

    def ask_for_stacks(self) -> None:
        posix.ask_for_stacks(self.process.pid)

    def memory(self) -> int:
        return sum(self._members().values())

    def end(self) -> None:
        for pid in [*self._members(), -self.process.pid]:
            with contextlib.suppress(ProcessLookupError, PermissionError):  # macOS refuses if only zombies are left
                os.kill(pid, signal.SIGKILL)

    def take_captures(self) -> list[int]:
        with self._captures, self._far_end:
            return posix.received_captures(self._captures)

    def _members(self) -> dict[int, int]:
        """Returns the resident bytes by process id. It misses a process that left the group and lost its parent."""
        listing = subprocess.run(_LIST_PROCESSES, stdout=subprocess.PIPE, check=True).stdout
        rows = [tuple(map(int, line.split())) for line in listing.splitlines()]
        found: dict[int, int] = {}
        while True:
            below = {
                pid: kib * 1024 for pid, parent, group, kib in rows if group == self.process.pid or parent in found
            }
            if below == found:
                return found
            found = below


def capture_sharer(link: str) -> Callable[[], None]:
    os.set_inheritable(int(link), False)
    return functools.partial(posix.send_captures, int(link))


def print_stacks_when_asked(link: str, errors: int) -> None:
    posix.print_stacks_when_asked(errors)
