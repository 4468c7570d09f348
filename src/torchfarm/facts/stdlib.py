"""Says which Pythons have a module or a name of the standard library, from stdlib.json."""

import functools
import json
from pathlib import Path
from typing import Any

from torchfarm.facts.contents.lookup import Presence

STDLIB_FILE = Path(__file__).with_name("stdlib.json")
"""The table of modules and their names, grouped by a mark for each series. torchfarm.report.stdlib writes it."""
HAS, LACKS, UNKNOWN = "+", "-", "?"


def stdlib_presence(module: str, name: str | None = None) -> Presence | None:
    """Says which series can import a module, or a name from it. None if no Python has the module.

    Only the names that differ between series are recorded. Any other is unknown wherever its module exists.
    """
    marks = _marks_of(module, _stdlib()["modules"])
    if marks is None:
        return None
    if name is not None:
        as_module = _marks_of(f"{module}.{name}", _stdlib()["modules"])
        marks = _marks_of(name, _stdlib()["names"].get(module, {})) or as_module or marks.replace(HAS, UNKNOWN)

    def marked(wanted: str) -> tuple[str, ...]:
        return tuple(series for series, mark in zip(_stdlib()["series"], marks, strict=True) if mark == wanted)

    return Presence("python", marked(HAS), marked(LACKS), marked(UNKNOWN))


def _marks_of(name: str, groups: dict[str, str]) -> str | None:
    return next((marks for marks, names in groups.items() if name in names.split()), None)


@functools.cache
def _stdlib() -> dict[str, Any]:
    return dict(json.loads(STDLIB_FILE.read_text("utf-8")))
