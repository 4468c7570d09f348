"""The devices on which one cell is tested: this machine's own, and each simulated GPU."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchfarm.facts.gpus.architectures import Architecture
from torchfarm.facts.reason import Stage
from torchfarm.facts.results.changes import PastOutcomes
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import CellResult, Check, Gpu, PlannedCell, device_name, now
from torchfarm.facts.results.verdict import faults
from torchfarm.farm.environments.backend import Runs
from torchfarm.farm.run import second_look
from torchfarm.farm.run.observations import Observations
from torchfarm.farm.run.plan import seconds_since
from torchfarm.farm.run.progress import Progress
from torchfarm.farm.run.testing import Tester
from torchfarm.farm.suites.import_probes import without_repeats
from torchfarm.farm.suites.records import Suite
from torchfarm.support.files import temporary_folder
from torchfarm.support.text import counted

_AGAIN = "running new failures again"
_PASSES_A_GATE = (*PASSES, "skipped", "needs-gpu")

Past = Mapping[tuple[str, str], PastOutcomes]
"""Earlier outcomes, by cell and the name of its device."""


@dataclass
class Device:
    cell: str
    simulated: Architecture | None
    suites: Mapping[str, Suite]
    key: str = ""
    """Names its findings in the store."""
    compared_with: Past | None = None
    """Given in a run that looks for regressions."""
    found: Observations = field(default_factory=Observations)
    cached: bool = True

    @property
    def missing(self) -> list[Suite]:
        """The suites that have yet to run."""
        if self._failed_gate():
            return []
        absent = [suite for name, suite in self.suites.items() if name not in self.found.runs]
        # A session runs whole or not at all.
        sessions = {suite.session for suite in absent if suite.session}
        return [suite for suite in self.suites.values() if suite in absent or suite.session in sessions]

    @property
    def newly_failing(self) -> dict[str, list[Check]]:
        """By suite."""
        if self.compared_with is None:
            return {}
        return second_look.suspects(self.found.checks, self._earlier())

    def add_second_look(self, second: Observations) -> None:
        for name, checks in second_look.reconciled(self.found.checks, second.checks, self._earlier()).items():
            self.found.runs[name].checks = checks

    @property
    def kind(self) -> str:
        if self.simulated:
            return "simulated"
        return "cuda" if self.found.gpu else "cpu"

    @property
    def gpu(self) -> Gpu | None:
        if self.simulated:
            return Gpu(name=self.simulated.simulated_name, capability=self.simulated.capability)
        return self.found.gpu

    def _earlier(self) -> PastOutcomes:
        return (self.compared_with or {}).get((self.cell, device_name(self.kind, self.gpu)), PastOutcomes())

    def add(self, new: Observations, stages: dict[Stage, float]) -> None:
        self.found = new.model_copy(update={"runs": self.found.runs | new.runs, "stages": stages})
        self.cached = False

    def result(self, cell: PlannedCell) -> CellResult:
        checks = self._failed_gate() or self._checks()
        dates = [check.date for check in checks if check.date]
        return CellResult(
            **dict(cell),
            status="ran",
            installed=self.found.installed,
            device=self.kind,
            gpu=self.gpu,
            checks=checks,
            cached=self.cached,
            date=max(dates, default=now()),
            stages=self.found.stages,
        )

    def _checks(self) -> list[Check]:
        checks = []
        for name in self.suites:
            checks += self.found.runs[name].checks
        return without_repeats(checks)

    def _failed_gate(self) -> list[Check]:
        """The checks of the suite whose failure keeps the others from running on this simulated GPU."""
        if not self.simulated:
            return []
        for name, suite in self.suites.items():
            run = self.found.runs.get(name)
            if run and suite.is_gate and any(check.outcome not in _PASSES_A_GATE for check in run.checks):
                return run.checks
        return []


@dataclass(frozen=True)
class OpenCell:
    """A cell whose environment is ready. Testing a device there adds to what the device has found."""

    cell: str
    environment: Runs
    tester: Tester
    scratch: Path
    progress: Progress

    def test(self, own: Device, earlier_stages: Mapping[Stage, float]) -> None:
        started = time.monotonic()
        first = self._run(self.tester, own.missing, "testing")
        own.add(first, dict(earlier_stages))
        if failing := own.newly_failing:
            repeated = second_look.to_repeat(own.suites, failing)
            second = self._run(self._repeater(), repeated, _AGAIN)
            own.add_second_look(second)
        own.found.stages["test"] = seconds_since(started)

    def simulate(self, gpus: Sequence[Device], headers: Path) -> None:
        by_name = {gpu.simulated.name: gpu for gpu in gpus if gpu.simulated}
        started = time.monotonic()
        self._simulate_missing(by_name, headers)
        self._simulate_new_failures(by_name, headers)
        self._simulate_missing(by_name, headers)  # behind a gate that was flaky
        share = round(seconds_since(started) / len(gpus), 2)  # they share their imports, so none has its own time
        for gpu in gpus:
            gpu.found.stages = {"test": share}

    def _repeater(self) -> Tester:
        """The files that were collected stay those of the failure."""
        return replace(self.tester, collection=None)

    def _run(self, tester: Tester, suites: Sequence[Suite], words: str) -> Observations:
        with temporary_folder(self.scratch) as folder:
            return tester.run(self.environment, suites, folder, self.progress.counter(self.cell, words))

    def _simulate_missing(self, gpus: Mapping[str, Device], headers: Path) -> None:
        suites = {name: gpu.missing for name, gpu in gpus.items() if gpu.missing}
        words = f"simulating {counted(len(suites), 'GPU')}"
        for name, findings in self._simulate(self.tester, suites, headers, words).items():
            gpus[name].add(findings, {})

    def _simulate_new_failures(self, gpus: Mapping[str, Device], headers: Path) -> None:
        suites = {}
        for name, gpu in gpus.items():
            if failing := gpu.newly_failing:
                suites[name] = second_look.to_repeat(gpu.suites, failing)
        for name, findings in self._simulate(self._repeater(), suites, headers, _AGAIN).items():
            gpus[name].add_second_look(findings)

    def _simulate(
        self, tester: Tester, suites: Mapping[str, Sequence[Suite]], headers: Path, words: str
    ) -> dict[str, Observations]:
        if not suites:
            return {}
        with temporary_folder(self.scratch) as folder:
            return tester.simulate(self.environment, suites, headers, folder, self.progress.counter(self.cell, words))


def share_faults(own: CellResult, simulated: list[CellResult], suites: Mapping[str, Knowledge]) -> None:
    """A suite that no device can change ran only once. What it held against the cell holds on each GPU."""
    faulty = {check.suite for check in faults(own, suites)}
    shared = {name for name, knowledge in suites.items() if name in faulty and not knowledge.device_matters}
    copies = [check.model_copy(update={"ran_on": own.device}) for check in own.checks if check.suite in shared]
    for entry in simulated:
        if entry.status == "ran":
            entry.checks += copies
