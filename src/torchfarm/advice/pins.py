"""The pins that a person gives with `--keep`. Those of a lock are `locks.records.Pin`.

`parse`, `covers` and `same` belong to `results.version_order`. They can be imported from here as they were released.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchfarm.advice.reported_versions import ALIASES
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.version_order import ABSENT, parse, same
from torchfarm.support.errors import BadInput

_KEEP = re.compile(r"(?P<name>[a-z0-9][\w.-]*)(?:={1,3}(?P<version>[^=]+)|(?P<range>[<>!~].+))")


@dataclass(frozen=True)
class Keep:
    name: str
    wanted: str
    """A version, a series, a range or `none`."""

    def __str__(self) -> str:
        if self.is_range:
            return f"{self.name}{self.wanted}"
        return f"{self.name}=={self.wanted}"

    @property
    def is_range(self) -> bool:
        return self.wanted[0] in "<>!~"

    def holds_in(self, installed: Mapping[str, str]) -> bool:
        version = installed.get(self.name, ABSENT)
        if not self.is_range:
            return same(self.name, self.wanted, version)
        parsed = parse(version)
        return parsed is not None and SpecifierSet(self.wanted).contains(parsed, prereleases=True)


def broken_pins(cell: ResolvedCell, keeps: Iterable[Keep]) -> list[Keep]:
    versions = cell.installed or cell.requested
    return [keep for keep in keeps if not keep.holds_in(versions)]


def parse_keeps(texts: Iterable[str]) -> list[Keep]:
    keeps: dict[str, Keep] = {}
    for text in texts:
        keep = _parse_keep(text)
        earlier = keeps.setdefault(keep.name, keep)
        if earlier != keep:
            raise BadInput(f"--keep names {keep.name} twice: {earlier} and {keep}. Give one of them.")
    return list(keeps.values())


def _parse_keep(text: str) -> Keep:
    without_spaces = "".join(text.lower().split())
    parts = _KEEP.fullmatch(without_spaces)
    wanted = _wanted_in(parts) if parts else None
    if parts is None or wanted is None:
        raise BadInput(
            f"--keep {text!r} is not NAME==VERSION. Write it as in torch==2.5.1, or torch==2.5 for a series."
        )
    name: str = canonicalize_name(parts["name"])
    return Keep(ALIASES.get(name, name), wanted)


def _wanted_in(parts: re.Match[str]) -> str | None:
    """None if it is malformed."""
    if parts["version"] == ABSENT:
        return ABSENT
    try:
        if parts["range"]:
            SpecifierSet(parts["range"])
            return parts["range"]
        return str(Version(parts["version"].removesuffix(".*")))
    except (InvalidSpecifier, InvalidVersion):
        return None
