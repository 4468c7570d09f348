"""What the farm asks of a backend. Nothing else knows whether a cell is a venv or a container."""

import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from torchfarm.facts.locks import Lock
from torchfarm.farm.resolve.uv import Uv


@dataclass(frozen=True)
class Needs:
    """The bytes that a cell takes on disk, by the name of each piece. Cells share pieces by name."""

    pieces: dict[str, int]
    """The pieces that are on disk while the cell is open, and are kept for others afterwards."""
    while_making: dict[str, int] = field(default_factory=dict)
    """The extra room that some pieces take until they are stored. One is made at a time."""


@dataclass(frozen=True)
class Recipe:
    lock: Lock
    uv: Uv
    wheels: Mapping[str, Path] = field(default_factory=dict)
    """The wheel files by name, for the pins that do not come from an index as wheels."""
    compiler: bool = False
    """Whether the environment is for building a package."""


@dataclass(frozen=True)
class Job:
    """A call of the cell's Python in a folder, which it may change."""

    folder: Path
    arguments: list[str]
    python_path: list[str]
    """The folders for PYTHONPATH, relative to `folder`, as `tools` and `output` are."""
    variables: Mapping[str, str]
    tools: str | None = None
    """A subfolder that goes on PATH."""
    output: str | None = None
    """A subfolder that the job fills and the caller reads."""


class Runs(Protocol):
    def run(self, job: Job, on_line: Callable[[str], None]) -> int: ...


class Environment(Runs, Protocol):
    def shell(self, job: Job) -> int: ...

    def is_intact(self) -> bool:
        """Whether its packages are still as they were installed."""


class Backend(Protocol):
    """Makes environments, out of pieces on disk that it can drop and make again, such as wheels or image layers."""

    name: str
    limits_memory: bool
    """Whether it holds tests to the memory limit by itself."""

    def identity(self, python: str) -> str:
        """Names all that decides an outcome besides the lock: the interpreter, the system, the GPU."""

    def open(self, recipe: Recipe) -> AbstractContextManager[Environment]: ...

    def needs(self, lock: Lock) -> Needs: ...

    def stored(self) -> dict[str, int]:
        """The pieces that are on disk now, those best dropped first."""

    def drop(self, pieces: Iterable[str]) -> None: ...


def without_source_builds(lock: Lock) -> Lock:
    """Returns the lock of the environment in which this lock's source builds run."""
    return Lock(python=lock.python, pins=tuple(pin for pin in lock.pins if not pin.source))


def python_variables(job: Job, folder: Path) -> dict[str, str]:
    """Returns the variables that every backend sets for a job in `folder`. The job's PYTHONPATH follows ours."""
    python_path = [str(folder / entry) for entry in job.python_path]
    if job.variables.get("PYTHONPATH"):
        python_path.append(job.variables["PYTHONPATH"])
    own = {"TMPDIR": str(folder / "tmp")}
    if sys.platform == "win32":  # there a pipe would get the code page, where a console takes any text
        own |= {"TEMP": own["TMPDIR"], "TMP": own["TMPDIR"], "PYTHONIOENCODING": "utf-8"}
    return {**own, **job.variables, "PYTHONPATH": os.pathsep.join(python_path)}
