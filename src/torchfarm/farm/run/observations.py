"""What a job's events say about each suite on one device."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from pydantic import BaseModel

from torchfarm.facts.reason import Stage
from torchfarm.facts.results.records import Check, Gpu
from torchfarm.farm.run import reruns
from torchfarm.farm.suites.import_probes import judge_probes
from torchfarm.farm.suites.judge import NO_TEST, judge
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support.errors import BadInput, FarmError, Shadowed
from torchfarm.support.grouping import grouped
from torchfarm_cell.runner import events
from torchfarm_cell.runner.job import Session, Task

Kind = TypeVar("Kind", bound=events.Event)

_DAMAGED_BYTECODE = re.compile(r"bad marshal data|marshal data too short|EOF read where|Non-code object in")


class SuiteRun(BaseModel):
    """A suite's checks, and what decides whether they can stand for another run."""

    checks: list[Check]
    used_network: bool = False
    is_self_contained: bool = False
    """Whether the suite read none of the files that its `own_digest` leaves out."""
    sufficient_timeout: float = 0
    threads: int = 0
    peak_gpu_memory: int = 0


class Observations(BaseModel):
    installed: dict[str, str] = {}
    gpu: Gpu | None = None
    runs: dict[str, SuiteRun] = {}
    """The runs by the name of their suite."""
    stages: dict[Stage, float] = {}

    @property
    def checks(self) -> dict[str, list[Check]]:
        return {name: run.checks for name, run in self.runs.items()}


@dataclass
class TaskLog:
    task: Task
    received: list[events.Event] = field(default_factory=list)

    def answers_for(self, suite: Suite) -> bool:
        return suite.name in self.task.suites if isinstance(self.task, Session) else bool(suite.probed)


def suite_runs(
    suites: Sequence[Suite], logs: list[TaskLog], catalog: Catalog, is_simulated: bool
) -> dict[str, SuiteRun]:
    """Makes a run for each suite from one device's logs, unless a failed gate kept the suite from starting."""
    _refuse_if_meaningless(logs)
    reported = [*_without_repeats(_all(events.Result, logs)), *_where_no_test_was_collected(logs, catalog)]
    results = grouped(reported, lambda result: result.place.suite)

    runs = {}
    for suite in suites:
        own = [log for log in logs if log.answers_for(suite)]
        if not _all(events.TaskDone, own):
            continue
        if suite.probed:
            runs[suite.name] = SuiteRun(checks=judge_probes(_all(events.Probed, own)))
            continue
        known = list(catalog.knowledge.values())
        checks = judge(suite, results.get(suite.name, []), known, catalog.roots[suite.name].cwd, is_simulated)
        paths = {path for each in _all(events.Configured, own) for path in each.paths}
        for check in checks:
            check.rerun = reruns.in_the_shell(check, suite, catalog, paths)
        # Without a test of its own, its result depends on whether the others have any.
        has_tests = any(each.tests for each in _all(events.Collected, own))
        read_foreign = any(done.read_other_suites for done in _all(events.TaskDone, own))
        runs[suite.name] = SuiteRun(
            checks=checks,
            peak_gpu_memory=max(done.peak_gpu_memory for done in _all(events.TaskDone, own)),
            used_network=any(usage.network for usage in _all(events.Usage, own)),
            is_self_contained=has_tests and not read_foreign,
        )
    return runs


def _all(kind: type[Kind], logs: Sequence[TaskLog]) -> list[Kind]:
    return [event for log in logs for event in log.received if isinstance(event, kind)]


def _without_repeats(results: list[events.Result]) -> list[events.Result]:
    """Drops a session's result if a file has the same error, as happens when a conftest fails."""
    of_files = {result.outcome.message for result in results if result.scope == "file"}
    return [result for result in results if result.scope != "session" or result.outcome.message not in of_files]


def _where_no_test_was_collected(logs: list[TaskLog], catalog: Catalog) -> Iterator[events.Result]:
    """Yields a failure where no test was collected, as plain pytest would.

    The user's arguments need to select a test below only one of several pytest roots.
    """
    sessions = [(log.task, log) for log in logs if isinstance(log.task, Session) and not log.task.is_gate]
    groups = grouped(sessions, lambda pair: "" if pair[0].user_arguments else pair[0].tree)
    for group in groups.values():
        session = group[0][0]
        running = {name for each, _ in group for name in each.suites}
        chosen = [suite for suite in catalog.suites.values() if catalog.roots[suite.name].tree == session.tree]
        are_all_here = chosen and all(suite.name in running and not suite.is_built_in for suite in chosen)
        is_excused = any(result.outcome.status == "needs-gpu" for result in _all(events.Result, logs))
        if are_all_here and not is_excused and all(_all(events.NothingCollected, [log]) for _, log in group):
            yield events.Result("session", events.Place(chosen[0].name, session.cwd), events.Outcome("failed", NO_TEST))


def _refuse_if_meaningless(logs: list[TaskLog]) -> None:
    """Raises if a shadowed package, damaged bytecode or bad arguments make the results meaningless.

    A test may raise any error by itself, so the message alone is no proof.
    """
    for usage in _all(events.Usage, logs):
        for package, file in usage.shadowed.items():
            cure = f"Keep it off the tests' import path, as in a src/ layout, or drop the axis {package}."
            raise Shadowed(f"the tests would import the project's own {file}, not the release of {package}. {cure}")
    has_arguments = any(isinstance(log.task, Session) and log.task.user_arguments for log in logs)
    endings: list[events.Result | events.Probed] = [*_all(events.Result, logs), *_all(events.Probed, logs)]
    for outcome in (each.outcome for each in endings):
        words = outcome.message + outcome.traceback
        was_loading_bytecode = outcome.loading_bytecode or "_bootstrap_external" in words
        if was_loading_bytecode and _DAMAGED_BYTECODE.search(words):
            raise FarmError("cached bytecode is damaged. Run `torchfarm clean`.")
        if outcome.usage_error and has_arguments:
            raise BadInput(f"{outcome.message}. Check the arguments after --.")
