"""Reads the members of a wheel or a source archive on an index. Of a large wheel, only those bytes are fetched."""

import bisect
import email.parser
import io
import re
import tarfile
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from http import HTTPStatus
from typing import Protocol

from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.support.errors import FarmError
from torchfarm.support.processes import map_in_threads
from torchfarm.support.requirement_files import local_path

_SMALL = 400_000
"""The size below which a wheel is fetched whole, and a gap between two members is fetched with them."""
_LARGEST_DOWNLOAD = 80_000_000
_LARGEST_MEMBER = 8_000_000
_AS_STORED = {"Accept-Encoding": "identity"}
_SOURCE_ROOTS = ("src", "python", "lib")
_READ_OF_SOURCE = re.compile(r".*\.pyi?|PKG-INFO|.*\.egg-info/(requires|top_level)\.txt")


class Distribution(Protocol):
    checksums: dict[str, tuple[int, int]]
    """Each path as it would be installed, with the CRC and the size of its contents."""

    def read(self, paths: Sequence[str]) -> list[bytes]: ...

    def requirements(self) -> list[str]: ...


def open_distribution(index: PackageIndex, file: File) -> Distribution:
    """Opens a wheel or a source archive. It and its methods raise FarmError if the file is unavailable or damaged."""
    with _reading(file):
        return _SourceArchive(_download(index, file)) if file.is_source else _Wheel(index, file)


def requirements_of(index: PackageIndex, file: File) -> list[str]:
    """Returns each Requires-Dist, from the index's metadata file if it has one."""
    if file.has_metadata and not local_path(file.url):
        with index.get(f"{file.url}.metadata", file.name) as response:
            if response.ok and response.content.startswith(b"Metadata-Version"):
                return _requires_dist(response.content)
    return open_distribution(index, file).requirements()


class _Wheel:
    def __init__(self, index: PackageIndex, file: File) -> None:
        self._file = file
        self._bytes = _RemoteFile(index, file)
        self._zip = zipfile.ZipFile(self._bytes)
        members = self._zip.infolist()
        self._members = {re.sub(r"^[^/]+\.data/(pure|plat)lib/", "", member.filename): member for member in members}
        self._starts = [*sorted(member.header_offset for member in members), self._zip.start_dir]
        self.checksums = {path: (member.CRC, member.file_size) for path, member in self._members.items()}

    def read(self, paths: Sequence[str]) -> list[bytes]:
        members = [self._members[path] for path in paths]
        with _reading(self._file):
            starts = sorted(member.header_offset for member in members)
            self._bytes.fetch((start, self._starts[bisect.bisect_right(self._starts, start)]) for start in starts)
            return [self._contents(member) for member in members]

    def requirements(self) -> list[str]:
        paths = [path for path in self.checksums if re.fullmatch(r"[^/]+\.dist-info/METADATA", path)]
        return _requires_dist(b"".join(self.read(paths[:1])))

    def _contents(self, member: zipfile.ZipInfo) -> bytes:
        with self._zip.open(member) as opened:
            return opened.read(_LARGEST_MEMBER)


class _SourceArchive:
    def __init__(self, content: bytes) -> None:
        files = dict(_unpacked(content))
        self._description = files.get("PKG-INFO", b"")
        self._requires = next((text for path, text in files.items() if path.endswith("requires.txt")), b"")
        root = next((f"{name}/" for name in _SOURCE_ROOTS if _is_plain_folder(name, files)), "")
        self._files = {path.removeprefix(root): text for path, text in files.items()}
        self.checksums = {path: (zlib.crc32(text), len(text)) for path, text in self._files.items()}

    def read(self, paths: Sequence[str]) -> list[bytes]:
        return [self._files[path] for path in paths]

    def requirements(self) -> list[str]:
        return _requires_dist(self._description) or list(_egg_requirements(self._requires.decode(errors="replace")))


class _RemoteFile(io.RawIOBase):
    """A file whose parts are fetched by range requests, and kept."""

    def __init__(self, index: PackageIndex, file: File) -> None:
        self._index, self._file = index, file
        self._parts: list[tuple[int, bytes]] = []
        self._position = 0
        self._size = 0 if local_path(file.url) else file.size or self._length()
        if self._size < _SMALL:
            self._fetch_whole()
        else:
            self.fetch([(self._size - _SMALL // 4, self._size)])

    def fetch(self, spans: Iterable[tuple[int, int]]) -> None:
        """Fetches the spans that are not held yet, joining near ones. They must come in order."""
        joined: list[tuple[int, int]] = []
        for start, end in spans:
            if self._held(start, end) is None:
                joined.append((joined.pop()[0] if joined and start - joined[-1][1] < _SMALL else start, end))
        map_in_threads(self._fetch_span, joined, workers=4)

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = max(0, offset + (0, self._position, self._size)[whence])
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        start = self._position
        end = self._position = self._size if size is None or size < 0 else min(self._size, start + size)
        if start < end and self._held(start, end) is None:
            self._fetch_span((start, end))
        return self._held(start, end) or b""

    def _held(self, start: int, end: int) -> bytes | None:
        for offset, part in self._parts:
            if offset <= start and end <= offset + len(part):
                return part[start - offset : end - offset]
        return None

    def _fetch_span(self, span: tuple[int, int]) -> None:
        headers = {"Range": f"bytes={span[0]}-{span[1] - 1}", **_AS_STORED}
        with self._index.get(self._file.url, self._file.name, headers) as response:
            if response.status_code == HTTPStatus.PARTIAL_CONTENT:
                self._parts.append((span[0], response.content))
                return
        self._fetch_whole()

    def _fetch_whole(self) -> None:
        content = _download(self._index, self._file)
        self._parts, self._size = [(0, content)], len(content)

    def _length(self) -> int:
        with self._index.get(self._file.url, self._file.name, _AS_STORED) as response:
            response.raise_for_status()
            return int(response.headers.get("Content-Length", 0))


@contextmanager
def _reading(file: File) -> Iterator[None]:
    try:
        yield
    except (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, ValueError, RuntimeError) as error:
        raise FarmError(f"{file.name} {file.version} cannot be read ({type(error).__name__}).") from None


def _download(index: PackageIndex, file: File) -> bytes:
    if path := local_path(file.url):
        return path.read_bytes()
    content = bytearray()
    with index.get(file.url, file.name, _AS_STORED) as response:
        response.raise_for_status()
        for chunk in response.iter_content(1 << 20):
            content += chunk
            if max(len(content), file.size or 0) > _LARGEST_DOWNLOAD:
                raise FarmError(f"{file.name} {file.version} is too large to fetch whole.")
    return bytes(content)


def _unpacked(content: bytes) -> Iterator[tuple[str, bytes]]:
    """Yields the sources and metadata of a source archive, by their paths below its one folder."""
    if content.startswith(b"PK"):
        with zipfile.ZipFile(io.BytesIO(content)) as zipped:
            for name in zipped.namelist():
                if _READ_OF_SOURCE.fullmatch(path := name.partition("/")[2]):
                    yield path, zipped.open(name).read(_LARGEST_MEMBER)
        return
    with tarfile.open(fileobj=io.BytesIO(content)) as archive:
        for member in archive:
            path = member.name.removeprefix("./").partition("/")[2]
            if member.isfile() and _READ_OF_SOURCE.fullmatch(path) and (opened := archive.extractfile(member)):
                yield path, opened.read(_LARGEST_MEMBER)


def _is_plain_folder(name: str, paths: Collection[str]) -> bool:
    return f"{name}/__init__.py" not in paths and any(path.startswith(f"{name}/") for path in paths)


def _requires_dist(metadata: bytes) -> list[str]:
    headers = email.parser.HeaderParser().parsestr(metadata.decode(errors="replace"))
    return [" ".join(line.split()) for line in headers.get_all("Requires-Dist", [])]


def _egg_requirements(text: str) -> Iterator[str]:
    """Reads setuptools' requires.txt, whose sections are headed `[extra:marker]`."""
    extra = marker = ""
    for line in filter(None, map(str.strip, text.splitlines())):
        if line.startswith("["):
            extra, _, marker = line.strip("[]").partition(":")
        elif not extra:
            yield f"{line}; {marker}" if marker else line
