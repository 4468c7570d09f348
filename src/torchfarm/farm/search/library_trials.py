"""Runs a library's job beside one torch, at the releases that a search asks for, and records what happened."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.releases import Platform, Release
from torchfarm.facts.locks import Lock, applies_to
from torchfarm.facts.packages import undeclared_requirements
from torchfarm.facts.results.library_searches import Finding, JobOutcome, LibrarySearch, PassedOver, Trial
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import FAILURES, CellResult, Check, now
from torchfarm.facts.results.targets import CPU, target_of
from torchfarm.facts.results.version_order import public, series, simplified
from torchfarm.facts.stack import TORCH
from torchfarm.facts.systems import LINUX
from torchfarm.farm.libraries.listing import listed_releases
from torchfarm.farm.matrix.cells import cell_id
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.values import Value
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.run.plan import Step, resolve_one
from torchfarm.farm.search.newest_release import Candidate, Reply, releases_to_try
from torchfarm.farm.suites.records import Suite
from torchfarm.support.errors import FarmError
from torchfarm.support.grouping import grouped
from torchfarm.support.text import one_line

_MESSAGE_LIMIT = 400
_TRACEBACK_LINES = 12


@dataclass
class LibraryTrials:
    """One library's search. `next_step` gives a cell to run, and `record` takes its entries."""

    library: str
    suite: Suite
    base: Step
    """The cell without the library, with its lock."""
    ceilings: Sequence[str]
    """The newest sound release of each other library that the job needs, as requirements."""
    resolver: Resolver
    catalog: Catalog
    trials: list[Trial] = field(default_factory=list)
    refusals: dict[str, str] = field(default_factory=dict)
    _reply: Reply = None
    _limits: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        assert self.base.lock
        self.torch = self.base.lock.versions[TORCH]
        self.targets = [*([CPU.name] if self.base.cell.block.cpu else []), *self.base.cell.simulate_gpus]
        self._questions = releases_to_try(self._candidates, self.targets)

    def next_step(self) -> Step | None:
        """Returns the next cell to run, or None when the search has ended."""
        while True:
            try:
                candidate, targets = self._questions.send(self._reply)
            except StopIteration:
                return None
            self._reply = None
            step = self._step(candidate.version, targets)
            if step.result is None:
                return step
            self._take_refusal(candidate.version, step.result)

    def record(self, entries: Sequence[CellResult]) -> None:
        version = entries[0].requested[self.library]
        if unfinished := next((entry for entry in entries if entry.status != "ran"), None):
            self._take_refusal(version, unfinished)
            return
        found = {target_of(entry).name: _finding(entry, self.suite.name) for entry in entries}
        self._reply = {target: finding.outcome for target, finding in found.items()}
        alike = grouped(found, lambda target: (found[target].outcome, found[target].message))
        findings = [found[targets[0]].model_copy(update={"targets": targets}) for targets in alike.values()]
        installed = entries[0].installed
        beside = {name: installed[name] for name in self.catalog.shipped if name in installed and name != self.library}
        asks_for = next(each.asks_for for each in self._candidates if each.version == version)
        self.trials.append(
            Trial(version=version, findings=findings, asks_for=asks_for, limits=self._limits, beside=beside)
        )

    def result(self, backend: str) -> LibrarySearch:
        assert self.suite.knowledge
        return LibrarySearch(
            library=self.library,
            job=self.suite.knowledge.title,
            latest=self._candidates[0].version,
            torch=self.torch,
            python=series(self.base.cell.python),
            targets=self.targets,
            backend=backend,
            date=now(),
            trials=sorted(self.trials, key=lambda trial: Version(trial.version), reverse=True),
            passed_over=list(self._passed_over()),
        )

    @cached_property
    def _releases(self) -> list[Release]:
        """The library's releases that have a wheel, newest first."""
        index = self.resolver.workspace.index(self.base.cell.block)
        releases = [each for each in listed_releases(index, self.library) if each.has_wheel(Platform(LINUX.name))]
        if not releases:
            raise FarmError(f"the index has no wheel of {self.library}. Check the name in {self.suite.name}.")
        return releases[::-1]

    @cached_property
    def _candidates(self) -> list[Candidate]:
        torches = listed_releases(self.resolver.workspace.index(self.base.cell.block), TORCH)
        days = [each.date for each in torches if each.date and series(str(each.version)) == series(self.torch)]
        return [
            Candidate(
                str(release.version),
                asks_for=self._other_torch(release),
                predates_torch=bool(days and release.date and release.date < min(days)),
            )
            for release in self._releases
        ]

    def _other_torch(self, release: Release) -> str:
        wanted = self._unenforced(release.package, str(release.version))
        unmet = (each.specifier for each in wanted if each.name == TORCH and public(self.torch) not in each.specifier)
        return next((f"{TORCH}{simplified(allowed)}" for allowed in unmet), "")

    def _unenforced(self, package: str, version: str) -> list[Requirement]:
        """Gives what a release is known to need beyond its metadata."""
        release = Release(package, Version(public(version)))
        known = next((each for each in self.catalog.releases(package) if each == release), None)
        implied = self.catalog.requirements(known).implied if known else ()
        wanted = [*implied, *undeclared_requirements(package, release.version)]
        return [each for each in wanted if applies_to(each, self.base.cell.python)]

    def _step(self, version: str, targets: list[str]) -> Step:
        """Resolves a release as an installer would today, then holds back the neighbours that it cannot work with."""
        self._limits = []
        while True:
            step = resolve_one(self._cell(version, targets), self.resolver)
            broken = [each for each in self._broken_limits(step.lock) if each not in self._limits] if step.lock else []
            if not broken:
                return step
            self._limits += broken

    def _cell(self, version: str, targets: list[str]) -> Cell:
        cell = self.base.cell
        values = cell.values | {self.library: Value("exact", version)}
        others = [name for name in self.suite.requires if name != self.library]
        block = replace(cell.block, packages=[*cell.block.packages, *others, *self._limits], cpu=CPU.name in targets)
        gpus = tuple(target for target in targets if target != CPU.name)
        return replace(cell, id=cell_id(values, block), values=values, block=block, simulate_gpus=gpus)

    def _broken_limits(self, lock: Lock) -> list[str]:
        """Lists the ceilings, and the libraries' unstated limits on their neighbours, that a lock goes past."""
        versions = lock.versions
        shipped = [name for name in versions if self.catalog.is_shipped(name)]
        limits = [
            *map(Requirement, self.ceilings),
            *(each for name in shipped for each in self._unenforced(name, versions[name])),
        ]
        free = versions.keys() - self.base.cell.values.keys() - {self.library}
        by_name = ((canonicalize_name(each.name), each.specifier) for each in limits)
        return sorted(
            {f"{name}{allowed}" for name, allowed in by_name if name in free and versions[name] not in allowed}
        )

    def _take_refusal(self, version: str, result: CellResult) -> None:
        if result.status == "error":  # that says nothing about a release
            raise FarmError(f"{self.library} {version} could not be tried: {result.reason}")
        self.refusals[version] = _in_brief(result, self.library)

    def _passed_over(self) -> Iterator[PassedOver]:
        """Yields the runs of releases that were not tried, down to the oldest that the search looked at."""
        tried = {trial.version for trial in self.trials}
        oldest = min(map(Version, [*tried, *self.refusals]))
        reasons: Mapping[str, str | None] = {
            each.version: None if each.version in tried else self.refusals.get(each.version, f"needs {each.asks_for}")
            for each in self._candidates
            if Version(each.version) >= oldest
        }
        for reason, run in itertools.groupby(reasons, reasons.__getitem__):
            if reason:
                versions = list(run)
                yield PassedOver(oldest=versions[-1], newest=versions[0], reason=reason)


def _in_brief(refused: CellResult, library: str) -> str:
    """Words a refusal without the release's number, so that neighbours with one cause have the same words."""
    why = refused.why
    if why and why.package == library and why.needs:
        return f"needs {why.needs}"
    return "cannot be installed with this torch and Python"


def _finding(entry: CellResult, suite: str) -> Finding:
    job = [check for check in entry.own_checks if check.suite == suite]
    # A gate that is shut leaves only its own checks.
    check = min(job or entry.own_checks, key=lambda each: (each.outcome not in FAILURES, each.outcome in PASSES))
    outcome = _outcome(check, entry) if job else _outcome_of_a_gate(entry)
    if outcome in ("works", "launches", "no-kernels"):
        return Finding(targets=[], outcome=outcome)
    last_lines = (check.traceback or check.output or "").splitlines()[-_TRACEBACK_LINES:]
    message = one_line(check.message or check.outcome, _MESSAGE_LIMIT)
    return Finding(targets=[], outcome=outcome, message=message, traceback="\n".join(last_lines))


def _outcome_of_a_gate(entry: CellResult) -> JobOutcome:
    return "no-kernels" if any(check.outcome == "reproduced" for check in entry.own_checks) else "no-answer"


def _outcome(check: Check, entry: CellResult) -> JobOutcome:
    if check.outcome in FAILURES:
        return "fails"
    if check.outcome in PASSES:
        return "launches" if any(each.shapes_only for each in entry.own_checks) else "works"
    return "imports" if check.outcome == "needs-gpu" and entry.device == "cpu" else "no-answer"
