"""The kinds of value that an axis takes."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import InvalidVersion, Version

ValueKind = Literal["exact", "series", "range", "latest", "auto", "none"]

WORDS: tuple[ValueKind, ...] = ("latest", "auto", "none")
PYTHONS = [Version(f"3.{minor}") for minor in range(8, 15)]
"""The Pythons that ranges and `latest` cover."""
LATER_PYTHONS = [Version(f"3.{minor}") for minor in range(PYTHONS[-1].minor + 1, 100)]
"""The newer Pythons, which are tried only where a matrix asks for one."""
LATE_PATCH = 99
"""A patch number that stands for the last release of a series, whichever that is."""
_LONGEST = 100
_SERIES = re.compile(r"v?(\d+(?:\.\d+)?)")
_SERIES_WITH_A_WILDCARD = re.compile(r"(?:== *)?v?(\d+(?:\.\d+)?)\.[*x]")


@dataclass(frozen=True)
class Value:
    kind: ValueKind
    text: str

    @property
    def specifier(self) -> SpecifierSet:
        by_kind = {"exact": f"=={self.text}", "series": f"=={self.text}.*", "range": self.text}
        return SpecifierSet(by_kind.get(self.kind, ""), prereleases=True)

    def covers(self, other: "Value") -> bool:
        """Whether an `exclude` with this value matches a cell with the other."""
        if self.kind in WORDS or other.kind in WORDS:
            return self == other
        return other.text in self.specifier


def parse_value(typed: str) -> Value:
    """Parses the value of an axis. Raises ValueError with words for the user."""
    text = typed.strip().lower()
    for word in WORDS:
        if text == word:
            return Value(word, text)
    if len(text) <= _LONGEST and (value := _as_series(text) or _as_exact(text) or _as_range(text)):
        return value
    raise ValueError(
        f"'{typed[:_LONGEST]}' is not a version. Give a release (2.5.1), a series (2.5), a range (\">=2.0,<2.6\"), "
        "latest, auto or none; put several in brackets, with commas."
    )


def _as_series(text: str) -> Value | None:
    if found := _SERIES.fullmatch(text) or _SERIES_WITH_A_WILDCARD.fullmatch(text):
        return Value("series", str(Version(found[1])))
    return None


def _as_exact(text: str) -> Value | None:
    try:
        version = Version(text.removeprefix("=="))
    except InvalidVersion:
        return None
    if text.startswith("==") and len(version.release) <= 2:  # ==2.5 means 2.5.0, but as "2.5" it reads as a series
        return None
    return Value("exact", str(version))


def _as_range(text: str) -> Value | None:
    try:
        clauses = SpecifierSet(text)
    except InvalidSpecifier:
        return None
    return Value("range", text.replace(" ", "")) if clauses else None


def series_of(version: Version) -> str:
    return f"{version.major}.{version.minor}"


def expand_range(wanted: Value, releases: Iterable[Version]) -> list[Value]:
    """Expands a range into one value for each series, or for each release of a 0.0.x package."""
    values = []
    for name, family in _families(releases).items():
        inside = [release for release in family if release in wanted.specifier]
        if not inside:
            continue
        newest = inside[-1]
        # A series is named as one only if its newest release is in the range.
        if newest == family[-1] and name == series_of(newest):
            values.append(Value("series", name))
        else:
            values.append(Value("exact", str(newest)))
    return values


def _families(releases: Iterable[Version]) -> dict[str, list[Version]]:
    """Groups releases by series, oldest first. A release 0.0.x is a family of its own."""
    families: dict[str, list[Version]] = {}
    for release in sorted({Version(release.public) for release in releases}):
        name = str(release) if release.release[:2] == (0, 0) else series_of(release)
        families.setdefault(name, []).append(release)
    return families
