"""Runs suites in an environment, and reads what the runner inside reports."""

import itertools
import json
import re
import shutil
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from pydantic import BaseModel

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.gpus.gpu_list import in_order
from torchfarm.facts.results.records import Check, Gpu
from torchfarm.farm.environments.backend import Job, Runs
from torchfarm.farm.resolve.projects import complete_copies
from torchfarm.farm.run import gpu_simulation, reruns
from torchfarm.farm.run.tally import Tally
from torchfarm.farm.run.work_list import WorkList
from torchfarm.farm.suites.catalog import RUNNER
from torchfarm.farm.suites.import_probes import judge_probes
from torchfarm.farm.suites.judge import Event, judge
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.farm.suites.selection import refuse_paths_outside
from torchfarm.support.errors import BadInput, FarmError, Shadowed
from torchfarm.support.secrets.scrub import Scrubber, hide_secrets_in_files

OnFile = Callable[[str], None]

_EVENT_PREFIX = "torchfarm-event "
_TEXTS = ("message", "traceback", "test", "nodeid", "output", "rerun")
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
_KILLED = (-9, 137)  # SIGKILL, as a process and as a container report it
_COLLECTED = "collected"
_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object in")


@dataclass(frozen=True)
class JobLimits:
    timeout: float
    memory: int | None
    threads: int
    require_gpu: bool = False


@dataclass(frozen=True)
class FilesToCollect:
    """The files that tests leave, and where one cell's are to go."""

    patterns: Sequence[str]
    folder: Path


class Observations(BaseModel):
    installed: dict[str, str] = {}
    gpu: Gpu | None = None
    checks: dict[str, list[Check]] = {}
    """By suite."""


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
    """Those on the cell's axes."""
    collection: FilesToCollect | None = None

    def job(self, folder: Path, arguments: list[str]) -> Job:
        """Each cell has a copy of the tests, which may write beside themselves."""
        shutil.copytree(self.catalog.snapshot, folder, dirs_exist_ok=True)
        tops = set()
        for root in self.catalog.roots.values():
            tops |= {folder / root.tree, folder / root.cwd}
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

    def run(self, environment: Runs, suites: Sequence[Suite], folder: Path, on_file: OnFile) -> Observations:
        job = self.job(folder, self._runner_arguments(folder))
        files = WorkList(self.catalog, self.packages, None).of(suites)
        inventory, *events = self._events(environment, job, files, self.limits, on_file)
        if self.limits.require_gpu and not inventory["gpu"]:
            raise FarmError("--gpus: this cell's torch cannot use the GPU. Check that the driver is new enough for it.")
        return self._findings(suites, inventory, events)

    def simulate(
        self, environment: Runs, suites: Mapping[str, Sequence[Suite]], headers: Path, folder: Path, on_file: OnFile
    ) -> dict[str, Observations]:
        """`suites` and the answer are by architecture. Where a gate fails, the other suites are left out."""
        job = self.simulated_job(folder, [*gpu_simulation.LAUNCHER, "python", *self._runner_arguments(folder)], headers)
        files = []
        for gpu, own_suites in suites.items():
            for tests in folder.glob("tests-*"):
                shutil.copytree(tests, folder / gpu / tests.name)
            files += WorkList(self.catalog, self.packages, gpu).of(own_suites)
        inventory, *events = self._events(environment, job, files, replace(self.limits, require_gpu=False), on_file)
        return {gpu: self._findings_on(gpu, suites[gpu], files, inventory, events) for gpu in suites}

    def _runner_arguments(self, folder: Path) -> list[str]:
        return ["-m", "torchfarm_cell", "job.json", *(str(folder / name) for name in self.lent)]

    def _events(
        self, environment: Runs, job: Job, files: list[Event], limits: JobLimits, on_file: OnFile
    ) -> list[Event]:
        """The first describes the environment."""
        orders = self._orders(files, limits)
        (job.folder / "job.json").write_text(json.dumps(orders), "utf-8")
        if orders["collect"]["folders"]:
            job = replace(job, output=_COLLECTED)
        events: list[Event] = []
        tally = Tally(files, self.catalog.knowledge)
        output: deque[str] = deque(maxlen=40)

        def on_line(line: str) -> None:
            if line.startswith(_EVENT_PREFIX) and line.endswith("}\n"):
                events.append(json.loads(line.removeprefix(_EVENT_PREFIX)))
                tally.add(events[-1])
                on_file(str(tally))
            elif line.strip():
                output.append(line[:2000])

        code = environment.run(job, on_line)
        if not events or events[-1]["event"] != "done":
            raise _runner_failure(code, "".join(output), started=bool(events))
        self._keep_collected(job.folder / _COLLECTED)
        return events

    def _orders(self, files: list[Event], limits: JobLimits) -> Event:
        """What the runner reads from job.json."""
        names = in_order(file["simulated"] for file in files)
        gpus = {name: gpu_simulation.description(ARCHITECTURES[name]) for name in names}
        return {"files": files, "gpus": gpus, "collect": self._to_collect(files), **vars(limits)}

    def _to_collect(self, files: list[Event]) -> Event:
        if self.collection is None:
            return {"patterns": [], "folders": {}}
        destinations = {}
        for file in files:
            if "cwd" in file:  # import probes have none
                gpu = file["simulated"] or ""
                destinations[file["cwd"]] = f"{_COLLECTED}/{gpu}"
        return {"patterns": list(self.collection.patterns), "folders": destinations}

    def _keep_collected(self, collected: Path) -> None:
        if self.collection and any(collected.glob("*")):
            hide_secrets_in_files(collected, self.scrubber)
            shutil.copytree(collected, self.collection.folder, dirs_exist_ok=True)

    def _findings_on(
        self, gpu: str, suites: Sequence[Suite], files: list[Event], inventory: Event, events: list[Event]
    ) -> Observations:
        """Its copy of the tests is named as the original is."""
        own = [event for event in events if event.get("simulated") == gpu]
        reached = _suites_reached(files, own)
        ran = [suite for suite in suites if suite.name in reached]
        own = [{**event, "file": event.get("file", "").removeprefix(f"{gpu}/")} for event in own]
        findings = self._findings(ran, inventory, own)
        _rewrite(findings, lambda text: text.replace(f"<workspace>/{gpu}/", "<workspace>/"))
        return findings

    def _findings(self, suites: Sequence[Suite], inventory: Event, events: list[Event]) -> Observations:
        for event in events:
            _refuse_if_meaningless(event, suites)
            if event["event"] == "paths" and "suite" in event:  # from the pytest of a single file
                refuse_paths_outside(self.catalog, event["suite"], event["paths"])
        checks = {suite.name: self._checks(suite, events) for suite in suites}
        findings = Observations(installed=inventory["installed"], gpu=inventory["gpu"], checks=checks)
        _rewrite(findings, lambda text: self.scrubber.text(text, inventory["places"]))
        return findings

    def _checks(self, suite: Suite, events: list[Event]) -> list[Check]:
        if suite.probed:
            return judge_probes(events)
        own = [event for event in events if event.get("suite") == suite.name and "status" in event]
        checks = judge(suite, own, list(self.catalog.knowledge.values()), self.catalog.roots[suite.name].cwd)
        paths = _given_paths(events)
        for check in filter(reruns.is_worth_rerunning, checks):
            check.rerun = reruns.in_the_shell(check, suite, self.catalog, paths)
        return checks


def _suites_reached(files: list[Event], events: list[Event]) -> set[str]:
    done = {event["file"] for event in events if event["event"] == "file-done"}
    reached = set()
    for file in files:
        if file["path"] in done:
            reached.update(file["answers_for"])
    return reached


def _given_paths(events: list[Event]) -> set[str]:
    """Those of the user's arguments that pytest took for paths."""
    paths = set()
    for event in events:
        if event["event"] == "paths":
            paths.update(event["paths"])
    return paths


def _refuse_if_meaningless(event: Event, suites: Sequence[Suite]) -> None:
    """A test may raise any error by itself, so its words alone prove no error of the farm's."""
    if event.get("disk_full"):
        raise FarmError("the disk filled up during the tests. Free some space, then run again.")
    words = event.get("message", "") + event.get("traceback", "")
    was_loading_bytecode = event.get("loading_bytecode") or "_bootstrap_external" in words
    if was_loading_bytecode and _DAMAGED_BYTECODE.search(words):
        raise FarmError("cached bytecode is damaged. Run `torchfarm clean`.")
    for package, file in event.get("shadowed", {}).items():
        cure = f"Keep it off the tests' import path, as in a src/ layout, or drop the axis {package}."
        raise Shadowed(f"the tests would import the project's own {file}, not the release of {package}. {cure}")
    if event.get("usage_error") and any(suite.arguments for suite in suites):
        raise BadInput(f"{event['message']}. Check the arguments after --.")


def _rewrite(findings: Observations, change: Callable[[str], str]) -> None:
    for check in itertools.chain(*findings.checks.values()):
        for name in _TEXTS:
            if text := getattr(check, name):
                setattr(check, name, change(text))


def _runner_failure(code: int, output: str, started: bool) -> Exception:
    last = output.strip().rpartition("\n")[2][:300]
    if code in _KILLED:
        return FarmError("the test runner was killed, most likely out of memory. Raise --memory, or lower --jobs.")
    is_an_import_error = re.match(r"(Import|ModuleNotFound|Syntax|Attribute)Error", last)
    if not started and is_an_import_error and "pytest" in output:
        return InstallFailed(f"pytest does not start in this cell: {last}", output)
    return FarmError(f"the test runner stopped with exit code {code}: {last or 'no output'}. Run again.")
