"""The suite that every cell gets: each package on an axis must import."""

from collections.abc import Sequence

from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, Check, now
from torchfarm.facts.stack import STACK, TRITON, XFORMERS
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support.files import digest
from torchfarm_cell.runner.events import Probed

_COVERED_BY_ANYATTN = (XFORMERS, TRITON)


def suite_for(packages: Sequence[str], catalog: Catalog) -> dict[str, Suite]:
    """By name, and empty if there is nothing to probe."""
    if _runs_built_in_suites(catalog):  # they know the stack, and what steps around a broken part of it
        packages = [package for package in packages if package not in STACK]
    if not packages:
        return {}
    suite_digest = digest(packages, catalog.runner)
    suite = Suite(
        IMPORT_PROBES, files=[], knowledge=None, digest=suite_digest, own_digest=suite_digest, probed=tuple(packages)
    )
    return {IMPORT_PROBES: suite}


def _runs_built_in_suites(catalog: Catalog) -> bool:
    health = catalog.suites.get("health")
    if health and health.is_built_in:
        return True
    return catalog.main_suites[0].is_built_in


def judge_probes(probes: list[Probed]) -> list[Check]:
    """Only those that failed: an import that works must not vouch for a cell in which no test passed."""
    return [
        Check(
            suite=IMPORT_PROBES,
            test=f"import {probe.package}",
            role="probe",
            outcome=probe.outcome.status,
            message=probe.outcome.message,
            traceback=probe.outcome.traceback,
            anyattn_covers=probe.package in _COVERED_BY_ANYATTN,
            date=now(),
        )
        for probe in probes
        if probe.outcome.is_failure
    ]


def without_repeats(checks: list[Check]) -> list[Check]:
    """Leaves out a probe whose error a failing test shows already."""
    shown = {check.message for check in checks if check.outcome in FAILURES and _is_a_test(check)}
    return [check for check in checks if check.suite != IMPORT_PROBES or check.message not in shown]


def _is_a_test(check: Check) -> bool:
    return check.suite != IMPORT_PROBES and check.role != "repro" and not check.anyattn_covers
