"""Brings libraries.zip up to date, reading only the releases that it lacks.

Run it as `python -m torchfarm.farm.libraries.recording reports/published/libraries.zip`.
"""

import argparse
import re
import sys
import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from torchfarm.facts.contents.lookup import published
from torchfarm.facts.contents.table import Table
from torchfarm.facts.libraries import api
from torchfarm.facts.libraries.archive import Archive, Library, Record, as_bytes
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.choices import Choice, shipped_choices
from torchfarm.facts.libraries.releases import Platform, Release, is_of_extra
from torchfarm.facts.systems import SYSTEMS
from torchfarm.farm.libraries.distributions import open_distribution, requirements_of
from torchfarm.farm.libraries.implied import oldest_torch, ranges_for_imports
from torchfarm.farm.libraries.listing import listed_releases
from torchfarm.farm.libraries.release_api import Readings, ReleaseApi, Row
from torchfarm.farm.libraries.user_index import user_index_settings
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.support.errors import FarmError
from torchfarm.support.files import temporary_folder, write_atomically
from torchfarm.support.processes import map_in_threads

_PRIVATE = re.compile(r"^f:_|\._[^_]")
_NOTHING = Library((), Table(), (), b"")


def record(path: Path, index: PackageIndex, choices: Mapping[str, Choice]) -> list[str]:
    """Updates the file, and returns what could not be read. That stays as it was, and is tried again next time."""
    archive = Archive(path)
    libraries, troubles = {}, list[str]()
    for package, choice in choices.items():
        earlier = archive.library(package) if package in archive.modules else _NOTHING
        libraries[package] = updated_library(index, package, choice, earlier, troubles)
    write_archive(path, {package: library for package, library in libraries.items() if library.records})
    return troubles


def updated_library(
    index: PackageIndex, package: str, choice: Choice, earlier: Library, troubles: list[str]
) -> Library:
    try:
        listed = listed_releases(index, package)
    except FarmError as error:
        troubles.append(f"{package}: {error}")
        return earlier
    if not listed:
        troubles.append(f"{package}: the index has no release of it.")
        return earlier
    listed = {
        release: file for release, file in listed.items() if not release.date or release.date.year >= choice.since
    }
    known = {record.release: record for record in earlier.records}
    recorder = _Recorder(index, choice, listed, troubles)
    new = [record for record in map_in_threads(recorder.read, [each for each in listed if each not in known]) if record]
    known |= {record.release: record for record in new}
    # A release may have gained wheels since it was read.
    records = tuple(replace(known[release], release=release) for release in listed if release in known)
    modules = tuple(dict.fromkeys([*earlier.modules, *(name for name, _ in recorder.modules.most_common())]))
    versions = tuple(str(record.release.version) for record in records)
    if not choice.api:
        return Library(records, Table(), modules, api.name_filter([]))
    if versions == earlier.api.releases:
        return replace(earlier, records=records)
    owners = _joined(versions, [(earlier.api.releases, _table_rows(earlier.api)), recorder.rows()])
    return Library(records, api.table_of_words(versions, owners), modules, api.name_filter(owners))


def write_archive(path: Path, libraries: Mapping[str, Library]) -> None:
    """Derives all ranges anew, since one library's new release can set a limit for the old releases of another."""
    pythons = {system: _shares(libraries.values(), system) for system in SYSTEMS}
    path.parent.mkdir(parents=True, exist_ok=True)
    with temporary_folder(path.parent) as folder:
        write_atomically(folder / path.name, as_bytes(libraries, pythons))
        catalog = Catalog(Archive(folder / path.name))
        derived = {package: _with_ranges(catalog, package, library) for package, library in libraries.items()}
    write_atomically(path, as_bytes(derived, pythons))


MaskedRows = Iterable[tuple[str, Iterable[str], int]]


class _Recorder:
    """Reads a package's releases, in any order and in several threads."""

    def __init__(self, index: PackageIndex, choice: Choice, files: Mapping[Release, File], troubles: list[str]) -> None:
        self._index, self._choice, self._files, self._troubles = index, choice, files, troubles
        self._readings = Readings()
        self._bits = {release: bit for bit, release in enumerate(files)}
        self._masks: dict[Row, int] = defaultdict(int)
        self._mutex = threading.Lock()
        self.modules = Counter[str]()

    def read(self, release: Release) -> Record | None:
        try:
            return self._read(release, self._files[release])
        except FarmError as error:
            self._troubles.append(f"{release.package} {release.version}: {error}")
            return None

    def rows(self) -> tuple[list[str], MaskedRows]:
        versions = [str(release.version) for release in self._files]
        return versions, ((owner, words, mask) for (owner, words), mask in self._masks.items())

    def _read(self, release: Release, file: File) -> Record:
        stated: tuple[str, ...] = ()
        if self._choice.api:
            content = ReleaseApi(open_distribution(self._index, file), self._readings)
            requires = content.distribution.requirements()
            rows = [] if published().releases(release.package) else list(content.modules(self._choice.skip))
            definitions = content.definitions(self._choice.skip)
            rows += (row for row in definitions if self._choice.private or not _PRIVATE.search(row[0]))
            imports, run = content.import_path([*content.top_level()[:1], *self._choice.entries])
            stated = oldest_torch(requires, run)
            self._add(release, [*rows, (api.IMPORTS, frozenset(imports))], content.top_level())
        else:
            requires = requirements_of(self._index, file)
            if self._bits[release] == len(self._bits) - 1:
                self._add(release, [], ReleaseApi(open_distribution(self._index, file), self._readings).top_level())
        return Record(release, tuple(line for line in requires if not is_of_extra(line)), stated)

    def _add(self, release: Release, rows: Iterable[Row], modules: list[str]) -> None:
        bit = 1 << self._bits[release]
        with self._mutex:
            self.modules.update(modules + modules[:1])
            for row in rows:
                self._masks[row] |= bit


def _table_rows(table: Table) -> MaskedRows:
    for key, mask in table.starting_with(""):
        owner, *words = key.split(" ")
        yield owner, words, mask


def _joined(versions: Sequence[str], parts: Iterable[tuple[Sequence[str], MaskedRows]]) -> dict[str, dict[str, int]]:
    """Joins rows whose masks count different lists of releases."""
    bits = {version: 1 << bit for bit, version in enumerate(versions)}
    owners: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    for its_versions, rows in parts:
        renumbered: dict[int, int] = {}
        for owner, words, mask in rows:
            if mask not in renumbered:
                renumbered[mask] = sum(bits.get(each, 0) for bit, each in enumerate(its_versions) if mask >> bit & 1)
            for word in words if renumbered[mask] else ():
                owners[owner][word] |= renumbered[mask]
    # Most decorators take no keyword.
    for words in owners.values():
        for word in [word for word in words if word.startswith(api.DECORATOR) and f"d:{word[1:]}" not in owners]:
            del words[word]
    return owners


def _with_ranges(catalog: Catalog, package: str, library: Library) -> Library:
    ranges = ranges_for_imports(catalog, catalog.releases(package), api.TableRows(library.api).of(api.IMPORTS))
    records = (replace(record, derived=derived) for record, derived in zip(library.records, ranges, strict=True))
    return replace(library, records=tuple(records))


def _shares(libraries: Iterable[Library], system: str) -> dict[str, float]:
    newest = (library.records[-1].release for library in libraries)
    compiled = [release for release in newest if release.is_compiled and release.has_wheel(Platform(system))]
    # A wheel for the stable ABI fits Pythons that do not exist yet.
    named = {wheel.python.rstrip("+") for release in compiled for wheel in release.wheels}
    counts = Counter(python for release in compiled for python in release.pythons(system) if python in named)
    return {python: round(count / len(compiled), 2) for python, count in counts.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    settings, trusted = user_index_settings()
    troubles = record(parser.parse_args().file, PackageIndex(settings, trusted=trusted), shipped_choices())
    sys.exit("\n".join(troubles) or None)


if __name__ == "__main__":
    main()
