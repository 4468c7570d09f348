"""A check that newly fails is run again before it counts as a regression."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from torchfarm.facts.results.changes import PastOutcomes
from torchfarm.facts.results.identity import Counterparts
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import Check
from torchfarm.farm.suites.judge import NO_TEST
from torchfarm.farm.suites.records import Suite

BySuite = Mapping[str, list[Check]]


def suspects(found: BySuite, earlier: PastOutcomes) -> dict[str, list[Check]]:
    regressions = {name: list(filter(earlier.is_regression, checks)) for name, checks in found.items()}
    return {name: checks for name, checks in regressions.items() if checks}


def to_repeat(suites: Mapping[str, Suite], failing: BySuite) -> list[Suite]:
    """Returns the suites to run again.

    A session is repeated whole: alone, a test that fails because of an earlier one would pass.
    """
    sessions = {suites[name].session for name in failing}
    # That no test was collected shows only among all the suites.
    if any(check.message == NO_TEST for checks in failing.values() for check in checks):
        return list(suites.values())
    repeated = []
    for name, suite in suites.items():
        if suite.session and suite.session in sessions:
            repeated.append(suite)
        elif name in failing:
            repeated.append(_only_files_of(failing[name], suite))
    return repeated


def _only_files_of(checks: Sequence[Check], suite: Suite) -> Suite:
    names = {PurePath((check.nodeid or "").partition("::")[0]).name for check in checks}
    files = [file for file in suite.files if PurePath(file.path).name in names]
    return replace(suite, files=files or suite.files)


def reconciled(first: BySuite, second: BySuite, earlier: PastOutcomes) -> dict[str, list[Check]]:
    """Merges both runs: a failure that did not recur is flaky, and tests that only the second reached are added."""
    is_clean = not suspects(second, earlier)
    merged = dict(first)
    for name, repeated in second.items():
        again = Counterparts(repeated)
        merged[name] = [_seen_twice(check, again.of(check), earlier, is_clean) for check in first.get(name, [])]
    if not is_clean and suspects(merged, earlier) == suspects(first, earlier):
        return merged
    # A flaky failure may have kept the first session from a real one: a later test under -x, or a coverage floor.
    for name, repeated in second.items():
        reached = Counterparts(merged[name])
        merged[name] += [check for check in repeated if reached.of(check) is None]
    return merged


def _seen_twice(check: Check, again: Check | None, earlier: PastOutcomes, is_clean: bool) -> Check:
    # The failure of a whole file, session or import leaves no check when it does not recur.
    has_recovered = again.outcome in PASSES if again else is_clean
    if earlier.is_regression(check) and has_recovered:
        return _as_flaky(check)
    if check.outcome in PASSES and again and earlier.is_regression(again):
        return _as_flaky(again)
    return check


def _as_flaky(failure: Check) -> Check:
    outcome = "not-affected" if failure.role == "repro" else "passed"
    return failure.model_copy(update={"outcome": outcome, "flaky": True})
