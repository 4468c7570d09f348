"""A pytest plugin that passes pytest's own reports to the driver. Under xdist it lives in the controller."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator

import pytest

from torchfarm_cell.runner import device, events, outcomes
from torchfarm_cell.runner.events import Outcome, Place, Result
from torchfarm_cell.runner.selection import Instructions
from torchfarm_cell.runner.system.records import Channel

_PHASES = ("setup", "call", "teardown")
_FINAL_OUTCOMES = ("passed", "failed", "skipped")


class Reporter:
    def __init__(self, instructions: Instructions, channel: Channel) -> None:
        self.instructions = instructions
        self.channel = channel
        self.send = channel.send
        self.reports: dict[str, list[Any]] = {}
        self.retried: dict[str, Any] = {}
        """The last failure of each test that a plugin ran again."""
        self.files: dict[str, Place] = {}
        """A cache by file name, since working out paths is slow enough to show in a suite of thousands."""
        self.has_shared_capture = False

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Iterator[None]:
        result: Any = yield
        if result.excinfo:
            self._stop(result.excinfo[1])

    def pytest_internalerror(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self._stop(excinfo.value)

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        self.send(events.Stopped(Outcome("failed", excinfo.exconly()), is_error=False))

    def _stop(self, error: BaseException) -> None:
        outcome = outcomes.from_exception(error)
        self.send(events.Stopped(device.current().excuse(outcome) or outcome))

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: pytest.Config) -> None:
        self.root = config.rootpath
        self.send(events.Configured(config.getoption("file_or_dir"), config.option.maxfail or 0))

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Iterator[None]:
        if not isinstance(collector, pytest.File):
            yield
            return
        if not self.has_shared_capture:
            self.channel.share_capture()
            self.has_shared_capture = True
        self.send(events.Importing(self._place(collector.nodeid)))
        result: Any = yield
        if result.excinfo:
            self._stop(result.excinfo[1])
        else:
            self.send(events.Importing(None))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        self._pass_on_usage(report)
        if not report.passed:
            scope: Any = "test" if "::" in report.nodeid else "file"
            self.send(Result(scope, self._place(report.nodeid), outcomes.from_reports([report])))

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        self.send(events.Collected(len(session.items)))

    @pytest.hookimpl(optionalhook=True)
    def pytest_xdist_node_collection_finished(self, ids: list[str]) -> None:
        self.send(events.Collected(len(ids)))

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.reports[nodeid] = []
        self.send(events.Started(self._place(nodeid)))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._pass_on_usage(report)
        if report.outcome not in _FINAL_OUTCOMES:
            self.retried[report.nodeid] = report
        elif report.when not in _PHASES:  # xdist's word for a worker that died
            self.send(Result("test", self._place(report.nodeid), Outcome("crashed", str(report.longrepr))))
        else:
            self.reports.setdefault(report.nodeid, []).append(report)

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        reports = list(filter(_counts, self.reports.pop(nodeid, [])))
        if not any(report.when == "call" or not report.passed for report in reports):
            self.send(events.Postponed(nodeid))
            return
        outcome = outcomes.from_reports(reports)
        if outcome.status == "passed" and nodeid in self.retried:
            outcome = replace(outcomes.from_failure(self.retried[nodeid]), status="passed", notes={"flaky": True})
        outcome.seconds = round(sum(report.duration for report in reports), 2)
        outcome.notes = {**getattr(reports[-1], "torchfarm_notes", {}), **outcome.notes}
        self.send(Result("test", self._place(nodeid), outcome))

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_sessionfinish(self) -> Iterator[None]:
        self.send(events.Finishing())
        yield

    def _pass_on_usage(self, report: object) -> None:
        if usage := getattr(report, "torchfarm_usage", None):
            self.send(events.Usage(**usage))

    def _place(self, nodeid: str) -> Place:
        name = nodeid.partition("::")[0]
        if name not in self.files:
            file = self.instructions.relative(Path(self.root, name))
            suites = self.instructions.session.suites
            suite = self.instructions.suite_of(file)
            # pytest may reach a suite that was not chosen all the same: by an argument, or for its conftest.
            self.files[name] = Place(suite if suite in suites else next(iter(suites)), file.as_posix())
        return Place(self.files[name].suite, self.files[name].file, nodeid)


def _counts(report: Any) -> bool:
    """Tells whether a report counts towards its test's outcome. A subtest's counts only if it failed."""
    is_subtest = hasattr(report, "context")
    return bool(report.failed) or not is_subtest
