"""How much disk a wheel takes once unpacked, read from the table at its end without downloading it."""

import io
import math
import zipfile
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path

from pydantic import BaseModel

from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, read_cached, write_atomically
from torchfarm.support.requirement_files import local_path

_BLOCK = 4096
_TAILS = (100_000, 4_000_000)
# Where the server cannot send part of a file. Torch with its CUDA libraries unpacks to between 1.6 and 2.2 times.
_EXPANSION = 2.2
# A smaller download is not worth a request.
_SMALL = 200_000
_EXPANSION_OF_SMALL = 5
_AS_STORED = {"Accept-Encoding": "identity"}
_ZIP_SIGNATURE = b"PK"


class _Size(BaseModel):
    unpacked: int


def unpacked_size(index: PackageIndex, url: str, download: int | None, remembered: Path) -> int:
    if path := local_path(url):
        return size_of(path) or path.stat().st_size
    if download is not None and download < _SMALL:
        return download * _EXPANSION_OF_SMALL
    entry = remembered / f"{digest(url.partition('?')[0])}.json"
    size = read_cached(entry, _Size)
    if size is None:
        try:
            size = _Size(unpacked=_measure(index, url, download))
        except IndexRefused:
            return int((download or 0) * _EXPANSION)
        write_atomically(entry, size.model_dump_json())
    return size.unpacked


def size_of(wheel: Path | io.BytesIO) -> int | None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            return sum(_in_whole_blocks(member.file_size) for member in archive.infolist())
    except (zipfile.BadZipFile, ValueError):
        return None


def _in_whole_blocks(size: int) -> int:
    return math.ceil(size / _BLOCK) * _BLOCK


def _measure(index: PackageIndex, url: str, download: int | None) -> int:
    if size := _from_tail(index, url, None):
        return size
    download = download or _length(index, url)
    return _from_tail(index, url, download) or int(download * _EXPANSION)


def _from_tail(index: PackageIndex, url: str, length: int | None) -> int | None:
    for count in _TAILS:
        tail = _last_bytes(index, url, count, length)
        if tail is None:
            return None
        if size := size_of(io.BytesIO(tail)):
            return size
    return None


def _last_bytes(index: PackageIndex, url: str, count: int, length: int | None) -> bytes | None:
    """Fetches the end of a file. `length` is for the servers that take only a range counted from the start."""
    span = f"{max(0, length - count)}-{length - 1}" if length else f"-{count}"
    headers = {"Range": f"bytes={span}", **_AS_STORED}
    with suppress(FarmError), index.get(url, _filename(url), headers) as response:
        if response.status_code == HTTPStatus.PARTIAL_CONTENT:
            return response.content
    return None


def _length(index: PackageIndex, url: str) -> int:
    with index.get(url, _filename(url), _AS_STORED) as response:
        if not response.ok or not next(response.iter_content(4), b"").startswith(_ZIP_SIGNATURE):
            raise IndexRefused(f"the package index did not send {_filename(url)}.")
        return int(response.headers.get("Content-Length", 0))


def _filename(url: str) -> str:
    return url.partition("?")[0].rpartition("/")[2]
