"""Sums up a cell's checks in one word."""

from collections.abc import Mapping
from typing import Literal

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.own_tests import PASSES, own_tests
from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, CellResult, Check

Verdict = Literal["works", "works-with-anyattn", "broken", "not-installable", "not-run"]

USABLE: tuple[Verdict, ...] = ("works", "works-with-anyattn")
SYMBOLS: dict[Verdict, str] = {
    "works": "✓",
    "works-with-anyattn": "◐",
    "broken": "✗",
    "not-installable": "⊘",
    "not-run": "?",
}
LABELS: dict[Verdict, str] = {
    "works": "works",
    "works-with-anyattn": "works with anyattn",
    "broken": "broken",
    "not-installable": "not installable",
    "not-run": "not run",
}
_SUSPECT = frozenset([*FAILURES, "reproduced", "blocked"])


def faults(cell: CellResult, suites: Mapping[str, Knowledge]) -> list[Check]:
    """Returns the checks that count against the combination. A `usage` failure lies with the calling code."""
    suspects = [check for check in cell.checks if check.outcome in _SUSPECT]
    return [check for check in suspects if _is_fault(check, suites.get(check.suite))]


def _is_fault(check: Check, knowledge: Knowledge | None) -> bool:
    if check.outcome == "blocked":
        return check.role == "fix"
    if check.role == "repro":
        return knowledge is None or knowledge.kind != "usage"
    return check.outcome in FAILURES


def uncovered(found: list[Check], cell: CellResult) -> list[Check]:
    """Returns the faults that no fix was seen to step around."""
    if not found:
        return []
    fixes = [check for check in cell.checks if check.role == "fix" and check.outcome == "passed"]

    def is_covered(check: Check) -> bool:
        # A fix that passed on the CPU does not cover what failed on a GPU.
        fixed = {fix.suite for fix in fixes if check.ran_on or not fix.ran_on}
        if check.role == "repro":
            return check.suite in fixed
        return check.anyattn_covers and bool(fixed)

    return [check for check in found if not is_covered(check)]


def run_failures(cell: CellResult, of_a_project: bool) -> list[Check]:
    """Gives the checks that fail a run. For a project, so does a package on an axis that cannot be imported."""
    # Where the built-in suites run, they are what imports torch's own stack.
    of_the_stack = {f"health::test_probe_{package}_imports" for package in cell.requested}

    def is_failed_import(check: Check) -> bool:
        return check.outcome in FAILURES and (check.suite == IMPORT_PROBES or check.full_name in of_the_stack)

    return [check for check in cell.own_checks if check.fails_the_run or (of_a_project and is_failed_import(check))]


def is_broken_in_silence(cell: CellResult, suites: Mapping[str, Knowledge]) -> bool:
    """Tells whether a project's cell is broken by a probe or a repro alone, other than at a card's gate."""
    if verdict(cell, suites) != "broken" or run_failures(cell, of_a_project=True):
        return False
    own_faults = [check for check in faults(cell, suites) if not check.ran_on]
    return any(check.suite not in suites or not suites[check.suite].gate for check in own_faults)


def verdict(cell: CellResult, suites: Mapping[str, Knowledge], of_a_project: bool = False) -> Verdict:
    if cell.is_refused:
        return "not-installable"
    if cell.status == "error":
        return "not-run"
    found = faults(cell, suites)
    if uncovered(found, cell):
        return "broken"
    # What passed on another device does not vouch for this one, nor does a built-in check for a project.
    tests = own_tests(cell.own_checks, suites) if of_a_project else cell.own_checks
    if not any(check.outcome in PASSES for check in tests):
        return "not-run"
    return "works-with-anyattn" if found else "works"
