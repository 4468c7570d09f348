"""Runs suites in an environment, and reads what the runner inside reports."""

import itertools
import json
import re
import shutil
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from torchfarm.environments.backend import Job, Runs
from torchfarm.errors import FarmError, InstallFailed
from torchfarm.locks.projects import complete_copies
from torchfarm.results.records import Check, Gpu
from torchfarm.scrub import Scrubber
from torchfarm.suites.catalog import RUNNER, Catalog, Suite
from torchfarm.suites.judge import Event, judge

_EVENT_PREFIX = "torchfarm-event "
_TEXTS = ("message", "traceback", "test")
_FULL_DISK = re.compile(r"\[Errno (28|122)\] (No space left|Disk quota)")
_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object in")


@dataclass(frozen=True)
class Limits:
    timeout: float
    memory: int | None
    threads: int
    require_gpu: bool = False


class Findings(BaseModel):
    installed: dict[str, str] = {}
    gpu: Gpu | None = None
    checks: dict[str, list[Check]] = {}
    """By suite."""

    def fields(self) -> dict[str, Any]:
        """As a cell's result holds them."""
        checks = [check for group in self.checks.values() for check in group]
        return {"installed": self.installed, "gpu": self.gpu, "device": "cuda" if self.gpu else "cpu", "checks": checks}


@dataclass
class Tester:
    catalog: Catalog
    limits: Limits
    scrubber: Scrubber
    variables: Mapping[str, str]
    lent: list[str] = field(default_factory=list)
    """A folder of packages that the environment lacks."""
    projects: Sequence[Path] = ()
    """The wheels of the user's own packages."""

    def job(self, folder: Path, arguments: list[str]) -> Job:
        """Each cell has a copy of the tests, which may write beside themselves."""
        shutil.copytree(self.catalog.snapshot, folder, dirs_exist_ok=True)
        for wheel in self.projects:
            complete_copies(wheel, [*folder.glob("tests-*"), *folder.glob("tests-*/src")])
        threads = dict.fromkeys(
            ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(self.limits.threads)
        )
        return Job(folder, arguments, [RUNNER, *self.lent], threads | dict(self.variables))

    def run(self, environment: Runs, suites: Sequence[Suite], folder: Path, on_file: Callable[[str], None]) -> Findings:
        job = self.job(folder, ["-m", "torchfarm_cell", "job.json", *(str(folder / name) for name in self.lent)])
        files = [
            {"path": file.path, "root": file.root, "cwd": file.cwd, "preload": file.preload}
            for suite in suites
            for file in suite.files
        ]
        (folder / "job.json").write_text(json.dumps({"files": files, **vars(self.limits)}), encoding="utf-8")
        events: list[Event] = []
        finished = itertools.count(1)
        output: deque[str] = deque(maxlen=40)

        def on_line(line: str) -> None:
            if line.startswith(_EVENT_PREFIX) and line.endswith("}\n"):
                events.append(json.loads(line.removeprefix(_EVENT_PREFIX)))
                if events[-1]["event"] == "file-done":
                    on_file(f"{next(finished)}/{len(files)}")
            elif line.strip():
                output.append(line[:2000])

        code = environment.run(job, on_line)
        if not events or events[-1]["event"] != "done":
            raise _runner_failure(code, "".join(output), started=bool(events))
        return self._findings(suites, events)

    def _findings(self, suites: Sequence[Suite], events: list[Event]) -> Findings:
        inventory = events[0]
        if self.limits.require_gpu and not inventory["gpu"]:
            raise FarmError("--gpus: this cell's torch cannot use the GPU. Check that the driver is new enough for it.")
        outcomes = [event for event in events if event["event"] in ("test", "file")]
        for event in outcomes:
            if event.get("disk_full") or _FULL_DISK.search(event.get("message", "")):
                raise FarmError("the disk filled up during the tests. Free some space, then run again.")
            if _DAMAGED_BYTECODE.search(event.get("message", "") + event.get("traceback", "")):
                raise FarmError("cached bytecode is damaged. Run `torchfarm clean`.")
        checks = {suite.name: judge(suite, outcomes) for suite in suites}
        for check in (check for group in checks.values() for check in group):
            for name in _TEXTS:
                if text := getattr(check, name):
                    setattr(check, name, self.scrubber.text(text, inventory["places"]))
        return Findings(installed=inventory["installed"], gpu=inventory["gpu"], checks=checks)


def _runner_failure(code: int, output: str, started: bool) -> Exception:
    last = output.strip().rpartition("\n")[2][:300]
    if code in (-9, 137):
        return FarmError("the test runner was killed, most likely out of memory. Raise --memory, or lower --jobs.")
    if not started and re.match(r"(Import|ModuleNotFound|Syntax|Attribute)Error", last) and "pytest" in output:
        return InstallFailed(f"pytest does not start in this cell: {last}", output)
    return FarmError(f"the test runner stopped with exit code {code}: {last or 'no output'}. Run again.")
