"""Records, during a run, each release that is not recorded yet."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from torchfarm.facts.contents.builds import DEFAULT_INDEX, Build
from torchfarm.facts.contents.folders import gathered, write_into
from torchfarm.facts.contents.table import table_of
from torchfarm.facts.contents.zip_file import SYMBOLS, Archive, as_bytes, merged, read_archive
from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.version_order import parse
from torchfarm.facts.stack import STACK, TORCH_FAMILY
from torchfarm.farm.environments.backend import Environment, Job
from torchfarm.farm.matrix.records import Cell, Matrix
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.farm.run.progress import say
from torchfarm.support import bundled, system
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.files import digest, file_digest, temporary_folder, write_atomically
from torchfarm.support.text import one_line

_RECORDED_PACKAGES = {*STACK, *TORCH_FAMILY}
_OUTPUT = "contents"
# Importing inductor would start one.
_NO_COMPILER_POOL = {"TORCHINDUCTOR_COMPILE_THREADS": "1"}


class _BuildFacts(BaseModel):
    system: str
    cuda: str | None
    architectures: tuple[str, ...]
    cxx11_abi: bool


class _Listing(BaseModel):
    """What torchfarm_cell.contents writes for a package."""

    keys: list[str] = []
    symbols: list[str] = []
    build: _BuildFacts | None = None
    error: str | None = None
    lasting: bool = False
    """Whether the error would recur with the same lock, so that it is not worth another try."""


class Recording:
    def __init__(self, known: Archive, store: Path, scratch: Path, fresh: bool) -> None:
        """`store` keeps each record as it is made, so that an interrupted run loses none."""
        self.known = known
        self.store = store
        self.scratch = scratch
        self.fresh = fresh
        recorder_sources = sorted(bundled.CELL_RUNNER.glob("contents/*.py"))
        self.recorder_digest = digest([file_digest(path) for path in recorder_sources])
        self.new: dict[tuple[str, str], Archive] = {}
        self.under_way: set[tuple[str, str]] = set()
        self.guard = threading.RLock()

    def due(self, cell: Cell, lock: Lock) -> list[Pin]:
        """The releases that this cell should be opened for."""
        # Beside a torch that it was not made for, a package shows only part of itself.
        if cell.block.force:
            return []
        with self.guard:
            return [pin for pin in lock.pins if _is_a_release(pin) and not self._is_settled(pin, lock)]

    def record(self, cell: Cell, lock: Lock, environment: Environment, job: Callable[[Path, list[str]], Job]) -> None:
        """Records the cell's releases that are due. A failure costs a warning, and never the cell's result."""
        for pin in self.due(cell, lock):
            if not environment.is_intact() or not self._claim(pin):
                continue
            try:
                self._keep(pin, lock, self._list_in_cell(pin, environment, job))
            except (FarmError, OSError) as error:
                cause = one_line(str(error))[:300]
                say(f"warning: {pin.name} {pin.version} was not recorded in {cell.id}: {cause}")
            finally:
                self.under_way.discard((pin.name, pin.version))

    def write_into(self, folder: Path) -> None:
        """Writes the known and the new records into the folder, as one archive."""
        write_into(folder, merged([self.known, *self.new.values()]))

    def _is_settled(self, pin: Pin, lock: Lock) -> bool:
        """Tells whether a release is recorded or has failed for good. It takes over an earlier run's record."""
        if (pin.name, pin.version) in self.new or pin.version in self.known.table(pin.name).releases:
            return True
        if self.fresh:
            return False
        try:
            stored = read_archive(self._record_file(pin))
        except BadInput:
            return False
        if stored.tables:
            self.new[pin.name, pin.version] = stored
            return True
        return self._failure_file(pin, lock).exists()

    def _claim(self, pin: Pin) -> bool:
        release = pin.name, pin.version
        with self.guard:
            if release in self.under_way or release in self.new:
                return False
            self.under_way.add(release)
            return True

    def _list_in_cell(self, pin: Pin, environment: Environment, job: Callable[[Path, list[str]], Job]) -> _Listing:
        with temporary_folder(self.scratch) as folder:
            call = job(folder, ["-m", "torchfarm_cell.contents", _OUTPUT, pin.name])
            call = replace(call, output=_OUTPUT, variables={**call.variables, **_NO_COMPILER_POOL})
            lines: list[str] = []
            code = environment.run(call, lines.append)
            if code:
                raise FarmError(f"exit code {code}: {''.join(lines)[-200:]}")
            try:
                return _Listing.model_validate_json((folder / _OUTPUT / f"{pin.name}.json").read_bytes())
            except ValidationError:
                raise FarmError("the cell's answer is damaged.") from None

    def _keep(self, pin: Pin, lock: Lock, listing: _Listing) -> None:
        if listing.error:
            if listing.lasting:
                write_atomically(self._failure_file(pin, lock), "")
            raise FarmError(listing.error)
        archive = _archive_of(pin, listing)
        with self.guard:
            self.new[pin.name, pin.version] = archive
        write_atomically(self._record_file(pin), as_bytes(archive))

    def _record_file(self, pin: Pin) -> Path:
        return self.store / f"contents-{pin.name}-{digest(pin.key, self.recorder_digest)}.zip"

    def _failure_file(self, pin: Pin, lock: Lock) -> Path:
        return self.store / f"contents-{pin.name}-{digest(lock.digest, self.recorder_digest)}.failed"


def recording_for(
    matrix: Matrix, workspace: Workspace, out: Path, previous: str | None, fresh: bool
) -> Recording | None:
    """Returns a recording if the matrix asks for one, on Linux. The built-in matrix extends the published one."""
    if not matrix.record_contents or not system.IS_LINUX:
        return None
    places = [out, bundled.PUBLISHED_RESULTS] if matrix.document.path.resolve() == bundled.MATRIX else [out]
    return Recording(gathered(places, previous), workspace.home.results, workspace.scratch, fresh)


def _is_a_release(pin: Pin) -> bool:
    """Tells whether the pin is a published final release of a package that is recorded."""
    version = parse(pin.version)
    if pin.name not in _RECORDED_PACKAGES or version is None or version.is_prerelease:
        return False
    return not (pin.source or pin.path or pin.url)


def _archive_of(pin: Pin, listing: _Listing) -> Archive:
    tables = {pin.name: table_of(pin.version, listing.keys)}
    if listing.symbols:
        tables[SYMBOLS] = table_of(pin.version, listing.symbols)
    if listing.build is None:
        return Archive(tables)
    release, _, label = pin.version.partition("+")
    build = Build(torch=release, index=label or DEFAULT_INDEX, method="measured", **listing.build.model_dump())
    return Archive(tables, {pin.version: build})
