"""Counts a cell's tests as their events come in."""

from collections.abc import Collection, Sequence

from torchfarm.support.text import counted
from torchfarm_cell.runner import events
from torchfarm_cell.runner.job import Session, Task


class Tally:
    def __init__(self, tasks: Sequence[Task], known_failures: Collection[str]) -> None:
        """`known_failures` are the suites in which an error may be the expected one."""
        self.known_failures = known_failures
        self.files = {task.number for task in tasks if isinstance(task, Session) and task.only_its_files}
        self.finished_files = 0
        self.tests = 0
        self.failures = 0
        self.total: int | None = None
        """The number of tests, which is known only inside a session of many files."""
        self.before_this_task = 0

    def add(self, message: events.Message) -> None:
        event = message.event
        if isinstance(event, events.Result) and event.scope == "test":
            self.tests += 1
            self.failures += event.outcome.is_failure and event.place.suite not in self.known_failures
        elif isinstance(event, events.Collected) and event.tests and message.task not in self.files:
            self.total = self.before_this_task + event.tests
        elif isinstance(event, events.TaskDone):
            self.finished_files += message.task in self.files
            self.before_this_task = self.tests
            self.total = None

    def __str__(self) -> str:
        if not self.tests and self.total is None:
            return ""
        words = [counted(self.tests, "test")]
        if self.total is not None:
            words = [f"{self.tests}/{self.total} tests"]
        elif len(self.files) > 1:
            words.append(f"{self.finished_files}/{len(self.files)} files")
        if self.failures:
            words.append(f"{self.failures} failed")
        return ", ".join(words)
