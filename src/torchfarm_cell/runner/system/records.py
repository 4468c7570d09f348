"""What goes into `isolate`, and what comes out."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Callable, Literal, Optional, Protocol

from torchfarm_cell.runner.events import Event, Outcome


@dataclass
class Limits:
    """The clock restarts with each event, and the receiver of an event may change the limits."""

    seconds: float = math.inf
    memory: float = math.inf


@dataclass
class Ending:
    status: Literal["crashed", "timeout"]
    """What to call it if the work was not finished."""
    message: str
    exit_code: int | None = None
    """None if the process was killed."""
    output: str = ""
    captured: str | None = None
    """What pytest had captured and not yet read."""
    excuse: Outcome | None = None
    """The device's own account of it, which holds over any other."""


class Channel(Protocol):
    def send(self, event: Event) -> None: ...

    def share_capture(self) -> None:
        """Call it while pytest captures: its files have no names, so a crash would take them along."""


Work = Callable[[Channel], Optional[int]]
"""It gives the process's exit code."""
