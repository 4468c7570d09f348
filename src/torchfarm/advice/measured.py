"""The failures that the farm saw at a person's versions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from torchfarm.advice.pins import covers, same
from torchfarm.advice.versions import ABSENT
from torchfarm.results.records import FAILURES, CellResult, Check, Results

# These two shape the whole environment, so a cell with another of either says nothing about this one.
_ALWAYS_COMPARED = ("torch", "xformers")


@dataclass(frozen=True)
class Measured:
    suite: str
    check: Check
    cells: list[CellResult]
    """Where it failed, nearest first."""
    passed_in: int
    """Cells that fit the same versions and did not fail."""
    agrees: dict[str, str]
    differs: dict[str, str]
    """The nearest cell's version, where it is another patch release or is not known to decide this failure."""
    unknown: dict[str, str]
    """The nearest cell's version, for deciding packages whose version was not given."""


def measured_at(versions: Mapping[str, str], results: Results) -> list[Measured]:
    """Faults of the environment come first, and among them those that rest on no unknown version."""
    names = dict.fromkeys(check.suite for cell in results.cells for check in cell.checks)
    found = [each for name in names if (each := _measure(name, versions, results))]
    usage = {name for name, knowledge in results.suites.items() if knowledge.kind == "usage"}
    return sorted(found, key=lambda each: (each.suite in usage, len(each.unknown), each.suite))


def not_installable_at(versions: Mapping[str, str], results: Results) -> Iterator[CellResult]:
    for cell in results.cells:
        if cell.status in ("unresolvable", "install-failed") and cell.requested:
            asked = cell.requested.items()
            if all(name in versions and covers(value, versions[name]) for name, value in asked):
                yield cell


def _measure(suite: str, versions: Mapping[str, str], results: Results) -> Measured | None:
    knowledge = results.suites.get(suite)
    deciding = knowledge.packages if knowledge and knowledge.packages else list(versions)
    if not any(name in versions for name in deciding if name != "python"):
        return None
    compared = [name for name in versions if name in deciding or name in _ALWAYS_COMPARED]
    failed: list[tuple[CellResult, Check]] = []
    passed_in = 0
    for cell in _fitting({name: versions[name] for name in compared}, results):
        checks = [check for check in cell.checks if check.suite == suite]
        if failure := next((check for check in checks if check.outcome in ("reproduced", *FAILURES)), None):
            failed.append((cell, failure))
        else:
            passed_in += any(check.role != "fix" and check.outcome in ("passed", "not-affected") for check in checks)
    if not failed:
        return None
    failed.sort(key=lambda pair: len(_differences(versions, pair[0])))
    nearest, check = failed[0]
    return Measured(
        suite,
        check,
        [cell for cell, _ in failed],
        passed_in,
        agrees={name: nearest.installed.get(name, ABSENT) for name in compared},
        differs=_differences(versions, nearest),
        unknown={name: nearest.installed.get(name, ABSENT) for name in deciding if name not in versions},
    )


def _fitting(versions: Mapping[str, str], results: Results) -> list[CellResult]:
    """The cells with these versions. A sweep takes one release of a series, so failing those, the series decides."""
    ran = [cell for cell in results.cells if cell.status == "ran"]
    series = {name: re.sub(r"^([1-9]\d*\.\d+)\..*", r"\1", version) for name, version in versions.items()}
    exact, near = ([cell for cell in ran if not _differences(each, cell)] for each in (versions, series))
    return exact or near


def _differences(versions: Mapping[str, str], cell: CellResult) -> dict[str, str]:
    theirs = {name: cell.installed.get(name, ABSENT) for name in versions}
    return {name: version for name, version in theirs.items() if not same(name, versions[name], version)}
