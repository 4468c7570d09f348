"""A project's own tests among a cell's checks, and how many of them did what."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, Check, Outcome
from torchfarm.support import bundled
from torchfarm.support.text import one_line

PASSES: tuple[Outcome, ...] = ("passed", "not-affected")
SKIPS: tuple[Outcome, ...] = ("skipped", "needs-gpu", "blocked")
_ERROR_LIMIT = 120


def is_project_test(check: Check, suites: Mapping[str, Knowledge]) -> bool:
    """Tells whether a check is an ordinary test: no probe, and not of a suite that describes a known failure."""
    return check.role == "check" and check.suite not in suites


def own_tests(checks: Iterable[Check], suites: Mapping[str, Knowledge]) -> list[Check]:
    """Gives the checks of the user's suites, with or without a suite.yaml."""
    built_in = {IMPORT_PROBES, *_built_in_suites().intersection(suites)}
    return [check for check in checks if check.suite not in built_in]


@cache
def _built_in_suites() -> set[str]:
    return {path.parent.name for path in bundled.SUITES.glob("*/suite.yaml")}


def name_of(check: Check) -> str:
    """Returns a check's name as its owner would type it."""
    if check.role == "check" and check.nodeid:
        return check.nodeid
    return check.full_name


def error_of(check: Check) -> str:
    """Returns the line of a check's error under which tests that fail alike are gathered. Empty without a message."""
    first, _, rest = (check.message or "").strip().partition("\n")
    if first.rstrip().endswith(":"):  # it only introduces the next
        first += " " + rest.strip().partition("\n")[0]
    # Python adds this guess in some releases only.
    return one_line(first.partition(". Did you mean")[0], _ERROR_LIMIT)


def counts_in_words(tests: Iterable[Check]) -> str:
    """Counts tests by outcome, as in "2 failed, 1,480 passed, 1 flaky, 17 skipped". Empty where there is no test."""
    counts = Counter(map(_kind, tests))
    parts = []
    for kind in ("failed", "reproduced", "passed", "flaky", "needs-gpu", "blocked", "skipped"):
        if counts[kind] or (kind == "passed" and counts and not counts["flaky"]):
            parts.append(f"{counts[kind]:,} {kind}")
    return ", ".join(parts)


def _kind(check: Check) -> str:
    if check.outcome in FAILURES:
        return "failed"
    if check.outcome in PASSES:
        return "flaky" if check.flaky else "passed"
    return check.outcome
