"""Counts a cell's tests as their events come in."""

from collections.abc import Collection

from torchfarm.facts.results.records import FAILURES
from torchfarm.farm.suites.judge import Event
from torchfarm.support.text import counted


class Tally:
    def __init__(self, items: list[Event], known_failures: Collection[str]) -> None:
        """`known_failures` are the suites in which an error may be the expected one."""
        self.known_failures = known_failures
        self.items = items
        """The runner's work list."""
        self.finished_items = 0
        self.tests = 0
        self.failures = 0
        self.total: int | None = None
        """Known only inside a session."""
        self.before_this_item = 0

    def add(self, event: Event) -> None:
        if event["event"] == "test":
            self.tests += 1
            if event["status"] in FAILURES and event["suite"] not in self.known_failures:
                self.failures += 1
        elif event["event"] == "total":
            self.total = self.before_this_item + event["tests"]
        elif event["event"] == "file-done":
            self.finished_items += 1
            self.before_this_item = self.tests
            self.total = None

    def __str__(self) -> str:
        if not self.tests and self.total is None:
            return ""
        words = [counted(self.tests, "test")]
        if self.total is not None:
            words = [f"{self.tests}/{self.total} tests"]
        elif len(self.items) > 1:
            words.append(f"{self.finished_items}/{len(self.items)} files")
        if self.failures:
            words.append(f"{self.failures} failed")
        return ", ".join(words)
