"""Tells a source archive of plain Python, which is built unasked, from one that needs a compiler."""

import tarfile
import threading
import zipfile
from pathlib import Path, PurePosixPath

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.support.errors import FarmError
from torchfarm.support.files import temporary_folder

_COMPILED = {".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".pyx", ".rs", ".go", ".zig", ".f", ".f90", ".swg"}
_BUILD_FILES = {"CMakeLists.txt", "meson.build", "Cargo.toml"}


class PlainSources:
    def __init__(self, scratch: Path) -> None:
        self.scratch = scratch
        self._verdicts: dict[str, bool] = {}
        self._mutex = threading.Lock()

    def is_plain(self, index: PackageIndex, name: str, versions: str) -> bool:
        """Tells whether the newest source-only release in the range is plain Python, without running any of it."""
        files = index.files(name)
        if any(_is_compiled_wheel(file) for file in files):
            return False
        source = _newest_source(files, versions)
        if source is None:
            return False
        with self._mutex:
            if source.url not in self._verdicts:
                with temporary_folder(self.scratch) as folder:
                    self._verdicts[source.url] = _is_plain(index.download(source, folder))
        return self._verdicts[source.url]


def _is_compiled_wheel(file: File) -> bool:
    return any(tag.platform != "any" for tag in file.tags)


def _newest_source(files: list[File], versions: str) -> File | None:
    try:
        wanted = SpecifierSet(versions)
    except InvalidSpecifier:  # uv's `*`, or a union of ranges
        wanted = SpecifierSet()
    with_wheels = {file.version for file in files if not file.is_source}
    sources = [file for file in files if file.version in wanted and file.version not in with_wheels]
    return max(sources, key=lambda file: file.version, default=None)


def _is_plain(archive: Path) -> bool:
    try:
        paths = map(PurePosixPath, _names_in(archive))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError):
        raise FarmError(f"the download of {archive.name} is damaged. Check the index, then run again.") from None
    return not any(path.suffix.lower() in _COMPILED or path.name in _BUILD_FILES for path in paths)


def _names_in(archive: Path) -> list[str]:
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive) as zipped:
            return zipped.namelist()
    with tarfile.open(archive) as tarred:
        return tarred.getnames()
