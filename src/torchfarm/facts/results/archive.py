"""A folder that keeps a sweep in git: small, and with the same bytes for each cell that did not change.

`sweep.json` has a line for each entry, with what changes from run to run. The rest of a cell's entries is in one
compressed file under `cells/`, named by its content. `index.json` is the compact index, which is made from those two.
"""

import hashlib
import json
import lzma
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from torchfarm.facts.results.baseline import BASELINE
from torchfarm.facts.results.compact import Json, compacted
from torchfarm.facts.results.entry_reader import EntryReader
from torchfarm.facts.results.records import Key, PlannedCell, Results
from torchfarm.facts.systems import Host
from torchfarm.support.errors import BadInput
from torchfarm.support.files import write_atomically
from torchfarm.support.grouping import grouped

SWEEP = "sweep.json"
INDEX = "index.json"

_CELLS = "cells"
_SUFFIX = ".json.xz"
_ENTRY_LISTS = ("cells", BASELINE)
# A run that only confirms a stored result changes these.
_PER_RUN_FIELDS = ("cached", "confirmed", "unreported", "rerun_error", "stages")
# A file is named by its bytes, so the order of its fields must outlast any change to the records.
_FIRST_FIELDS = (
    *PlannedCell.model_fields,
    *("status", "installed", "backend", "device", "gpu", "reason", "why", "checks", "date", "some_tests"),
    *("lock", "systems", "metadata_allows", "log"),
)
# The compact index's field whose values are mappings of records.
_TABLES = "tables"
_LEVELS_IN_LINES = 2
_FILE_NAME = re.compile(r"\w[\w.-]*")


def write_archive(results: Results, folder: Path) -> None:
    """Writes results as an archive. Whenever it is interrupted, the folder holds either the old results or the new."""
    sweep = {"format": results.format, "cells": [], **results.model_dump(mode="json", exclude_defaults=True)}
    files_in_use: set[str] = set()
    for name in _ENTRY_LISTS:
        if name in sweep:
            sweep[name] = _store_entries(sweep[name], folder)
            files_in_use.update(line["file"] for line in sweep[name])
    write_atomically(folder / SWEEP, _in_lines(sweep) + "\n")
    write_atomically(folder / INDEX, _in_lines(compacted(results)) + "\n")
    for path in (folder / _CELLS).glob(f"*{_SUFFIX}"):
        name = path.name.removesuffix(_SUFFIX)
        if name not in files_in_use and _is_named_by_its_content(name, path):
            path.unlink()


def _is_named_by_its_content(name: str, path: Path) -> bool:
    """Tells whether a file's name ends in its content's digest. Any other file is not the archive's."""
    try:
        return name.endswith(f"-{_digest(lzma.decompress(path.read_bytes()))}")
    except (OSError, lzma.LZMAError):
        return False


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:10]


def _store_entries(entries: list[Json], folder: Path) -> list[Json]:
    """Writes a file for each cell and host, and returns the lines of sweep.json that stand for the entries."""
    by_cell = grouped(entries, _cell_and_host)
    files = {cell: _store_cell(cell, its_entries, folder) for cell, its_entries in by_cell.items()}
    lines = []
    for entry in entries:
        per_run = {name: entry[name] for name in _PER_RUN_FIELDS if name in entry}
        lines.append({"file": files[_cell_and_host(entry)], **per_run})
    return lines


def _cell_and_host(entry: Json) -> str:
    return Key(entry["id"], host=Host(entry.get("system", "linux"), "wine" in entry)).address


def _store_cell(cell: str, entries: list[Json], folder: Path) -> str:
    lasting = [
        {name: entry[name] for name in (*_FIRST_FIELDS, *entry) if name in entry and name not in _PER_RUN_FIELDS}
        for entry in entries
    ]
    content = json.dumps(lasting).encode()
    name = _file_name(cell, content)
    path = folder / _CELLS / f"{name}{_SUFFIX}"
    # Another release of xz may give other bytes for the same content.
    if not path.exists():
        write_atomically(path, lzma.compress(content))
    return name


def _file_name(cell: str, content: bytes) -> str:
    words = re.findall(r"[a-z0-9][a-z0-9.]*", cell.lower())
    stem = "-".join(words)[:80] or "cell"
    return f"{stem}-{_digest(content)}"


def _in_lines(value: object, levels: int = _LEVELS_IN_LINES) -> str:
    """Writes JSON with one record a line, for small diffs in git. What lies deeper than `levels` stays on its line."""
    if isinstance(value, dict) and value and levels:
        lines = []
        for key, each in value.items():
            levels_below = _LEVELS_IN_LINES if key == _TABLES else levels - 1
            lines.append(f"{json.dumps(key)}:{_in_lines(each, levels_below)}")
        return "{\n" + ",\n".join(lines) + "\n}"
    if isinstance(value, list) and value and levels:
        lines = [_in_lines(each, levels=0) for each in value]
        return "[\n" + ",\n".join(lines) + "\n]"
    return json.dumps(value, separators=(",", ":"))


def with_entries(sweep: Json, folder: Path) -> Json:
    """Returns the fields of the whole results, given those of sweep.json."""
    whole = dict(sweep)
    whole["cells"] = list(map(EntryReader().read, _entries(sweep["cells"], folder)))
    if BASELINE in sweep:
        whole[BASELINE] = list(_entries(sweep[BASELINE], folder))
    return whole


def _entries(lines: list[Json], folder: Path) -> Iterator[Json]:
    unread: dict[str, list[Json]] = {}
    for line in lines:
        per_run = dict(line)
        name = per_run.pop("file")
        if name not in unread:
            unread[name] = _read_cell(name, folder)
        yield unread[name].pop(0) | per_run


def _read_cell(name: str, folder: Path) -> Any:
    if not _FILE_NAME.fullmatch(name):
        raise BadInput(f"{folder / SWEEP}: names '{name}', which is no file of {_CELLS}/. Restore it from git.")
    path = folder / _CELLS / f"{name}{_SUFFIX}"
    try:
        return json.loads(lzma.decompress(path.read_bytes()))
    except (OSError, EOFError, ValueError, lzma.LZMAError) as error:
        raise BadInput(f"{path}: is missing or damaged ({type(error).__name__}). Restore it from git.") from None
