"""A triton kernel that can be launched on host memory."""

from __future__ import annotations

import ctypes
from pathlib import Path

from . import building, quirks
from .errors import DeviceAssert, IllegalAccess, UnknownInput, Unsupported
from .translation import translated

# These follow `enum outcome` in runtime.h.
_ERRORS = {1: IllegalAccess, 2: UnknownInput, 3: DeviceAssert, 4: Unsupported}


class _Launch(ctypes.Structure):
    _fields_ = (
        ("arguments", ctypes.c_void_p),
        ("access", ctypes.c_void_p),
        ("grid", ctypes.c_uint32 * 3),
        ("program", ctypes.c_uint32 * 3),
        ("changes", ctypes.c_uint64),
        ("address", ctypes.c_uint64),
        ("message", ctypes.c_char_p),
    )


class Kernel:
    """A kernel, which is built at its first launch.

    Its library is kept in `builds`, if that is given. Its `ptx` shows how the card would round to float8.
    """

    def __init__(self, ttir: str, builds: Path | None = None, ptx: str = "") -> None:
        self._ttir = ttir
        self._ptx = ptx
        self._builds = builds
        self._libraries: tuple[ctypes.CDLL, ctypes.CDLL] | None = None

    def run(self, grid: tuple[int, int, int], arguments: int, access: int) -> None:
        """Runs the programs of the grid one after another.

        `arguments` is the address of cuLaunchKernel's array of pointers to the parameters. `access` is 0, or the
        address of an `int access(const void *start, size_t bytes)` that gives 0 for bytes that may be touched, 1 for
        those that are not device memory, and 2 for those whose values are not known.
        """
        if not self._libraries:
            source = quirks.definitions(self._ttir, self._ptx) + translated(self._ttir)
            self._libraries = building.runtime(self._builds), building.program(source, self._builds)
        runtime, library = self._libraries
        launch = _Launch(arguments, access, tuple(grid))
        size = ctypes.c_uint64.in_dll(library, "buffers_size")
        if outcome := runtime.ttir_launch(ctypes.byref(launch), library.program, size):
            error, message = _ERRORS[outcome], launch.message.decode(errors="replace")
            if error in (IllegalAccess, UnknownInput):
                message += f" at {launch.address:#x}, in program {tuple(launch.program)}"
            raise error(message)
