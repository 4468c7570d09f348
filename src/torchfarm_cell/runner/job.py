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
    """One of the job's `targets`. None is the machine's own device."""
    is_gate: bool = False
    """It runs first, and if it fails nothing else runs on its target."""
    preload: list[str] = field(default_factory=list)
    """Modules that may be imported, in this order, once for all tasks that start alike."""
    preload_from: list[str] = field(default_factory=list)
    """Where a suite's own modules among those are found."""
    packages: list[str] = field(default_factory=list)
    """Those on the cell's axes."""

    @property
    def folder(self) -> str:
        """Each target has a copy of the tests. A task's paths start from there."""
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
    """More of the user's, for a real or simulated GPU alone."""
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
    """Importing its files changes nothing, and its tests tidy up after themselves or are marked `own_process`."""
    shares_its_process: bool = False


@dataclass
class Job(Record):
    tasks: list[Task]
    targets: dict[str, str]
    """What the device is told in order to be each target."""
    require_gpu: bool
    timeout: float
    memory: int | None
    collect: list[str]
    """Patterns of the files that tests leave."""


def as_default_paths(paths: list[str]) -> list[str]:
    """Arguments with which pytest starts from these paths, unless it is given others."""
    return ["-o", f"testpaths={shlex.join(map(glob.escape, paths))}"] if paths else []
