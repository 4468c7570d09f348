"""Runs a cell with one of its packages at another release."""

import itertools
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from torchfarm.facts.results.records import CellResult
from torchfarm.farm.matrix.cells import cell_id
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.values import PYTHONS, Value
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.plan import Step, resolve_one
from torchfarm.support.errors import FarmError


def known_releases(cell: Cell, package: str, resolver: Resolver) -> list[Version]:
    """Oldest first, without build labels."""
    found = PYTHONS if package == "python" else resolver.releases(cell.block, package)
    return sorted({Version(release.public) for release in found})


def has_a_wheel(cell: Cell, package: str, release: Version, workspace: Workspace) -> bool:
    """For the cell's Python."""
    if package == "python":
        return True
    return not reasons.missing_file(cell, package, str(release), workspace.index(cell.block))


def step_at(cell: Cell, package: str, release: str, resolver: Resolver) -> Step:
    """Lets the resolver move as few of the other pins as it must. A forced cell keeps them all."""
    for variant in _variants(cell, package, release):
        step = resolve_one(variant, resolver)
        if step.lock or step.farm_error:
            break
    return step  # if all were refused, the last one's reason names no pin that could have moved


def _variants(cell: Cell, package: str, release: str) -> Iterator[Cell]:
    """With none of the other pins loosened, then with each one, each two, and so on."""
    asked = Value("series", release) if package == "python" else Value("exact", release)
    values = cell.values | {package: asked}
    pinned = _movable_pins(cell, package)
    for count in range(len(pinned) + 1):
        for loose in itertools.combinations(pinned, count):
            moved = values | dict.fromkeys(loose, Value("auto", "auto"))
            yield replace(cell, id=cell_id(moved, cell.block), values=moved)


def _movable_pins(cell: Cell, package: str) -> list[str]:
    """The last axis is the first to give way."""
    if cell.block.force:
        return []
    names = []
    for name, value in reversed(cell.values.items()):
        if name not in ("python", package) and value.kind not in ("auto", "none"):
            names.append(name)
    return names


def entries_of(step: Step, farm: Farm, what: str) -> list[CellResult]:
    """The cell's own entry, then those of its simulated GPUs. An error of the farm's says nothing about a release."""
    entries: list[CellResult] = []
    farm.run([step], entries.append)
    for entry in entries:
        if entry.status == "error":
            raise FarmError(f"{what} could not be tried: {entry.reason}")
    return entries
