"""Cuts a tidied log into errors, each with its own traceback, so that one error's words never count for another."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

MESSAGE = 4_000
"""Characters from an error's start that count as its message."""
TRACEBACK = 20_000
"""Characters before an error that can belong to its traceback."""
FRAME_GAP = 6_000
"""A longer stretch without a frame ends a traceback."""
NEARBY = 1_500
"""Characters before an error that count as its context when no traceback is recognised."""

Kind = Literal["raised", "text", "warning"]

# Every branch starts with a literal, which lets `re` skip ahead. The empty group names the branch.
_LANDMARK = re.compile(
    r"Traceback \(most recent call last\)(?P<header>)"
    r"|File (?:\"|\S{1,300}:\d)(?P<frame>)|\.py(?::\d+:?)? in (?P<boxed>)|❱(?P<pointer>)|--> \d(?P<arrow>)"
    r"|During handling of the above exception(?P<chain>)|The above exception was the direct cause(?P<cause>)"
    r"|E(?:rror|xception): (?P<raised>)|W(?:arning: |ARNING\b)(?P<warning>)"
)


class Incident(NamedTuple):
    kind: Kind
    """`text` is anything that is neither an exception nor a warning, such as a message pasted without its type."""
    context: int
    start: int
    end: int
    traced: bool = False
    """Its traceback is there from the first line on."""


def incidents(flat: str) -> Iterator[Incident]:
    """Source lines in a traceback are context only: the errors that they spell out were not raised."""
    current: Incident | None = Incident("text", 0, 0, 0)
    story = 0  # where the present traceback begins, with those chained before it
    frames = last_frame = -1
    traced = chained = False
    for landmark in _LANDMARK.finditer(flat):
        name, at = landmark.lastgroup, landmark.start()
        if name in ("raised", "warning"):
            at = flat.rfind(" ", max(0, at - 100), at) + 1 or (at if at > 100 else 0)
            if flat.endswith("except ", 0, at) or _repeats(flat, current, at):
                continue
        before = current
        if current:
            yield from _close(current, at)
        current = None
        if frames >= 0 and (at - last_frame > FRAME_GAP or name == "header"):
            yield from _close(Incident("text", frames, frames, 0), at)
            frames = -1
        if name == "warning":
            current = Incident("warning", at, at, 0)
        elif name in ("chain", "cause"):
            chained = True
        elif name == "raised":
            if frames >= 0 or flat.endswith(" raised: ", 0, at):
                current = Incident("raised", max(story, at - TRACEBACK), at, 0, traced)
            else:
                story, traced = max(_prose_start(before, at), at - NEARBY), False
                current = Incident("raised", story, at, 0)
            frames, chained = -1, False
        else:
            if frames < 0:
                frames, traced = at, name == "header"
                if not chained:
                    story = at if traced else max(_prose_start(before, at), at - NEARBY)
            last_frame = at
    if current:
        yield from _close(current, len(flat))
    if frames >= 0:
        yield from _close(Incident("text", frames, frames, 0), len(flat))


def _repeats(flat: str, current: Incident | None, at: int) -> bool:
    """Processes that fail together print the same first line one after another."""
    return current is not None and 0 < at - current.start < 300 and flat.startswith(flat[current.start : at], at)


def _prose_start(before: Incident | None, at: int) -> int:
    """Where the text begins that leads up to `at` and is part of no other error."""
    if before is None:
        return at
    quoted_by_a_warning = before.kind == "warning" and at - before.start < 300
    return before.start if before.kind == "text" or quoted_by_a_warning else min(at, before.start + MESSAGE)


def _close(incident: Incident, end: int) -> Iterator[Incident]:
    kind, context, start, _, traced = incident
    if kind != "text":
        yield Incident(kind, context, start, min(end, start + MESSAGE), traced)
        if end <= start + MESSAGE:
            return
        context = start = start + MESSAGE - 200  # the overlap keeps a message on the border whole
    for window in range(start, end, MESSAGE):
        yield Incident("text", max(context, window - NEARBY), window, min(end, window + 2 * MESSAGE))
