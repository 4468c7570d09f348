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
from torchfarm.facts.results.records import CellResult, Check, Gpu, Key, PlannedCell, device_name, now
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

_PASSES_A_GATE = (*PASSES, "skipped", "needs-gpu")

Past = Mapping[Key, PastOutcomes]


@dataclass(eq=False)
class Device:
    cell: PlannedCell
    simulated: Architecture | None
    suites: Mapping[str, Suite]
    key: str = ""
    """The key of this device's findings in the store."""
    compared_with: Past | None = None
    """The earlier outcomes, in a run that looks for regressions."""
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
        """The checks that would be regressions, by suite."""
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
        key = Key(self.cell.id, device_name(self.kind, self.gpu), self.cell.host)
        return (self.compared_with or {}).get(key, PastOutcomes())

    def result(self, cell: PlannedCell) -> CellResult:
        checks = self._failed_gate()
        checks = checks or without_repeats([check for name in self.suites for check in self.found.runs[name].checks])
        dates = [check.date for check in checks if check.date]
        peaks = [run.peak_gpu_memory for run in self.found.runs.values()]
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
            peak_gpu_memory=max(peaks, default=0) if self.simulated else None,
        )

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

    def test(
        self, devices: Sequence[Device], earlier_stages: Mapping[Stage, float], headers: Path | None = None
    ) -> None:
        """Runs the missing suites on the machine's own device or, given `headers`, on simulated GPUs."""
        started = time.monotonic()
        self._run_missing(devices, headers)
        self._run_new_failures(devices, headers)
        if headers:
            self._run_missing(devices, headers)  # behind a gate that was flaky
        share = round(seconds_since(started) / len(devices), 2)  # they share their imports, so none has its own time
        for device in devices:
            device.found.stages = {**earlier_stages, "test": share}

    def _run_missing(self, devices: Sequence[Device], headers: Path | None) -> None:
        suites = {device: device.missing for device in devices if device.missing}
        words = f"simulating {counted(len(suites), 'GPU')}" if headers else "testing"
        for device, new in self._run(self.tester, suites, headers, words).items():
            device.found = new.model_copy(update={"runs": device.found.runs | new.runs})
            device.cached = False

    def _run_new_failures(self, devices: Sequence[Device], headers: Path | None) -> None:
        suites = {
            each: second_look.to_repeat(each.suites, each.newly_failing) for each in devices if each.newly_failing
        }
        tester = replace(self.tester, collect=())  # the files that were collected stay those of the failure
        for device, second in self._run(tester, suites, headers, "running new failures again").items():
            device.add_second_look(second)

    def _run(
        self, tester: Tester, suites: Mapping[Device, list[Suite]], headers: Path | None, words: str
    ) -> dict[Device, Observations]:
        if not suites:
            return {}
        on_progress = self.progress.counter(self.cell, words)
        with temporary_folder(self.scratch) as folder:
            if not headers:
                return {own: tester.run(self.environment, suites[own], folder, on_progress) for own in suites}
            gpus = {device.simulated.name: device for device in suites if device.simulated}
            by_name = {name: suites[gpu] for name, gpu in gpus.items()}
            found = tester.simulate(self.environment, by_name, headers, folder, on_progress)
            return {gpu: found[name] for name, gpu in gpus.items()}


def share_faults(own: CellResult, simulated: list[CellResult], suites: Mapping[str, Knowledge]) -> None:
    """Copies the faults of suites that no device can change, and that so ran only once, to each simulated GPU."""
    faulty = {check.suite for check in faults(own, suites)}
    shared = {name for name, knowledge in suites.items() if name in faulty and not knowledge.device_matters}
    copies = [check.model_copy(update={"ran_on": own.device}) for check in own.checks if check.suite in shared]
    for entry in simulated:
        if entry.status == "ran":
            entry.checks += copies
