"""What the farm asks of the runner."""

from __future__ import annotations

import glob
import shlex
from dataclasses import dataclass, field

from torchfarm_cell.runner.records import Record

COLLECTED = "collected"
"""The folder of the job that takes the files which tests leave."""


@dataclass
class Task(Record):
    number: int = 0
    target: str | None = None
    """One of the job's `targets`, or None for the machine's own device."""
    is_gate: bool = False
    """Whether this task runs first, and by failing keeps all others from running on its target."""
    preload: list[str] = field(default_factory=list)
    """Modules that may be imported, in this order, once for all tasks that start alike."""
    preload_from: list[str] = field(default_factory=list)
    """The folders in which to find the suite's own modules among `preload`."""
    packages: list[str] = field(default_factory=list)
    """The packages on the cell's axes."""

    @property
    def folder(self) -> str:
        """The folder with this target's copy of the tests, to which the task's paths are relative."""
        return self.target or "."


class Probes(Task):
    """Imports each package that no test has imported."""


@dataclass
class Session(Task):
    """A run of pytest."""

    tree: str = ""
    """The copy of the project."""
    cwd: str = ""
    paths: list[str] = field(default_factory=list)
    """What pytest collects unless the user names other paths. Without any, it has defaults of its own."""
    user_arguments: list[str] = field(default_factory=list)
    gpu_arguments: list[str] = field(default_factory=list)
    """More of the user's arguments, which apply only on a real or simulated GPU."""
    suites: dict[str, list[str]] = field(default_factory=dict)
    """The suites that it runs, with the packages that each requires."""
    folders: dict[str, str] = field(default_factory=dict)
    """The suite of each folder that has one, whether it runs or not."""
    files: dict[str, str] = field(default_factory=dict)
    """The test files that it answers for, each with its suite."""
    only_its_files: bool = False
    ignored: list[str] = field(default_factory=list)
    """Test files that have sessions of their own."""
    foreign: list[str] = field(default_factory=list)
    """Other suites' files, and the matrix. The farm is told if a test reads one."""
    process_per_test: bool = False
    runs_exit_handlers: bool = True
    may_share_a_process: bool = False
    """Whether importing its files changes nothing, and its tests tidy up or are marked `own_process`."""
    shares_its_process: bool = False


@dataclass
class Job(Record):
    tasks: list[Task]
    targets: dict[str, str]
    """The description to give `Device.become`, by target."""
    require_gpu: bool
    timeout: float
    memory: int | None
    collect: list[str]
    """Patterns of the files that tests leave."""


def as_default_paths(paths: list[str]) -> list[str]:
    """Arguments with which pytest starts from these paths, unless it is given others."""
    return ["-o", f"testpaths={shlex.join(map(glob.escape, paths))}"] if paths else []
