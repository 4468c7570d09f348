"""Joins the results of shards, machines and repeated runs."""

from collections.abc import Iterable, Mapping, Sequence

from torchfarm.facts.results.baseline import oldest_first, remembering, trails_of
from torchfarm.facts.results.history import joined_histories
from torchfarm.facts.results.installs_elsewhere import with_earlier_systems
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.library_searches import newest_searches
from torchfarm.facts.results.own_tests import own_tests
from torchfarm.facts.results.records import IMPORT_PROBES, WHOLE_SESSION, CellResult, Check, PlannedCell, Results
from torchfarm.support.errors import BadInput
from torchfarm.support.grouping import grouped

_BUILT_IN = "torchfarm's built-in suites"


def merge(parts: Iterable[Results]) -> Results:
    files = list(parts)
    if len(owners := _owners(files)) > 1:
        raise BadInput(f"Results of {' and of '.join(owners)} cannot be merged. Give each a folder of its own.")
    entries = grouped((cell for part in files for cell in part.cells), lambda cell: cell.key)
    merged = Results()
    for part in files:
        merged = merged.model_copy(update=part.model_extra)
        if part.project and (_owners([part]) or not owners):
            merged.project = part.project
            merged.project_source = part.project_source
        merged.owner_is_known |= part.owner_is_known
        merged.planned += part.planned
        merged.suites |= part.suites
        merged.history = joined_histories(merged.history, part.history)
    merged.libraries = newest_searches(search for part in files for search in part.libraries)
    merged.planned = _joined_plans(merged.planned)
    standing = [entry for rivals in entries.values() for entry in _standing(rivals, merged.suites)]
    merged.cells = _in_planned_order(_without_abandoned_cpus(standing), merged.planned)
    return remembering(merged, trails_of(*files).values())


def added_to(held: Results, results: Results) -> Results:
    """Merges results into what a folder held, unless that is empty or another project's."""
    has_findings = held.cells or held.libraries
    return merge([held, results]) if has_findings and not have_different_owners(held, results) else results


def have_different_owners(*files: Results) -> bool:
    return len(_owners(files)) > 1


def check_comparable(previous: Results, results: Results) -> None:
    if len(owners := _owners([previous, results])) > 1:
        raise BadInput(f"--previous has results of {owners[0]}, not of {owners[1]}. Name others, or leave it out.")


def is_selection(results: Results) -> bool:
    """Tells whether any cell has only a selection of its tests to show."""
    whole = {entry.key for entry in results.cells if not entry.some_tests}
    return any(entry.key not in whole for entry in results.cells)


def _owners(files: Sequence[Results]) -> list[str]:
    """Lists whose tests ran in the files. Where nothing resolved the name may be a guess, and early files have none."""
    owners = []
    for part in files:
        if part.project and (part.owner_is_known or any(cell.status == "ran" for cell in part.cells)):
            owners.append(f"the project {part.project}")
        elif part.owner_is_known or _has_built_in_checks_alone(part):
            owners.append(_BUILT_IN)
    return list(dict.fromkeys(owners))


def _has_built_in_checks_alone(results: Results) -> bool:
    checks = [check for cell in results.cells for check in cell.checks]
    return bool(checks) and not own_tests(checks, results.suites)


def _without_abandoned_cpus(entries: list[CellResult]) -> list[CellResult]:
    """Drops the CPU result of each cell that has since run with `cpu: false`, as no run will replace it."""
    since = {entry.plan_key: entry for entry in oldest_first([each for each in entries if not each.cpu])}

    def is_abandoned(entry: CellResult) -> bool:
        return entry.ran_on_a_cpu and entry.plan_key in since and not since[entry.plan_key].is_older_than(entry)

    return [entry for entry in entries if not is_abandoned(entry)]


def _in_planned_order(cells: list[CellResult], planned: list[PlannedCell]) -> list[CellResult]:
    """Sorts cells as the plans list them. Those that no plan names come last."""
    position = {cell.plan_key: number for number, cell in enumerate(planned)}
    return sorted(cells, key=lambda cell: position.get(cell.plan_key, len(position)))


def _standing(entries: list[CellResult], suites: Mapping[str, Knowledge]) -> list[CellResult]:
    """Gives the last whole run of a cell on a device, then the selections that ran after it, as one entry."""
    whole: CellResult | None = None
    selection: CellResult | None = None
    for entry in oldest_first(entries):
        if entry.some_tests:
            selection = _joined(selection, entry, suites)
            if whole and whole.status != "ran":  # it has been installed since
                whole = None
        else:
            whole = _joined(whole, entry, suites)
            if entry.status != "error":
                selection = None
    return [entry for entry in (whole, selection) if entry]


def _joined_plans(planned: list[PlannedCell]) -> list[PlannedCell]:
    """Joins the plans of each cell and system into one, which is meant for each GPU that any of them names."""
    plans: dict[object, PlannedCell] = {}
    for cell in planned:
        earlier = plans.get(cell.plan_key, cell)
        gpus = dict.fromkeys([*earlier.simulate_gpus, *cell.simulate_gpus])
        plans[cell.plan_key] = cell.model_copy(update={"simulate_gpus": list(gpus)})
    return list(plans.values())


def _joined(older: CellResult | None, newer: CellResult, suites: Mapping[str, Knowledge]) -> CellResult:
    """Adds to the newer entry the checks that it was not asked to run and the older ran in the same environment."""
    if older is None:
        return newer
    if newer.status == "error":
        return with_earlier_systems(prevailing(older, newer), newer)
    newer = with_earlier_systems(newer, older)
    if not newer.installed or _environment(newer) != _environment(older):
        return newer
    ran = {(check.suite, check.test) for check in newer.checks}
    missing = [check for check in older.own_checks if (check.suite, check.test) not in ran]
    left_out = [check for check in missing if _was_left_out(check, newer, suites)]
    return newer.model_copy(update={"checks": [*newer.checks, *left_out]})


def _was_left_out(check: Check, run: CellResult, suites: Mapping[str, Knowledge]) -> bool:
    """Tells whether a run was not asked to run a check. Any other that it lacks was cured, renamed or deleted."""
    if run.some_tests:
        return check.suite != IMPORT_PROBES and check.test != WHOLE_SESSION
    profiles = suites[check.suite].profiles if check.suite in suites else []
    return bool(profiles) and run.profile not in profiles


def _environment(cell: CellResult) -> object:
    return cell.installed, cell.lock and cell.lock.digest, cell.backend, cell.gpu, cell.wine


def prevailing(older: CellResult, newer: CellResult) -> CellResult:
    """Gives the newer of two results for one cell, except that an error of the farm never replaces a finding."""
    if newer.status == "error" and older.status != "error":
        return older.model_copy(update={"cached": True, "rerun_error": newer.reason})
    return newer
