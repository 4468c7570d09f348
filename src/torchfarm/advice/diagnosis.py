"""Everything that a pasted text tells: which failure it is, at which versions, and where that failure is absent."""

import re
from dataclasses import dataclass

from torchfarm.advice.known import packages_of_interest
from torchfarm.advice.matching import Finding, Fit, find
from torchfarm.advice.measured import Measured, measured_at, not_installable_at
from torchfarm.advice.paste import blocks, unwrap
from torchfarm.advice.versions import versions_in
from torchfarm.advice.way_out import WayOut, way_out
from torchfarm.results.records import CellResult, Results

_AN_ERROR = re.compile(r"Error: |Exception: |Traceback \(most recent")


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    environment: dict[str, str]
    has_an_error: bool
    only_warnings_match: bool
    """The text has a traceback, and all that was recognised in it is a warning."""
    measured: list[Measured]
    not_installable: list[CellResult]
    way_out: WayOut | None

    def having(self, fit: Fit) -> list[Finding]:
        return [finding for finding in self.findings if finding.fit == fit]

    @property
    def found_something(self) -> bool:
        """Failures at the same versions do not explain an error that matched none of them."""
        return bool(self.having("match") or (not self.has_an_error and (self.measured or self.not_installable)))


def diagnose(text: str, results: Results) -> Diagnosis:
    parts = blocks(text)
    findings = find(parts, results.suites)
    if len(parts) == 1 and not any(finding.fit == "match" for finding in findings):
        # Only a second try: lines can be equally long by chance.
        findings = find([unwrap(parts[0])], results.suites) or findings
    versions = versions_in(parts, packages_of_interest(results))
    best = findings[0].suite if findings and findings[0].fit == "match" else None
    kinds = {finding.kind for finding in findings if finding.fit == "match"}
    return Diagnosis(
        findings,
        versions,
        bool(findings) or any(map(_AN_ERROR.search, parts)),
        kinds == {"warning"} and any("Traceback (most recent" in part for part in parts),
        measured_at(versions, results),
        list(not_installable_at(versions, results)),
        way_out(best, versions, results) if best else None,
    )
