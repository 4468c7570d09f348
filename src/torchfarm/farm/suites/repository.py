"""The git repository that holds a project, and the clone of it that tests see."""

import os
import shutil
from pathlib import Path

from torchfarm.support.processes import run_briefly


def up_to_repository(folder: Path) -> list[Path]:
    """The folder and those above it, as far as the top of its repository. Outside one, the folder alone."""
    folders = [folder, *folder.parents]
    return folders[: next((number for number, each in enumerate(folders) if os.path.exists(each / ".git")), 0) + 1]


def repository_of(project: Path) -> Path | None:
    """Returns the top of the project's repository, unless that ignores the project, as one of a home folder may."""
    top = up_to_repository(project)[-1]
    if top == project:
        return top if (top / ".git").exists() else None
    return top if shutil.which("git") and not git(project, "check-ignore", ".") else None


def git(folder: Path, *arguments: str | Path, typed: str = "") -> str:
    return os.fsdecode(run_briefly(["git", *map(str, arguments)], folder, typed=os.fsencode(typed)).stdout).strip()


def clone(top: Path, copy: Path, added: list[Path]) -> object:
    """Clones the repository into the copy, and returns all of its state that could change an outcome.

    The clone borrows the original's objects, and has none of its settings, which may hold a token.
    Its status shows neither the files that we `added` to the copy, nor those that we left out.
    """
    folder = copy / ".git"
    folder.mkdir(parents=True)
    if not shutil.which("git"):
        return None
    remote_branches = "--config=remote.origin.fetch=+refs/remotes/*:refs/remotes/*"
    git(top, "clone", "--quiet", "--bare", "--shared", "--template=", remote_branches, ".", folder)
    git(top, "config", "--file", folder / "config", "core.bare", "false")
    (folder / "info").mkdir(parents=True, exist_ok=True)
    (folder / "info/exclude").write_bytes(b"".join(b"/%s\n" % bytes(path.relative_to(copy)) for path in added))
    tracked = git(top, "ls-files", "-z")
    index = top / git(top, "rev-parse", "--git-path", "index")
    if index.is_file():
        shutil.copy(index, folder)
        left_out = [name for name in tracked.split("\0") if not os.path.lexists(copy / name) and (top / name).exists()]
        git(copy, f"--git-dir={folder}", "update-index", "-z", "--skip-worktree", "--stdin", typed="\0".join(left_out))
    branches = git(top, "symbolic-ref", "HEAD"), git(top, "for-each-ref", "refs/remotes")
    return git(top, "describe", "--always", "--tags"), branches, tracked
