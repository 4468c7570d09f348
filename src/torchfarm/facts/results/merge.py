"""Joins the results of shards, machines and repeated runs."""

from collections.abc import Iterable

from torchfarm.facts.results.baseline import Key, oldest_first, remembering, trails_of
from torchfarm.facts.results.history import joined_histories
from torchfarm.facts.results.installs_elsewhere import with_earlier_systems
from torchfarm.facts.results.records import CellResult, PlannedCell, Results


def merge(parts: Iterable[Results]) -> Results:
    files = list(parts)
    entries: dict[Key, list[CellResult]] = {}
    merged = Results()
    for part in files:
        for cell in part.cells:
            entries.setdefault(cell.key, []).append(cell)
        merged = merged.model_copy(update=part.model_extra)
        if part.project:
            merged.project = part.project
            merged.project_source = part.project_source
        merged.planned += part.planned
        merged.suites |= part.suites
        merged.history = joined_histories(merged.history, part.history)
    merged.planned = _joined_plans(merged.planned)
    standing = [_standing(rivals) for rivals in entries.values()]
    merged.cells = _in_planned_order(standing, merged.planned)
    return remembering(merged, trails_of(*files).values())


def _in_planned_order(cells: list[CellResult], planned: list[PlannedCell]) -> list[CellResult]:
    """Those that no plan names come last."""
    position = {cell.id: number for number, cell in enumerate(planned)}
    return sorted(cells, key=lambda cell: position.get(cell.id, len(position)))


def _standing(entries: list[CellResult]) -> CellResult:
    """From the newest back, so that each suite comes from the last run that had it."""
    standing, *older = reversed(oldest_first(entries))
    for entry in older:
        standing = _joined(entry, standing)
    return standing


def _joined_plans(planned: list[PlannedCell]) -> list[PlannedCell]:
    """A cell is meant for each GPU that any of its plans names."""
    plans: dict[str, PlannedCell] = {}
    for cell in planned:
        earlier = plans.get(cell.id, cell)
        gpus = dict.fromkeys([*earlier.simulate_gpus, *cell.simulate_gpus])
        plans[cell.id] = cell.model_copy(update={"simulate_gpus": list(gpus)})
    return list(plans.values())


def _joined(first: CellResult, second: CellResult) -> CellResult:
    """Runs of different suites, or of some tests, in the same environment add up."""
    chosen = prevailing(first, second)
    other = first if chosen is second else second
    chosen = with_earlier_systems(chosen, other)
    if not chosen.installed or _environment(chosen) != _environment(other):
        return chosen
    # What the older entry copied from the CPU may have been cured there since.
    if chosen.some_tests:
        tests = {(check.suite, check.test) for check in chosen.checks}
        more = [check for check in other.own_checks if (check.suite, check.test) not in tests]
    else:
        suites = {check.suite for check in chosen.checks}
        more = [check for check in other.own_checks if check.suite not in suites]
    return chosen.model_copy(update={"checks": [*chosen.checks, *more]})


def _environment(cell: CellResult) -> object:
    digest = cell.lock.digest if cell.lock else None
    return cell.installed, digest


def prevailing(first: CellResult, second: CellResult) -> CellResult:
    """The newer of two results for one cell, except that an error of the farm never replaces a finding."""
    older, newer = first, second
    if second.is_older_than(first):
        older, newer = second, first
    if newer.status == "error" and older.status != "error":
        return older.model_copy(update={"cached": True, "rerun_error": newer.reason})
    return newer
