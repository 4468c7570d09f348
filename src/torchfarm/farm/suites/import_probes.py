"""The suite that every cell gets: each package on an axis must import."""

from collections.abc import Sequence

from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, Check, now
from torchfarm.facts.stack import STACK, TRITON, XFORMERS
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support.files import digest
from torchfarm_cell.runner.events import Probed

_COVERED_BY_ANYATTN = (XFORMERS, TRITON)


def suite_for(packages: Sequence[str], catalog: Catalog) -> dict[str, Suite]:
    """Returns the suite of import probes under its name, or an empty dict if there is nothing to probe."""
    leading = [catalog.main_suites[0], catalog.suites.get("health")]
    if any(suite and suite.is_built_in for suite in leading):  # they know the stack, and what steps around its faults
        packages = [package for package in packages if package not in STACK]
    if not packages:
        return {}
    whole = digest(packages, catalog.runner)
    return {IMPORT_PROBES: Suite(IMPORT_PROBES, [], None, digest=whole, own_digest=whole, probed=tuple(packages))}


def judge_probes(probes: list[Probed]) -> list[Check]:
    """Returns a check for each failed probe. A working import must not vouch for a cell where no test passed."""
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
    tests = [
        each for each in checks if each.suite != IMPORT_PROBES and each.role != "repro" and not each.anyattn_covers
    ]
    shown = {check.message for check in tests if check.outcome in FAILURES}
    return [check for check in checks if check.suite != IMPORT_PROBES or check.message not in shown]
