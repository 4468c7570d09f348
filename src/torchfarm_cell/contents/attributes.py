"""The attributes of a live module or object, with those that only appear when they are asked for."""

from __future__ import annotations

import contextlib
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Collection

_NONSENSE = "no_release_has_this_name"
_TABLES = (dict, list, set, frozenset, tuple)


@dataclass
class Names:
    has: set[str] = field(default_factory=set)
    possible: set[str] = field(default_factory=set)
    """The names that the owner may have on another machine, or later on."""
    is_complete: bool = False
    """Whether the owner has no other names."""


def loaded_names() -> set[str]:
    """Lists the names in all loaded modules, since a module's __getattr__ may forward any of them."""
    return {name for module in list(sys.modules.values()) for name in _listed(module)}


def attributes_of(owner: object, vocabulary: Collection[str]) -> Names:
    names = Names(has=_listed(owner), is_complete=True)
    if type(owner) is ModuleType and "__getattr__" not in vars(owner):
        return names
    if isinstance(owner, type):
        return Names(has=set(dir(owner)), is_complete=True)
    try:
        names.is_complete = not hasattr(owner, _NONSENSE)
    except Exception:
        names.is_complete = False
    if names.is_complete:
        _ask_for(_words_around(owner).union(vocabulary), owner, names)
    return names


def names_in_tables(module: object) -> set[str]:
    """Lists the strings in a module's tables. It may turn them into globals only where another package is installed."""
    values = [value for name, value in _namespace(module).items() if name != "__builtins__"]
    return {word for value in values if isinstance(value, _TABLES) for word in value if isinstance(word, str)}


def _ask_for(candidates: set[str], owner: object, names: Names) -> None:
    for name in sorted(candidates - names.has - set(dir(ModuleType))):
        try:
            getattr(owner, name)
        except AttributeError:
            continue
        except Exception:  # such as a lazy import of something that is not installed
            names.possible.add(name)
        else:
            names.has.add(name)


def _words_around(owner: object) -> set[str]:
    """Collects the names that a __getattr__ might serve, from its source and the tables and objects beside it."""
    own = _namespace(owner)
    getter = own.get("__getattr__") or getattr(type(owner), "__getattr__", None)
    getter_globals = getattr(getter, "__globals__", {})
    words: set[object] = set(dir(type(owner)))
    with contextlib.suppress(Exception):
        words.update(dir(owner))
    for neighbour in [*own.values(), *getter_globals.values(), *_closed_over(getter)]:
        with contextlib.suppress(Exception):
            entries: Any = neighbour if type(neighbour) in _TABLES else dir(neighbour)
            words.update(entry for entry in entries if isinstance(entry, str))
    for file in (own.get("__file__"), getter_globals.get("__file__")):
        if isinstance(file, str) and file.endswith(".py") and Path(file).is_file():
            words.update(re.findall(r"\w+", Path(file).read_text("utf-8", "replace")))
    return {word for word in words if isinstance(word, str) and word.isidentifier()}


def _closed_over(function: object) -> list[object]:
    values = []
    for cell in getattr(function, "__closure__", None) or ():
        with contextlib.suppress(ValueError):  # it is empty
            values.append(cell.cell_contents)
    return values


def _listed(owner: object) -> set[str]:
    return {name for name in _namespace(owner) if isinstance(name, str) and name.isidentifier()}


def _namespace(owner: object) -> dict[str, object]:
    """Returns an object's `__dict__` without triggering a lazy module's imports."""
    try:
        return dict(object.__getattribute__(owner, "__dict__"))
    except (AttributeError, TypeError):
        return {}
