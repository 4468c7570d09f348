"""Expands a profile into cells."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase

from packaging.version import Version

from torchfarm.facts.gpus.gpu_list import in_order
from torchfarm.facts.systems import systems_in_order
from torchfarm.farm.matrix.records import Axes, Block, Cell, Matrix, Rule
from torchfarm.farm.matrix.values import Value, expand_range
from torchfarm.support import system
from torchfarm.support.errors import BadInput, suggestion
from torchfarm.support.files import digest

MAX_CELLS = 10_000

Releases = Callable[[Block, str], list[Version]]
"""The releases of a package that a block could install."""


def cells_of(matrix: Matrix, profile: str, releases: Releases) -> list[Cell]:
    if profile not in matrix.profiles:
        raise matrix.document.error(("profiles",), f"no profile '{profile}'. {suggestion(profile, matrix.profiles)}")
    blocks = matrix.profiles[profile]
    _refuse_too_many(matrix, profile, [block.axes for block in blocks])
    expanded = [_without_ranges(matrix, block, releases) for block in blocks]
    _refuse_too_many(matrix, profile, expanded)
    cells: dict[str, Cell] = {}
    for block, axes in zip(blocks, expanded, strict=True):
        for values in _combinations(axes):
            if not any(_excludes(rule, values) for rule in matrix.exclude):
                _add(cells, Cell(cell_id(values, block), profile, values, block))
    if not cells:
        raise matrix.document.error(("exclude",), f"drops every cell of the profile '{profile}'. Narrow it.")
    return list(cells.values())


def _combinations(axes: Axes) -> Iterator[dict[str, Value]]:
    for combination in itertools.product(*axes.values()):
        yield dict(zip(axes, combination, strict=True))


def _add(cells: dict[str, Cell], cell: Cell) -> None:
    """Adds a cell. One that several blocks give is run once, for the GPUs and the systems of them all."""
    if namesake := cells.get(cell.id):
        settings = _settings_digest(cell.block)
        if settings != _settings_digest(namesake.block):
            cell = replace(cell, id=f"{cell.id}-{settings}")
    first = cells.get(cell.id, cell)
    gpus = in_order([*first.simulate_gpus, *cell.block.simulate_gpus])
    systems = systems_in_order([*first.resolve_for, *cell.block.resolve_for])
    cells[cell.id] = replace(first, simulate_gpus=gpus, resolve_for=systems)


def cell_id(values: dict[str, Value], block: Block) -> str:
    versions = {name: value.text for name, value in values.items()}
    parts = [name_of(versions)]
    if block.force:
        parts.append("forced")
    if block.from_source:
        parts.append("source")
    if block.as_of:
        parts.append(f"asof{block.as_of:%Y%m%d}")
    if block.name:
        parts.append(block.name)
    return "-".join(part for part in parts if part)


def name_of(versions: dict[str, str]) -> str:
    return "-".join(_name_with_version(name, text) for name, text in versions.items())


def _name_with_version(name: str, text: str) -> str:
    """Returns one part of a cell's id, such as py3.12, torch2.5, torch-latest or h11-0.14."""
    label = "py" if name == "python" else name
    if text[0].isdigit() and not name[-1].isdigit():
        return label + text
    return f"{label}-{text}"


def matches(name: str, glob: str) -> bool:
    return name == glob or fnmatchcase(name.lower(), glob.lower())


def select(names: Sequence[str], globs: Sequence[str], option: str) -> set[str]:
    """The names that any glob matches; all of them if there is no glob."""
    if not globs:
        return set(names)
    chosen: set[str] = set()
    for glob in globs:
        matched = {name for name in names if matches(name, glob)}
        if not matched:
            raise BadInput(f"{option} {glob}: matches nothing. {_better_glob(glob, names)}")
        chosen |= matched
    return chosen


def _better_glob(glob: str, names: Sequence[str]) -> str:
    if any(glob.lower() in name.lower() for name in names):
        return f"Did you mean '*{glob}*'?"
    return suggestion(glob, names)


def only_cell(cells: Sequence[Cell], glob: str) -> Cell:
    chosen = select([cell.id for cell in cells], [glob], "the cell")
    if len(chosen) > 1:
        examples = ", ".join(sorted(chosen)[:8])
        raise BadInput(f"the cell {glob}: matches {len(chosen)} cells. Name one: {examples}")
    return next(cell for cell in cells if cell.id in chosen)


def _refuse_too_many(matrix: Matrix, profile: str, axes_of_blocks: list[Axes]) -> None:
    count = sum(math.prod(map(len, axes.values())) for axes in axes_of_blocks)
    if count > MAX_CELLS:
        message = f"has more than the limit of {MAX_CELLS:,} cells, before `exclude`. Split it into smaller profiles."
        raise matrix.document.error(("profiles", profile), message)


def _without_ranges(matrix: Matrix, block: Block, releases: Releases) -> Axes:
    def expand(name: str, value: Value) -> list[Value]:
        if value.kind != "range":
            return [value]
        if values := expand_range(value, releases(block, name)):
            return values
        message = (
            f"no release of {name} in the range {value.text} has a {system.TITLE} wheel. Check the name and the range."
        )
        raise matrix.document.error((*block.place, name), message)

    axes: Axes = {}
    for name, values in block.axes.items():
        axes[name] = [each for value in values for each in expand(name, value)]
    return axes


def _excludes(rule: Rule, values: dict[str, Value]) -> bool:
    """Tells whether a rule excludes a cell: every axis that it names must match one of its values."""
    return all(name in values and any(value.covers(values[name]) for value in rule[name]) for name in rule)


def _settings_digest(block: Block) -> str:
    """Returns a digest of a block's settings, which tells apart two blocks that give one id."""
    packages = [line.rpartition("/")[2] for line in block.packages]  # the same in every checkout
    # Settings that came later count only where they are used, so that earlier ids stay.
    later = [*block.build_constraints, *([(block.cpu, block.gpu_args)] if block.gpu_args or not block.cpu else [])]
    return digest(packages, block.indexes, block.env, block.from_source, block.prerelease, *later)[:6]
