"""Streams folders to an engine, which may be on another machine."""

import io
import tarfile
from collections.abc import Iterator
from pathlib import Path

from torchfarm.processes import check_stopped

_CHUNK = 1 << 20


def tar_stream(folder: Path, name: str = ".", owner: int = 0, consume: bool = False) -> Iterator[bytes]:
    """With `consume`, each file is deleted once it is sent, so the disk never holds it twice."""
    with tarfile.open(fileobj=io.BytesIO(), mode="w") as describer:
        for path in [folder, *sorted(folder.rglob("*"))]:
            check_stopped()
            describer.inodes.clear()  # type: ignore[attr-defined]  # or a linked file would be sent as a link
            member = describer.gettarinfo(path, str(name / path.relative_to(folder)))
            member.uid = member.gid = owner
            member.uname = member.gname = ""
            member.mode = 0o755 if member.mode & 0o100 else 0o644  # readable whatever this machine's umask
            member.mtime = int(member.mtime)
            yield member.tobuf()
            if member.isfile():
                with path.open("rb") as file:
                    yield from iter(lambda: file.read(_CHUNK), b"")
                if padding := -member.size % tarfile.BLOCKSIZE:
                    yield bytes(padding)
                if consume:
                    path.unlink()
    yield bytes(2 * tarfile.BLOCKSIZE)
