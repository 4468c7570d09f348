"""Runs and times whole commands, and prints the rows of the farm's benchmark."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import psutil

REPEATS = 3


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the command and all its children."""
    memory: float
    """The most that the command's own process held."""

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s ({self.cpu_seconds:.1f} s of CPU)"


def run(folder: Path, arguments: list[str], python: str = sys.executable, **variables: str) -> Timing:
    """Runs a module in the folder, and leaves its output in `last.log` there."""
    dropped = ("PYTHONDONTWRITEBYTECODE", "UV_CACHE_DIR", "PYTHONPATH")
    env = {name: value for name, value in os.environ.items() if name not in dropped} | variables
    started, cpu_before, memory = time.perf_counter(), _cpu_of_children(), 0
    with (folder / "last.log").open("w") as log:
        process = psutil.Popen([python, "-m", *arguments], cwd=folder, env=env, stdout=log, stderr=log)
        while process.poll() is None:
            memory = max(memory, process.memory_info().rss)
            time.sleep(0.01)
    if process.returncode:
        sys.exit(f"{subprocess.list2cmdline(arguments)} failed:\n{(folder / 'last.log').read_text()}")
    return Timing(time.perf_counter() - started, _cpu_of_children() - cpu_before, memory)


def torchfarm(folder: Path, *arguments: str, **variables: str) -> Timing:
    """Runs this checkout's torchfarm, with its home in the folder."""
    source = str(Path(__file__).resolve().parents[1] / "src")
    return run(folder, ["torchfarm", *arguments], TORCHFARM_HOME=str(folder / ".farm"), PYTHONPATH=source, **variables)


def state_of(folder: Path) -> Path:
    """Returns where `torchfarm` keeps its state for the folder."""
    return folder / ".farm/farm-1"


def median(timings: Iterable[Timing]) -> Timing:
    return Timing(*map(statistics.median, zip(*timings, strict=True)))


def show(case: str, ours: Timing, peer: str, theirs: Timing, ratio: str = "") -> None:
    ratio = ratio or f"{theirs.seconds / ours.seconds:.1f}× faster"
    print(f"| {case} | {ours} | {peer}: {theirs} | {ratio} |", flush=True)


def _cpu_of_children() -> float:
    times = os.times()
    return times.children_user + times.children_system
