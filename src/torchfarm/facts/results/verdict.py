"""Sums up a cell's checks in one word."""

from collections.abc import Mapping
from typing import Literal

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import FAILURES, CellResult, Check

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
    """The checks that count against the combination. A failure of the `usage` kind lies with the calling code."""
    suspects = [check for check in cell.checks if check.outcome in _SUSPECT]
    return [check for check in suspects if _is_fault(check, suites.get(check.suite))]


def _is_fault(check: Check, knowledge: Knowledge | None) -> bool:
    if check.outcome == "blocked":
        return check.role == "fix"
    if check.role == "repro":
        return knowledge is None or knowledge.kind != "usage"
    return check.outcome in FAILURES


def uncovered(found: list[Check], cell: CellResult) -> list[Check]:
    """The faults that no fix was seen to step around."""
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


def verdict(cell: CellResult, suites: Mapping[str, Knowledge]) -> Verdict:
    if cell.is_refused:
        return "not-installable"
    if cell.status == "error":
        return "not-run"
    found = faults(cell, suites)
    if uncovered(found, cell):
        return "broken"
    # What passed on another device does not vouch for this one.
    if not any(check.outcome in PASSES for check in cell.own_checks):
        return "not-run"
    return "works-with-anyattn" if found else "works"
