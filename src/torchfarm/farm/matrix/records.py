"""A matrix and its cells."""

from dataclasses import dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import Literal

from torchfarm.farm.matrix.values import Value, ValueKind
from torchfarm.support.system import IS_LINUX
from torchfarm.support.yaml import Place, YamlFile

Axes = dict[str, list[Value]]
Rule = dict[str, list[Value]]
"""An entry of `exclude`."""
Isolation = Literal["test", "session"]


@dataclass(frozen=True)
class Block:
    packages: list[str]
    """Requirement lines, the matrix's own included. A local project is `-e file:///path[extras]`."""
    place: Place = ()
    axes: Axes = field(default_factory=dict)
    name: str | None = None
    force: bool = False
    prerelease: bool = False
    from_source: list[str] = field(default_factory=list)
    as_of: date | None = None
    indexes: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    """The environment variables as typed: `${NAME}` is filled in only when a cell runs."""
    simulate_gpus: tuple[str, ...] = ()
    resolve_for: tuple[str, ...] = ()
    build_constraints: tuple[str, ...] = ()
    """The block's own build constraints, the matrix's and those of the local projects."""
    cpu: bool = True
    """Whether its cells run on a CPU too, and not on their GPUs alone."""
    gpu_args: tuple[str, ...] = ()
    """More arguments for pytest, on a real or simulated GPU."""

    @property
    def has_files_or_links(self) -> bool:
        """Whether `packages` names anything but releases on an index."""
        return any("://" in line for line in self.packages)


@dataclass(frozen=True)
class Matrix:
    document: YamlFile
    folder: Path
    suites: list[Path]
    files: list[Path]
    leave_out: list[Path]
    profiles: dict[str, list[Block]]
    exclude: list[Rule]
    isolation: Isolation
    """How the user's suites run: in a process for each test, or in one pytest session for all."""
    record_contents: bool


@dataclass(frozen=True)
class Cell:
    id: str
    profile: str
    values: dict[str, Value]
    block: Block
    simulate_gpus: tuple[str, ...] = ()
    """The architectures on which it runs too."""
    resolve_for: tuple[str, ...] = ()
    """The other systems for which it is resolved, and not run."""

    @property
    def requested(self) -> dict[str, str]:
        return {name: value.text for name, value in self.values.items()}

    @property
    def python(self) -> str:
        return self.values["python"].text

    def axes_of_kind(self, kind: ValueKind) -> list[str]:
        return [name for name, value in self.values.items() if value.kind == kind]

    def with_packages(self, lines: list[str]) -> "Cell":
        return replace(self, block=replace(self.block, packages=lines))

    def on_gpus(self, simulated: tuple[str, ...] | None) -> "Cell":
        """Replaces its simulated GPUs, unless `simulated` is None."""
        return self if simulated is None else replace(self, simulate_gpus=simulated)

    def on_this_system(self) -> "Cell":
        """Drops the simulated GPUs and the other systems unless this is Linux, since both need a lock for Linux."""
        return self if IS_LINUX else replace(self, simulate_gpus=(), resolve_for=())

    def without_source_builds(self) -> "Cell":
        return replace(self, block=replace(self.block, from_source=[]))
