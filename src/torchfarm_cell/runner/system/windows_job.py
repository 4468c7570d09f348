"""A job object of Windows: a process and all below it, which end when the job's owner does, however that ends."""

from __future__ import annotations

import ctypes
import subprocess
import sys
import time
from ctypes import wintypes
from typing import Any, Sequence

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_CREATE_SUSPENDED = 0x4
_PROCESS_ID_LIST = 3
_EXTENDED_LIMITS = 9
_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # or a crash would wait behind a dialog
_KILL_ON_JOB_CLOSE = 0x2000
_QUERY_AND_READ = 0x1010
_MOST_PROCESSES = 4096
_ENDING_SECONDS = 5


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _ProcessIds(ctypes.Structure):
    """JOBOBJECT_BASIC_PROCESS_ID_LIST."""

    _fields_ = (("assigned", wintypes.DWORD), ("listed", wintypes.DWORD), ("ids", ctypes.c_size_t * _MOST_PROCESSES))


class _Memory(ctypes.Structure):
    """PROCESS_MEMORY_COUNTERS."""

    _fields_ = (
        ("size_and_faults", wintypes.DWORD * 2),
        ("peak_resident", ctypes.c_size_t),
        ("resident", ctypes.c_size_t),
        ("pools", ctypes.c_size_t * 4),
        ("private", ctypes.c_size_t),
        ("peak_private", ctypes.c_size_t),
    )


def call(function: str, *arguments: object) -> int:
    """Calls kernel32, and raises its error. Windows keeps every handle within a C int."""
    answer: int = getattr(_kernel, function)(*arguments)
    if not answer:
        raise ctypes.WinError(ctypes.get_last_error())
    return answer


class Job:
    def __init__(self, command: Sequence[Any] | str, own_console: bool = True, **options: Any) -> None:
        """Starts the command. With `own_console` it gets a hidden one, so Ctrl-C passes neither to it nor from it."""
        self._handle = call("CreateJobObjectW", None, None)
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        call("SetInformationJobObject", self._handle, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        # It starts only once it is in the job, since a venv's python.exe has a child at once.
        flags = _CREATE_SUSPENDED | (subprocess.CREATE_NO_WINDOW if own_console else 0)
        self.process = subprocess.Popen(command, creationflags=flags, **options)
        process = int(self.process._handle)  # type: ignore[attr-defined]
        try:
            call("AssignProcessToJobObject", self._handle, process)
        except OSError:
            self.process.kill()
            raise
        ctypes.WinDLL("ntdll").NtResumeProcess(process)  # subprocess has closed the thread's handle

    def __del__(self) -> None:
        _kernel.CloseHandle(self._handle)

    def memory(self) -> int:
        return sum(map(_memory_of, self._members()))

    def end(self) -> None:
        """Ends the job's processes and waits for them, since their files cannot be removed until then."""
        call("TerminateJobObject", self._handle, 1)
        deadline = time.monotonic() + _ENDING_SECONDS
        while self._members() and time.monotonic() < deadline:
            time.sleep(0.005)

    def _members(self) -> list[int]:
        found = _ProcessIds()
        _kernel.QueryInformationJobObject(
            self._handle, _PROCESS_ID_LIST, ctypes.byref(found), ctypes.sizeof(found), None
        )
        return list(found.ids[: found.listed])


def _memory_of(pid: int) -> int:
    """Returns the bytes that a process uses, without mapped files (not private) or reservations (not resident)."""
    counters = _Memory()
    if process := _kernel.OpenProcess(_QUERY_AND_READ, False, pid):  # it may have ended
        _kernel.K32GetProcessMemoryInfo(process, ctypes.byref(counters), ctypes.sizeof(counters))
        _kernel.CloseHandle(process)
    return int(min(counters.resident, counters.private))
