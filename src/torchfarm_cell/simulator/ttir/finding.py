"""Finds the ttir that triton left beside a cubin in one of its caches."""

from __future__ import annotations

import getpass
import os
import re
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Iterator

from .kernel import Kernel

_BUILDS = "torchfarm-builds"
_LONGEST_FILE_STEM = 150

_found: dict[tuple[str, bytes], Kernel] = {}
# A test may point triton at another cache between a kernel's compilation and its launch.
_caches_seen: dict[Path, None] = {}


def kernel_for(name: str, cubin: bytes) -> Kernel | None:
    """Returns the triton kernel that was compiled to this cubin, or None if no cache has one."""
    if (name, cubin) not in _found:
        for ttir in _ttirs_beside(name, cubin):
            ptx = ttir.with_suffix(".ptx")
            _found[name, cubin] = Kernel(_text(ttir), ttir.parent.parent / _BUILDS, _text(ptx) if ptx.exists() else "")
            break
    return _found.get((name, cubin))


def _ttirs_beside(name: str, cubin: bytes) -> Iterator[Path]:
    # triton 2 adds each parameter's number and specialisation to the kernel's name, but not to its files'.
    stems = {name, name[:_LONGEST_FILE_STEM], re.sub(r"_(\d[\dcde]*)?$", "", name)}
    current = dict.fromkeys(_caches())
    _caches_seen.update(current)
    for cache in {**current, **_caches_seen}:
        for folder in _folders_in(cache):
            for stem in stems:
                path = os.path.join(folder, stem)
                if _holds(path + ".cubin", cubin) and os.path.isfile(path + ".ttir"):
                    yield Path(path + ".ttir")


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")


def _holds(path: str, content: bytes) -> bool:
    try:
        return os.path.getsize(path) == len(content) and Path(path).read_bytes() == content
    except OSError:
        return False


def _folders_in(folder: Path) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return [entry.path for entry in entries]
    except OSError:
        return []


def _caches() -> Iterator[Path]:
    if knobs := sys.modules.get("triton.knobs"):
        with suppress(AttributeError):
            yield Path(knobs.cache.dir)
    if chosen := os.environ.get("TRITON_CACHE_DIR", "").strip():
        yield Path(chosen)
    for home in filter(None, [os.environ.get("TRITON_HOME"), os.path.expanduser("~")]):
        yield Path(home, ".triton", "cache")
    for inductor in _inductor_folders():
        # It has a cache for each device.
        yield from map(Path, _folders_in(inductor / "triton"))


def _inductor_folders() -> Iterator[Path]:
    if chosen := os.environ.get("TORCHINDUCTOR_CACHE_DIR"):
        yield Path(chosen)
    try:
        user = re.sub(r'[\\/:*?"<>|]', "_", getpass.getuser())
    except (KeyError, OSError):
        user = f"uid_{os.getuid()}"
    for temporary in (tempfile.gettempdir(), "/tmp"):
        yield Path(temporary, f"torchinductor_{user}")
