"""Keeps an answer of the resolver for as long as the index's pages for every package it consulted are unchanged."""

from collections.abc import Collection
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Generic

from pydantic import BaseModel

from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.wheel_tags import platforms
from torchfarm.support.files import Model, digest, file_digest, read_cached, write_atomically

_PACKAGE = Path(__file__).parents[2]
# The code that shapes an answer. A checkout changes it without changing its version.
_SOURCES = ("farm/resolve/*.py", "farm/matrix/values.py", "facts/locks.py", "facts/reason.py", "facts/systems.py")


class _Entry(BaseModel, Generic[Model]):
    found: Model
    names: list[str]
    """The packages whose pages the fingerprint covers."""
    fingerprint: str


def path_for(folder: Path, index: PackageIndex, *asked: object) -> Path:
    """Names an entry by what was asked, and by the settings, the tools and the machine that answer."""
    return folder / f"{digest(asked, index.settings.digest, _tools_digest(), platforms())}.json"


def read_if_current(path: Path, model: type[Model], index: PackageIndex) -> Model | None:
    entry = read_cached(path, _Entry[model])  # type: ignore[valid-type]
    with suppress(IndexRefused):
        if entry and entry.fingerprint == index.fingerprint(entry.names):
            return entry.found
    return None


def keep(path: Path, found: Model, names: Collection[str], index: PackageIndex) -> None:
    with suppress(IndexRefused):
        entry = _Entry(found=found, names=sorted(names), fingerprint=index.fingerprint(names))
        write_atomically(path, entry.model_dump_json(serialize_as_any=True))


@cache
def _tools_digest() -> str:
    sources = [file_digest(path) for pattern in _SOURCES for path in sorted(_PACKAGE.glob(pattern))]
    return digest(metadata.version("uv"), sources)
