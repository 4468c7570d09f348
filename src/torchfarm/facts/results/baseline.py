"""What a results file remembers of earlier runs, so that a night without an answer hides no change."""

from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from torchfarm.facts.results.identity import Counterparts, skipped_with_others, skips_by_nodeid
from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, Check, Key, Measurement, Results, is_sound
from torchfarm.support.errors import BadInput
from torchfarm.support.grouping import grouped

BASELINE = "baseline"
"""The name of the baseline's field in results.json."""

Trail = list[Measurement]
"""The entries of one cell, device and host that still have something to say, oldest first."""
Entry = TypeVar("Entry", bound=Measurement)

# Tests whose names differ in each run would else add an entry every night.
_LONGEST_TRAIL = 20
_ENTRIES = TypeAdapter(list[Measurement])
_BULKY_FIELDS = {"traceback", "message", "output", "rerun"}


def baseline_of(results: Results) -> list[Measurement]:
    try:
        return _ENTRIES.validate_python(getattr(results, BASELINE, []))
    except ValidationError:
        raise BadInput(f"has a damaged '{BASELINE}' field. Remove that field.") from None


def trails_of(*files: Results) -> dict[Key, Trail]:
    return as_trails(entry for results in files for entry in [*baseline_of(results), *results.cells])


def as_trails(entries: Iterable[Measurement]) -> dict[Key, Trail]:
    trails = grouped((entry for entry in entries if entry.status != "error"), lambda entry: entry.key)
    return {key: oldest_first(trail) for key, trail in trails.items()}


def oldest_first(entries: Sequence[Entry]) -> list[Entry]:
    """Sorts entries from the oldest. If one has no date, they are taken to be in order."""
    if any(entry.current_at is None for entry in entries):
        return list(entries)
    return sorted(entries, key=lambda entry: entry.recency)


def as_reported(trail: Trail) -> Trail:
    """Returns a trail without the bad news of runs that did not get to report it."""
    reported = []
    for entry in trail:
        if not entry.unreported:
            reported.append(entry)
        elif not entry.is_refused:
            good = [check for check in entry.checks if check.is_good]
            reported.append(entry.model_copy(update={"checks": good}))
    return reported


def remembering(results: Results, trails: Iterable[Trail]) -> Results:
    """Returns the results with a baseline of all in the trails that their own entries do not outdate."""
    current = {entry.key: entry for entry in results.cells if entry.status != "error"}
    baseline: list[dict[str, Any]] = []
    for trail in trails:
        kept = _worth_keeping(trail, current.get(trail[0].key))
        baseline += map(_without_bulk, kept[-_LONGEST_TRAIL:])
    return results.model_copy(update={BASELINE: baseline})


def _without_bulk(entry: Measurement) -> dict[str, Any]:
    fields = entry.model_dump(mode="json", exclude={"log"}, exclude_defaults=True)
    for check in fields.get("checks", []):
        for name in _BULKY_FIELDS:
            check.pop(name, None)
    return fields


def says_the_same(one: Measurement, other: Measurement) -> bool:
    """Tells whether comparing two entries check by check would find nothing, as when a run reused its results."""
    return one.status == other.status and one.unreported == other.unreported and one.checks == other.checks


def _worth_keeping(trail: Trail, current: Measurement | None) -> Trail:
    """Returns the part of a trail that the results' own entry does not repeat or outdate."""
    if current is None:
        return _condensed(trail)
    older = [entry for entry in trail if not current.is_older_than(entry) and not says_the_same(entry, current)]
    newer = [entry for entry in trail if current.is_older_than(entry)]
    return [*_not_outdated(_condensed(older), current), *_condensed(newer)]


def _condensed(trail: Trail) -> Trail:
    """Leaves in each entry of a trail only the checks that no later entry outdates."""
    kept: Trail = []
    for entry in trail:
        kept = [*_not_outdated(kept, entry), entry]
    return kept


def _not_outdated(trail: Trail, later: Measurement) -> Trail:
    if not trail:
        return []
    later_entry = _LaterEntry(later)
    kept = []
    for entry in trail:
        checks = [check for check in entry.own_checks if not later_entry.outdates(check, entry)]
        if not checks:
            # The next comparison needs the earlier status, to report the refusal as new.
            if _is_unreported_refusal(later) and not _is_unreported_refusal(entry):
                kept.append(entry)
        elif len(checks) < len(entry.own_checks):
            kept.append(entry.model_copy(update={"checks": checks, "some_tests": True, "lock": None}))
        else:
            kept.append(entry)
    return kept


def _is_unreported_refusal(entry: Measurement) -> bool:
    return entry.unreported and entry.is_refused


class _LaterEntry:
    """What a later entry says about the checks of earlier ones."""

    def __init__(self, entry: Measurement) -> None:
        checks = entry.own_checks
        self.entry = entry
        self.counterparts = Counterparts(checks)
        self.suites = {check.suite for check in checks}
        self.skips = skips_by_nodeid(checks)
        self.is_sound = is_sound(checks)
        self.has_failures = any(check.outcome in FAILURES for check in checks)

    def outdates(self, check: Check, source: Measurement) -> bool:
        later = self.counterparts.of(check)
        if later is None:
            return self._is_gone(check)
        if later.is_good:
            return True
        was_reported = check.is_good or not source.unreported
        if self.entry.unreported and was_reported:
            return False
        was_an_answer = check.is_good or check.is_bad
        return later.is_bad or not was_an_answer

    def _is_gone(self, check: Check) -> bool:
        """Tells whether a check that the later entry lacks no longer exists, rather than only did not run."""
        if check.suite == IMPORT_PROBES:
            return self.is_sound
        if self.entry.some_tests or check.suite not in self.suites:
            return False
        if check.is_good:
            return not self.has_failures and skipped_with_others(check, self.skips) is None
        # The failure of a whole file or session leaves no check when it is cured.
        return True
