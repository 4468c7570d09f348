"""Shows how a run is going: live lines on a terminal, and plain ones in a log. All of it goes to stderr."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.live import Live
from rich.text import Text

from torchfarm.facts.results.answer import SELECTION, answer_of
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import CellResult
from torchfarm.facts.results.targets import target_of
from torchfarm.facts.results.verdict import LABELS
from torchfarm.support.grouping import grouped
from torchfarm.support.text import one_line
from torchfarm.support.units import show_gpu_memory

_FIRST_PAUSE_SECONDS = 2
_LONGEST_PAUSE_SECONDS = 15


def say(text: str) -> None:
    print(f"{text}\n", end="", file=sys.stderr, flush=True)  # one write, so that threads' lines stay whole


@dataclass(frozen=True)
class _Line:
    words: str
    time: float
    pause: float
    """The seconds to wait before the next line."""


class Progress:
    def __init__(self, total: int, suites: Mapping[str, Knowledge], of_a_project: bool = False) -> None:
        self.total = total
        self.suites = suites
        self.of_a_project = of_a_project
        self.done = 0
        self.doing: dict[str, str] = {}
        self.logged: dict[str, _Line] = {}
        """Each cell's last line in a log."""
        self.is_live = sys.stderr.isatty() and not os.environ.get("CI")

    @contextmanager
    def showing(self) -> Iterator[None]:
        if self.is_live:
            with Live(console=Console(stderr=True), get_renderable=self._lines, transient=True):
                yield
            return
        ended = threading.Event()
        threading.Thread(target=self._log_counts, args=(ended,), daemon=True).start()
        try:
            yield
        finally:
            ended.set()

    def _log_counts(self, ended: threading.Event) -> None:
        """Logs the cells' progress on a timer, or a count would stay untold for as long as a slow test runs."""
        while not ended.wait(0.5):
            for cell, words in list(self.doing.items()):
                last = self.logged[cell]
                if words != last.words and time.monotonic() > last.time + last.pause:
                    self._log(cell, words, pause=min(2 * last.pause, _LONGEST_PAUSE_SECONDS))

    def _log(self, cell: str, words: str, pause: float) -> None:
        self.logged[cell] = _Line(words, time.monotonic(), pause)
        say(f"  {cell}: {words}")

    def stage(self, cell: str, words: str, detail: str = "") -> None:
        is_new = not self.doing.get(cell, "").startswith(words)
        line = f"{words} ({detail})" if detail else words
        if is_new and not self.is_live:
            self._log(cell, line, _FIRST_PAUSE_SECONDS)
        self.doing[cell] = line

    def counter(self, cell: str, words: str) -> Callable[[str], None]:
        """Starts a stage, and returns a function that reports its progress."""
        self.stage(cell, words)
        return lambda done: self.stage(cell, words, done)

    def finish(self, *entries: CellResult) -> None:
        result = entries[0]
        simulated = [entry for entry in entries if entry.device == "simulated"]
        self.done += 1
        self.doing.pop(result.id, None)
        note = result.reason or _time_taken(list(entries))
        own = "GPUs only" if result.device == "simulated" else self._label(result)
        line = f"{result.id}: {own} ({one_line(note, 300)})"
        for label, alike in grouped(simulated, self._label).items():
            line += f"; {label} on simulated {', '.join(target_of(entry).name for entry in alike)}"
        if peak := max((entry.peak_gpu_memory or 0 for entry in simulated), default=0):
            line += f"; peak GPU memory {show_gpu_memory(peak)}"
        say(f"[{self.done}/{self.total}] {line}")

    def _label(self, result: CellResult) -> str:
        if result.status == "error":
            return "error"
        answer = answer_of(result, self.suites, self.of_a_project)
        parts = [LABELS[answer.verdict], answer.counts, SELECTION if result.some_tests else ""]
        return ", ".join(filter(None, parts))

    def _lines(self) -> Text:
        lines = [f"  {cell}: {words}" for cell, words in list(self.doing.items())]
        return Text("\n".join([*lines, f"{self.done} of {self.total} cells done"]), "dim", no_wrap=True)


def _time_taken(entries: list[CellResult]) -> str:
    ran = [entry for entry in entries if not entry.cached]
    return f"{sum(sum(entry.stages.values()) for entry in ran):.0f} s" if ran else "cached"
