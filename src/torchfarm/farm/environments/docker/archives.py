"""Streams folders to an engine, which may be on another machine."""

import io
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torchfarm.support.processes import check_stopped

END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
_CHUNK = 1 << 20


def tar_stream(folder: Path, name: str = ".", owner: int = 0, consume: bool = False) -> Iterator[bytes]:
    """With `consume`, each file is deleted once it is sent, so the disk never holds it twice."""
    return FolderArchive(folder, name, owner).stream(consume)


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


@dataclass(frozen=True)
class _Member:
    path: Path
    info: tarfile.TarInfo
    header: bytes


class FolderArchive:
    """A tar whose size is known before it is sent."""

    def __init__(self, folder: Path, name: str = ".", owner: int = 0) -> None:
        self.members: list[_Member] = []
        self.size = len(END_OF_TAR)
        with tarfile.open(fileobj=io.BytesIO(), mode="w") as describer:
            for path in [folder, *sorted(folder.rglob("*"))]:
                info = describer.gettarinfo(path, str(name / path.relative_to(folder)))
                _make_portable(info, path, owner)
                header = info.tobuf()
                self.members.append(_Member(path, info, header))
                self.size += len(header) + info.size + len(padding(info.size))

    def stream(self, consume: bool = False) -> Iterator[bytes]:
        for member in self.members:
            check_stopped()
            yield member.header
            if not member.info.isfile():
                continue
            with member.path.open("rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
            if filler := padding(member.info.size):  # an empty chunk would end the request
                yield filler
            if consume:
                member.path.unlink()
        yield END_OF_TAR


def _make_portable(info: tarfile.TarInfo, path: Path, owner: int) -> None:
    """Takes out what is particular to this machine."""
    if info.islnk():  # a second name of a file is sent as a file too
        info.type = tarfile.REGTYPE
        info.linkname = ""
        info.size = path.stat().st_size
    info.uid = info.gid = owner
    info.uname = info.gname = ""
    info.mode = 0o755 if info.mode & 0o100 else 0o644  # readable whatever the umask
    info.mtime = int(info.mtime)
