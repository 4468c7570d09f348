"""Whether this machine can hold an operator's values. A card may have more memory than it does."""

from __future__ import annotations

import ctypes
import re
from pathlib import Path
from typing import Any, Iterable

from torchfarm_cell.simulator import library

_ALWAYS_FITS = 1 << 30
_WORTH_ASKING = 1 << 22
_LEFT_FOR_OTHERS = 1 << 29
_COPIES = 3  # the output, and the twin's own, which may be twice as wide
_in_use = library.variable("memory_in_use", ctypes.c_size_t)


def is_under_strain() -> bool:
    return bool(_in_use.value > _ALWAYS_FITS)


def can_hold(tensors: Iterable[Any]) -> bool:
    size = sum(tensor.numel() * tensor.element_size() for tensor in tensors if not tensor.is_sparse)
    return size < _WORTH_ASKING or _COPIES * size + _LEFT_FOR_OTHERS < _available()


def _available() -> float:
    found = re.search(rb"MemAvailable: *(\d+)", Path("/proc/meminfo").read_bytes())
    return int(found[1]) << 10 if found else float("inf")
