"""`python -m torchfarm.report.validation RESULTS`: holds the `validation` profile's results against owners' reports."""

import sys
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from torchfarm.facts.gpus.card_names import architecture_of
from torchfarm.facts.results.knowledge import flatten
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import CellResult, Check, Results
from torchfarm.facts.results.storage import read_results
from torchfarm.facts.results.targets import target_of
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput
from torchfarm.support.exit_codes import exit_on_error
from torchfarm.support.text import one_line
from torchfarm.support.yaml import read_yaml

REPORTS = bundled.SUITES / "owners-reports/reports.yaml"

Agreement = Literal["agrees", "disagrees", "no answer"]


class OwnersReport(BaseModel):
    source: str
    gpu: str
    versions: dict[str, str]
    test: str
    error: str | None = None
    assumed: str = ""

    def is_about(self, entry: CellResult) -> bool:
        if entry.device != "simulated" or target_of(entry).name != architecture_of(self.gpu).name:
            return False
        return self.versions.items() <= entry.installed.items()


class OwnersReports(BaseModel):
    reports: list[OwnersReport]
    """The reports that guided the simulator."""
    held_out: list[OwnersReport]
    """The reports to which nothing was tuned."""


def read_reports() -> OwnersReports:
    document = read_yaml(REPORTS)
    return document.validate(OwnersReports, document.data)


def replay_of(report: OwnersReport, results: Results) -> Check | None:
    for entry in filter(report.is_about, results.cells):
        for check in entry.own_checks:
            if check.full_name == report.test:
                return check
    return None


def agreement(report: OwnersReport, replay: Check | None) -> Agreement:
    if replay is None or replay.outcome in ("needs-gpu", "skipped"):
        return "no answer"
    if report.error is None:
        agrees = replay.outcome in PASSES
    else:
        agrees = report.error in flatten(f"{replay.message} {replay.traceback} {replay.output}")
    return "agrees" if agrees else "disagrees"


def _line(report: OwnersReport, replay: Check | None) -> str:
    versions = ", ".join(f"{name} {version}" for name, version in report.versions.items())
    found = agreement(report, replay)
    line = f"{found:10} {report.source} ({report.gpu}; {versions}): {report.error or 'works'}"
    if found == "agrees":
        return line
    seen = "not run"
    if replay:
        seen = f"{replay.outcome} {one_line(replay.message or '', 200)}"
    return f"{line}\n{'':10} the replay: {seen}"


def _show(kind: str, reports: list[OwnersReport], results: Results) -> None:
    replays = [(report, replay_of(report, results)) for report in reports]
    for report, replay in replays:
        print(_line(report, replay))
    agreeing = sum(agreement(report, replay) == "agrees" for report, replay in replays)
    sources = {report.source for report in reports}
    print(f"\n{agreeing} of {len(replays)} {kind} agree, from {len(sources)} reports.\n")


def main(arguments: list[str]) -> None:
    if len(arguments) != 1:
        raise BadInput("give the folder that `torchfarm run --profile validation` wrote.")
    results, owners = read_results(Path(arguments[0])), read_reports()
    _show("claims that guided the simulator", owners.reports, results)
    _show("held-out claims", owners.held_out, results)


if __name__ == "__main__":
    with exit_on_error():
        main(sys.argv[1:])
