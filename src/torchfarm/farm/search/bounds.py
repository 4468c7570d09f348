"""What a search found, set beside what the project declares."""

from dataclasses import dataclass, field
from itertools import groupby
from typing import Literal

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.facts.results.version_order import simplified
from torchfarm.farm.search.bounds_search import DOWN, UP, CellSearch, Found, RangeEnd, Trial

RunOutcome = Literal["passed", "failed", "no-answer"]
DifferenceKind = Literal["allowed-but-fails", "refused-but-works", "allowed-but-untested"]
Side = Literal["older", "newer"]


@dataclass(frozen=True)
class Run:
    release: str
    cell: str
    outcome: RunOutcome
    passed: int
    failed: int
    """The number of failures, without the tests that fail at every release."""
    skipped: int
    test: str | None
    """The first test that failed."""
    error: str | None
    moved: dict[str, str]
    """The packages that had to leave the cell's pins. A failure may be theirs."""


@dataclass(frozen=True)
class Obstacle:
    cell: str
    reason: str
    releases: list[str]


@dataclass(frozen=True)
class Difference:
    kind: DifferenceKind
    side: Side
    releases: list[str]
    """The releases, oldest first. Not all of them were run."""
    seen_at: str | None
    """The release whose run shows it."""


@dataclass
class Bounds:
    package: str
    oldest: str | None = None
    newest: str | None = None
    declared: str | None = None
    """The project's bounds: None if it does not name the package, and empty if it sets no bound."""
    requirement: str | None = None
    """The line to declare."""
    differences: list[Difference] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)
    not_run: list[str] = field(default_factory=list)
    """The releases between the two ends that were not run."""
    failed_inside: list[Run] = field(default_factory=list)
    """The runs that failed between the two ends, which can happen when those come from two cells."""
    not_tried: list[Obstacle] = field(default_factory=list)
    always_failing: dict[str, str] = field(default_factory=dict)
    """The error of each test that failed whatever the release."""
    cells_without_a_pass: list[str] = field(default_factory=list)


def bounds_of(found: Found, package: str, declared: SpecifierSet | None) -> Bounds:
    bounds = Bounds(package, always_failing=_always_failing(found))
    if declared is not None:
        bounds.declared = simplified(declared)
    for cell_search in found.searches:
        ran = [(release, trial) for release, trial in sorted(cell_search.trials.items()) if not trial.obstacle]
        bounds.runs += [_run(release, cell_search.cell, trial, found.excused) for release, trial in ran]
        bounds.not_tried += _obstacles(cell_search)
        if not cell_search.passing(found.excused):
            bounds.cells_without_a_pass.append(cell_search.cell)
    if found.ends is None:
        return bounds

    oldest, newest = found.ends
    bounds.oldest, bounds.newest = str(oldest.release), str(newest.release)
    bounds.not_run = _not_run(bounds.runs, oldest, newest)
    bounds.failed_inside = _failed_inside(bounds, oldest.release, newest.release)
    low = _Edge(oldest, newest.release, DOWN, found.excused)
    high = _Edge(newest, oldest.release, UP, found.excused)
    bounds.differences = low.differences() + high.differences()
    bounds.requirement = _requirement(package, low, high)
    return bounds


def _always_failing(found: Found) -> dict[str, str]:
    errors: dict[str, str] = {}
    for cell_search in found.searches:
        for trial in cell_search.trials.values():
            for test in sorted(found.excused & trial.failed.keys()):
                errors.setdefault(test, trial.failed[test])
    return errors


def _not_run(runs: list[Run], oldest: RangeEnd, newest: RangeEnd) -> list[str]:
    ran = {run.release for run in runs}
    inside = [str(release) for release in newest.cell_search.releases if oldest.release < release < newest.release]
    return [release for release in inside if release not in ran]


def _failed_inside(bounds: Bounds, oldest: Version, newest: Version) -> list[Run]:
    inside = [run for run in bounds.runs if oldest <= Version(run.release) <= newest]
    return [run for run in inside if run.outcome == "failed" and run.cell not in bounds.cells_without_a_pass]


@dataclass(frozen=True)
class _Edge:
    """One end of the range that works, and the releases outside it."""

    end: RangeEnd
    other_end: Version
    direction: int
    """The direction that leads out of the range: `UP` or `DOWN`."""
    excused: frozenset[str]

    @property
    def beyond(self) -> list[Version]:
        return self.end.cell_search.beyond(self.end.release, self.direction)

    @property
    def first_failure(self) -> Version | None:
        trials = self.end.cell_search.trials
        for release in self.beyond:
            if release in trials and trials[release].passes(self.excused) is False:
                return release
        return None

    def differences(self) -> list[Difference]:
        untested, failing = self.beyond, []
        if self.first_failure is not None:
            place = untested.index(self.first_failure)
            untested, failing = untested[:place], untested[place:]
        differences = [
            self._difference("allowed-but-fails", self._allowed(failing), seen_at=str(self.first_failure)),
            self._difference("refused-but-works", self._refused(), seen_at=str(self.end.release)),
            self._difference("allowed-but-untested", self._allowed(untested), seen_at=None),
        ]
        return [difference for difference in differences if difference.releases]

    def _difference(self, kind: DifferenceKind, releases: list[Version], seen_at: str | None) -> Difference:
        side: Side = "older" if self.direction == DOWN else "newer"
        return Difference(kind, side, list(map(str, sorted(releases))), seen_at)

    def _allowed(self, releases: list[Version]) -> list[Version]:
        return [release for release in releases if release in self.end.cell_search.declared]

    def _refused(self) -> list[Version]:
        """Returns the releases that the declaration refuses, from this end inwards until it allows one."""
        cell_search = self.end.cell_search
        oldest, newest = sorted([self.end.release, self.other_end])
        inside = [release for release in cell_search.releases if oldest <= release <= newest]
        if not self._allowed(inside):
            # All that works lies to one side of the declaration, and is said once.
            return inside if self._is_the_far_side() else []
        refused = []
        for release in inside[:: -self.direction]:
            if release in cell_search.declared:
                break
            if release not in cell_search.trials or not cell_search.trials[release].obstacle:
                refused.append(release)
        return refused

    def _is_the_far_side(self) -> bool:
        allows_newer = bool(self._allowed(self.end.cell_search.beyond(self.end.release, UP)))
        return allows_newer == (self.direction == DOWN)


def _requirement(package: str, low: _Edge, high: _Edge) -> str:
    """Returns the line to declare. It has a cap only if a newer release failed, or the declared cap is untested."""
    clauses = [f">={low.end.release}"]
    declared = high.end.cell_search.declared
    refuses_the_newest = high.beyond and high.beyond[-1] not in declared
    if high.first_failure or refuses_the_newest:
        clauses.append(f"<{high.beyond[0]}")
    clauses += [str(clause) for clause in declared if clause.operator == "!="]
    bounds = simplified(SpecifierSet(",".join(clauses)))
    return f'requires-python = "{bounds}"' if package == "python" else package + bounds


def _run(release: Version, cell: str, trial: Trial, excused: frozenset[str]) -> Run:
    failed = [test for test in trial.failed if test not in excused]
    outcome: RunOutcome = "no-answer"
    test = error = None
    if failed:
        outcome = "failed"
        test = failed[0]
        error = trial.failed[test]
    elif trial.passed:
        outcome = "passed"
    return Run(
        release=str(release),
        cell=cell,
        outcome=outcome,
        passed=len(trial.passed),
        failed=len(failed),
        skipped=len(trial.skipped),
        test=test,
        error=error,
        moved=dict(trial.moved),
    )


def _obstacles(cell_search: CellSearch) -> list[Obstacle]:
    """Groups consecutive releases that could not be tried for the same reason."""
    reasons = {release: trial.obstacle for release, trial in cell_search.trials.items()}
    groups = groupby(cell_search.releases, reasons.get)
    return [Obstacle(cell_search.cell, reason, list(map(str, releases))) for reason, releases in groups if reason]
