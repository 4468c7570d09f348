"""Turns a local project into a wheel, whose contents then stand for it in the lock."""

import itertools
import shutil
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable
from pathlib import Path

from packaging.utils import canonicalize_name

from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.pythons import Python
from torchfarm.farm.resolve.uv import Uv
from torchfarm.farm.source_files import source_files
from torchfarm.support.files import digest, file_digest, remove_tree, temporary_folder
from torchfarm.support.home import Home
from torchfarm.support.processes import Once


class LocalPackages:
    """Projects and wheels as they were when the run first met them, so that what it locks is what it installs."""

    def __init__(self, home: Home, scratch: Path) -> None:
        self.home = home
        self.scratch = scratch
        self._copies = Once[tuple[Path, str]]()

    def copy_of(self, path: Path) -> tuple[Path, str]:
        """Returns this run's copy of a project or a wheel, and its digest."""
        path = path.resolve()
        return self._copies.get(path, lambda: self._copy(path))

    def _copy(self, path: Path) -> tuple[Path, str]:
        copy = Path(tempfile.mkdtemp(dir=self.scratch), path.name)
        if path.is_file():
            shutil.copy(path, copy)
            return copy, file_digest(copy)
        copy_project(path, copy)
        files = sorted(file for file in copy.rglob("*") if file.is_file())
        return copy, digest([(str(file.relative_to(copy)), file_digest(file)) for file in files])

    def wheel_of(self, project: Path, python: Python, uv: Uv) -> Path:
        source, source_digest = self.copy_of(project)

        def build(folder: Path) -> None:
            shutil.copytree(source, folder / "source")
            if (project / ".git").exists():  # for a version that comes from tags
                _lead_to_git(folder / "source/.git", project / ".git")
            options = ["--wheel", f"--python={python.executable}", f"--out-dir={folder / 'dist'}"]
            with self.home.locked("wheels", shared=True):  # or the budget could drop the build's tools meanwhile
                answer = uv.attempt("build", folder / "source", *options)
            if answer.returncode:
                raise reasons.build_error("the local project failed to build", answer.stderr)

        key = digest(source_digest, sys.platform, python.version, uv.build_constraints)
        return cached_wheel(key, build, self.home, self.scratch)


def _lead_to_git(link: Path, original: Path) -> None:
    """Links a copy to the original's .git. On Windows, where few may make a link, it uses git's own file for that."""
    if sys.platform != "win32":
        link.symlink_to(original)
    elif original.is_dir():
        link.write_text(f"gitdir: {original.as_posix()}", "utf-8")
    else:
        shutil.copy(original, link)


def may_build_in_cell(project: Path, from_source: list[str]) -> bool:
    """Tells whether `from_source` may name the project. A setup.py does not tell its name until it is run."""
    name = project_settings(project).get("project", {}).get("name")
    if not name:
        return bool(from_source)
    return canonicalize_name(name) in from_source


def cached_wheel(key: str, build: Callable[[Path], None], home: Home, scratch: Path) -> Path:
    """Returns the wheel for a key, built if need be. `build` gets an empty folder, and leaves it in `dist` there."""
    kept = home.built / key
    with home.locked(f"build-{key[:2]}"):
        if not any(map(_is_sound, kept.glob("*.whl"))):
            with temporary_folder(scratch) as folder:
                build(folder)
                remove_tree(kept)
                kept.parent.mkdir(exist_ok=True)
                (folder / "dist").rename(kept)
        kept.touch()
        return next(kept.glob("*.whl"))


def copy_project(project: Path, target: Path) -> None:
    """Copies a project's source files, so that a build neither leaves files in it nor finds an earlier one's."""
    for path in source_files(project):
        copy = target / path.relative_to(project)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)


def complete_copies(wheel: Path, folders: Iterable[Path]) -> None:
    """Adds a wheel's built files to the copies of its source, which may shadow the installed package."""
    with zipfile.ZipFile(wheel) as archive:
        for folder, name in itertools.product(folders, archive.namelist()):
            package, copy = folder / name.partition("/")[0], folder / name
            if "/" not in name.rstrip("/") or not package.is_dir() or copy.is_dir():
                continue
            if not copy.exists() or copy.read_bytes() != archive.read(name):  # as an extension for another torch
                copy.unlink(missing_ok=True)
                archive.extract(name, folder)


def contents_digest(wheel: Path) -> str:
    """Returns a digest of a wheel's contents, which is the same for two builds of the same code."""
    with zipfile.ZipFile(wheel) as archive:
        return digest(sorted((member.filename, member.CRC, member.file_size) for member in archive.infolist()))


def _is_sound(wheel: Path) -> bool:
    try:
        with zipfile.ZipFile(wheel) as archive:
            return archive.testzip() is None
    except Exception:  # damage shows as any of zipfile's and zlib's errors
        return False
