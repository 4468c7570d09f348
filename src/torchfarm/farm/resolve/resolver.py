"""Turns a cell into a lock, and keeps that until the index changes."""

import re
from dataclasses import replace
from datetime import date
from functools import cache
from pathlib import Path

from packaging.version import Version
from pydantic import BaseModel

from torchfarm.facts.findings import Unresolvable
from torchfarm.facts.locks import Lock
from torchfarm.facts.reason import Kind, Reason
from torchfarm.farm.matrix.records import Block, Cell
from torchfarm.farm.matrix.requirement_files import lines_of_files
from torchfarm.farm.matrix.values import Value
from torchfarm.farm.resolve import lock_cache
from torchfarm.farm.resolve.pin_reader import PinReader, versions_in
from torchfarm.farm.resolve.question import Question
from torchfarm.farm.resolve.solver import Solver
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support import system
from torchfarm.support.files import digest, file_digest
from torchfarm.support.home import Home
from torchfarm.support.requirement_files import local_path


class Resolution(BaseModel):
    lock: Lock
    metadata_allows: bool


class _Refusal(BaseModel):
    """An `Unresolvable` without secrets, as the cache keeps it."""

    reason: str
    log: str
    why: Reason | None


class _Outcome(BaseModel):
    answer: Resolution | _Refusal


class Resolver:
    def __init__(self, folder: Path, home: Home, scratch: Path) -> None:
        self.workspace = Workspace(folder, home, scratch)
        self._solver = Solver(self.workspace)

    def resolve(self, cell: Cell) -> Resolution:
        """Resolves a cell, or reuses a lock or refusal for as long as the index's pages behind it are unchanged."""
        index = self.workspace.index(cell.block)
        question = Question(cell, self.pins(cell))
        if cell.block.has_files_or_links:  # those change without the index
            return self._resolve_afresh(question)
        entry = lock_cache.path_for(self.workspace.home.locks, index, question.cache_key)
        outcome = lock_cache.read_if_current(entry, _Outcome, index)
        if outcome is None:
            outcome = self._outcome_of(question)
            lock_cache.keep(entry, outcome, question.consulted, index)
        if isinstance(outcome.answer, _Refusal):
            raise Unresolvable(outcome.answer.reason, outcome.answer.log, outcome.answer.why)
        return outcome.answer

    def inputs(self, cell: Cell) -> str:
        """Digests what the user's files ask for and offer. That is empty without any, and names no checkout."""
        block = cell.block
        folders = filter(None, map(local_path, self.workspace.index(block).settings.find_links))
        offered = [_offered_in(folder) for folder in folders]
        named = [entry for entry in block.packages if not re.match(r"(-[erc] )?file:", entry)]
        inputs = named, [line.text for line in lines_of_files(block.packages)], block.build_constraints, offered
        return digest(inputs) if any(inputs) else ""

    def is_current(self, cell: Cell, lock: Lock) -> bool:
        """Tells whether each local project and wheel in the lock is as it was then."""
        return all(self.workspace.is_as_locked(pin, lock.python, cell.block) for pin in lock.pins if pin.path)

    def solve(self, question: Question) -> dict[str, str]:
        """Returns the versions that answer a question. That is quicker than a lock, which reads every wheel's size."""
        return versions_in(self._solver.packages(question))

    def releases(self, block: Block, name: str) -> list[Version]:
        index = self.workspace.index(block)
        found = index.releases(name, block.as_of, block.prerelease, source=name in block.from_source)
        if not found:
            index.check_address()
        return found

    def pins(self, cell: Cell) -> dict[str, str]:
        """Returns the release that each exact version, series and `latest` stands for."""
        pins = {}
        for name, value in cell.values.items():
            if name == "python":
                continue
            if value.kind == "exact":
                pins[name] = value.text
            elif value.kind in ("series", "latest"):
                pins[name] = self._newest_release(cell.block, name, value).public
        return pins

    def _newest_release(self, block: Block, name: str, value: Value) -> Version:
        fitting = [release for release in self.releases(block, name) if release in value.specifier]
        if fitting:
            return fitting[-1]
        if self.workspace.index(block).files(name):
            raise _no_release(name, value, block.as_of)
        why = Reason(kind=Kind.NOT_ON_INDEX, package=name)
        raise Unresolvable(why.brief, why=why)

    def _outcome_of(self, question: Question) -> _Outcome:
        try:
            return _Outcome(answer=self._resolve_afresh(question))
        except Unresolvable as error:
            scrub = self.workspace.scrubber(question.cell.block).log
            why = error.why and error.why.model_copy(update={"needs": error.why.needs and scrub(error.why.needs)})
            return _Outcome(answer=_Refusal(reason=scrub(str(error)), log=scrub(error.log), why=why))

    def _resolve_afresh(self, question: Question) -> Resolution:
        cell = question.cell
        try:
            packages = self._solver.packages(question)
            metadata_allows = True
        except Unresolvable:
            if not cell.block.force:
                raise
            all_pins = self._autos_before_forcing(question) | question.pins
            packages = self._solver.packages(replace(question, pins=all_pins, force=True))
            metadata_allows = False
        lock = Lock(python=cell.python, pins=PinReader(cell, self.workspace).pins(packages))
        return Resolution(lock=lock, metadata_allows=metadata_allows)

    def _autos_before_forcing(self, question: Question) -> dict[str, str]:
        """Returns the `auto` versions that someone has before they upgrade the later pins by force."""
        autos = question.cell.axes_of_kind("auto")
        if not autos:
            return {}
        kept = dict(question.pins)
        while len(kept) > 1:
            kept.popitem()
            try:
                versions = self.solve(replace(question, pins=dict(kept)))
            except Unresolvable:
                continue
            return {name: version for name, version in versions.items() if name in autos}
        return {}


@cache
def _offered_in(folder: Path) -> list[tuple[str, str]]:
    archives = sorted(path for path in folder.glob("*") if path.suffix in (".whl", ".gz", ".zip"))
    return [(path.name, file_digest(path)) for path in archives]


def _no_release(name: str, value: Value, as_of: date | None) -> Unresolvable:
    why = Reason(kind=Kind.NO_RELEASE, package=name, version=None, as_of=as_of)
    words = f"{name} has no release"
    if value.kind == "series":
        why.version = value.text
        words += f" {value.text}"
    words += f" with a {system.TITLE} wheel"
    if as_of:
        words += f" as of {as_of}"
    return Unresolvable(words, why=why)
