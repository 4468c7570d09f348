"""Python's side of the preloaded library: whether it is there, and the notes that it takes."""

from __future__ import annotations

import contextlib
import ctypes
import os
from typing import Any

GPU_VARIABLE = "TORCHFARM_SIMULATED_GPU"
NOTES_VARIABLE = "TORCHFARM_SIMULATOR_NOTES"

process: Any = ctypes.pythonapi
"""All that this process has loaded. Calls through it keep the GIL."""

# Read once, since a test may empty the environment.
_IS_SIMULATED = hasattr(process, "torchfarm_simulates_a_gpu")
_NOTES = os.environ.get(NOTES_VARIABLE) if _IS_SIMULATED else None


def is_simulated() -> bool:
    """Whether this process's GPU is a simulated one."""
    return _IS_SIMULATED


def launches_without_code() -> int:
    """How many of this process's launches the simulated GPU refused, because their binary has no code for it."""
    return ctypes.c_int.in_dll(process, "torchfarm_launches_without_code").value


def notes() -> str:
    """A line for each time that this process, or one above or below it, was refused."""
    if _NOTES is None or not os.path.exists(_NOTES):
        return ""
    with open(_NOTES, encoding="ascii") as file:
        return file.read()


def note_number(what: str) -> None:
    if _NOTES:
        with open(_NOTES, "a", encoding="ascii") as file:
            file.write(f"number {what}\n")


def notes_after(earlier: str) -> str:
    return notes()[len(earlier) :]


def forget_notes_after(earlier: str) -> None:
    if _NOTES:
        with contextlib.suppress(FileNotFoundError):
            os.truncate(_NOTES, len(earlier))
