"""Builds C into loaded libraries, and keeps them on disk."""

from __future__ import annotations

import ctypes
import hashlib
import os
import shutil
import subprocess
import tempfile
from functools import lru_cache
from pathlib import Path

from .errors import Unsupported

_NATIVE = Path(__file__).parent
# Tests may empty the environment later.
_PATH = os.pathsep.join(filter(None, [os.environ.get("PATH"), os.defpath, "/usr/local/bin"]))
_FLAGS = "-shared -fPIC -pipe -fwrapv -fno-strict-aliasing -fno-math-errno -fno-trapping-math"
_FOR_RUNTIME = "-O2 -ftree-vectorize -ffp-contract=fast"
_FOR_PROGRAMS = "-O1 -ftree-vectorize -ffp-contract=off -Werror=implicit-function-declaration"

_loaded: dict[str, ctypes.CDLL] = {}


def runtime(folder: Path | None) -> ctypes.CDLL:
    """Returns the library that launches programs, and that has the functions which they call."""
    return _library(_text("runtime.c"), _FOR_RUNTIME, folder, ctypes.RTLD_GLOBAL)


def program(source: str, folder: Path | None) -> ctypes.CDLL:
    """Returns the library of a translated kernel. The runtime must be loaded first."""
    return _library(_text("lanes.h") + source, _FOR_PROGRAMS, folder, ctypes.RTLD_LOCAL)


def _library(source: str, flags: str, folder: Path | None, mode: int) -> ctypes.CDLL:
    source, flags = _text("runtime.h") + source, f"{_FLAGS} {flags} {_vector_flags()}"
    # The C is the key, so a change to the translator builds anew, and kernels that differ only in layout share a build.
    name = hashlib.sha256((flags + source).encode()).hexdigest()[:32] + ".so"
    if name not in _loaded:
        _loaded[name] = _kept(folder, name, mode) or _built(source, flags, folder, name, mode)
    return _loaded[name]


def _kept(folder: Path | None, name: str, mode: int) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(str(folder / name), mode) if folder else None
    except OSError:
        return None


def _built(source: str, flags: str, folder: Path | None, name: str, mode: int) -> ctypes.CDLL:
    compiler = shutil.which("gcc", path=_PATH)
    if not compiler:
        raise Unsupported("a triton kernel on a machine without gcc")
    folder = _if_writable(folder)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        library = Path(scratch, name)
        build = subprocess.run(
            [compiler, *flags.split(), "-x", "c", "-", "-o", str(library), "-lm"],
            input=source.encode(),
            capture_output=True,
            env={"PATH": _PATH, "TMPDIR": scratch},
        )
        if build.returncode:
            raise Unsupported(f"a kernel that gcc did not build: {build.stderr.decode(errors='replace')[:500]}")
        return ctypes.CDLL(str(library.replace(folder / name) if folder else library), mode)


def _if_writable(folder: Path | None) -> Path | None:
    try:
        if folder:
            folder.mkdir(exist_ok=True)
    except OSError:
        return None
    return folder if folder and os.access(folder, os.W_OK) else None


@lru_cache(maxsize=None)
def _text(name: str) -> str:
    return (_NATIVE / name).read_text(encoding="utf-8")


@lru_cache(maxsize=None)
def _vector_flags() -> str:
    """Names the extensions one by one, since with -march=native a cache could not move between machines."""
    with open("/proc/cpuinfo", encoding="utf-8") as lines:
        features = next((line.split() for line in lines if line.startswith("flags")), [])
    return " ".join(f"-m{feature}" for feature in ("avx2", "fma") if feature in features)
