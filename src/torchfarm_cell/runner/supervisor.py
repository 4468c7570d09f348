"""Runs a job's tasks in order, each on its target, and prints their events for the farm."""

from __future__ import annotations

import functools
import gc
import importlib
import math
import os
import shutil
import signal
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Callable, Collection

from torchfarm_cell.installed import installed
from torchfarm_cell.runner import device, events, files, sharing, suite_requirements, system
from torchfarm_cell.runner.driver import run_session
from torchfarm_cell.runner.events import Event, Message
from torchfarm_cell.runner.job import COLLECTED, Job, Probes, Session, Task
from torchfarm_cell.runner.probes import imports, probe
from torchfarm_cell.runner.records import decode, encode
from torchfarm_cell.runner.system.records import Channel, Limits

_IMPORT_SECONDS = 120
_FULL_DISK_BYTES = 1_000_000


def main(job_path: str, borrowed: str | None = None) -> None:
    job: Job = decode(Path(job_path).read_text(encoding="utf-8"))
    signal.signal(signal.SIGTERM, _stop)
    del sys.path[0]  # the job's folder, which `python -m` adds
    os.mkdir(COLLECTED)
    started = os.stat(COLLECTED).st_ctime_ns  # by the file system's own clock

    gpu = device.current().gpu()
    versions = installed(borrowed)
    places = {"<env>": sys.prefix, "<python>": sys.base_prefix, "<workspace>": os.getcwd()}
    _print(Message(events.Inventory(versions, gpu, places)))
    if not gpu and not job.targets:
        job.tasks = [replace(task, gpu_arguments=[]) if isinstance(task, Session) else task for task in job.tasks]
    if gpu:  # an error of CUDA's stays with its process
        job.tasks = [
            replace(task, may_share_a_process=False) if isinstance(task, Session) else task for task in job.tasks
        ]
    if gpu or not job.require_gpu:
        _run_tasks(job, versions, Path(job_path))
    sessions = [task for task in job.tasks if isinstance(task, Session)]
    watched = {Path(*each) for each in {(task.folder, file) for task in sessions for file in task.foreign}}
    for folder, cwd in {(task.folder, task.cwd) for task in sessions}:
        files.collect(Path(folder, cwd), job.collect, started, Path(COLLECTED, folder), watched)
    _print(Message(events.JobDone()))


def _print(message: Message) -> None:
    print(f"\n{events.PREFIX}{encode(message)}", flush=True)


def _stop(*_: object) -> None:
    system.end_children()
    os._exit(1)


def _run_tasks(job: Job, versions: Collection[str], job_file: Path) -> None:
    """Runs the gates first, and then the other tasks on the targets that passed them."""
    failing: set[str | None] = set()

    def tell(message: Message) -> None:
        if isinstance(message.event, (events.Result, events.Probed)) and message.event.outcome.is_failure:
            failing.add(job.tasks[message.task or 0].target)
            message.disk_full = shutil.disk_usage(".").free < _FULL_DISK_BYTES
        _print(message)

    runner = _Runner(job, job_file, tell)
    for are_gates in (True, False):
        admitted = [task for task in job.tasks if task.is_gate == are_gates and task.target not in failing]
        runner.run([runner.narrowed(task, versions) for task in admitted])


@dataclass(frozen=True)
class _Runner:
    """Runs tasks. Those that start with the same imports share one process that made them, even across targets."""

    job: Job
    job_file: Path
    tell: Callable[[Message], None]
    depth: int = 0
    """How many of each task's imports this process has made."""
    has_a_target: bool = False
    imported: set[tuple[str | None, str]] = field(default_factory=set)
    """The packages that tests were seen to import, each with its target. They need no probe."""

    def narrowed(self, task: Task, versions: Collection[str]) -> Task:
        if not isinstance(task, Session):
            return task
        session = suite_requirements.runnable(task, versions, functools.partial(self._emit, task))
        return session if session.suites else replace(session, preload=[])

    def run(self, tasks: list[Task]) -> None:
        ready = [task for task in tasks if len(task.preload) <= self.depth]
        groups: dict[str, list[Task]] = {}
        for task in tasks:
            if len(task.preload) > self.depth:
                groups.setdefault(task.preload[self.depth], []).append(task)

        self._run_ready([task for task in ready if not isinstance(task, Probes)])
        for module, group in groups.items():
            self._run_after_import(module, group)
        self._run_ready([task for task in ready if isinstance(task, Probes)])  # when it is known what tests imported

    @property
    def _awaits_a_target(self) -> bool:
        return bool(self.job.targets) and not self.has_a_target

    def _limits(self, least_seconds: float = 0) -> Limits:
        return Limits(max(self.job.timeout, least_seconds), self.job.memory or math.inf)

    def _run_ready(self, tasks: list[Task]) -> None:
        if self._awaits_a_target:
            self._run_on_each_target(tasks)
            return
        # After a preload each test gets a fork of its own, so one pytest can serve many files.
        together = self._run_together(tasks) if self.depth else []
        for task in tasks:
            if task.number not in together:
                self._run_task(task, functools.partial(self._emit, task))

    def _run_task(self, task: Task, emit: events.Send) -> None:
        done = events.TaskDone()
        if not isinstance(task, Session):
            for package in task.packages:
                if (task.target, package) not in self.imported:
                    probe(package, self._limits(_IMPORT_SECONDS), emit)
        elif task.suites:
            watch = files.ReadWatch([Path(task.folder, file) for file in task.foreign], witness=self.job_file)
            run_session(task, self._limits(), emit)
            done.read_other_suites = watch.may_have_been_read()
            done.peak_gpu_memory = device.current().take_peak_memory()
        emit(done)

    def _emit(self, task: Task, event: Event) -> None:
        if isinstance(event, events.Usage):
            self.imported.update((task.target, package) for package in event.imported)
        self.tell(Message(event, task.number))

    def _run_on_each_target(self, tasks: list[Task]) -> None:
        """Runs the tasks of each target in turn. The device is first used only in child processes, so it can switch."""
        variables = dict(os.environ)
        for name, description in self.job.targets.items():
            device.current().become(description, os.path.abspath(os.path.join("tmp", name)))
            replace(self, has_a_target=True).run([task for task in tasks if task.target == name])
        os.environ.clear()
        os.environ.update(variables)

    def _run_after_import(self, module: str, tasks: list[Task]) -> None:
        left = {task.number: task for task in tasks}
        limits = self._limits(_IMPORT_SECONDS)

        def work(channel: Channel) -> None:
            if _import(module, tasks) and device.current().can_fork():
                channel.send(events.Preloaded())
                replace(self, tell=channel.send, depth=self.depth + 1).run(tasks)

        def receive(event: Event) -> None:
            if isinstance(event, Message) and event.task is not None:
                self._emit(left[event.task], event.event)
                if isinstance(event.event, events.TaskDone):
                    del left[event.task]
            else:
                limits.seconds = limits.memory = math.inf

        ending = device.current().isolate(work, receive, limits) if system.can_fork() else None
        # A failed import would leave debris for the tests that follow it.
        if not ending and sharing.joinable(tasks) and imports(module, limits):
            for number in self._run_together(tasks):
                del left[number]
        if ending and ending.exit_code and self._awaits_a_target:  # the import needs to know its target
            self._run_on_each_target(list(left.values()))
        else:  # where the import failed, each test meets that failure for itself
            self.run(
                [replace(task, preload=[name for name in task.preload if name != module]) for task in left.values()]
            )

    def _run_together(self, tasks: list[Task]) -> list[int]:
        """Runs in one pytest the sessions that allow it, and gives their numbers."""
        sessions = sharing.joinable(tasks)

        def emit(event: Event) -> None:
            for session in sessions[:1] if isinstance(event, events.Result) else sessions:  # a result names its suite
                self._emit(session, event)

        if sessions:
            self._run_task(sharing.joined(sessions), emit)
        return [session.number for session in sessions]


def _import(module: str, tasks: list[Task]) -> bool:
    """Preloads a module, and tells whether the import succeeded."""
    folders = [os.path.abspath(os.path.join(task.folder, each)) for task in tasks for each in task.preload_from]
    sys.path.extend(folders)
    gc.disable()  # nearly all that an import makes is kept, so collecting meanwhile is time lost
    try:
        importlib.import_module(module)
    except BaseException:
        return False
    gc.freeze()  # or each child's collector would walk, and so copy, all of torch
    gc.enable()
    for folder in folders:
        sys.path.remove(folder)
    return True
