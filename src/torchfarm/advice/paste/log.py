"""Cuts a tidied log into errors, each with its own traceback, so that one error's words never count for another."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Literal, NamedTuple

from torchfarm.advice.paste.keywords import Holds, holder, vocabulary
from torchfarm.advice.paste.text import tidy

MESSAGE = 4_000
"""Characters from an error's start that count as its message."""
TRACEBACK = 20_000
"""Characters before an error that can belong to its traceback."""
FRAME_GAP = 6_000
"""A longer stretch without a frame ends a traceback."""
NEARBY = 1_500
"""Characters before an error that count as its context when no traceback is recognised."""
SAME_PRINT = 300
"""What follows within so many characters was printed by the same call."""
_OVERLAP = 200
"""Plain text begins so far inside the message before it, which keeps words on the border whole."""
_LONGEST_TYPE_NAME = 100

Kind = Literal["raised", "text", "warning"]

# Every branch starts with a literal, which lets `re` skip ahead. The empty group names the branch.
LANDMARK = re.compile(
    r"Traceback \(most recent call last\)(?P<header>)"
    r"|File (?:\"|\S{1,300}:\d)(?P<frame>)|\.py(?::\d+:?)? in (?P<boxed>)|❱(?P<pointer>)|--> \d(?P<arrow>)"
    r"|During handling of the above exception(?P<chain>)|The above exception was the direct cause(?P<cause>)"
    r"|E(?:rror|xception): (?P<raised>)|W(?:arning: |ARNING\b)(?P<warning>)"
)
FRAME = re.compile(
    r"(?<![^\s\"])(?P<path>[^\s\"]{1,300}\.py)(?:\]\(https://localhost:8080/#\))?"  # Colab makes a link of it
    r"(?:\", line \d+,?|:\d+[:,]?|(?= in ))(?:\sin\s(?P<function>[\w<>.]+))?"
)
INSTALLED = re.compile(r"(?:site|dist)-packages/(?:[^/]+\.egg/)?(\w+)")
PLUG_IN = re.compile(r"/(?:custom_nodes|extensions)/([\w.-]+)/")
PYTHONS_OWN = re.compile(r"(?:^|/)(?:lib/python\d[\d.]*t?|[Ll]ib|importlib|ctypes)/")
# What ends a traceback where no "Error: " does, such as StopIteration or queue.Empty.
OTHER_ENDING = re.compile(
    r"\n(?:[a-z_]\w*\.)*[A-Z]\w+(?:: |\n|$)|\w(?:Error|Exception|Interrupt|Exit|Iteration)(?:\s|:|$)"
    r"|error: |ERROR|Segmentation fault"
)
_TRACEBACK_HEADER = "Traceback (most recent"
_AN_EXCEPTION = re.compile(rf"Error: |Exception: |{re.escape(_TRACEBACK_HEADER)}")
_ENDS_IN_A_WARNING = re.compile(r"(?:Warning: |WARNING\b)[^\n]*\Z")


class ErrorSpan(NamedTuple):
    """Where in a text one error stands."""

    kind: Kind
    """`text` is anything that is neither an exception nor a warning, such as a message pasted without its type."""
    context: int
    """Where its traceback begins. That ends at `start`, where the message begins."""
    start: int
    end: int
    traced: bool = False
    """Whether its traceback is there from the first line on."""


@dataclass(frozen=True)
class Frame:
    path: str
    function: str = ""

    @property
    def package(self) -> str | None:
        """The name by which its installed package is imported."""
        found = INSTALLED.findall(self.path)
        return found[-1] if found else None

    @property
    def installed_path(self) -> str | None:
        """Its path within its wheel, such as pyannote/audio/core/io.py."""
        found = list(INSTALLED.finditer(self.path))
        return self.path[found[-1].start(1) :] if found else None

    @property
    def plug_in(self) -> str | None:
        found = PLUG_IN.search(self.path)
        return found[1] if found else None

    @property
    def file(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def is_pythons_own(self) -> bool:
        return not self.package and not self.plug_in and PYTHONS_OWN.search(self.path) is not None


@dataclass(frozen=True)
class Entry:
    """An error's span with its words. The lines are kept; patterns see them joined."""

    kind: Kind
    place: tuple[int, int]
    """The number of its block, and where in that it starts."""
    traceback: str
    lines: str
    traced: bool = False

    @cached_property
    def message(self) -> str:
        return self.lines.replace("\n", " ")

    @cached_property
    def whole(self) -> str:
        return self.traceback.replace("\n", " ") + self.message

    @property
    def headline(self) -> str:
        return self.lines.partition("\n")[0].strip()

    @cached_property
    def frames(self) -> list[Frame]:
        return frames_in(self.traceback)

    @property
    def source(self) -> str:
        """The source code that the traceback's last frame shows."""
        ends = [found.end() for found in FRAME.finditer(self.traceback)]
        return self.traceback[ends[-1] :].strip() if ends else self.traceback[-SAME_PRINT:]

    def leads_to(self, later: "Entry") -> bool:
        return self.place < later.place and self.headline in later.traceback and later.traced

    @property
    def is_an_exception(self) -> bool:
        """Whether this is a raised exception, and not one that a warning quotes."""
        if self.kind != "raised":
            return False
        return self.traced or not _ENDS_IN_A_WARNING.search(self.traceback[-SAME_PRINT:])

    @property
    def is_a_bare_traceback(self) -> bool:
        """Whether this is a traceback with no line that names its exception."""
        return self.kind == "text" and self.message.startswith(_TRACEBACK_HEADER)

    @property
    def is_cut_off(self) -> bool:
        """Whether this is a traceback that stops among its frames."""
        is_all_here = len(self.lines) < 2 * MESSAGE
        return self.is_a_bare_traceback and is_all_here and not OTHER_ENDING.search(self.lines)


class Log:
    """A paste of any size, in blocks. A block is tidied and cut into entries only when that is asked for."""

    def __init__(self, blocks: Sequence[str]) -> None:
        self.blocks = blocks
        self.entries = lru_cache(maxsize=2)(self._cut)
        self._tidied = lru_cache(maxsize=4)(self._tidy)
        self._vocabulary = cache(self._read_vocabulary)

    def from_the_end(self) -> Iterator[int]:
        """Yields the numbers of the blocks, last first."""
        return reversed(range(len(self.blocks)))

    def words_in(self, number: int) -> Holds:
        """Returns a test for the words in a block, and in a message that runs on into the next block."""
        start_of_next = self._block(number + 1)[:MESSAGE]
        return holder(self._vocabulary(number), vocabulary(start_of_next))

    def words_around(self, number: int) -> Holds:
        return holder(self._vocabulary(number - 1), self._vocabulary(number), self._vocabulary(number + 1))

    def exceptions(self) -> Iterator[Entry]:
        """Yields the exceptions and bare tracebacks, last first."""
        for number in self.from_the_end():
            if not _AN_EXCEPTION.search(self.blocks[number]):
                continue
            for entry in reversed(self.entries(number)):
                if entry.is_an_exception or entry.is_a_bare_traceback:
                    yield entry

    def around(self, entry: Entry) -> str:
        """Returns the tidied text of the block that holds the entry."""
        number, _ = entry.place
        return self._tidied(number)

    def _block(self, number: int) -> str:
        return self.blocks[number] if 0 <= number < len(self.blocks) else ""

    def _tidy(self, number: int) -> str:
        return tidy(self._block(number))

    def _read_vocabulary(self, number: int) -> bytes:
        return vocabulary(self._block(number))

    def _cut(self, number: int) -> list[Entry]:
        """Cuts a block into entries, in order. Of identical entries it keeps the last."""
        before = self._tidied(number - 1)[-TRACEBACK:]
        block = self._tidied(number)
        after = self._tidied(number + 1)[: 2 * MESSAGE]
        text = before + block + after
        own = range(len(before), len(before) + len(block))

        distinct: dict[tuple[str, str], ErrorSpan] = {}
        for span in error_spans(text.replace("\n", " ")):
            runs_into_the_block = span.kind == "text" and span.start < own.start < span.end
            if span.start in own or runs_into_the_block:
                traceback = text[span.context : span.start]
                lines = text[span.start : span.end]
                distinct[traceback, lines] = span

        entries = [Entry(each.kind, (number, each.start), *texts, each.traced) for texts, each in distinct.items()]
        return sorted(entries, key=lambda entry: entry.place)


def frames_in(traceback: str) -> list[Frame]:
    """Lists a traceback's frames, outermost first, without Python's own."""
    frames = [Frame(found["path"], found["function"] or "") for found in FRAME.finditer(traceback)]
    return [frame for frame in frames if not frame.is_pythons_own]


def error_spans(flat: str) -> Iterator[ErrorSpan]:
    """Yields the span of each error in a text. An error that a traceback's source line spells out is not one."""
    splitter = _ErrorSplitter(flat)
    for landmark in LANDMARK.finditer(flat):
        yield from splitter.meet(landmark.lastgroup, landmark.start())
    yield from splitter.end_message(len(flat))
    yield from splitter.end_frames(len(flat))


class _ErrorSplitter:
    """Cuts a text into errors. At each landmark it is either in a message or among the frames of a traceback."""

    def __init__(self, flat: str) -> None:
        self.flat = flat
        self.message: ErrorSpan | None = ErrorSpan("text", context=0, start=0, end=0)  # its end is not yet known
        self.first_frame: int | None = None
        self.last_frame = 0
        self.chain_start = 0  # where the present traceback begins, with those chained before it
        self.traced = False
        self.chained = False

    def meet(self, landmark: str | None, at: int) -> Iterator[ErrorSpan]:
        if landmark in ("raised", "warning"):
            at = self._start_of_word(at)
            if self.flat.endswith("except ", 0, at) or self._repeats(at):
                return
        lead_in = max(self._prose_start(at), at - NEARBY)
        yield from self.end_message(at)
        if landmark == "header" or at - self.last_frame > FRAME_GAP:
            yield from self.end_frames(at)
        if landmark == "warning":
            self.message = ErrorSpan("warning", context=at, start=at, end=0)
        elif landmark == "raised":
            self._begin_exception(at, lead_in)
        elif landmark in ("chain", "cause"):
            self.chained = True
        else:
            self._note_frame(at, lead_in, is_header=landmark == "header")

    def end_message(self, at: int) -> Iterator[ErrorSpan]:
        if self.message:
            yield from _close(self.message, at)
        self.message = None

    def end_frames(self, at: int) -> Iterator[ErrorSpan]:
        """Ends the current frames. If they led to no exception, it yields them as plain text."""
        if self.first_frame is not None:
            frames = ErrorSpan("text", context=self.first_frame, start=self.first_frame, end=0)
            yield from _close(frames, at)
        self.first_frame = None

    def _begin_exception(self, at: int, lead_in: int) -> None:
        has_frames = self.first_frame is not None or self.flat.endswith(" raised: ", 0, at)
        if not has_frames:
            self.chain_start = lead_in
            self.traced = False
        context = max(self.chain_start, at - TRACEBACK)
        self.message = ErrorSpan("raised", context, start=at, end=0, traced=self.traced)
        self.first_frame = None
        self.chained = False

    def _note_frame(self, at: int, lead_in: int, is_header: bool) -> None:
        if self.first_frame is None:
            self.first_frame = at
            self.traced = is_header
            if not self.chained:
                self.chain_start = at if is_header else lead_in
        self.last_frame = at

    def _start_of_word(self, at: int) -> int:
        space = self.flat.rfind(" ", max(0, at - _LONGEST_TYPE_NAME), at)
        if space < 0 and at > _LONGEST_TYPE_NAME:
            return at
        return space + 1

    def _repeats(self, at: int) -> bool:
        """Tells whether the message repeats the one before, as when processes fail together."""
        if self.message is None or not 0 < at - self.message.start < SAME_PRINT:
            return False
        return self.flat.startswith(self.flat[self.message.start : at], at)

    def _prose_start(self, at: int) -> int:
        """Returns the start of the text that leads up to `at` and belongs to no other error."""
        before = self.message
        if before is None:
            return at
        quoted_by_a_warning = before.kind == "warning" and at - before.start < SAME_PRINT
        if before.kind == "text" or quoted_by_a_warning:
            return before.start
        return min(at, before.start + MESSAGE)


def _close(span: ErrorSpan, end: int) -> Iterator[ErrorSpan]:
    """Ends a span. What exceeds a message's length is yielded as plain text, in overlapping windows."""
    if span.kind == "text":
        yield from _windows(span.context, span.start, end)
        return
    limit = span.start + MESSAGE
    yield span._replace(end=min(end, limit))
    if end > limit:
        rest = limit - _OVERLAP
        yield from _windows(rest, rest, end)


def _windows(context: int, start: int, end: int) -> Iterator[ErrorSpan]:
    for window in range(start, end, MESSAGE):
        yield ErrorSpan("text", max(context, window - NEARBY), window, min(end, window + 2 * MESSAGE))
