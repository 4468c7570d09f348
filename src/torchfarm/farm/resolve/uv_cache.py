"""Reads the layout of uv's cache, and keeps it consistent when unpacked wheels are taken out of it."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_RECORDS = (".rev", ".http")
_NAME_OF_AN_ARCHIVE = re.compile(rb"archive-v\d+/[\w-]+")


def forget_missing_wheels(cache: Path) -> None:
    """Removes uv's records of wheels that are gone. It would trust that of a local wheel, and then fail."""
    for link in _entries(cache):
        archive = linked_archive(link, cache)
        if archive and not archive.exists():
            for suffix in _RECORDS:
                link.with_name(link.name + suffix).unlink(missing_ok=True)
            link.unlink(missing_ok=True)


def linked_archive(entry: Path, cache: Path) -> Path | None:
    """The unpacked wheel that an entry leads to, if it is a link. On Windows that is a file with the folder's name."""
    if sys.platform != "win32":
        return entry.resolve() if entry.is_symlink() else None
    with suppress(OSError), entry.open("rb") as file:
        if _NAME_OF_AN_ARCHIVE.fullmatch(text := file.read(200)):
            return cache / text.decode()
    return None


def has_pages(cache: Path) -> bool:
    return any(cache.glob("simple-v*"))


def _entries(cache: Path) -> Iterator[Path]:
    for bucket in [*cache.glob("wheels-v*"), *cache.glob("sdists-v*")]:
        for folder, subfolders, files in os.walk(bucket):
            if bucket.name.startswith("sdists") and "src" in subfolders:
                subfolders.remove("src")  # a package's own files
            yield from (Path(folder, name) for name in files if not name.endswith(_RECORDS))
