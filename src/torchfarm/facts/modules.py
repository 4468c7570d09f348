"""Finds the well-known distribution that provides a module, in modules.txt."""

import functools
import re
from pathlib import Path

from packaging.utils import canonicalize_name

MODULES_FILE = Path(__file__).with_name("modules.txt")
"""The table of modules, which torchfarm.report.modules writes.

A line holds a module, and its distribution unless that has the same name.
"""


@functools.cache
def distribution_of(module: str) -> str | None:
    """Gives the normalised name for an import such as cv2, PIL.Image or google.protobuf.

    None for a module that is not known, that several distributions share, or that projects have of their own.
    """
    parts = module.split(".")
    if not all(part.isidentifier() for part in parts):
        return None
    for length in range(len(parts), 0, -1):
        prefix = ".".join(parts[:length])
        # Searching the text takes less time than making a dictionary of it.
        found = re.search(rf"\n{re.escape(prefix)}(?: (.+))?\n", _lines())
        if found:
            return canonicalize_name(found[1] or prefix)
    return None


@functools.cache
def _lines() -> str:
    return MODULES_FILE.read_text("utf-8")
