"""What broke and what was cured between two runs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from torchfarm.facts.results.baseline import (
    Trail,
    as_reported,
    as_trails,
    oldest_first,
    remembering,
    says_the_same,
    trails_of,
)
from torchfarm.facts.results.history import Subject, in_order, joined_histories, not_among, subject_of
from torchfarm.facts.results.identity import Counterparts, skips_by_nodeid
from torchfarm.facts.results.library_searches import newest_searches
from torchfarm.facts.results.records import (
    BAD,
    FAILURES,
    GOOD,
    IMPORT_PROBES,
    CellResult,
    Check,
    Key,
    Measurement,
    Results,
    Transition,
    is_sound,
    now,
)
from torchfarm.facts.results.verdict import is_broken_in_silence, run_failures
from torchfarm.support.grouping import grouped


class PastOutcomes:
    """What the checks of one cell and device gave before."""

    def __init__(self, trail: Sequence[Measurement] = ()) -> None:
        checks = [check for entry in trail for check in entry.own_checks]
        self.skips = skips_by_nodeid(checks)
        self.counterparts = Counterparts(checks)
        self.answers = Counterparts(check for check in checks if check.is_good or check.is_bad)
        self.was_sound = is_sound(list(self.counterparts.by_name.values()))

    def outcome(self, check: Check) -> str | None:
        """Returns a check's last good or bad outcome, or else its last of any kind, or None if it has no past."""
        counterpart = self.answers.of(check) or self.counterparts.of(check)
        if counterpart:
            return counterpart.outcome
        if check.suite == IMPORT_PROBES and self.was_sound:
            return "passed"
        return None

    def is_regression(self, check: Check) -> bool:
        was = self.outcome(check)
        return (check.fails_the_run and was not in FAILURES) or _direction(was or "", check.outcome) == "broke"


class _Comparison(NamedTuple):
    """A check's outcome, or without a check the cell's status, then and now."""

    source: Measurement
    """The entry that had the earlier outcome."""
    check: Check | None
    before: str
    after: str


def with_history(results: Results, previous: Results, partial: bool = False) -> Results:
    """Carries the previous history on and appends the new transitions. Doing it twice changes nothing.

    Without the baseline, a night that gave no answer, or left something out, would hide a change or make a failure new.
    """
    results = _with_transitions(results, previous)
    return remembering(results, _still_wanted(trails_of(previous), results, partial))


def replacing(results: Results, earlier: Results) -> Results:
    """Prepares results with a history of their own to replace a folder's. Neither history is lost."""
    trails = [*_still_wanted(trails_of(earlier), results, partial=False), *trails_of(results).values()]
    joined_trails = as_trails(entry for trail in trails for entry in trail)
    return remembering(_with_transitions(results, earlier), joined_trails.values())


def marked(results: Results, unreported: bool) -> Results:
    """Marks whether the next comparison has yet to report what the results' entries newly show."""
    cells = [entry.model_copy(update={"unreported": unreported}) for entry in results.cells]
    return results.model_copy(update={"cells": cells})


def regressions(results: Results, previous: Results) -> list[str]:
    """Gives a line for all that newly fails the run or broke, and for a project's new cells that are broken."""
    lines: dict[Subject, str] = {}
    for cell, whole_trail in _with_trails(results, previous):
        trail = as_reported(whole_trail)
        was_reported = any(entry.current_at == cell.current_at and not entry.unreported for entry in whole_trail)
        if trail and cell.is_older_than(trail[-1]) and (cell.rerun_error or was_reported):
            continue
        is_new = not any(entry.status == "ran" and not entry.unreported for entry in whole_trail)
        if results.project and is_new and is_broken_in_silence(cell, results.suites):
            subject = Subject(cell.key, None, None)
            lines[subject] = _line(subject, None, "broken")
        earlier = PastOutcomes(trail)
        for check in run_failures(cell, bool(results.project)):
            was = earlier.outcome(check)
            if was not in FAILURES:
                subject = Subject(cell.key, check.suite, check.test)
                lines[subject] = _line(subject, was, check.outcome)
        for change in _cell_transitions(trail, cell):
            if change.kind == "broke":
                subject = subject_of(change)
                lines[subject] = _line(subject, change.before, change.after)
    return list(lines.values())


def past_outcomes(results: Results) -> dict[Key, PastOutcomes]:
    """Returns each entry's past outcomes, from which a regression is measured."""
    return {key: PastOutcomes(as_reported(trail)) for key, trail in trails_of(results).items()}


def _with_transitions(results: Results, previous: Results) -> Results:
    history = joined_histories(previous.history, results.history)
    # The run that made these results may have compared them already.
    recorded = {subject_of(change): change for change in not_among(history, previous.history)}
    new = []
    for cell, trail in _with_trails(results, previous):
        for change in _cell_transitions(trail, cell):
            if not _is_recorded(change, recorded, cell, trail[-1]):
                new.append(change)
    history += not_among(new, history)
    # Only a later search replaces a search, since `run` makes none.
    libraries = newest_searches([*previous.libraries, *results.libraries])
    return results.model_copy(update={"history": in_order(history), "libraries": libraries})


def _is_recorded(
    change: Transition, recorded: Mapping[Subject, Transition], cell: CellResult, last_entry: Measurement
) -> bool:
    record = recorded.get(subject_of(change))
    if record is None or record.kind != change.kind:
        return False
    if cell.current_at is None or last_entry.current_at is None:
        return True
    # A record from before the last entry is of an earlier change.
    return record.date >= last_entry.current_at


def _still_wanted(trails: Mapping[Key, Trail], results: Results, partial: bool) -> Iterator[Trail]:
    """Yields the trails to keep. A cell is forgotten when its profile has run whole without it, on its own host."""
    meant = [*results.planned, *results.cells]
    cells = {cell.plan_key for cell in meant}
    profiles = {(cell.profile, cell.host) for cell in meant}
    for trail in trails.values():
        last = trail[-1]
        if partial or last.plan_key in cells or (last.profile, last.host) not in profiles:
            yield trail


def _with_trails(results: Results, previous: Results) -> Iterator[tuple[CellResult, Trail]]:
    """Yields each entry, with the earlier ones that it is compared with."""
    trails = trails_of(previous)
    current = {cell.key for cell in results.cells if cell.status != "error"}
    unmatched = (trail for key, trail in trails.items() if key not in current)
    by_cell_and_host = grouped(unmatched, lambda trail: (trail[0].id, trail[0].host))
    for cell in results.cells:
        entries = list(trails.get(cell.key, []))
        own = [*entries, cell]
        for other in by_cell_and_host.get((cell.id, cell.host), []):
            if _may_be_one_machine(own, other) or _may_be_one_machine(other, own):
                entries += other
        yield cell, oldest_first(entries)
        if cell.status != "error":  # a selection that follows it is compared with it too
            trails[cell.key] = [*trails.get(cell.key, []), cell]


def _may_be_one_machine(refusals: Trail, on_a_card: Trail) -> bool:
    """Tells whether refusals without a card and a trail on a card may be of one machine.

    A card's name is read inside the cell, so a cell that does not install is not filed under it.
    """
    has_no_card = all(entry.is_refused and entry.gpu is None for entry in refusals)
    last = on_a_card[-1]
    return has_no_card and (last.device == "cuda" or not last.cpu) and last.gpu is not None


def _cell_transitions(trail: Trail, cell: CellResult) -> Iterator[Transition]:
    if all(says_the_same(entry, cell) for entry in trail) or cell.is_older_than(trail[-1]):
        return
    for comparison in _comparisons(trail, cell):
        kind = _direction(comparison.before, comparison.after)
        if kind is None:
            continue
        check = comparison.check
        yield Transition(
            date=cell.current_at or now(),
            cell=cell.id,
            device=cell.device_name,
            system=cell.system,
            wine=cell.wine,
            kind=kind,
            suite=check.suite if check else None,
            test=check.test if check else None,
            before=comparison.before,
            after=comparison.after,
            packages=_package_changes(comparison.source, cell),
        )


def _comparisons(trail: Trail, cell: CellResult) -> Iterator[_Comparison]:
    last_entry = trail[-1]
    yield _Comparison(last_entry, None, last_entry.status, cell.status)

    earlier = PastOutcomes(trail)
    source_by_id = {id(check): entry for entry in trail for check in entry.checks}
    for check in cell.own_checks:
        was = earlier.outcome(check)
        if was:
            last_answer = earlier.answers.of(check)
            source = source_by_id[id(last_answer)] if last_answer else last_entry
            yield _Comparison(source, check, was, check.outcome)

    # An import probe that passes leaves no check, so its cure shows as an absence.
    if is_sound(cell.own_checks):
        listed = Counterparts(cell.own_checks)
        for check in earlier.answers.by_name.values():
            if check.suite == IMPORT_PROBES and listed.of(check) is None:
                yield _Comparison(source_by_id[id(check)], check, check.outcome, "passed")


def _direction(before: str, after: str) -> Literal["broke", "cured"] | None:
    if before in GOOD and after in BAD:
        return "broke"
    if before in BAD and after in GOOD:
        return "cured"
    return None


def _package_changes(before: Measurement, after: CellResult) -> dict[str, tuple[str | None, str | None]]:
    if before.installed and after.installed:
        old, new = before.installed, after.installed
    elif before.lock and after.lock:
        old, new = before.lock.versions, after.lock.versions
    else:
        return {}
    return {name: (old.get(name), new.get(name)) for name in sorted(old | new) if old.get(name) != new.get(name)}


def _line(subject: Subject, before: str | None, after: str) -> str:
    test = f"{subject.suite}::{subject.test} " if subject.suite else ""
    past = f"was {before}" if before else "new"
    return f"{subject.key}: {test}{after} ({past})"
