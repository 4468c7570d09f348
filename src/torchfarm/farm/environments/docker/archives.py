"""Streams folders to an engine, which may be on another machine."""

import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

from torchfarm.support.processes import check_stopped

END_OF_TAR = bytes(2 * tarfile.BLOCKSIZE)
_CHUNK = 1 << 20


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


class FolderArchive:
    """A tar whose size is known before it is sent."""

    def __init__(self, folder: Path, name: str = ".", owner: int = 0) -> None:
        self.members: dict[Path, tarfile.TarInfo] = {}
        self.size = len(END_OF_TAR)
        with tarfile.open(fileobj=io.BytesIO(), mode="w") as describer:
            for path in [folder, *sorted(folder.rglob("*"))]:
                info = describer.gettarinfo(path, str(name / path.relative_to(folder)))
                _make_portable(info, path, owner)
                self.members[path] = info
                self.size += len(info.tobuf()) + info.size + len(padding(info.size))

    def stream(self, consume: bool = False) -> Iterator[bytes]:
        """Yields the tar. With `consume`, each file is deleted once it is sent, so the disk never holds it twice."""
        for path, info in self.members.items():
            check_stopped()
            yield info.tobuf()
            if not info.isfile():
                continue
            with path.open("rb") as file:
                while chunk := file.read(_CHUNK):
                    yield chunk
            if filler := padding(info.size):  # an empty chunk would end the request
                yield filler
            if consume:
                path.unlink()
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
