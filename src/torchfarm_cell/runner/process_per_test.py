"""A pytest plugin that runs each test in a fork, and logs its reports in the session as if it had run there.

What it takes from pytest's and atexit's internals is held by tests/session/test_pytest_internals.py.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import time
from dataclasses import replace
from typing import Any

import pytest
from _pytest.runner import runtestprotocol  # the public hook would also log the reports, in the wrong process

from torchfarm_cell import notes
from torchfarm_cell.runner import device, outcomes
from torchfarm_cell.runner.events import Event, ForkedReports, Outcome
from torchfarm_cell.runner.system.records import Channel, Limits


class ProcessPerTest:
    def __init__(self, limits: Limits, runs_exit_handlers: bool = False) -> None:
        self.limits = limits
        self.runs_exit_handlers = runs_exit_handlers
        self.logged: list[pytest.TestReport] = []

    def before_fork(self) -> None:
        pass

    def after_unforked_test(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        """Is called after a test ran in the session itself, for lack of fork or after CUDA or threads started."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> bool:
        _skip_rendering(item)
        can_fork = device.current().can_fork()
        item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
        if can_fork:
            self.before_fork()
            for report in self._run_in_a_fork(item):
                with contextlib.suppress(Exception):  # a hook may look for what it left behind in the fork
                    item.ihook.pytest_runtest_logreport(report=report)
        else:
            runtestprotocol(item, nextitem=None)
        item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
        if not can_fork:
            self.after_unforked_test(item, nextitem)
        return True

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.logged.append(report)

    def _run_in_a_fork(self, item: pytest.Item) -> list[pytest.TestReport]:
        started = time.monotonic()
        received: list[Event] = []
        ending = device.current().isolate(functools.partial(self._work, item), received.append, self.limits)
        sent = [fields for event in received if isinstance(event, ForkedReports) for fields in event.reports]
        reports = [_restored(item.config, fields) for fields in sent]
        if not reports:
            return [_report_of(item, "call", outcomes.from_ending(ending), time.monotonic() - started)]

        if any(report.failed for report in reports):
            if ending.output:
                reports[-1].sections.insert(0, ("Captured output", outcomes.excerpt(ending.output)))
        elif ending.exit_code != 0:
            late = outcomes.from_ending(ending)
            reports[-1] = _report_of(item, "teardown", replace(late, message=f"in an exit handler: {late.message}"), 0)
        return reports

    def _work(self, item: pytest.Item, channel: Channel) -> None:
        atexit._clear()  # the session's own are not this process's to run
        self.logged.clear()
        setup, *others = runtestprotocol(item, log=False, nextitem=None)
        serialized = functools.partial(item.config.hook.pytest_report_to_serializable, config=item.config)
        subtests = self.logged
        channel.send(ForkedReports([serialized(report=report) for report in (setup, *subtests, *others)]))
        if self.runs_exit_handlers:
            atexit._run_exitfuncs()


def lift_coverage_floor(config: pytest.Config) -> bool:
    """Turns off pytest-cov's minimum, for a session that sees only some tests. Tells whether there was one."""
    coverage = config.pluginmanager.get_plugin("_cov")  # pytest-cov has no public way to change it this late
    if not coverage or not coverage.options.cov_fail_under:
        return False
    coverage.options.cov_fail_under = 0
    return True


def _skip_rendering(item: pytest.Item) -> None:
    """Replaces pytest's rendering of tracebacks, which parses every file and takes longer than most tests."""
    render = item._repr_failure_py

    def plainly(excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        if excinfo.errisinstance(pytest.FixtureLookupError):
            return render(excinfo, style)
        return outcomes.from_exception(excinfo.value).traceback

    item._repr_failure_py = plainly  # type: ignore[method-assign]


def _restored(config: pytest.Config, fields: dict[str, Any]) -> pytest.TestReport:
    for name in ("location", "longrepr"):
        if isinstance(fields[name], list):  # JSON has no tuples
            fields[name] = tuple(fields[name])
    report: pytest.TestReport = config.hook.pytest_report_from_serializable(config=config, data=fields)
    return report


def _report_of(item: pytest.Item, when: Any, outcome: Outcome, seconds: float) -> pytest.TestReport:
    report = pytest.TestReport(item.nodeid, item.location, {}, "failed", None, when, duration=seconds)
    report.torchfarm_notes = notes.summary(item)  # type: ignore[attr-defined]
    outcomes.impose(report, outcome)
    return report
