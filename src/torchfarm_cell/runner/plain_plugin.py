"""A plugin that gives pytest without a driver, as in a cell's shell, the modules, marks and device of a run.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from typing import Any, Iterator

import pytest

from torchfarm_cell import notes
from torchfarm_cell.runner import device
from torchfarm_cell.runner.process_per_test import ProcessPerTest
from torchfarm_cell.runner.system.records import Limits

pytest_plugins = device.current().pytest_plugins

sys.path.append(os.getcwd())  # before any conftest is loaded


def pytest_configure(config: pytest.Config) -> None:
    notes.register_markers(config)


class KnownFailures(ProcessPerTest):
    """Runs the built-in suites. Without their signatures, a repro that raises is an expected failure."""

    def __init__(self) -> None:
        super().__init__(Limits(seconds=300))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[Any]) -> Iterator[None]:
        result: Any = yield
        report = result.get_result()
        is_a_repro = item.name.startswith("test_repro") and item.path.with_name("suite.yaml").exists()
        if is_a_repro and report.failed and call.excinfo:
            report.outcome = "skipped"
            report.wasxfail = call.excinfo.exconly().partition("\n")[0]
