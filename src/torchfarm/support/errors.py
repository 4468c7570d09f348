"""Every error that the CLI reports. Each says what happened and what to do next."""

import difflib
from collections.abc import Iterable

_MOST_CHOICES = 12


class TorchfarmError(Exception):
    exit_code = 3


class BadInput(TorchfarmError):
    """A file or an argument is wrong."""

    exit_code = 2


class Shadowed(BadInput):
    """The project's own files take the place of a release that a cell is to test."""


class FarmError(TorchfarmError):
    """Something failed around the farm: the index, the disk or the engine. It says nothing about a combination."""


def suggestion(typed: str, valid: Iterable[str]) -> str:
    """A sentence that offers the nearest valid name, or else the valid names."""
    names = list(valid)
    if nearest := difflib.get_close_matches(typed.lower(), names, n=1):
        return f"Did you mean '{nearest[0]}'?"
    if len(names) > _MOST_CHOICES:
        names = [*names[:_MOST_CHOICES], "..."]
    return f"Choose from: {', '.join(names)}."
