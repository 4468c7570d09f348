"""The files of a user's folder that are its source: not caches, environments, reports or what git ignores."""

import os
import shutil
import sysconfig
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from torchfarm.support.errors import BadInput
from torchfarm.support.processes import run_briefly

MAX_FILES = 100_000
_GENERATED = ("__pycache__", "node_modules", ".git", ".hg", ".nox", ".tox", ".hypothesis")
# A folder that holds one of these is a cache, an environment or a build.
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "farm-1", f"bdist.{sysconfig.get_platform()}")


def source_files(folder: Path) -> list[Path]:
    found = list(islice(_walk(folder, _ignored_by_git(folder), above=()), MAX_FILES + 1))
    if len(found) > MAX_FILES:
        raise BadInput(f"{folder}: has more than the limit of {MAX_FILES:,} files. List the bulk in .gitignore.")
    return found


def _walk(folder: Path, ignored: set[Path], above: tuple[Path, ...]) -> Iterator[Path]:
    """Yields a folder's source files. `above` holds its parents, so that no link is followed in circles."""
    for path in sorted(folder.iterdir()):
        if path in ignored or is_generated(path):
            continue
        if path.is_file():
            yield path
        elif _holds_source(path) and path.resolve() not in above:
            yield from _walk(path, ignored, (*above, folder.resolve()))


def is_generated(path: Path) -> bool:
    """Tells whether a path is an environment, a cache or the output of a build."""
    if path.name in _GENERATED or path.name.endswith(".egg-info"):
        return True
    return os.path.isdir(path) and any(os.path.exists(path / marker) for marker in _MARKERS)


def _holds_source(path: Path) -> bool:
    is_readable = path.is_dir() and os.access(path, os.R_OK | os.X_OK)
    return is_readable and not (path / "changes.atom").exists()  # or it is one of our reports


def _ignored_by_git(folder: Path) -> set[Path]:
    """Lists what git ignores, or nothing if the folder itself is ignored, as installed built-in suites may be."""
    ignored = _git_lists(folder, "--others", "--ignored", "--exclude-standard", "--directory")
    return set() if folder in ignored else ignored


def tracked_by_git(folder: Path) -> set[Path]:
    return _git_lists(folder, "--cached")


def _git_lists(folder: Path, *options: str) -> set[Path]:
    if not shutil.which("git"):
        return set()
    answer = run_briefly(["git", "ls-files", "-z", *options], folder)
    return {folder / os.fsdecode(name) for name in answer.stdout.split(b"\0") if name}
