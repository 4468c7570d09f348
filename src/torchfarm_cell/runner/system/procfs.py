"""What Linux tells about this process and those below it."""

from __future__ import annotations

import contextlib
import ctypes
import glob
import os
import re
import signal
from typing import Collection

_PR_SET_CHILD_SUBREAPER = 36
_OOM_COUNTERS = ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control")


def adopt_orphans() -> None:
    """Makes this process the parent of daemons that a test leaves behind, so that they can be found and ended."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _read(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:  # the process has ended
        return b""


def descendants(spare: Collection[int] = ()) -> dict[int, int]:
    """The resident bytes of each process below this one, leaving out `spare` and all below them."""
    page_size = os.sysconf("SC_PAGE_SIZE")
    children: dict[int, dict[int, int]] = {}
    for pid in map(int, filter(str.isdigit, os.listdir("/proc"))):
        # The fields of proc_pid_stat(5) after the command's name, which may itself hold spaces and brackets.
        fields = _read(f"/proc/{pid}/stat").rpartition(b")")[2].split()
        if fields and pid not in spare:
            parent, resident_pages = int(fields[1]), int(fields[21])
            children.setdefault(parent, {})[pid] = resident_pages * page_size
    found = {}
    parents = [os.getpid()]
    while parents:
        below = children.pop(parents.pop(), {})
        found.update(below)
        parents.extend(below)
    return found


def has_children() -> bool:
    """Tells whether this process has any child, which is far cheaper than listing `descendants`."""
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


def end_descendants(spare: Collection[int] = ()) -> None:
    while has_children() and (victims := descendants(spare)):
        for pid in victims:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        for pid in victims:
            with contextlib.suppress(ChildProcessError):
                os.waitpid(pid, 0)


def uses_more_than(limit: float, spare: Collection[int]) -> bool:
    resident = descendants(spare)
    return sum(resident.values()) > limit and sum(map(_proportional_memory, resident)) > limit


def _proportional_memory(pid: int) -> int:
    """Resident bytes with shared pages split among their users, so forked workers do not count many times.

    Mapped files, such as CUDA's libraries, do not count: the kernel drops them when it needs the room.
    """
    sizes = dict(re.findall(rb"^(Pss\w*):\s+(\d+)", _read(f"/proc/{pid}/smaps_rollup"), re.MULTILINE))
    return (int(sizes.get(b"Pss", 0)) - int(sizes.get(b"Pss_File", 0))) * 1024


def oom_kills() -> int:
    """How often the kernel has killed for memory in this container."""
    found = re.search(rb"^oom_kill (\d+)", b"".join(map(_read, _OOM_COUNTERS)), re.MULTILINE)
    return int(found[1]) if found else 0


def volunteer_for_oom_kill() -> None:
    with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as file:
        file.write("1000")


def has_opened_a_gpu() -> bool:
    return any(os.path.realpath(link).startswith("/dev/nvidia") for link in glob.glob("/proc/self/fd/*"))


def thread_count() -> int:
    return len(os.listdir("/proc/self/task"))
