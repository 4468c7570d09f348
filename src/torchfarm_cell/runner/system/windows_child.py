"""Controls a child process and its descendants on Windows, through an event and a pipe of the parent's."""

from __future__ import annotations

import _thread
import ctypes
import faulthandler
import os
import sys
import time
from typing import Any, Callable

from torchfarm_cell.runner.system.records import Ending
from torchfarm_cell.runner.system.watching import exited

assert sys.platform == "win32"

import _winapi  # noqa: E402
import msvcrt  # noqa: E402

from torchfarm_cell.runner.system.windows_job import Job, call  # noqa: E402

# A crash's exit code is its NTSTATUS.
_CRASHES = {
    0x80000003: "breakpoint",
    0x80000100: "unimplemented function",
    0xC0000005: "access violation",
    0xC000001D: "illegal instruction",
    0xC0000094: "division by zero",
    0xC00000FD: "stack overflow",
    0xC0000135: "DLL not found",
    0xC0000139: "entry point not found",
    0xC0000374: "heap corruption",
    0xC0000409: "abort",
    0xE06D7363: "uncaught C++ exception",
}
_ERRORS = range(0xC0000000, 0xC1000000)


class Child(Job):
    """A child in a job. Its command gets one more argument, for `capture_sharer` and `print_stacks_when_asked`."""

    def __init__(self, command: list[str], **options: Any) -> None:
        self._asking = call("CreateEventW", None, False, False, None)
        self._captures, self._far_end = os.pipe()
        link = f"{os.getpid()} {self._asking} {msvcrt.get_osfhandle(self._far_end)}"
        super().__init__([*command, link], **options)

    def ask_for_stacks(self) -> None:
        call("SetEvent", self._asking)
        time.sleep(0.3)

    def take_captures(self) -> list[int]:
        _winapi.CloseHandle(self._asking)
        os.close(self._far_end)
        with open(self._captures, "rb") as file:
            return [msvcrt.open_osfhandle(int(handle), os.O_RDONLY) for handle in file.read().split()]


def ending_of(code: int) -> Ending:
    if code in _CRASHES or code in _ERRORS:
        return Ending("crashed", f"killed by 0x{code:08X} ({_CRASHES.get(code, 'an exception of Windows')})")
    return exited(code)


def capture_sharer(link: str) -> Callable[[], None]:
    """Returns a function that copies the handles of stdout and stderr into the parent, and sends it their numbers."""
    pid, _, pipe = map(int, link.split())

    def share() -> None:
        parent, own = _process(pid), _winapi.GetCurrentProcess()
        handles = [_copied(msvcrt.get_osfhandle(stream), own, parent) for stream in (1, 2)]
        with open(msvcrt.open_osfhandle(_copied(pipe, parent, own), os.O_WRONLY), "w", encoding="ascii") as file:
            print(*handles, file=file)

    return share


def print_stacks_when_asked(link: str, errors: int) -> None:
    """Starts a thread that prints the stacks on request, as Windows has no signal for that.

    It cannot answer while a hang holds the interpreter's lock.
    """
    pid, event, _ = map(int, link.split())
    asking = _copied(event, _process(pid), _winapi.GetCurrentProcess())
    wait = ctypes.WinDLL("kernel32").WaitForSingleObject

    def answer() -> None:
        wait(asking, -1)
        faulthandler.dump_traceback(errors)

    _thread.start_new_thread(answer, ())  # not `threading`, where tests would count it


def _process(pid: int) -> int:
    return _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid)


def _copied(handle: int, source: int, target: int) -> int:
    return _winapi.DuplicateHandle(source, handle, target, 0, False, _winapi.DUPLICATE_SAME_ACCESS)
