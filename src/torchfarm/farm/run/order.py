"""Splits and orders cells, so that a large download serves as many of them as it can."""

import re
from collections.abc import Sequence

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
    """Returns one shard's steps, split alike on every machine. The cells of one torch series stay together."""
    shards: list[set[str]] = [set() for _ in range(count)]
    loads = [0.0] * count
    for family in sorted(grouped(steps, _family).values(), key=_weight, reverse=True):
        lightest = loads.index(min(loads))
        shards[lightest] |= {step.cell.id for step in family}
        loads[lightest] += _weight(family)
    return [step for step in steps if step.cell.id in shards[number - 1]]


def _family(step: Step) -> str:
    """Returns a step's torch series, or its cell's id if it downloads no torch."""
    versions = step.lock.versions if step.lock else step.cell.requested
    torch = versions.get(TORCH, "none")
    return step.cell.id if step.result or torch == "none" else series(torch)


def _weight(family: list[Step]) -> float:
    if family[0].result:
        return _SETTLED_CELL_WEIGHT
    downloads_torch = TORCH in family[0].cell.values or len(family) > 1
    return len(family) + _DOWNLOAD_WEIGHT * downloads_torch


def by_shared_downloads(steps: Sequence[Step]) -> list[Step]:
    """Sorts steps by the version of the largest package, then by its wheel, then likewise by the next largest."""
    pins = grouped((pin for step in steps for pin in step.pins), lambda pin: pin.name)
    # torch leads whatever its size, since it decides which CUDA libraries come with it.
    packages = sorted(pins, key=lambda name: (name != TORCH, -max(pin.size for pin in pins[name])))

    def position(step: Step) -> list[tuple[list[int], str]]:
        own = {pin.name: (list(map(int, re.findall(r"\d+", pin.version))), pin.key) for pin in step.pins}
        return [own.get(name, ([], "")) for name in packages]

    return sorted(steps, key=position)
