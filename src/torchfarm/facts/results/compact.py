"""The compact index: all of the results that an answer depends on, with each repeated record stored once.

Records are named by their content, so that a new cell leaves the lines of the others as they were.
"""

import base64
import hashlib
import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from torchfarm.facts.locks import Pin
from torchfarm.facts.results.baseline import BASELINE
from torchfarm.facts.results.causes import is_told_by_its_message
from torchfarm.facts.results.knowledge import SHIPPED
from torchfarm.facts.results.records import FAILURES, CellResult, Check, Results

_TABLES = ("texts", "checks", "pins", "values")
_TEXTS = ("message", "traceback", "output")
_SHORTEST_KEY = 6
# pydantic takes longer to copy a default list or mapping than to validate one.
_EMPTY_FIELDS = {name: field.default for name, field in CellResult.model_fields.items() if field.default in ([], {})}

Json = dict[str, Any]


class _RecordsByDigest(dict[str, Any]):
    def key_of(self, value: object) -> str:
        """Stores a value under the shortest start of its digest that no other value has, and returns that key."""
        digest = hashlib.sha256(json.dumps(value).encode()).digest()
        letters = base64.urlsafe_b64encode(digest).decode()
        length = _SHORTEST_KEY
        while self.get(letters[:length], value) != value:
            length += 1
        key = letters[:length]
        self.setdefault(key, value)
        return key


def compacted(results: Results) -> Json:
    left_out: Any = {"cells": True, "history": True, BASELINE: True, "suites": {"__all__": {"code"}}}
    left_out["libraries"] = {"__all__": {"trials": {"__all__": {"findings": {"__all__": {"traceback"}}}}}}
    header = results.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    tables = {name: _RecordsByDigest() for name in _TABLES}
    is_told = partial(is_told_by_its_message, suites=results.suites, match_cache={})
    cells = [_compact_cell(cell, tables, is_told) for cell in results.cells]
    in_order = {name: dict(sorted(table.items())) for name, table in tables.items()}
    return {"format": results.format, **header, "cells": cells, "tables": in_order}


def _compact_cell(cell: CellResult, tables: dict[str, _RecordsByDigest], is_told: Callable[[Check], bool]) -> Json:
    """Returns a cell's small fields, and under `shared` the key of each large one."""
    left_out: Any = {"checks": True, "log": True, "stages": True, "lock": {"pins": {"__all__": {"hashes", "size"}}}}
    fields = cell.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    checks = [_compact_check(check, tables["texts"], is_told) for check in cell.checks]
    fields["checks"] = [tables["checks"].key_of(check) for check in checks]
    if lock := fields.get("lock"):
        lock["pins"] = [tables["pins"].key_of(pin) for pin in lock["pins"]]
    small, shared = {}, {}
    for name, value in fields.items():
        if isinstance(value, list | dict):
            shared[name] = tables["values"].key_of(value)
        else:
            small[name] = value
    return small | {"shared": shared}


def _compact_check(check: Check, texts: _RecordsByDigest, is_told: Callable[[Check], bool]) -> Json:
    left_out = {"rerun", "seconds", "date"}
    # A failure that no suite has claimed gets its cause from a signature, which may look at its traceback or output.
    is_unclaimed = check.outcome in FAILURES or (check.role == "fix" and check.outcome == "blocked")
    if not is_unclaimed or is_told(check):
        left_out |= {"traceback", "output"}
    fields = check.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
    for name in _TEXTS:
        if name in fields:
            fields[name] = texts.key_of(fields[name])
    return fields


def read_shipped_index(path: Path) -> Results:
    """Reads the index that ships with torchfarm, without the checks that a user's file needs."""
    return Results.model_validate(expanded(from_json(path.read_bytes())), context=SHIPPED)


def expanded(index: Json) -> Json:
    """Expands an index into the fields of a `Results`. What cells share is one object, which keeps reading fast."""
    fields = dict(index)
    expander = _Expander(fields.pop("tables"))
    fields["cells"] = [expander.cell(entry) for entry in index["cells"]]
    return fields


class _Expander:
    def __init__(self, tables: Json) -> None:
        texts = tables["texts"]
        self.checks = {key: _expanded_check(check, texts) for key, check in tables["checks"].items()}
        self.pins = {key: Pin.model_validate(pin) for key, pin in tables["pins"].items()}
        self.values = tables["values"]
        self.validated: dict[tuple[str, str], object] = {}

    def cell(self, entry: Json) -> CellResult:
        fields = _EMPTY_FIELDS | entry
        shared = fields.pop("shared")
        # Even a validated list or mapping would be checked again, item by item.
        known = {name: self.validated[name, key] for name, key in shared.items() if (name, key) in self.validated}
        if "checks" not in known:
            known["checks"] = [self.checks[each] for each in self.values[shared["checks"]]]
        fields |= {name: self._written_out(name, key) for name, key in shared.items() if name not in known}
        cell = CellResult.model_validate(fields)
        for name, value in known.items():
            setattr(cell, name, value)
        for name, key in shared.items():
            self.validated[name, key] = getattr(cell, name)
        return cell

    def _written_out(self, name: str, key: str) -> object:
        value = self.values[key]
        return value | {"pins": [self.pins[each] for each in value["pins"]]} if name == "lock" else value


def _expanded_check(fields: Json, texts: dict[str, str]) -> Check:
    written_out = {name: texts[fields[name]] for name in _TEXTS if name in fields}
    return Check.model_validate(fields | written_out)
