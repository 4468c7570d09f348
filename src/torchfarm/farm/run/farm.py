"""Takes locked cells through their environments and tests to results."""

import itertools
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from torchfarm.facts.findings import Incompatible
from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.locks import Lock
from torchfarm.facts.reason import Kind, Reason, Stage
from torchfarm.facts.results.changes import past_outcomes
from torchfarm.facts.results.records import CellResult, Results
from torchfarm.farm.environments import host
from torchfarm.farm.environments.backend import Backend, Environment, Recipe
from torchfarm.farm.environments.budget import Budget
from torchfarm.farm.environments.building import Builder
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.requirements import fill_in
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.farm.run import gpu_simulation, reruns
from torchfarm.farm.run.devices import Device, OpenCell, Past, share_faults
from torchfarm.farm.run.order import by_shared_downloads
from torchfarm.farm.run.plan import Step, failure, planned, seconds_since
from torchfarm.farm.run.progress import Progress, say
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.run.shell import ready_for_pytest, shell_in
from torchfarm.farm.run.store import Store
from torchfarm.farm.run.testing import JobLimits, Tester
from torchfarm.farm.suites import import_probes
from torchfarm.farm.suites.records import Catalog
from torchfarm.farm.suites.selection import with_gpu_arguments, without_other_jobs
from torchfarm.support.errors import BadInput, FarmError, Shadowed
from torchfarm.support.files import digest, remove_tree, temporary_folder
from torchfarm.support.grouping import grouped
from torchfarm.support.processes import in_parallel
from torchfarm.support.text import counted
from torchfarm.support.units import show_size


@dataclass
class _Work:
    step: Step
    lock: Lock
    devices: list[Device]
    """The devices to test on. This machine's own comes first, if the cell runs there."""

    @property
    def cell(self) -> Cell:
        return self.step.cell


class Farm:
    def __init__(
        self, workspace: Workspace, backend: Backend, catalog: Catalog, limits: JobLimits, jobs: int, settings: Settings
    ) -> None:
        self.workspace = workspace
        self.backend = backend
        self.catalog = catalog
        self.limits = replace(limits, memory=None) if backend.limits_memory else limits
        self.jobs = jobs
        self.settings = settings
        self.store = Store(workspace.home)
        self.builder = Builder(backend, workspace)
        self.test_slots = threading.Semaphore(jobs)

    def run(
        self, steps: Sequence[Step], on_result: Callable[[CellResult], None], compared_with: Results | None = None
    ) -> None:
        """Runs the cells, and gives `on_result` each one's own entry, then one for each of its simulated GPUs.

        What fails now, and did not in `compared_with`, is run a second time.
        """
        self.check_devices(step.cell for step in steps)
        progress = Progress(len(steps), self.catalog.knowledge, self.settings.of_a_project)
        systems = {step.cell.id: step.systems for step in steps}
        known, work = self._split(steps, past_outcomes(compared_with) if compared_with else None)
        budget = self._budget(work) if work else None

        def run_cell(each: _Work) -> list[CellResult]:
            assert budget
            return self._run_cell(each, budget, progress)

        # Two workers for each test slot: the next cell is installed, and the last removed, while one is tested.
        with progress.showing(), in_parallel(run_cell, work, 2 * self.jobs) as finished:
            for entries in itertools.chain(known, finished):
                own = entries[0]
                own.systems = systems[own.id]
                if self.limits.require_gpu and own.status != "ran":
                    own.device = "cuda"
                for entry in entries:
                    entry.backend = self.backend.name
                    on_result(entry)
                progress.finish(*entries)

    def check_devices(self, cells: Iterable[Cell]) -> None:
        for cell in cells:
            if not cell.simulate_gpus and not self._runs_on_own_device(cell):
                cure = "Add `simulate_gpus: [T4]` to the matrix, or give --simulate-gpu or --gpus."
                raise BadInput(f"{cell.id}: has `cpu: false`, and no GPU to run on. {cure}")

    def _runs_on_own_device(self, cell: Cell) -> bool:
        """Tells whether a cell runs on this machine's own device.

        With `cpu: false`, a real GPU that nobody asked for serves only a cell that has no other.
        """
        return cell.block.cpu or self.limits.require_gpu or (not cell.simulate_gpus and self._may_have_a_gpu())

    def _may_have_a_gpu(self) -> bool:
        return self.limits.require_gpu or (self.backend.name != "docker" and bool(host.gpus()))

    def shell(self, cell: Cell, lock: Lock, command: str | None, gpu: str | None = None) -> int:
        """Opens a shell in a cell, with the tests in its current folder as for a run, and returns its exit code."""
        budget = Budget(self.workspace.home, self.backend, self.settings.max_disk, {cell.id: lock}, self.catalog.size)
        say(f"Opening {cell.id} ({self.backend.name}; about {show_size(budget.new)} to install).")
        with budget.room_for(cell.id):
            recipe = self.builder.recipe(lock, cell.block)
            tester = self.tester(cell, recipe)
            with self.backend.open(recipe) as environment, temporary_folder(self.workspace.scratch) as folder:
                root = self.catalog.main_root
                arguments = shell_in(root, command)
                if gpu is None:
                    job = tester.job(folder, arguments)
                else:
                    say(f"Its GPU is a simulated {gpu}, whose values come from the CPU.")
                    job = tester.simulated_job(folder, gpu_simulation.around_bash(arguments), self._headers(cell))
                    job = replace(job, variables={**job.variables, **gpu_simulation.choosing(gpu)})
                return environment.shell(ready_for_pytest(job, root))

    def tester(self, cell: Cell, recipe: Recipe | None = None) -> Tester:
        projects = [recipe.wheels[pin.name] for pin in recipe.lock.pins if pin.path] if recipe else []
        variables = {name: fill_in(text) for name, text in cell.block.env.items()}
        scrubber = self.workspace.scrubber(cell.block)
        limits = self.limits if cell.block.cpu else replace(self.limits, require_gpu=True)
        tester = Tester(self.catalog, limits, scrubber, variables, projects=projects, packages=_on_axes(cell))
        return replace(tester, collect=self.settings.collect, collect_to=self.settings.collect_to / cell.id)

    def _headers(self, cell: Cell) -> Path:
        return gpu_simulation.fetch_headers(self.workspace.uv(cell.block), self.workspace.home, self.workspace.scratch)

    def _split(self, steps: Sequence[Step], past: Past | None) -> tuple[list[list[CellResult]], list[_Work]]:
        """The entries of the cells that need no run, and the work on the others."""
        known, work = [], []
        for step in by_shared_downloads(steps):
            if step.lock is None:
                assert step.result
                known.append([step.result])
                continue
            try:
                identity = self.backend.identity(step.lock.python)
            except (FarmError, OSError) as error:
                known.append([failure(step, error, {"resolve": step.seconds, "install": 0}, self.workspace)])
                continue
            each = _Work(step, step.lock, self._devices(step.cell, step.lock, identity, past))
            if self._is_finished(each):
                known.append(self._entries(each))
            else:
                work.append(each)
        return known, work

    def _devices(self, cell: Cell, lock: Lock, backend_identity: str, past: Past | None) -> list[Device]:
        """Returns a cell's devices, each with the stored runs that still stand for it."""
        packages = _on_axes(cell)
        limits = self.limits.require_gpu, self.settings.memory
        key = digest(lock.digest, backend_identity, self.tester(cell).variables, limits, packages)
        probes = import_probes.suite_for(packages, self.catalog)
        catalog = without_other_jobs(self.catalog, packages)
        on_a_gpu = with_gpu_arguments(catalog, cell.block.gpu_args)
        own_suites = (on_a_gpu if self._may_have_a_gpu() else catalog).suites
        devices = (
            [Device(planned(cell), None, own_suites | probes, digest(key, cell.block.cpu), past)]
            if self._runs_on_own_device(cell)
            else []
        )
        # Suites that no device can change run once, on the machine's own. Without that, each GPU runs them.
        simulated_suites = on_a_gpu.simulated_suites if devices else on_a_gpu.gates | on_a_gpu.suites
        for name in cell.simulate_gpus:
            gpu = ARCHITECTURES[name]
            gpu_key = digest(key, gpu, gpu_simulation.HEADER_WHEELS)
            devices.append(Device(planned(cell), gpu, simulated_suites | probes, gpu_key, past))
        if not self.settings.fresh and not self.settings.collect:  # a stored result has no files to collect
            for device in devices:
                self._recall(device)
        return devices

    def _is_finished(self, work: _Work) -> bool:
        recording = self.settings.recording
        has_contents_to_record = recording and recording.due(work.cell, work.lock)
        return not has_contents_to_record and not any(device.missing for device in work.devices)

    def _recall(self, device: Device) -> None:
        # Without --jobs, the threads follow from the number of cells, and adding a cell must not rerun the others.
        threads = self.limits.threads if self.settings.jobs else None
        device.found = self.store.recall(device.key, device.suites, self.limits.timeout, threads)
        for suite in device.newly_failing:  # it may have been stored without a second look
            del device.found.runs[suite]

    def _budget(self, work: list[_Work]) -> Budget:
        home = self.workspace.home
        locks = {each.cell.id: each.lock for each in work}
        copies = max(len(each.devices) for each in work)
        budget = Budget(home, self.backend, self.settings.max_disk, locks, self.catalog.size * copies)
        missing = {suite.name for each in work for device in each.devices for suite in device.missing}
        tests = self.catalog.in_words(missing)
        say(
            f"Running {tests} in {counted(len(work), 'cell')} ({self.backend.name}, "
            f"{self.jobs} at a time). They install about {show_size(budget.new)}; "
            f"the farm keeps at most {show_size(budget.limit)} on disk."
        )
        if home.uv_cache != home.own_uv_cache:
            say("Wheels go to your UV_CACHE_DIR, from which the farm drops nothing.")
        return budget

    def _run_cell(self, work: _Work, budget: Budget, progress: Progress) -> list[CellResult]:
        if self._is_finished(work):  # another cell has recorded its releases since
            return self._entries(work)
        stages: dict[Stage, float] = {"resolve": work.step.seconds}
        try:
            with budget.room_for(work.cell.id):
                try:
                    self._attempt(work, stages, progress)
                except (FarmError, OSError):
                    progress.stage(work.cell.id, "trying again")
                    self._attempt(work, stages, progress)
        except (Shadowed, Incompatible, FarmError, OSError) as error:
            failed = failure(work.step, error, stages, self.workspace)
            if isinstance(error, Shadowed):
                return [failed.model_copy(update={"why": Reason(stage="test", kind=Kind.SHADOWED)})]
            if failed.status != "error" or (work.devices[0].missing and not work.devices[0].simulated):
                return [failed]
            return self._entries(work, failed)
        return self._entries(work)

    def _attempt(self, work: _Work, stages: dict[Stage, float], progress: Progress) -> None:
        cell = work.cell
        stages.pop("test", None)
        if self.settings.collect and work.devices[0].missing:
            remove_tree(self.settings.collect_to / cell.id)
        builds = any(pin.source for pin in work.lock.pins)
        progress.stage(cell.id, "building from source" if builds else "installing")
        with ExitStack() as opened:
            with _timed(stages, "install"):
                recipe = self.builder.recipe(work.lock, cell.block)
                environment = opened.enter_context(self.backend.open(recipe))
            with self.test_slots, _timed(stages, "test"):
                self._test(work, recipe, environment, stages, progress)
            if self.settings.recording and self.settings.recording.due(cell, work.lock):
                with self.test_slots:
                    progress.stage(cell.id, "recording its contents")
                    self.settings.recording.record(cell, work.lock, environment, self.tester(cell).job)

    def _test(
        self, work: _Work, recipe: Recipe, environment: Environment, stages: dict[Stage, float], progress: Progress
    ) -> None:
        tester = self.tester(work.cell, recipe)
        open_cell = OpenCell(work.cell.id, environment, tester, self.workspace.scratch, progress)
        for is_simulated, devices in grouped(work.devices, lambda device: bool(device.simulated)).items():
            if unfinished := [device for device in devices if device.missing]:
                headers = self._headers(work.cell) if is_simulated else None
                open_cell.test(unfinished, {} if is_simulated else stages, headers)
                for device in unfinished if environment.is_intact() else []:
                    self.store.keep(device.key, device.suites, device.found)

    def _entries(self, work: _Work, failed: CellResult | None = None) -> list[CellResult]:
        """Returns an entry for each device, with `failed` in place of those that were not finished."""
        entries = []
        for device in work.devices:
            if failed and device.missing:
                entry = failed.model_copy(update={"device": device.kind, "gpu": device.gpu})
            else:
                entry = device.result(planned(work.cell))
                gpu = device.simulated.name if device.simulated else None
                entry.checks = reruns.from_outside(entry, gpu, self.settings.shell_options)
            entry.metadata_allows = work.step.metadata_allows
            entry.lock = work.lock
            entries.append(entry)
        if not work.devices[0].simulated:
            share_faults(entries[0], entries[1:], self.catalog.knowledge)
        return entries


def _on_axes(cell: Cell) -> list[str]:
    """The packages that the cell claims to test."""
    return [name for name, value in cell.values.items() if name != "python" and value.kind != "none"]


@contextmanager
def _timed(stages: dict[Stage, float], stage: Stage) -> Iterator[None]:
    """Records how long a stage takes, even if it fails."""
    started = time.monotonic()
    try:
        yield
    finally:
        stages[stage] = seconds_since(started)
