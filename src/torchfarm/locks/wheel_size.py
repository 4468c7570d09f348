"""How much disk a wheel takes once unpacked, read from the table at its end without downloading it."""

import io
import zipfile
from pathlib import Path

from pydantic import BaseModel

from torchfarm.files import digest, read_cached, write_atomically
from torchfarm.locks.index import Index, IndexRefused, local_path

_BLOCK = 4096
_TAILS = (100_000, 4_000_000)
# Where the server cannot send part of a file. Torch with its CUDA libraries unpacks to between 1.6 and 2.2 times.
_EXPANSION = 2.2
_SMALL = 200_000


class _Size(BaseModel):
    unpacked: int


def unpacked_size(index: Index, url: str, download: int | None, remembered: Path) -> int:
    if path := local_path(url):
        return size_of(path) or path.stat().st_size
    if download is not None and download < _SMALL:
        return download * 5
    entry = remembered / f"{digest(url.partition('?')[0])}.json"
    size = read_cached(entry, _Size)
    if size is None:
        try:
            size = _Size(unpacked=_ask(index, url, download))
        except IndexRefused:
            return int((download or 0) * _EXPANSION)
        write_atomically(entry, size.model_dump_json())
    return size.unpacked


def size_of(wheel: Path | io.BytesIO) -> int | None:
    try:
        with zipfile.ZipFile(wheel) as archive:
            return sum(-(-member.file_size // _BLOCK) * _BLOCK for member in archive.infolist())
    except (zipfile.BadZipFile, ValueError):
        return None


def _ask(index: Index, url: str, download: int | None) -> int:
    for tail in _TAILS:
        headers = {"Range": f"bytes=-{tail}", "Accept-Encoding": "identity"}
        with index.get(url, url.partition("?")[0].rpartition("/")[2], headers) as response:
            if response.status_code != 206:
                download = download or int(response.headers.get("Content-Length", 0))
                break
            if size := size_of(io.BytesIO(response.content)):
                return size
    return int((download or 0) * _EXPANSION)
