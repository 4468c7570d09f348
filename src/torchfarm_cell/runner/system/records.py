"""What goes into `isolate`, and what comes out."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Literal, Optional, Protocol

from torchfarm_cell.runner.events import Event, Outcome


@dataclass
class Limits:
    """A process's limits. The clock restarts with each event, and the receiver of an event may change them."""

    seconds: float = math.inf
    memory: float = math.inf


@dataclass
class Ending:
    status: Literal["crashed", "timeout"]
    """The status to report if the work was not finished."""
    message: str
    exit_code: int | None = None
    """The exit code, or None if the process was killed."""
    output: str = ""
    captured: str | None = None
    """What pytest had captured and not yet read."""
    excuse: Outcome | None = None
    """The device's explanation of the ending, which overrides any other."""


class Channel(Protocol):
    def send(self, event: Event) -> None: ...

    def share_capture(self) -> None:
        """Passes pytest's capture files to the parent, or a crash would lose them. Call it while pytest captures."""


Work = Callable[[Channel], Optional[int]]
"""A function to run in another process. It returns that process's exit code."""
