"""Runs suites in an environment, and reads what the runner inside reports."""

import re
import shutil
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.gpus.simulated_card import sample_card
from torchfarm.facts.results.records import Check, Gpu
from torchfarm.farm.environments.backend import Job, Runs
from torchfarm.farm.resolve.projects import complete_copies
from torchfarm.farm.run import gpu_simulation
from torchfarm.farm.run.observations import Observations, TaskLog, suite_runs
from torchfarm.farm.run.tally import Tally
from torchfarm.farm.run.tasks import tasks_for
from torchfarm.farm.run.wine_gaps import set_gap_aside
from torchfarm.farm.suites.catalog import RUNNER
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support import system
from torchfarm.support.errors import FarmError
from torchfarm.support.files import remove_tree
from torchfarm.support.secrets.scrub import Scrubber, hide_secrets_in_files
from torchfarm_cell.runner import events
from torchfarm_cell.runner.job import COLLECTED, Task
from torchfarm_cell.runner.job import Job as RunnerJob
from torchfarm_cell.runner.records import decode, encode

OnProgress = Callable[[str], None]

_JOB_FILE = "job.json"
_TEXTS = ("message", "traceback", "test", "nodeid", "output", "rerun", "kernel", "stand_in")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
# It is named as the original is. What was preloaded comes from the first GPU's.
_COPY_FOR_A_GPU = re.compile(r"<workspace>/sm_\d+/")
_KILLED = (-9, 137)  # SIGKILL, as a process and as a container report it


@dataclass(frozen=True)
class JobLimits:
    timeout: float
    memory: int | None
    threads: int
    require_gpu: bool = False


@dataclass
class Tester:
    catalog: Catalog
    limits: JobLimits
    scrubber: Scrubber
    variables: Mapping[str, str]
    lent: list[str] = field(default_factory=list)
    """A folder of packages that the environment lacks."""
    projects: Sequence[Path] = ()
    """The wheels of the user's own packages."""
    packages: Sequence[str] = ()
    """The packages on the cell's axes."""
    collect: Sequence[str] = ()
    """Patterns of the files that tests leave."""
    collect_to: Path = Path()

    def job(self, folder: Path, arguments: list[str]) -> Job:
        """Prepares a job in its own copy of the tests, which may write beside themselves."""
        shutil.copytree(self.catalog.snapshot, folder, symlinks=True, dirs_exist_ok=True)
        cwds = {Path(root.cwd) for root in self.catalog.roots.values()}
        tops = {folder / path for cwd in cwds for path in (cwd, *cwd.parents[:-1])}  # one of them is the project
        source_folders = [*tops, *(top / "src" for top in tops)]
        for wheel in self.projects:
            complete_copies(wheel, source_folders)
        threads = dict.fromkeys(_THREAD_VARIABLES, str(self.limits.threads))
        return Job(folder, arguments, [RUNNER, *self.lent], threads | dict(self.variables))

    def simulated_job(self, folder: Path, arguments: list[str], headers: Path) -> Job:
        job = self.job(folder, arguments)
        shutil.copytree(headers, folder / gpu_simulation.FOLDER / "headers")
        # A pool of compilers takes longer to start than a test's few kernels take to compile.
        return replace(job, variables={"TORCHINDUCTOR_COMPILE_THREADS": "1", **job.variables})

    def run(self, environment: Runs, suites: Sequence[Suite], folder: Path, on_progress: OnProgress) -> Observations:
        job = self.job(folder, self._runner_arguments(folder))
        found = self._observe(environment, job, {None: suites}, on_progress)[None]
        if self.limits.require_gpu and not found.gpu:
            raise FarmError("this cell's torch cannot use the GPU. Check that the driver is new enough for it.")
        return found

    def simulate(
        self,
        environment: Runs,
        suites: Mapping[str, Sequence[Suite]],
        headers: Path,
        folder: Path,
        on_progress: OnProgress,
    ) -> dict[str, Observations]:
        """Runs each architecture's suites on a simulated GPU. Where a gate fails, the other suites are left out."""
        job = self.simulated_job(folder, [*gpu_simulation.LAUNCHER, "python", *self._runner_arguments(folder)], headers)
        for tree in {root.tree for root in self.catalog.roots.values()}:
            for gpu in suites:
                shutil.copytree(folder / tree, folder / gpu / tree, symlinks=True)
            remove_tree(folder / tree)
        found = self._observe(environment, job, dict(suites.items()), on_progress)
        return {gpu: found[gpu] for gpu in suites}

    def _runner_arguments(self, folder: Path) -> list[str]:
        return ["-m", "torchfarm_cell.runner", _JOB_FILE, *(str(folder / name) for name in self.lent)]

    def _observe(
        self, environment: Runs, job: Job, suites: Mapping[str | None, Sequence[Suite]], on_progress: OnProgress
    ) -> dict[str | None, Observations]:
        """Runs the job, and returns its observations by simulated GPU, where None is the machine's own device."""
        tasks = [task for gpu, own in suites.items() for task in tasks_for(own, self.catalog, self.packages, gpu)]
        for number, task in enumerate(tasks):
            task.number = number
        gpus = {gpu: gpu_simulation.description(sample_card(gpu)) for gpu in suites if gpu}
        patterns = list(self.collect)
        limits = self.limits
        orders = RunnerJob(tasks, gpus, limits.require_gpu and not gpus, limits.timeout, limits.memory, patterns)
        (job.folder / _JOB_FILE).write_text(encode(orders), "utf-8")

        started = time.monotonic()
        job = replace(job, output=COLLECTED if patterns else None)
        inventory, logs = self._listen(environment, job, tasks, on_progress)
        sufficient_timeout = min(limits.timeout, time.monotonic() - started)
        if patterns and any((job.folder / COLLECTED).glob("*")):
            hide_secrets_in_files(job.folder / COLLECTED, self.scrubber)
            shutil.copytree(job.folder / COLLECTED, self.collect_to, dirs_exist_ok=True)

        found = {}
        for gpu, own in suites.items():
            as_run = own if gpu or inventory.gpu else [replace(suite, gpu_arguments=()) for suite in own]
            runs = suite_runs(
                as_run, [log for log in logs if log.task.target == gpu], self.catalog, is_simulated=gpu is not None
            )
            for run in runs.values():
                run.sufficient_timeout, run.threads = sufficient_timeout, limits.threads
                for check in run.checks:
                    self._scrub(check, inventory.places)
            real_gpu = Gpu.model_validate(inventory.gpu) if inventory.gpu else None
            found[gpu] = Observations(installed=inventory.installed, gpu=real_gpu, runs=runs)
        return found

    def _listen(
        self, environment: Runs, job: Job, tasks: list[Task], on_progress: OnProgress
    ) -> tuple[events.Inventory, list[TaskLog]]:
        messages: list[events.Message] = []
        tally = Tally(tasks, self.catalog.knowledge)
        output: deque[str] = deque(maxlen=40)

        def on_line(line: str) -> None:
            if line.startswith(events.PREFIX) and line.endswith("}\n"):
                messages.append(decode(line.removeprefix(events.PREFIX)))
                if system.wine():
                    set_gap_aside(messages[-1].event, self.catalog)
                tally.add(messages[-1])
                on_progress(str(tally))
            elif line.strip():
                output.append(line[:2000])

        code = environment.run(job, on_line)
        if not messages or not isinstance(messages[-1].event, events.JobDone):
            raise _runner_failure(code, "".join(output), started=bool(messages))
        if any(message.disk_full for message in messages):
            raise FarmError("the disk filled up during the tests. Free some space, then run again.")
        logs = list(map(TaskLog, tasks))
        for message in messages:
            if message.task is not None:
                logs[message.task].received.append(message.event)
        assert isinstance(messages[0].event, events.Inventory)
        return messages[0].event, logs

    def _scrub(self, check: Check, places: Mapping[str, str]) -> None:
        for name in _TEXTS:
            if text := getattr(check, name):
                setattr(check, name, _COPY_FOR_A_GPU.sub("<workspace>/", self.scrubber.text(text, places)))


def _runner_failure(code: int, output: str, started: bool) -> Exception:
    last = output.strip().rpartition("\n")[2][:300]
    if code in _KILLED:
        return FarmError("the test runner was killed, most likely out of memory. Raise --memory, or lower --jobs.")
    is_an_import_error = re.match(r"(Import|ModuleNotFound|Syntax|Attribute)Error", last)
    if not started and is_an_import_error and "pytest" in output:
        return InstallFailed(f"pytest does not start in this cell: {last}", output)
    return FarmError(f"the test runner stopped with exit code {code}: {last or 'no output'}. Run again.")
