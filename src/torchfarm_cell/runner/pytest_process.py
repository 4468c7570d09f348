"""The process in which pytest runs, with the plugins that tell the driver what happens."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Iterator, NoReturn

import pytest

from torchfarm_cell.runner import events, process_per_test
from torchfarm_cell.runner.job import as_default_paths
from torchfarm_cell.runner.reporter import Reporter
from torchfarm_cell.runner.selection import Instructions
from torchfarm_cell.runner.system.records import Channel, Limits

_FLOOR_NOT_CHECKED = events.Outcome("skipped", "the coverage floor was not checked: that needs `isolation: session`")


def run_pytest(instructions_path: str, channel: Channel) -> int:
    instructions = Instructions.read(instructions_path)
    session = instructions.session
    os.chdir(os.path.join(instructions.folder, session.cwd))
    sys.path.append(os.getcwd())  # as `python -m pytest` does, but behind what is installed
    sys.argv[:] = ["pytest", *session.gpu_arguments, *session.user_arguments]

    ours = ["-p", "torchfarm_cell.runner.worker_plugin", f"--torchfarm-instructions={instructions_path}"]
    arguments = [*session.gpu_arguments, *ours]  # before an option, so that a last --cov takes no path for its value
    if session.user_arguments:
        arguments += [*as_default_paths(session.paths), *session.user_arguments]
    else:
        arguments += [f"./{path}" for path in session.paths]
    reporter = Reporter(instructions, channel)
    if not session.process_per_test:
        return pytest.main(arguments, plugins=[reporter])

    # No capture: output goes to a pipe of which little is kept, so gigabytes of it cost no disk.
    arguments += ["-s", "--maxfail=0", "-o", f"cache_dir={os.path.dirname(instructions_path)}"]
    if session.shares_its_process:
        arguments.append("--continue-on-collection-errors")
    code = int(pytest.main(arguments, plugins=[reporter, _DrivenProcessPerTest(instructions, channel)]))
    if session.runs_exit_handlers:
        ctypes.pythonapi.Py_Exit(code)  # with the handlers and destructors that a fork otherwise skips
    return code


class _DrivenProcessPerTest(process_per_test.ProcessPerTest):
    """Isolates tests under a driver, which can restart pytest, and may give this session only some of the tests."""

    def __init__(self, instructions: Instructions, channel: Channel) -> None:
        super().__init__(Limits(instructions.timeout, instructions.memory), instructions.session.runs_exit_handlers)
        self.session = instructions.session
        self.channel = channel

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Iterator[None]:
        if hasattr(config.option, "numprocesses"):  # xdist is loaded
            vars(config.option).update(numprocesses=0, dist="no", distload=False, tx=[])
        yield

    def before_fork(self) -> None:
        self.channel.send(events.Forked())

    def after_unforked_test(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        if nextitem is None:
            return
        if not self.session.shares_its_process or any(
            each.get_closest_marker("own_process") for each in (item, nextitem)
        ):
            self._leave(events.Restarting(), pytest.ExitCode.OK)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> None:
        if process_per_test.lift_coverage_floor(session.config) and not self.session.only_its_files:
            place = events.Place(next(iter(self.session.suites)), self.session.cwd)
            self.channel.send(events.Result("session", place, _FLOOR_NOT_CHECKED))
        if not session.items and not session.testsfailed:  # a project's hooks may count on there being tests
            self._leave(events.Finishing(), pytest.ExitCode.NO_TESTS_COLLECTED)

    def _leave(self, event: events.Event, code: int) -> NoReturn:
        self.channel.send(event)
        sys.stdout.flush()
        os._exit(code)
