"""Whether the reader must pin numpy or setuptools. What breaks a torch is a release from after its time."""

from dataclasses import dataclass
from functools import cached_property

from torchfarm.advice.machine import Machine
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.version_order import ABSENT, series, version_key
from torchfarm.facts.stack import SUPPORTING, TORCH


@dataclass(frozen=True)
class SupportingPackages:
    index: Index
    machine: Machine

    def limits_beside(self, torch: str) -> dict[str, str]:
        """The upper limits that the reader needs beside that torch, by the cells in which it worked."""
        cells = self._working_cells(torch)
        limits = {}
        for name in SUPPORTING:
            having = [cell for cell in cells if name in cell.installed]
            if not having:
                continue
            newest = max(having, key=lambda cell: version_key(cell.installed[name]))
            version = newest.installed[name]
            if self.must_pin(name, version, newest):
                limits[name] = f"<={version}"
        return limits

    def must_pin(self, name: str, version: str, cell: ResolvedCell) -> bool:
        """`version` is the one that goes with that cell."""
        theirs = self.machine.packages.get(name)
        they_lack_it = theirs == ABSENT or (theirs is None and self.machine.lists_all)
        if they_lack_it:
            return _series_of(TORCH, cell) in self._torches_that_need[name]
        # Whoever shows no version would get the newest.
        otherwise = theirs or self._newest.get((name, _series_of("python", cell)), version)
        return version_key(series(otherwise)) > version_key(series(version))

    def _working_cells(self, torch: str) -> list[ResolvedCell]:
        """Of that series, and with the reader's Python if there are such."""
        cells = []
        for answer in self.index.standing(CPU):
            if answer.verdict == "works" and series(answer.version(TORCH)) == series(torch):
                cells.append(answer.cell)
        python = series(self.machine.python or "")
        with_their_python = [cell for cell in cells if _series_of("python", cell) == python]
        return with_their_python or cells

    @cached_property
    def _newest(self) -> dict[tuple[str, str], str]:
        """By the package and the series of Python."""
        newest: dict[tuple[str, str], str] = {}
        for combination in self.index.combinations.values():
            cell = combination.sample.cell
            for name in cell.installed.keys() & SUPPORTING:
                key = name, _series_of("python", cell)
                version = cell.installed[name]
                newest[key] = max(newest.get(key, version), version, key=version_key)
        return newest

    @cached_property
    def _torches_that_need(self) -> dict[str, set[str]]:
        """For each package, the series of torch that were seen to fail without it."""
        torches: dict[str, set[str]] = {name: set() for name in SUPPORTING}
        for answer in self.index.standing(CPU):
            for name in SUPPORTING:
                if answer.cell.requested.get(name) == ABSENT and answer.faults:
                    torches[name].add(series(answer.version(TORCH)))
        return torches


def _series_of(name: str, cell: ResolvedCell) -> str:
    return series(cell.installed.get(name, ""))
