"""What the runner's processes tell each other, and the farm."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Callable, Literal

from torchfarm_cell.runner.records import Record

PREFIX = "torchfarm-event "
"""The start of each line of the runner's output that holds a `Message`."""

Status = Literal["passed", "failed", "crashed", "timeout", "skipped", "needs-gpu", "blocked"]


@dataclass
class Outcome(Record):
    """How a test, an import or a session ended. The farm judges whether an error is a known one."""

    status: Status
    message: str = ""
    traceback: str = ""
    output: str = ""
    seconds: float = 0
    notes: dict[str, Any] = field(default_factory=dict)
    """More fields of the test's check, such as `kernel`."""
    torch_unusable: bool = False
    loading_bytecode: bool = False
    usage_error: bool = False

    @property
    def is_failure(self) -> bool:
        return self.status in ("failed", "crashed", "timeout")


@dataclass
class Place(Record):
    suite: str
    file: str
    """The file's path, relative to the session's `folder`."""
    nodeid: str = ""


class Event(Record):
    pass


Send = Callable[[Event], None]


@dataclass
class Message(Event):
    """An event on its way to the farm."""

    event: Event
    task: int | None = None
    """The number of the task that it comes from."""
    disk_full: bool = False


# For the farm.


@dataclass
class Inventory(Event):
    """The first event of a job."""

    installed: dict[str, str]
    gpu: dict[str, str | None] | None
    places: dict[str, str]
    """The cell's folders, by the names that stand for them in results."""


@dataclass
class Configured(Event):
    paths: list[str]
    """The arguments that pytest took for paths."""
    most_failures: int


@dataclass
class Collected(Event):
    tests: int


class NothingCollected(Event):
    """pytest exited with its code for "no tests". That is no failure yet, since other sessions may have tests."""


@dataclass
class Result(Event):
    scope: Literal["test", "file", "session"]
    """A file has a result if it could not be collected, and a session if pytest failed outside any test."""
    place: Place
    outcome: Outcome


@dataclass
class Usage(Event):
    """What a process of the session has used so far."""

    imported: list[str]
    """The packages on the cell's axes that were imported."""
    shadowed: dict[str, str]
    """The project's files that shadow a package on an axis, by package."""
    network: bool


@dataclass
class Probed(Event):
    package: str
    outcome: Outcome


@dataclass
class TaskDone(Event):
    read_other_suites: bool = False
    peak_gpu_memory: int = 0


class JobDone(Event):
    pass


# Within the runner.


@dataclass
class Importing(Event):
    file: Place | None
    """The file that is being imported, or None once the import has ended."""


@dataclass
class Started(Event):
    test: Place


class Forked(Event):
    """The test that has started has a process of its own, which the session holds to the limits."""


@dataclass
class ForkedReports(Event):
    reports: list[dict[str, Any]]


@dataclass
class Postponed(Event):
    nodeid: str


@dataclass
class Stopped(Event):
    """An error has ended pytest itself, or else something interrupted it."""

    outcome: Outcome
    is_error: bool = True


class Finishing(Event):
    """pytest has run its tests, and is about to end."""


class Restarting(Event):
    """The session could not fork for its test, so the next test needs a new one."""


class Preloaded(Event):
    pass
