"""Splits and orders cells, so that a large download serves as many of them as it can."""

import re
from collections.abc import Sequence

from torchfarm.facts.locks import Pin
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import TORCH
from torchfarm.farm.run.plan import Step
from torchfarm.support.errors import BadInput
from torchfarm.support.grouping import grouped

# Fetching a torch takes about as long as testing a cell.
_DOWNLOAD_WEIGHT = 1
_SETTLED_CELL_WEIGHT = 0.01
_MOST_SHARDS = 10_000


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,5}) */ *(\d{1,5})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
        raise BadInput(f"--shard {text}: expected I/N with I from 1 to N, as in 2/8, and N at most {_MOST_SHARDS:,}.")
    return int(found[1]), int(found[2])


def shard_of(steps: Sequence[Step], number: int, count: int) -> list[Step]:
    """Every machine computes the same split. The cells of one torch series stay together."""
    shards: list[set[str]] = [set() for _ in range(count)]
    loads = [0.0] * count
    for family in sorted(grouped(steps, _family).values(), key=_weight, reverse=True):
        lightest = loads.index(min(loads))
        shards[lightest] |= {step.cell.id for step in family}
        loads[lightest] += _weight(family)
    return [step for step in steps if step.cell.id in shards[number - 1]]


def _family(step: Step) -> str:
    """Its torch series, or its own id if it downloads no torch."""
    versions = step.lock.versions if step.lock else step.cell.requested
    torch = versions.get(TORCH, "none")
    if step.result or torch == "none":
        return step.cell.id
    return series(torch)


def _weight(family: list[Step]) -> float:
    if family[0].result:
        return _SETTLED_CELL_WEIGHT
    if TORCH in family[0].cell.values or len(family) > 1:
        return len(family) + _DOWNLOAD_WEIGHT
    return len(family)


def by_shared_downloads(steps: Sequence[Step]) -> list[Step]:
    """Sorted by the version of the largest package, then by its wheel, then likewise by the next largest."""
    packages = _largest_first(steps)

    def position(step: Step) -> list[tuple[list[int], str]]:
        pins = {pin.name: pin for pin in step.pins}
        return [_version_and_wheel(pins.get(name)) for name in packages]

    return sorted(steps, key=position)


def _largest_first(steps: Sequence[Step]) -> list[str]:
    """torch leads whatever its size, since it decides which CUDA libraries come with it."""
    sizes: dict[str, int] = {}
    for step in steps:
        for pin in step.pins:
            sizes[pin.name] = max(sizes.get(pin.name, 0), pin.size)
    return sorted(sizes, key=lambda name: (name != TORCH, -sizes[name]))


def _version_and_wheel(pin: Pin | None) -> tuple[list[int], str]:
    if pin is None:
        return [], ""
    numbers = [int(part) for part in re.findall(r"\d+", pin.version)]
    return numbers, pin.key
