"""Reads and writes results.json, and reads an archive as if it were one."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError, to_json

from torchfarm.facts.results.archive import INDEX, SWEEP, with_entries
from torchfarm.facts.results.baseline import BASELINE, baseline_of
from torchfarm.facts.results.compact import expanded
from torchfarm.facts.results.entry_reader import EntryReader
from torchfarm.facts.results.records import FORMAT, CellResult, Results
from torchfarm.support.errors import BadInput
from torchfarm.support.files import write_atomically

RESULTS = "results.json"
_CELLS_START = b'"cells": [\n'
_CELLS_READ = "read line by line"


def read_results(path: Path) -> Results:
    """Reads results from a file, the folder that holds it, or an archive. The wheel's has the compact index alone."""
    return _read(path, SWEEP, INDEX)


def read_for_answers(path: Path) -> Results:
    """Reads results as `read_results` does, but of an archive only the compact index."""
    return _read(path, INDEX, SWEEP)


def _file_of(path: Path, *archive_files: str) -> Path:
    """Returns the file to read: results.json, or where that is missing, the first of `archive_files` that is there."""
    if path.is_dir():
        path /= RESULTS
    if path.name == RESULTS and not path.exists():
        for name in archive_files:
            if path.with_name(name).is_file():
                return path.with_name(name)
    return path


def stamp_of(file: Path) -> object:
    """Gives a value that changes whenever the file is replaced, or None if there is no file."""
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size


def _read(path: Path, *archive_files: str) -> Results:
    """Reads results, and starts again if a merge removed files meanwhile.

    It takes no lock: the folder may be read-only.
    """
    while True:
        file = _file_of(path, *archive_files)
        stamp = stamp_of(file)
        try:
            return _read_file(file)
        except BadInput:
            if stamp_of(_file_of(path, *archive_files)) == stamp:
                raise


def _read_file(path: Path) -> Results:
    try:
        with path.open("rb") as file:
            # A pipe can be read only once.
            return _parse(file if file.seekable() else io.BytesIO(file.read()), path)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def parse_results(content: bytes, path: Path) -> Results:
    """Reads the content of a results file. Errors call it by `path`."""
    return _parse(io.BytesIO(content), path)


def _parse(file: BinaryIO, path: Path) -> Results:
    data = _parse_json(file, path)
    try:
        results = Results.model_validate(_written_out(data, path))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise BadInput(f"{path}: is not a valid results file: {place}: {first['msg']}. Produce it again.") from None
    try:
        baseline_of(results)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return results


def _written_out(data: dict[str, Any], path: Path) -> dict[str, Any]:
    """Fills in the records that an archive's file only refers to."""
    try:
        if "tables" in data:
            return expanded(data)
        if path.name == SWEEP:
            lines = [*data["cells"], *data.get(BASELINE, [])]
            if any("file" in line for line in lines):
                return with_entries(data, path.parent)
    except (LookupError, TypeError, AttributeError, ValueError):
        raise BadInput(f"{path}: is a damaged file of an archive. Restore it from git.") from None
    return data


def _parse_by_line(file: BinaryIO) -> dict[str, Any] | None:
    """Reads the layout that `write_results` gives, one entry at a time. Gives None for any other."""
    head = []
    while (line := file.readline()) != _CELLS_START:
        if not line:
            return None
        head.append(line)
    reader, cells = EntryReader(), []
    try:
        while (line := file.readline()).endswith(b",\n"):
            cells.append(reader.read(json.loads(line[:-2])))
        cells.append(reader.read(json.loads(line)))
        data = json.loads(b"".join([*head, b'"cells": [', to_json(_CELLS_READ), file.read()]))
    except (ValueError, RecursionError):
        return None
    return data | {"cells": cells} if isinstance(data, dict) and data.get("cells") == [_CELLS_READ] else None


def _parse_json(file: BinaryIO, path: Path) -> dict[str, Any]:
    try:
        if (data := _parse_by_line(file)) is None:
            file.seek(0)
            data = json.loads(file.read())
    except (ValueError, RecursionError) as error:
        raise BadInput(f"{path}: is truncated or not JSON ({error}). Fetch or produce it again.") from None
    if not isinstance(data, dict) or type(data.get("format")) is not int:
        raise BadInput(f"{path}: is not a torchfarm results file: it has no format number.")
    if data["format"] > FORMAT:
        raise BadInput(
            f"{path}: has the newer format {data['format']}; this release reads {FORMAT}. Upgrade torchfarm."
        )
    if data["format"] < 1 or "cells" not in data:
        raise BadInput(f"{path}: is not a torchfarm results file: it needs a format from 1 on, and cells.")
    return data


def write_results(results: Results, path: Path) -> None:
    """Writes results with one record a line, which is compact, and makes a readable diff of a night's changes."""
    write_atomically(path, _pieces(results))


def _pieces(results: Results) -> Iterator[bytes]:
    fields = results.model_copy(update={"cells": []}).model_dump(mode="json") | {"cells": results.cells}
    for number, (key, value) in enumerate(fields.items()):
        yield (b",\n" if number else b"{") + _on_one_line(key) + b": "
        if isinstance(value, list) and value:
            for place, record in enumerate(value):
                yield b",\n" if place else b"[\n"
                yield _entry_on_one_line(record) if key == "cells" else _on_one_line(record)
            yield b"\n]"
        else:
            yield _on_one_line(value)
    yield b"}\n"


def _entry_on_one_line(entry: CellResult) -> bytes:
    try:
        return to_json(entry)
    except PydanticSerializationError:  # a test's output may have half of a surrogate pair
        return _on_one_line(entry.model_dump(mode="json"))


def _on_one_line(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")
