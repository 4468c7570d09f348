"""The pytest plugin of `torchfarm simulate`. It leaves the user's options alone, xdist's too.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
from typing import Any

import pytest

from torchfarm_cell.simulator import library


def pytest_addoption(pluginmanager: pytest.PytestPluginManager) -> None:
    # In a pytest before 7 the tests keep their own outcomes, and the command's summary tells of the gaps.
    if library.is_simulated() and hasattr(pytest, "version_tuple") and library.SKIPS_VARIABLE in os.environ:
        from torchfarm_cell.simulator.plugin import Refusals

        pluginmanager.register(Refusals())
        pluginmanager.register(Bookkeeper(os.environ[library.SKIPS_VARIABLE]))


class Bookkeeper:
    """Gives each pytest process its own notes, since several may run at once, and lists the tests that were excused."""

    def __init__(self, skips: str) -> None:
        self.skips = skips
        self.is_a_worker = False
        self.outer_notes = library.take_notes_in(os.path.join(os.path.dirname(skips), f"notes-{os.urandom(8).hex()}"))

    def pytest_configure(self, config: pytest.Config) -> None:
        self.is_a_worker = hasattr(config, "workerinput")  # xdist passes its reports on to the first process

    def pytest_unconfigure(self) -> None:
        if self.outer_notes:
            library.take_notes_in(self.outer_notes)

    def pytest_runtest_logreport(self, report: Any) -> None:
        outcome = getattr(report, "torchfarm_imposed", None)
        is_a_subtest = hasattr(report, "context")
        if outcome and not self.is_a_worker and not is_a_subtest:
            with open(self.skips, "a", encoding="utf-8", errors="replace") as file:
                print(" ".join(f"{report.nodeid}: {outcome['message']}".splitlines()), file=file)

    pytest_collectreport = pytest_runtest_logreport
