"""Takes a pytest session to its end: holds the limits, starts again after a crash or a hang, and judges the exit."""

from __future__ import annotations

import functools
import math
import os
import tempfile
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import pytest

from torchfarm_cell.runner import device, events, outcomes
from torchfarm_cell.runner.events import Event, Outcome, Place, Result, Send
from torchfarm_cell.runner.job import Session
from torchfarm_cell.runner.pytest_process import run_pytest
from torchfarm_cell.runner.records import encode
from torchfarm_cell.runner.selection import Instructions
from torchfarm_cell.runner.system.records import Ending, Limits

# Starting, collecting and ending get this much more than a test does.
_SPARE_SECONDS = 30
_EXPLAINED_BY_A_FAILURE = (pytest.ExitCode.TESTS_FAILED, pytest.ExitCode.INTERRUPTED, pytest.ExitCode.USAGE_ERROR)


def run_session(session: Session, limits: Limits, emit: Send) -> None:
    driver = _Driver(session, limits, emit)
    while driver.attempt():
        pass


@dataclass
class _Attempt:
    """What one pytest process has told so far."""

    limits: Limits
    running: dict[str, tuple[Place, float]] = field(default_factory=dict)
    """Each test with the time of its start, the oldest first. Only xdist runs several."""
    is_forked: bool = False
    importing: Place | None = None
    stopped: events.Stopped | None = None
    awaiting_output: Result | None = None
    is_finishing: bool = False
    is_restarting: bool = False

    def oldest_test(self) -> tuple[Place, float]:
        """Returns the test that has been running longest, and for how many seconds."""
        test, started = next(iter(self.running.values()))
        return test, time.monotonic() - started


class _Driver:
    def __init__(self, session: Session, limits: Limits, emit: Send) -> None:
        self.session = session
        self.limits = limits
        self.emit = emit
        self.instructions = Instructions(session, os.path.abspath(session.folder), limits.seconds, limits.memory)
        self.configured: events.Configured | None = None
        self.failures = 0

    def attempt(self) -> bool:
        """Runs pytest once, and tells whether tests may remain for another run."""
        self.now = _Attempt(Limits())
        self._set_limits()
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "instructions.json")
            path.write_text(encode(self.instructions), encoding="utf-8")
            # A new interpreter also ends as pytest's does, with its threads and destructors.
            is_fresh = not self.session.process_per_test
            work = functools.partial(run_pytest, str(path))
            ending = device.current().isolate(work, self._receive, self.now.limits, is_fresh)

        if result := self.now.awaiting_output:
            result.outcome.output = outcomes.excerpt(ending.output + result.outcome.output)
            self.emit(result)
        if self.now.running:
            return self._after_lost_test(ending)
        if self.now.importing:
            return self._after_lost_file(self.now.importing, ending)
        if not self.now.is_restarting:
            self._judge(ending)
        return self.now.is_restarting

    def _receive(self, event: Event) -> None:
        now = self.now
        if isinstance(event, events.Started):
            now.running.pop(event.test.nodeid, None)  # a test that is run again is the newest
            now.running[event.test.nodeid] = (event.test, time.monotonic())
            now.is_forked = False
        elif isinstance(event, events.Forked):
            now.is_forked = True
        elif isinstance(event, events.Postponed):
            now.running.pop(event.nodeid, None)
        elif isinstance(event, events.Importing):
            now.importing = event.file
        elif isinstance(event, events.Stopped):
            now.stopped = now.stopped or event
        elif isinstance(event, events.Finishing):
            now.is_finishing = True
        elif isinstance(event, events.Restarting):
            now.is_restarting = True
        elif isinstance(event, Result):
            self._count(event)
            is_uncaptured = self.session.process_per_test and not now.is_forked
            is_its_only_test = not self.session.shares_its_process
            if is_uncaptured and is_its_only_test and event.scope == "test" and event.outcome.is_failure:
                now.awaiting_output = event
            else:
                self.emit(event)
        elif isinstance(event, events.Collected):
            self.emit(events.Collected(event.tests + len(self.instructions.finished)))
        else:
            if isinstance(event, events.Configured):
                self.configured = event
            self.emit(event)
        self._set_limits()

    def _count(self, result: Result) -> None:
        self.failures += result.outcome.is_failure
        if result.scope == "test":
            self.now.running.pop(result.place.nodeid, None)
            self.instructions.finished.append(result.place.nodeid)

    def _report(self, result: Result) -> None:
        self._count(result)
        self.emit(result)

    def _set_limits(self) -> None:
        now = self.now
        now.limits.seconds = self.limits.seconds + _SPARE_SECONDS
        now.limits.memory = self.limits.memory
        if now.running and now.is_forked:
            now.limits.memory = math.inf
        elif now.running and not now.is_finishing:
            now.limits.seconds = self.limits.seconds - now.oldest_test()[1]

    def _what_stopped_it(self, ending: Ending) -> Outcome:
        return self.now.stopped.outcome if self.now.stopped else outcomes.from_ending(ending)

    def _after_lost_test(self, ending: Ending) -> bool:
        if self.now.is_finishing and ending.exit_code == 0:  # pytest.exit(returncode=0)
            return False
        test, seconds = self.now.oldest_test()
        is_new = test.nodeid not in self.instructions.finished
        if ending.status == "timeout":
            ending.message = f"no result within {self.limits.seconds:g} s"
        self._report(Result("test", test, replace(self._what_stopped_it(ending), seconds=round(seconds, 2))))
        has_failed_enough = self.configured and 0 < self.configured.most_failures <= self.failures
        return is_new and not self.now.is_finishing and not has_failed_enough

    def _after_lost_file(self, file: Place, ending: Ending) -> bool:
        is_new = file.file not in self.instructions.lost_files
        self.instructions.lost_files.append(file.file)
        self._report(Result("file", file, self._what_stopped_it(ending)))
        return is_new and (self.session.shares_its_process or not self.session.only_its_files)

    def _judge(self, ending: Ending) -> None:
        """Reports how the session ended. Whatever fails plain pytest is a failure, even if every test passed."""
        code = ending.exit_code
        if self.now.is_finishing and code == pytest.ExitCode.NO_TESTS_COLLECTED:
            if not self.instructions.finished:
                self.emit(events.NothingCollected())
            return
        if self.now.is_finishing and (code == 0 or (code in _EXPLAINED_BY_A_FAILURE and self.failures)):
            return

        error = self.now.stopped if self.now.stopped and self.now.stopped.is_error else None
        if error and not self.configured and self.session.files:  # from a conftest that they all need
            for file, suite in self.session.files.items():
                self.emit(Result("file", Place(suite, file), error.outcome))
            return
        file = next(iter(self.session.files)) if self.session.only_its_files else self.session.cwd
        outcome = error.outcome if error else outcomes.from_pytest_ending(ending)
        self.emit(Result("session", Place(next(iter(self.session.suites)), file), outcome))
