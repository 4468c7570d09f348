"""File operations that stay safe when a run is killed."""

import hashlib
import json
import os
import shutil
import stat
import tarfile
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

Model = TypeVar("Model", bound=BaseModel)


def write_atomically(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.write_text(text, encoding="utf-8", errors="replace", newline="\n")
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def remove_tree(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
    else:
        shutil.rmtree(path, ignore_errors=True)


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, prefix="", ignore_cleanup_errors=True) as name:
        yield Path(name)


def read_cached(path: Path, model: type[Model]) -> Model | None:
    """None if the entry is missing or damaged. Reading counts as use, which keeps it from being tidied away."""
    try:
        os.utime(path)
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def unpack_tar(path: Path, folder: Path) -> None:
    """Only plain files, and only below the folder. Debian 12's Python has no tarfile filters to see to that."""
    folder = folder.resolve()
    with tarfile.open(path) as archive:
        for member in archive:
            target = (folder / member.name).resolve()
            if not member.isfile() or not target.is_relative_to(folder):
                continue
            if content := archive.extractfile(member):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as output:
                    shutil.copyfileobj(content, output)
                target.chmod(0o755 if member.mode & stat.S_IXUSR else 0o644)


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stat_tree(folder: Path | str) -> Iterator[tuple[str, os.stat_result]]:
    """Every file and link below a folder. Another run may be deleting it meanwhile."""
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                status = entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    yield from stat_tree(entry.path)
                else:
                    yield entry.path, status
    except (FileNotFoundError, NotADirectoryError):
        return


def disk_usage(*folders: Path) -> int:
    """Bytes on disk, counting hard links once."""
    size_by_inode = {}
    for folder in folders:
        for _, status in stat_tree(folder):
            size_by_inode[status.st_ino] = status.st_blocks * 512
    return sum(size_by_inode.values())
