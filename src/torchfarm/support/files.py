"""File operations that stay safe when a run is killed."""

import hashlib
import json
import math
import os
import re
import shutil
import stat
import sys
import tempfile
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from torchfarm.support.errors import BadInput
from torchfarm.support.system import wine

Model = TypeVar("Model", bound=BaseModel)

# A lock is waited for by asking again, since Ctrl-C does not end a wait inside Windows.
_ASK_EVERY_SECONDS = 0.01


def write_atomically(path: Path, content: str | bytes | Iterable[bytes]) -> None:
    if isinstance(content, str):
        content = content.encode(errors="replace")
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.partial")
    try:
        with partial.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        _replace(partial, path)
    finally:
        partial.unlink(missing_ok=True)


def _replace(source: Path, target: Path) -> None:
    """Replaces a file. On Windows it tries again, since that refuses while anyone reads the target."""
    for pause in (0.01, 0.1, 0.5, 2) if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return os.replace(source, target)
        time.sleep(pause)
    source.replace(target)


def write_lines(path: Path, lines: Iterable[str]) -> Path:
    """Writes a scratch file, and returns its path for a command line."""
    path.write_text("\n".join(lines), encoding="utf-8")
    return path


@contextmanager
def locked(path: Path, shared: bool = False, wait: bool = True) -> Iterator[None]:
    """Locks a file against other threads and runs. Without `wait`, it raises BlockingIOError if another holds it."""
    import portalocker  # slow to import, and advice takes no lock
    from portalocker import LockFlags

    path.parent.mkdir(parents=True, exist_ok=True)
    flags = LockFlags.NON_BLOCKING | (LockFlags.SHARED if shared else LockFlags.EXCLUSIVE)
    lock = portalocker.Lock(path, "ab", math.inf, _ASK_EVERY_SECONDS, fail_when_locked=not wait, flags=flags)
    with ExitStack() as held:
        try:
            held.enter_context(lock)
        except portalocker.AlreadyLocked:
            raise BlockingIOError(f"{path} is locked") from None
        yield


@contextmanager
def locked_folder(folder: Path) -> Iterator[None]:
    """Waits for the folder's other writers. The lock's file is removed, since the folder may be kept in git."""
    import portalocker

    folder.mkdir(parents=True, exist_ok=True)
    path = folder / ".torchfarm.lock"
    with portalocker.TemporaryFileLock(path, math.inf, _ASK_EVERY_SECONDS, fail_when_locked=False):
        yield


def relative_path(path: Path, start: Path = Path()) -> str:
    """Returns a relative path with forward slashes, or the whole path if it is on another of Windows' drives."""
    is_on_that_drive = path.absolute().drive.lower() == start.absolute().drive.lower()
    return Path(os.path.relpath(path, start) if is_on_that_drive else path).as_posix()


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
        shutil.rmtree(path, onerror=_remove_read_only)


def _remove_read_only(_: object, path: str, error: object) -> None:
    """Removes a read-only file, such as git's, which Windows refused to. What still cannot be removed is left."""
    if sys.platform == "win32":
        with suppress(OSError):
            os.chmod(path, stat.S_IWRITE)
            os.unlink(path)


@contextmanager
def temporary_folder(parent: Path) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(dir=parent, prefix="", ignore_cleanup_errors=True) as name:
        yield Path(name)


def read_cached(path: Path, model: type[Model]) -> Model | None:
    """Reads a cache entry and marks it as used. Returns None if it is missing or damaged."""
    try:
        os.utime(path)
        return model.model_validate_json(path.read_bytes())
    except (OSError, ValueError):
        return None


def unpack_tar(path: Path, folder: Path) -> None:
    """Unpacks only plain files, and only below the folder. Debian 12's Python has no tarfile filters for that."""
    import tarfile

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
    lists_stale_links = sys.platform == "win32" and not wine()  # NTFS updates only the link that was written through
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                status = os.lstat(entry) if lists_stale_links else entry.stat(follow_symlinks=False)
                if stat.S_ISDIR(status.st_mode):
                    yield from stat_tree(entry.path)
                else:
                    yield entry.path, status
    except (FileNotFoundError, NotADirectoryError):
        return


def size_on_disk(status: os.stat_result) -> int:
    return status.st_size if sys.platform == "win32" else status.st_blocks * 512


def disk_usage(*folders: Path) -> int:
    """Bytes on disk, counting hard links once."""
    size_by_inode = {
        status.st_ino or path: size_on_disk(status) for folder in folders for path, status in stat_tree(folder)
    }
    return sum(size_by_inode.values())
