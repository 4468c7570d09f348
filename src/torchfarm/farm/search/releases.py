"""Runs a cell with one of its packages at another release."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.version import Version

from torchfarm.facts.results.records import CellResult
from torchfarm.farm.matrix.cells import cell_id
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.values import PYTHONS, Value
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.plan import Step, resolve_one
from torchfarm.support.errors import FarmError


@dataclass
class ReleaseSearch:
    """What `bounds` and `bisect` share: a cell, the package that varies in it, and the means to try a release."""

    cell: Cell
    package: str
    resolver: Resolver
    farm: Farm

    def known_releases(self) -> list[Version]:
        """Returns the package's releases, oldest first and without build labels."""
        found = PYTHONS if self.package == "python" else self.resolver.releases(self.cell.block, self.package)
        return sorted({Version(release.public) for release in found})

    def has_a_wheel(self, release: Version) -> bool:
        """Tells whether the release has a wheel for the cell's Python."""
        index = self.resolver.workspace.index(self.cell.block)
        return self.package == "python" or not reasons.missing_file(self.cell, self.package, str(release), index)

    def step_at(self, cell: Cell, release: str) -> Step:
        """Resolves the cell at a release, moving as few other pins as possible. A forced cell keeps them all."""
        for variant in _variants(cell, self.package, release):
            step = resolve_one(variant, self.resolver)
            if step.lock or step.farm_error:
                break
        return step  # if all were refused, the last one's reason names no pin that could have moved

    def entries_of(self, step: Step, release: str) -> list[CellResult]:
        """Runs a step, and returns the cell's own entry, then those of its simulated GPUs."""
        entries: list[CellResult] = []
        self.farm.run([step], entries.append)
        for entry in entries:
            if entry.status == "error":  # that says nothing about a release
                raise FarmError(f"{self.package} {release} could not be tried: {entry.reason}")
        return entries


def _variants(cell: Cell, package: str, release: str) -> Iterator[Cell]:
    """Gives the cell with none of the other pins loosened, then with each one, each two, and so on."""
    asked = Value("series", release) if package == "python" else Value("exact", release)
    values = cell.values | {package: asked}
    fixed = {"python", package, *cell.axes_of_kind("auto"), *cell.axes_of_kind("none")}
    # The last axis is the first to give way.
    movable = [] if cell.block.force else [name for name in reversed(cell.values) if name not in fixed]
    for count in range(len(movable) + 1):
        for loose in itertools.combinations(movable, count):
            moved = values | dict.fromkeys(loose, Value("auto", "auto"))
            yield replace(cell, id=cell_id(moved, cell.block), values=moved)
