"""Where a patch release of Python matters. Everywhere else, a cell speaks for its Python's whole series."""

from collections.abc import Iterable

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.version_order import covers, is_release, same
from torchfarm.facts.stack import TORCH


def patch_asked_for(cell: ResolvedCell) -> str | None:
    """Such a cell is about that patch alone."""
    python = cell.requested.get("python", "")
    return python if is_release(python) else None


def is_for_another_patch(cell: ResolvedCell, python: str | None) -> bool:
    """Than the reader's, as far as that is known."""
    patch = patch_asked_for(cell)
    return bool(patch and python and not covers(python, patch))


def fails_on_their_patch(cell: ResolvedCell, python: str, index: Index) -> bool:
    """Whether a cell that asked for just their Python, and for these releases, is broken."""
    if not is_release(python) or cell.installed.get("python") == python:
        return False
    for combination in index.combinations.values():
        sample = combination.sample
        if patch_asked_for(sample.cell) != python or sample.verdict != "broken":
            continue
        deciding = (sample.cell.requested.keys() & sample.cell.installed.keys()) | {TORCH}
        if _have_the_same(deciding, sample.cell, cell):
            return True
    return False


def failing_patches(suite: str, seen: list[Answer], index: Index) -> set[str]:
    """Those on which the failure was seen, while another patch with the same releases was free of it."""
    knowledge = index.suites.get(suite)
    if knowledge is None or "python" not in knowledge.packages:
        return set()
    deciding = [TORCH, *knowledge.packages]
    failing = {answer.version("python") for answer in seen}
    spared = [answer for answer in index.standing() if answer.shows(suite) is False]
    spared = [answer for answer in spared if answer.version("python") not in failing]
    found = set()
    for answer in seen:
        twins = [other for other in spared if other.target == answer.target]
        if any(_have_the_same(deciding, answer.cell, twin.cell) for twin in twins):
            found.add(answer.version("python"))
    return found


def _have_the_same(names: Iterable[str], one: ResolvedCell, other: ResolvedCell) -> bool:
    """Python counts by its series."""
    return all(same(name, one.installed.get(name, ""), other.installed.get(name, "")) for name in names)
