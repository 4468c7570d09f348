"""Reads requirements files, for what uv keeps to itself: their lines, and the indexes that they name."""

import codecs
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from torchfarm.support.errors import BadInput
from torchfarm.support.secrets.credentials import note_requirement

_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]*(.+)")
_INDEX_OPTION = re.compile(r"(?P<option>-i|--index-url|--extra-index-url|-f|--find-links)[ =]*(?P<address>.+)")
_UTF_16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


@dataclass(frozen=True)
class FileIndexes:
    default: str | None = None
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False


def indexes_in(packages: Iterable[str]) -> FileIndexes:
    """What the files among a block's `packages` ask for."""
    default = None
    extra = []
    find_links = []
    no_index = False
    for path, line in lines_of_files(packages):
        if line == "--no-index":
            no_index = True
        found = _INDEX_OPTION.fullmatch(line)
        if not found:
            continue
        written = _expanded(found["address"])
        is_local = "://" not in written
        address = (path.parent / written).resolve().as_uri() if is_local else written
        if found["option"] in ("-i", "--index-url"):
            default = address
        elif found["option"] == "--extra-index-url":
            extra.append(address)
        elif is_local and not _path_of(address).exists():
            raise BadInput(f"{path}: '{line}': there is no such folder. Mend that line.")
        else:
            find_links.append(address)
    return FileIndexes(default, tuple(extra), tuple(find_links), no_index)


def lines_of_files(packages: Iterable[str]) -> Iterator[tuple[Path, str]]:
    """Each line with its file, those of included files too."""
    return _lines_of_all(packages, set())


def files_among(packages: Iterable[str]) -> list[Path]:
    seen: set[Path] = set()
    for _ in _lines_of_all(packages, seen):
        pass  # reading fills `seen`, with files that have no lines too
    return sorted(seen)


def without_comment(line: str) -> str:
    return re.sub(r"(^|\s)#.*", "", line).strip()


def _lines_of_all(packages: Iterable[str], seen: set[Path]) -> Iterator[tuple[Path, str]]:
    for entry in packages:
        if found := _INCLUDE.fullmatch(entry):
            yield from _lines(_path_of(found[1]), seen)


def _lines(path: Path, seen: set[Path]) -> Iterator[tuple[Path, str]]:
    """A missing file is left for uv to name."""
    if path in seen or not path.is_file():
        return
    seen.add(path)
    with_continuations_joined = re.sub(r"\\\r?\n", " ", text_of(path))
    for written in with_continuations_joined.splitlines():
        line = without_comment(written)
        if found := _INCLUDE.fullmatch(line):
            yield from _lines((path.parent / _expanded(found[1])).resolve(), seen)
        elif line:
            note_requirement(line)
            yield path, line


def text_of(path: Path) -> str:
    """PowerShell's `pip freeze > requirements.txt` writes UTF-16, which pip and uv both read."""
    try:
        data = path.read_bytes()
        encoding = "utf-16" if data.startswith(_UTF_16_MARKS) else "utf-8-sig"
        text = data.decode(encoding)
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check it.") from None
    except UnicodeError:
        raise BadInput(f"{path}: is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise BadInput(f"{path}: has UTF-16 in it, as PowerShell's >> leaves. Save it all as UTF-8.")
    return text


def _path_of(url: str) -> Path:
    return Path(url2pathname(urlsplit(url).path))


def _expanded(text: str) -> str:
    """As pip does, this leaves a variable that is not set."""
    return re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1], found[0]), text.strip("\"'"))
