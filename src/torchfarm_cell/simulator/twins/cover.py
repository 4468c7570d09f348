"""Runs real CUDA code while its kernels and copies change nothing. native/values.c is the other side."""

from __future__ import annotations

import ctypes
from typing import NoReturn

from torchfarm_cell.simulator import library

BY_A_TWIN, BY_A_COPY, BY_NOTHING = 1, 2, 3
"""Who writes the values. Without a twin, a read of a result is the program's own, and is refused."""
WROTE, CUT_SHORT = 1, 2
"""What happened meanwhile. Code is cut short by a call that is lacking, or by reading a result of its kernels."""

begin = library.function("cover", None, ctypes.c_int)
end = library.function("uncover", ctypes.c_int)
_blame = library.function("blame", None, ctypes.c_char_p)
_missing_call = library.function("missing_call", ctypes.c_char_p)
_note = library.function("note", None, ctypes.c_char_p, ctypes.c_char_p)


class NoTwin(Exception):
    """A twin cannot give the values that a card would for these arguments."""


def blame(what: str) -> None:
    """Names what the memory that is marked as unknown next depends on."""
    _blame(what.encode())


def refuse(what: str, cause: BaseException | None) -> NoReturn:
    """Ends an operator that was cut short and has no twin for these arguments."""
    lacked = f"{_missing_call().decode()}, for {what}"
    _note(b"gap", lacked.encode())
    raise RuntimeError(f"torchfarm's simulated GPU lacks {lacked}") from cause
