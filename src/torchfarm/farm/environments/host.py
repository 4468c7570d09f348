"""What this machine has: cores, memory and GPUs."""

import os
import shutil
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from torchfarm.support.processes import run_briefly

GPU_QUERY = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
SHARE_OF_MEMORY = 0.8
"""The share of the memory that all tests together may use."""
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def cores() -> int:
    """Returns the number of cores, within a container's or a batch job's share."""
    if not hasattr(os, "sched_getaffinity"):  # Windows and macOS
        return os.cpu_count() or 1
    count = len(os.sched_getaffinity(0))
    with suppress(OSError, ValueError):
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text("ascii").split())
        count = min(count, max(1, quota // period))
    return count


def memory() -> int:
    total = psutil.virtual_memory().total
    for limit in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):
            total = min(total, int(Path(limit).read_text("ascii")))
    return total


@cache
def gpus() -> str:
    """Returns a line for each GPU with its driver, or an empty string if there is none."""
    if not shutil.which(GPU_QUERY[0]):
        return ""
    answer = run_briefly(GPU_QUERY)
    if answer.returncode:
        return ""
    return answer.stdout.decode().strip()
