"""Keeps results.json up to date during a run, so that an interruption loses nothing."""

import time
from collections.abc import Iterator, Sequence
from functools import cached_property

from torchfarm.facts.results.changes import marked, replacing, with_history
from torchfarm.facts.results.installs_elsewhere import with_earlier_systems
from torchfarm.facts.results.merge import prevailing
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import CellResult, Results, now
from torchfarm.facts.results.targets import target_of

_UNFINISHED = "the run ended before it reached this cell"
# Writing takes at most a tenth of the time, however many cells there are.
_PAUSE_FACTOR = 10


class Recorder:
    def __init__(
        self,
        out: OutFolder,
        start: Results,
        cells: Sequence[str],
        previous: Results | None = None,
        partial: bool = False,
        some_tests: bool = False,
    ) -> None:
        """Starts the record of a run, and continues the history of what the folder held.

        `cells` are those of this shard. `previous` is what to compare with instead of the folder. `partial` says that
        cells, suites or GPUs were left out, and `some_tests` that each entry is a selection.
        """
        self.previous = previous
        self.partial = partial
        self.some_tests = some_tests
        self.out = out
        self.start = start
        self.cells = cells
        self.finished: dict[str, list[CellResult]] = {}
        """Each cell's own entry, then those of its simulated GPUs."""
        self.gpus = {cell.id: cell.simulate_gpus for cell in start.planned}
        self.next_write = 0.0

    @cached_property
    def earlier(self) -> dict[tuple[str, str | None], CellResult]:
        """The earlier entries of this host, by cell and simulated GPU, where None is this machine's own device."""
        hosts = {plan.host for plan in self.start.planned}
        findings = [entry for entry in self.out.earlier.cells if entry.status != "error" and entry.host in hosts]
        return {(entry.id, _simulated_gpu(entry)): entry for entry in findings}

    @property
    def baseline(self) -> Results:
        return self.previous or self.out.earlier

    @property
    def errors(self) -> list[CellResult]:
        """For each cell that met an error of the farm's, the first entry that did."""
        by_cell = ([entry for entry in entries if entry.status == "error"] for entries in self.finished.values())
        return [errors[0] for errors in by_cell if errors]

    def add(self, result: CellResult) -> None:
        if result.status == "ran":
            result.confirmed = now()
            result.some_tests |= self.some_tests
        earlier = self.earlier.get((result.id, _simulated_gpu(result)))
        if result.systems and earlier:
            result = with_earlier_systems(result, earlier)
        entries = self.finished.setdefault(result.id, [])
        entries.append(result)
        # Its GPUs' entries follow at once, and would fall into the pause after a write.
        simulated = sum(entry.device == "simulated" for entry in entries)
        more_will_follow = result.status == "ran" and simulated < len(self.gpus.get(result.id, ()))
        started = time.monotonic()
        if not more_will_follow and started >= self.next_write:
            self.write()
            self.next_write = started + (time.monotonic() - started) * _PAUSE_FACTOR

    def write(self, unreported: bool = True) -> None:
        with self.out.writing(self.compared(unreported), adds=self.some_tests):
            pass

    def compared(self, unreported: bool) -> Results:
        """The results with their history."""
        results = with_history(marked(self.results(), unreported), self.baseline, self.partial)
        return replacing(results, self.out.earlier) if self.previous else results

    def results(self) -> Results:
        entries = [entry for cell in self.cells for entry in self._best(cell)]
        return self.start.model_copy(update={"cells": entries})

    def _still_stands(self, own: CellResult | None, new: dict[str | None, CellResult]) -> bool:
        """Tells whether an earlier entry of this machine's own device counts. `cpu: false` may rule it out."""
        if own is None or (new and None not in new):
            return False
        return not own.ran_on_a_cpu or all(plan.cpu for plan in self.start.planned if plan.id == own.id)

    def _best(self, cell: str) -> Iterator[CellResult]:
        """For each device the new entry, or the earlier one where this run has no answer."""
        new = {_simulated_gpu(entry): entry for entry in self.finished.get(cell, [])}
        own = new.get(None)
        if own and (own.is_refused or own.is_shadowed):
            yield own
            return
        for gpu in (None, *self.gpus.get(cell, ())):
            result = new.get(gpu)
            earlier = self.earlier.get((cell, gpu))
            if gpu is None and not self._still_stands(earlier, new):
                earlier = None
            if result and earlier and result.status == "error":
                yield prevailing(earlier, result)
            elif result:
                yield result
            elif earlier:
                why = own.reason if own and own.reason else _UNFINISHED
                yield earlier.model_copy(update={"cached": True, "rerun_error": why})


def _simulated_gpu(entry: CellResult) -> str | None:
    return target_of(entry).name if entry.device == "simulated" else None
