"""Turns entries into records one at a time, so that a large file's JSON is never in memory whole."""

from typing import Any

from pydantic import ValidationError

from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.records import CellResult


class EntryReader:
    """Validates entries one at a time, and lets them share their equal pins."""

    def __init__(self) -> None:
        self._pins: dict[str, Pin] = {}
        self._last_lock: tuple[object, Lock | None] = None, None

    def read(self, fields: Any) -> Any:
        """Returns a `CellResult`. What is not a valid one stays as it is, for the error that names its place."""
        try:
            return CellResult.model_validate(fields | {"lock": self._lock(fields.get("lock"))})
        except (ValidationError, LookupError, TypeError, AttributeError):
            return fields

    def _lock(self, fields: Any) -> Lock | None:
        if fields is None:
            return None
        # The entries of a cell follow each other, and have one lock.
        if fields != self._last_lock[0]:
            self._last_lock = fields, Lock.model_validate(fields | {"pins": list(map(self._pin, fields["pins"]))})
        return self._last_lock[1]

    def _pin(self, fields: Any) -> Pin:
        key = repr(fields)
        if key not in self._pins:
            self._pins[key] = Pin.model_validate(fields)
        return self._pins[key]
