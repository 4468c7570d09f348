"""Reads a file as what it is: text that can be rewritten, or data and archives that can only be searched."""

import bz2
import codecs
import gzip
import json
import lzma
import re
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any
from xml.parsers import expat

LARGEST_TEXT = 100_000_000
BLOCK = 4_000_000
_OVERLAP = 10_000
_DEEPEST = 5
_CONTROL_BYTES = bytes([*range(7), *range(14, 27), *range(28, 32)])
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
}
_UNREADABLE = (b"\x28\xb5\x2f\xfd", b"\x04\x22\x4d\x18", b"7z\xbc\xaf", b"Rar!\x1a")  # zstd, lz4, 7z, rar


def read_text(path: Path) -> tuple[str, str] | None:
    """Gives the text and its encoding, or None for a binary or very large file."""
    if path.stat().st_size > LARGEST_TEXT:
        return None
    data = path.read_bytes()
    encoding = next((name for mark, name in _BYTE_ORDER_MARKS.items() if data.startswith(mark)), "utf-8")
    try:
        text = data.decode(encoding, "surrogateescape" if encoding == "utf-8" else "strict")
    except UnicodeDecodeError:
        return None
    is_binary = "\0" in text or (encoding == "utf-8" and data.translate(None, _CONTROL_BYTES) != data)
    return None if is_binary or data.startswith((*_COMPRESSIONS, *_UNREADABLE)) else (text, encoding)


def is_markup(text: str) -> bool:
    return re.match(r"\ufeff?\s*<[?!\w]", text) is not None


def is_well_formed(text: str, encoding: str) -> bool:
    """Tells whether a text is valid XML or JSON."""
    data = text.encode(encoding, "surrogateescape")
    try:
        if is_markup(text):
            expat.ParserCreate().Parse(data, True)
        else:
            json.loads(data)
    except (expat.ExpatError, ValueError, LookupError, RecursionError):
        return False
    return True


def blocks(file: IO[bytes], depth: int = _DEEPEST) -> Iterator[bytes]:
    """Gives the file's bytes in overlapping blocks, and then those of all that is packed in it."""
    start = block = file.read(BLOCK)
    if not depth or start.startswith(_UNREADABLE):
        raise ValueError("it cannot be unpacked")
    yield block
    while more := file.read(BLOCK):
        yield (block := block[-_OVERLAP:] + more)
    file.seek(0)
    for member in _members(file, start):
        with member:
            yield from blocks(member, depth - 1)


def _members(file: IO[bytes], start: bytes) -> Iterator[IO[bytes]]:
    if start.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(file) as archive:
            yield from map(archive.open, archive.infolist())
    elif start.startswith(b"ustar", 257):
        with tarfile.open(fileobj=file) as tar:
            yield from filter(None, (tar.extractfile(member) for member in tar if member.isfile()))
    else:
        yield from (unpack(file) for magic, unpack in _COMPRESSIONS.items() if start.startswith(magic))
