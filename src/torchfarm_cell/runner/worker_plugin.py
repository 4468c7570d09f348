"""Adds details to the reports wherever a session's tests run: in pytest's own process, and in each xdist worker.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import linecache
import sys
from pathlib import Path
from typing import Any, Iterator

import pytest

from torchfarm_cell import notes
from torchfarm_cell.runner import device, network, outcomes, packages
from torchfarm_cell.runner.events import Usage
from torchfarm_cell.runner.selection import Instructions, Selection


def pytest_addoption(parser: pytest.Parser, pluginmanager: pytest.PytestPluginManager) -> None:
    parser.addoption("--torchfarm-instructions", help="set by torchfarm")
    for plugin in device.current().pytest_plugins:
        pluginmanager.import_plugin(plugin)


def pytest_configure(config: pytest.Config) -> None:
    notes.register_markers(config)
    instructions = Instructions.read(config.getoption("torchfarm_instructions"))
    config.pluginmanager.register(Selection(instructions))
    config.pluginmanager.register(ReportDetails(instructions))


class ReportDetails:
    def __init__(self, instructions: Instructions) -> None:
        self.packages = instructions.session.packages
        self.project = Path(instructions.folder, instructions.session.tree)
        self.getlines = linecache.getlines
        self.state_of_last_usage: object = None

    def pytest_runtest_logstart(self) -> None:
        notes.recorded.clear()

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[Any]) -> Iterator[None]:
        patched = linecache.getlines
        linecache.getlines = self.getlines  # xformers' would break the rendering
        result: Any = yield
        report = result.get_result()
        report.torchfarm_notes = notes.summary(item)
        if call.excinfo is not None and _is_told_by_its_traceback(item, call.excinfo) and not report.passed:
            outcomes.attach_error(report, call.excinfo.value)
        linecache.getlines = patched
        if call.when == "teardown":
            self._attach_usage(report)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self) -> Iterator[None]:
        result: Any = yield
        if not result.excinfo:
            self._attach_usage(result.get_result())

    def pytest_collection_finish(self) -> None:
        self.state_of_last_usage = None  # xdist has passed on no report of a collection that went well

    def pytest_exception_interact(self, call: pytest.CallInfo[Any], report: Any) -> None:
        if call.when == "collect" and call.excinfo is not None:
            linecache.getlines = self.getlines
            outcomes.attach_error(report, call.excinfo.value)

    def _attach_usage(self, report: Any) -> None:
        """Adds the usage to a report if it may have changed. Finding modules is too slow to repeat for every test."""
        state = len(sys.modules), len(sys.path), network.watch.was_used
        if state != self.state_of_last_usage:
            self.state_of_last_usage = state
            shadowed = packages.shadowed(self.packages, self.project)
            report.torchfarm_usage = vars(Usage(packages.imported(self.packages), shadowed, network.watch.was_used))


def _is_told_by_its_traceback(item: pytest.Item, error: pytest.ExceptionInfo[BaseException]) -> bool:
    """Tells whether a traceback explains the error best.

    pytest's own text is better for a skip, a missing fixture, a doctest, or a plugin's own kind of test.
    """
    return isinstance(item, pytest.Function) and not error.errisinstance(
        (pytest.FixtureLookupError, pytest.skip.Exception)
    )
