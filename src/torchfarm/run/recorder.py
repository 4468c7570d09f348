"""Keeps results.json up to date during a run, so that an interruption loses nothing."""

import time
from collections.abc import Sequence
from pathlib import Path

from torchfarm.errors import BadInput
from torchfarm.results.merge import prevailing
from torchfarm.results.records import CellResult, Results
from torchfarm.results.storage import read_results, write_results

_UNFINISHED = "the run ended before it reached this cell"
# Writing takes at most a tenth of the time, however many cells there are.
_PAUSE_FACTOR = 10


class Recorder:
    def __init__(self, out: Path, start: Results, cells: Sequence[str], earlier: Results) -> None:
        """`cells` are those of this shard, and `earlier` is what the folder held."""
        self.path = out / "results.json"
        self.start = start
        self.cells = cells
        self.finished: dict[str, CellResult] = {}
        self.earlier = {cell.id: cell for cell in earlier.cells if cell.status != "error"}
        self.next_write = 0.0

    def add(self, result: CellResult) -> None:
        self.finished[result.id] = result
        if (started := time.monotonic()) >= self.next_write:
            self.write()
            self.next_write = started + (time.monotonic() - started) * _PAUSE_FACTOR

    def write(self) -> None:
        write_results(self.results(), self.path)

    def results(self) -> Results:
        return self.start.model_copy(update={"cells": list(filter(None, map(self._best, self.cells)))})

    def _best(self, cell: str) -> CellResult | None:
        result, earlier = self.finished.get(cell), self.earlier.get(cell)
        if result is None:
            return earlier and earlier.model_copy(update={"cached": True, "rerun_error": _UNFINISHED})
        return prevailing(earlier, result) if earlier and result.status == "error" else result


def earlier_results(out: Path) -> Results:
    """Refuses a folder whose results.json we could not read, and so must not replace."""
    check_out_folder(out)
    try:
        return read_results(out) if (out / "results.json").exists() else Results()
    except BadInput as error:
        raise BadInput(f"{error} To write a new one here, move it away; or choose another --out.") from None


def check_out_folder(out: Path) -> None:
    for place in (out, *out.parents):
        if place.exists() and not place.is_dir():
            raise BadInput(f"--out {out}: {place} is a file. Name a folder.")
