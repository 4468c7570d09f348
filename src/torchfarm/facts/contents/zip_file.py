"""contents.zip, which holds all that was measured. Equal contents give equal bytes."""

import io
import json
import zipfile
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.table import Table, joined
from torchfarm.support.errors import BadInput
from torchfarm.support.zips import reproducible_zip

FILE_NAME = "contents.zip"
SYMBOLS = "torch-symbols"
_FORMAT = 1
_MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Archive:
    tables: Mapping[str, Table] = field(default_factory=dict)
    """The names of each package, and SYMBOLS. A release is named as it was installed, as in 2.6.0+cu126."""
    builds: Mapping[str, Build] = field(default_factory=dict)
    """The builds by the release of torch, named as it was installed."""

    def table(self, name: str) -> Table:
        return self.tables.get(name, Table())


def merged(archives: Iterable[Archive]) -> Archive:
    """Merges archives into one. Their order does not change the result."""
    tables: dict[str, list[Table]] = {}
    builds: dict[str, Build] = {}
    for archive in archives:
        for name, table in archive.tables.items():
            tables.setdefault(name, []).append(table)
        for release, build in archive.builds.items():
            # Of two records that differ, always the same one stays, so that the bytes do not depend on the order.
            builds[release] = min(build, builds.get(release, build), key=repr)
    return Archive({name: joined(parts) for name, parts in tables.items()}, builds)


def archive_beside(results: Path) -> Archive:
    """Reads the contents.zip beside a results file, or in its folder."""
    is_a_file = results.is_file() or results.suffix == ".json"
    folder = results.parent if is_a_file else results
    return read_archive(folder / FILE_NAME)


def read_archive(path: Path) -> Archive:
    """Reads a contents.zip, or returns an empty archive if there is no such file."""
    return parse_archive(path.read_bytes(), str(path)) if path.is_file() else Archive()


def parse_archive(content: bytes, name: str) -> Archive:
    """Reads the content of a contents.zip. Errors call it by `name`."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as file:
            manifest = json.loads(file.read(_MANIFEST))
            if manifest["format"] != _FORMAT:
                raise BadInput(f"{name} has format {manifest['format']}, and this release reads {_FORMAT}. Upgrade.")
            tables = {table: _read_table(file, table, fields) for table, fields in manifest["tables"].items()}
            return Archive(tables, {release: _read_build(fields) for release, fields in manifest["builds"].items()})
    except (zipfile.BadZipFile, AttributeError, EOFError, KeyError, TypeError, ValueError) as error:
        raise BadInput(f"{name} is damaged ({error}). Fetch it again, or delete it.") from None


def as_bytes(archive: Archive) -> bytes:
    builds = {release: asdict(build) for release, build in archive.builds.items()}
    manifest: dict[str, Any] = {"format": _FORMAT, "tables": {}, "builds": builds}
    members = {}
    for name, table in archive.tables.items():
        manifest["tables"][name] = {"releases": table.releases, "first_keys": table.first_keys}
        for number, block in enumerate(table.blocks):
            members[_member(name, number)] = block
    members[_MANIFEST] = json.dumps(manifest, sort_keys=True).encode()
    return reproducible_zip(members)


def _read_table(file: zipfile.ZipFile, name: str, fields: dict[str, Any]) -> Table:
    first_keys = tuple(fields["first_keys"])
    blocks = tuple(file.read(_member(name, number)) for number in range(len(first_keys)))
    return Table(tuple(fields["releases"]), first_keys, blocks)


def _read_build(fields: dict[str, Any]) -> Build:
    arguments: dict[str, Any] = {}
    for name, value in fields.items():
        arguments[name] = tuple(value) if isinstance(value, list) else value
    return Build(**arguments)


def _member(table: str, number: int) -> str:
    return f"{table}/{number:03}.xz"
