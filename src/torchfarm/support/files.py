"""File operations that stay safe when a run is killed."""

import hashlib
import json
import os
import re
import shutil
import stat
import tarfile
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from filelock import FileLock
from pydantic import BaseModel

from torchfarm.support.errors import BadInput

Model = TypeVar("Model", bound=BaseModel)


def write_atomically(path: Path, content: str | bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        partial.write_bytes(content.encode(errors="replace") if isinstance(content, str) else content)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    """Writes a scratch file, and returns its path for a command line."""
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Waits for the folder's other writers. The lock's file is removed, since the folder may be kept in git."""
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".torchfarm.lock"
    with FileLock(path):
        try:
            yield
        finally:
            # A waiter sees that its file is gone, and starts again. Windows refuses, and there filelock removes it.
            with suppress(OSError):
                path.unlink()


def check_folder(folder: Path, option: str) -> None:
    for place in (folder, *folder.parents):
        if place.exists() and not place.is_dir():
            raise BadInput(f"{option} {folder}: {place} is a file. Name a folder.")


def check_ours(folder: Path, signs: Mapping[str, bytes], option: str) -> None:
    """Refuses a folder in which one of these files lacks the pattern that torchfarm's own always has."""
    for name, sign in signs.items():
        path = folder / name
        if os.path.lexists(path) and not (path.is_file() and re.search(sign, path.read_bytes())):
            raise not_ours(path, option)


def not_ours(path: Path, option: str) -> BadInput:
    return BadInput(f"{path}: torchfarm did not write it, and would replace it. Move it, or choose another {option}.")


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
    size_by_inode = {status.st_ino: status.st_blocks * 512 for folder in folders for _, status in stat_tree(folder)}
    return sum(size_by_inode.values())
