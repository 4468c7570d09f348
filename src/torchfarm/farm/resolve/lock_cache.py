"""Keeps an answer of the resolver for as long as the index's pages for its packages are unchanged."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Generic

from pydantic import BaseModel

from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.support.files import Model, read_cached, write_atomically


class _Entry(BaseModel, Generic[Model]):
    found: Model
    names: list[str]
    """The packages whose pages the fingerprint covers."""
    fingerprint: str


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
