"""What counts against a combination, gathered by cause."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.own_tests import error_of, is_project_test
from torchfarm.facts.results.records import CellResult, Check, function_of
from torchfarm.facts.results.verdict import uncovered

_WENT_WRONG = {"crashed": "crashes", "timeout": "times out", "blocked": "cannot run"}


@dataclass(frozen=True)
class Cause:
    suite: str
    """The suite at fault. Empty for an error of a project's tests, which may lie in several suites."""
    is_known: bool
    """Whether the suite's own failure was recognised, so that its cause and remedy apply."""
    brief: str
    checks: list[Check] = field(default_factory=list, compare=False)


MatchCache = dict[tuple[str, str], list[str]]
"""The suites that match each message and traceback. Many cells fail in the same words."""


def causes(
    found: list[Check], cell: CellResult, suites: Mapping[str, Knowledge], by_error: bool, match_cache: MatchCache
) -> list[Cause]:
    """Gathers faults of the cell, the most telling first: a closed gate, then what no fix covers, then known failures.

    `by_error` gathers a project's tests under their errors, since hundreds may fail for one reason.
    """
    reproduced = [check.suite for check in found if check.outcome == "reproduced"]
    # Equal causes share the first one's list of checks.
    distinct: dict[Cause, Cause] = {}
    for check in found:
        cause = _cause(check, reproduced, suites, match_cache)
        if by_error and not cause.is_known and check.message and is_project_test(check, suites):
            cause = Cause(suite="", is_known=False, brief=error_of(check))
        first = distinct.setdefault(cause, cause)
        first.checks.append(check)
    uncovered_ids = {id(check) for check in uncovered(found, cell)}

    def rank(cause: Cause) -> tuple[int, ...]:
        is_gate = cause.suite in suites and suites[cause.suite].gate
        is_uncovered = any(id(check) in uncovered_ids for check in cause.checks)
        is_of_a_fix = all(check.role == "fix" for check in cause.checks)
        tests_hit = len(cause.checks) if by_error else 0
        return not is_gate, not is_uncovered, is_of_a_fix, not cause.is_known, -tests_hit

    return sorted(distinct, key=rank)


def _cause(check: Check, reproduced: list[str], suites: Mapping[str, Knowledge], match_cache: MatchCache) -> Cause:
    if check.outcome == "reproduced":
        return _known_cause(check.suite, suites)
    # A probe knows no cause of its own, so its error goes under the known failure that it matches.
    matching = _matching_suites(check, suites, match_cache)
    if not matching:
        return Cause(suite=check.suite, is_known=False, brief=_in_its_own_words(check))
    likeliest = min(matching, key=lambda name: (suites[name].fallback, name not in reproduced))
    return _known_cause(likeliest, suites)


def _known_cause(suite: str, suites: Mapping[str, Knowledge]) -> Cause:
    knowledge = suites.get(suite) or Knowledge(title=suite)
    return Cause(suite=suite, is_known=True, brief=knowledge.brief or knowledge.title)


def is_told_by_its_message(check: Check, suites: Mapping[str, Knowledge], match_cache: MatchCache) -> bool:
    """Tells whether a failure is a known one, and the same one without its traceback and output."""
    matching = _matching_suites(replace(check, traceback=None, output=None), suites, match_cache)
    return bool(matching) and matching == _matching_suites(check, suites, match_cache)


def _matching_suites(check: Check, suites: Mapping[str, Knowledge], match_cache: MatchCache) -> list[str]:
    message = check.message or check.traceback or ""
    traceback = f"{check.output or ''}\n{check.traceback or ''}"
    if (message, traceback) not in match_cache:
        matching = [name for name, knowledge in suites.items() if _explains(knowledge, message, traceback)]
        match_cache[message, traceback] = matching
    return match_cache[message, traceback]


def _explains(knowledge: Knowledge, message: str, traceback: str) -> bool:
    if knowledge.silent or knowledge.harmless:
        return False
    return any(each.matches(message, traceback) for each in knowledge.signatures)


def _in_its_own_words(check: Check) -> str:
    """Words a failure by its check's name: `test_probe_triton_kernel_computes` is "“triton kernel computes” fails"."""
    verb = _WENT_WRONG.get(check.outcome, "fails")
    if check.role in ("fix", "repro"):
        return f"the {check.role} of {check.suite} {verb}"
    function = function_of(check.test)
    words = function.removeprefix("test_").removeprefix("probe_").replace("_", " ")
    return f"“{words}” {verb}"
