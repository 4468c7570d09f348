"""The files of a user's folder that are its source: not caches, environments, reports or what git ignores."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from torchfarm.support.errors import BadInput
from torchfarm.support.processes import run_briefly

MAX_FILES = 100_000
_NEVER = ("__pycache__", "node_modules", ".git", ".hg", ".nox", ".tox", ".hypothesis")
# A folder that holds one of these is a cache, an environment, a build or one of our reports.
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "conda-meta", "farm-1", "changes.atom", "bdist.linux-*")


def source_files(folder: Path) -> list[Path]:
    found = []
    for path in _walk(folder, _ignored_by_git(folder), above=()):
        found.append(path)
        if len(found) > MAX_FILES:
            raise BadInput(f"{folder}: has more than the limit of {MAX_FILES:,} files. List the bulk in .gitignore.")
    return found


def _walk(folder: Path, ignored: set[Path], above: tuple[Path, ...]) -> Iterator[Path]:
    """`above` keeps it from following a link in circles."""
    for path in sorted(folder.iterdir()):
        if path in ignored or path.name in _NEVER or path.name.endswith((".egg-info", ".pyc")):
            continue
        if path.is_file():
            yield path
        elif _holds_source(path) and path.resolve() not in above:
            yield from _walk(path, ignored, (*above, folder.resolve()))


def _holds_source(path: Path) -> bool:
    if not path.is_dir() or not os.access(path, os.R_OK | os.X_OK):
        return False
    return not any(_holds(path, marker) for marker in _MARKERS)


def _holds(folder: Path, pattern: str) -> bool:
    return any(folder.glob(pattern))


def _ignored_by_git(folder: Path) -> set[Path]:
    """Nothing if the folder is itself ignored, as an installed copy of the built-in suites may be."""
    ignored = _git_lists(folder, "--others", "--ignored", "--exclude-standard", "--directory")
    return set() if folder in ignored else ignored


def tracked_by_git(folder: Path) -> set[Path]:
    return _git_lists(folder, "--cached")


def _git_lists(folder: Path, *options: str) -> set[Path]:
    if not shutil.which("git"):
        return set()
    answer = run_briefly(["git", "ls-files", "-z", *options], folder)
    return {folder / os.fsdecode(name) for name in answer.stdout.split(b"\0") if name}
