"""Splits and orders cells, so that a large download serves as many of them as it can."""

import re
from collections.abc import Sequence

from torchfarm.errors import BadInput
from torchfarm.run.plan import Step

# Fetching a torch takes about as long as testing a cell.
_DOWNLOAD_WEIGHT = 1
_MOST_SHARDS = 10_000


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"(\d{1,5}) */ *(\d{1,5})", text.strip())
    if not found or not 1 <= int(found[1]) <= int(found[2]) <= _MOST_SHARDS:
        raise BadInput(f"--shard {text}: expected I/N with I from 1 to N, as in 2/8, and N at most {_MOST_SHARDS:,}.")
    return int(found[1]), int(found[2])


def shard_of(steps: Sequence[Step], number: int, count: int) -> list[Step]:
    """Every machine computes the same split. The cells of one torch series stay together."""
    families: dict[str, list[Step]] = {}
    for step in steps:
        torch = step.lock.versions.get("torch") if step.lock else step.cell.requested.get("torch")
        alone = step.result or torch in (None, "none")
        families.setdefault(step.cell.id if alone else ".".join(str(torch).split(".")[:2]), []).append(step)
    shards: list[set[str]] = [set() for _ in range(count)]
    loads = [0.0] * count
    for family in sorted(families.values(), key=lambda family: -_weight(family)):
        lightest = loads.index(min(loads))
        shards[lightest] |= {step.cell.id for step in family}
        loads[lightest] += _weight(family)
    return [step for step in steps if step.cell.id in shards[number - 1]]


def _weight(family: list[Step]) -> float:
    if family[0].result:
        return 0.01
    return len(family) + _DOWNLOAD_WEIGHT * ("torch" in family[0].cell.values or len(family) > 1)


def by_shared_downloads(steps: Sequence[Step]) -> list[Step]:
    """Sorted by the version of the largest package, then by its wheel, then likewise by the next largest."""
    sizes: dict[str, int] = {}
    for pin in (pin for step in steps if step.lock for pin in step.lock.pins):
        # torch decides which CUDA libraries come with it, whatever their size.
        sizes[pin.name] = max(sizes.get(pin.name, 0), pin.size + (pin.name == "torch") * 10**12)
    largest = sorted(sizes, key=lambda name: -sizes[name])

    def position(step: Step) -> list[tuple[list[int], str]]:
        pins = {pin.name: pin for pin in step.lock.pins} if step.lock else {}
        return [
            ([int(part) for part in re.findall(r"\d+", pin.version)], pin.key) if (pin := pins.get(name)) else ([], "")
            for name in largest
        ]

    return sorted(steps, key=position)
