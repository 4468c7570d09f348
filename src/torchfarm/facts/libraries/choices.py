"""Reads shipped.toml, which says what is recorded of each shipped library."""

import functools
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_SHIPPED = Path(__file__).with_name("shipped.toml")


@dataclass(frozen=True)
class Choice:
    """What is recorded of a library. shipped.toml explains the fields."""

    api: bool = True
    since: int = 2020
    entries: Iterable[str] = ()
    skip: str | None = None
    private: bool = False


@functools.cache
def shipped_choices() -> dict[str, Choice]:
    return {name: Choice(**fields) for name, fields in tomllib.loads(_SHIPPED.read_text(encoding="utf-8")).items()}
