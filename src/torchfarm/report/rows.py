"""The table's rows: what every form of the report says about a cell."""

import re
from collections import Counter
from dataclasses import dataclass
from datetime import datetime

from torchfarm.results.records import CellResult, Check, PlannedCell, Results
from torchfarm.results.verdict import LABELS, SYMBOLS, Verdict, faults, verdict

ABSENT = "none"
CPU_CAVEAT = (
    "A CPU run tests installing, importing and the code that runs without a GPU. "
    "It cannot prove that CUDA kernels compile, launch or give the right numbers."
)
_NO_RESULT = "It was planned, but no result arrived."


@dataclass(frozen=True)
class Row:
    cell: CellResult
    verdict: Verdict
    faults: list[Check]
    has_result: bool = True

    @property
    def address(self) -> str:
        return address(*self.cell.key)

    @property
    def label(self) -> str:
        return f"{SYMBOLS[self.verdict]} {LABELS[self.verdict]}"

    @property
    def on_gpu(self) -> bool:
        return self.cell.status == "ran" and self.cell.key[1] != "cpu"

    @property
    def evidence(self) -> str:
        """What the tests ran on. Empty where none ran."""
        if self.cell.status != "ran":
            return ""
        device = self.cell.key[1] if self.on_gpu else "CPU"
        return f"{device} + stand-in" if any(check.stand_in for check in self.cell.checks) else device

    @property
    def reason(self) -> str:
        """Why the cell has no outcomes to go by."""
        if self.cell.status == "ran":
            return "None of its checks gave an answer here." if self.verdict == "not-run" else ""
        reason = self.cell.reason or "No reason was recorded."
        return f"The farm's own trouble: {reason}" if self.cell.status == "error" and self.has_result else reason

    @property
    def surprise(self) -> str:
        """Where the packages' metadata and the run disagree."""
        if self.cell.metadata_allows and (self.faults or self.cell.status == "install-failed"):
            return "allowed-but-fails"
        return "refused-but-works" if self.cell.metadata_allows is False and self.verdict == "works" else ""

    @property
    def reproduced(self) -> list[str]:
        return list(dict.fromkeys(check.suite for check in self.cell.checks if check.outcome == "reproduced"))

    def version(self, package: str) -> str:
        """As installed, else as locked, else as requested. Empty where nothing says."""
        cell = self.cell
        if package in cell.installed:
            return cell.installed[package]
        if cell.lock and package == "python":
            return cell.lock.python
        if cell.lock and not cell.installed:
            return cell.lock.versions.get(package, ABSENT)
        requested = cell.requested.get(package, "")
        # Only the reason says which release a series or `latest` stood for.
        if named := re.match(rf"{re.escape(package)} (\d\S*) has no wheel", cell.reason or ""):
            return named[1]
        return ABSENT if cell.installed and not requested[:1].isdigit() else requested


def address(cell_id: str, device: str) -> str:
    """Names a result in links, since one cell may have run on several devices."""
    return cell_id if device == "cpu" else f"{cell_id}@{device}"


def rows_of(results: Results) -> list[Row]:
    rows = [Row(cell, verdict(cell, results.suites), faults(cell, results.suites)) for cell in results.cells]
    return rows + [_without_result(cell) for cell in results.not_run]


def _without_result(planned: PlannedCell) -> Row:
    fields = {name: getattr(planned, name) for name in PlannedCell.model_fields}
    return Row(CellResult(**fields, status="error", reason=_NO_RESULT), "not-run", [], has_result=False)


def tally(rows: list[Row]) -> dict[Verdict, int]:
    counts = Counter(row.verdict for row in rows)
    return {name: counts[name] for name in LABELS if counts[name]}


def summary(rows: list[Row]) -> str:
    parts = [
        f"{count} {LABELS[name].replace('works', 'work') if count > 1 else LABELS[name]}"
        for name, count in tally(rows).items()
    ]
    return ", ".join(parts) or "nothing was run"


def newest_date(rows: list[Row]) -> datetime | None:
    return max((row.cell.date for row in rows if row.cell.date), default=None)
