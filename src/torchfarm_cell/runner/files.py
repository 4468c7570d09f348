"""What tests did with the files of their copy, as the files' own times tell."""

from __future__ import annotations

import contextlib
import os
import shutil
import sys
from pathlib import Path
from typing import Collection, Sequence


class ReadWatch:
    """Tells whether anything, in any process, has read one of some files since the watch began."""

    def __init__(self, files: Sequence[Path], witness: Path) -> None:
        """`witness` is any other file. It shows whether this file system keeps the time of a read."""
        self.files = files
        self.witness = witness
        for file in [*files, witness]:
            with contextlib.suppress(OSError):
                os.utime(file, ns=(0, file.stat().st_mtime_ns))

    def may_have_been_read(self) -> bool:
        self.witness.read_bytes()
        return bool(self.files) and (not _was_read(self.witness) or any(map(_was_read, self.files)))


def _was_read(file: Path) -> bool:
    return not file.exists() or file.stat().st_atime_ns > 0


def collect(folder: Path, patterns: Sequence[str], since: int, target: Path, watched: Collection[Path]) -> None:
    """Copies the matching files made or changed after `since`, and so none of the project's own, such as a .env."""
    matches = [match for pattern in patterns for match in folder.glob(pattern)]
    for file in (path for match in matches for path in [match, *match.rglob("*")]):
        if not file.is_file() or folder.resolve() not in file.resolve().parents:  # a link may lead anywhere
            continue
        status = file.stat()
        changed = status.st_mtime_ns if file in watched else status.st_ctime_ns  # a `ReadWatch` moves the latter
        if sys.platform == "win32":  # there the latter is when the file was made
            changed = max(changed, status.st_mtime_ns)
        if changed >= since:
            copy = target / file.relative_to(folder)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(file, copy)
