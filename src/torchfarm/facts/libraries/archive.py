"""libraries.zip, which holds what was recorded of each shipped library. Equal contents give equal bytes."""

import functools
import io
import json
import lzma
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchfarm.facts.contents.block_layouts import COLUMNS
from torchfarm.facts.contents.table import Table
from torchfarm.facts.libraries.releases import Release, Wheel, python_range
from torchfarm.support.errors import BadInput
from torchfarm.support.zips import reproducible_zip

FILE_NAME = "libraries.zip"
_FORMAT = 2
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Record:
    """One release, with its requirements as text."""

    release: Release
    declared: tuple[str, ...] = ()
    stated: tuple[str, ...] = ()
    """The implied requirements that the release tells by itself."""
    derived: tuple[str, ...] = ()
    """The implied requirements that follow from what other libraries contain, and change as those do."""


@dataclass(frozen=True)
class Library:
    records: tuple[Record, ...]
    """The releases' records, oldest first."""
    api: Table
    """The table of its API, whose rows facts/libraries/api.py describes."""
    modules: tuple[str, ...]
    """The top-level modules."""
    definitions: bytes
    """A filter of the names of its classes and functions."""


class Archive:
    """Reads each part of libraries.zip when it is first asked for. A file that is absent holds no library."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._records: dict[str, dict[Release, Record]] = {}
        self._apis: dict[str, Table] = {}

    @property
    def modules(self) -> Mapping[str, list[str]]:
        """Each package with its top-level modules, the main one first."""
        modules: dict[str, list[str]] = self._manifest["modules"]
        return modules

    def pythons(self, system: str) -> dict[str, float]:
        return dict(self._manifest["pythons"].get(system, {}))

    def records(self, package: str) -> Mapping[Release, Record]:
        if package not in self._records:
            rows = json.loads(lzma.decompress(self._read(f"{package}/releases.xz")))
            records = (_record(package, row) for row in rows)
            self._records[package] = {record.release: record for record in records}
        return self._records[package]

    def api(self, package: str) -> Table:
        if package not in self._apis:
            releases, first_keys = json.loads(lzma.decompress(self._read(f"{package}/api.xz")))
            blocks = tuple(self._read(f"{package}/{number:03}.xz") for number in range(len(first_keys)))
            self._apis[package] = Table(tuple(releases), tuple(first_keys), blocks, COLUMNS)
        return self._apis[package]

    def definitions(self, package: str) -> bytes:
        return self._read(f"{package}/definitions")

    def library(self, package: str) -> Library:
        modules = tuple(self.modules[package])
        return Library(tuple(self.records(package).values()), self.api(package), modules, self.definitions(package))

    @functools.cached_property
    def _manifest(self) -> dict[str, Any]:
        if not self._path.is_file():
            return {"modules": {}, "pythons": {}}
        manifest: dict[str, Any] = json.loads(self._read(_MANIFEST))
        if manifest.get("format") != _FORMAT:
            raise BadInput(f"{self._path} has format {manifest.get('format')}, and this release reads {_FORMAT}.")
        return manifest

    @functools.cached_property
    def _file(self) -> zipfile.ZipFile:
        return zipfile.ZipFile(io.BytesIO(self._path.read_bytes()))

    def _read(self, member: str) -> bytes:
        try:
            return self._file.read(member)
        except (zipfile.BadZipFile, EOFError, KeyError) as error:
            raise BadInput(f"{self._path} is damaged ({error}). Fetch it again, or delete it.") from None


def as_bytes(libraries: Mapping[str, Library], pythons: Mapping[str, Mapping[str, float]]) -> bytes:
    modules = {package: library.modules for package, library in libraries.items()}
    manifest = {"format": _FORMAT, "modules": modules, "pythons": pythons}
    members = {_MANIFEST: json.dumps(manifest, sort_keys=True).encode()}
    for package, library in libraries.items():
        members[f"{package}/releases.xz"] = _packed([_row(record) for record in library.records])
        members[f"{package}/api.xz"] = _packed([library.api.releases, library.api.first_keys])
        members[f"{package}/definitions"] = library.definitions
        members |= {f"{package}/{number:03}.xz": block for number, block in enumerate(library.api.blocks)}
    return reproducible_zip(members)


def _packed(value: Iterable[object]) -> bytes:
    return lzma.compress(json.dumps(value).encode(), filters=[{"id": lzma.FILTER_LZMA2, "dict_size": 2**20}])


def _row(record: Record) -> list[object]:
    release = record.release
    day = release.date.isoformat() if release.date else None
    wheels = " ".join(map(",".join, release.wheels))
    described = [str(release.version), day, str(release.requires_python), wheels, release.is_source_only]
    return [*described, record.declared, record.stated, record.derived]


def _record(package: str, row: list[Any]) -> Record:
    version, day, python, wheels, is_source_only, *requirements = row
    published = date.fromisoformat(day) if day else None
    release = Release(package, Version(version), published, python_range(python), _wheels(wheels), is_source_only)
    return Record(release, *map(tuple, requirements))


@functools.cache
def _wheels(text: str) -> tuple[Wheel, ...]:
    return tuple(Wheel(*wheel.split(",")) for wheel in text.split())
