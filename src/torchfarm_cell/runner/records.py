"""Dataclasses that cross from one process to another, as a line of JSON."""

from __future__ import annotations

import json
from typing import Any

_TYPE = "__record__"
_types: dict[str, type] = {}


class Record:
    def __init_subclass__(cls) -> None:
        _types[cls.__name__] = cls


def _fields(value: object) -> object:
    """Encodes a record as its fields, and anything else as its repr: a plugin may put any object on a report."""
    return {_TYPE: type(value).__name__, **vars(value)} if isinstance(value, Record) else repr(value)


def _record(fields: dict[str, Any]) -> object:
    return _types[fields.pop(_TYPE)](**fields) if _TYPE in fields else fields


# Bound now, since a test may patch the json module.
encode = json.JSONEncoder(default=_fields, skipkeys=True).encode
decode = json.JSONDecoder(object_hook=_record).decode
