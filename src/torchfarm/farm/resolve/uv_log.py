"""Reads from the debug log of uv's resolver which packages it looked at. No other output of uv's tells that."""

import re

NO_SOLUTION = "No solution found"
"""The words in uv's log when the requirements cannot all be met."""
_SEARCH = re.compile(
    r"^DEBUG Searching for a compatible version of ([\w.-]+)(?:\[\S*\])?(?:\{.*\})?\S* \((.*)\)$", re.M
)
_NOTHING_FITS = re.compile(r"^DEBUG No compatible version found for: ([a-z0-9][\w.-]*)", re.M)
_CHOICE = re.compile(r"^DEBUG Selecting: ([\w.-]+)", re.M)
_WHEEL_REQUIRED = re.compile(r"Wheels are required for `([\w.-]+)`")
_NOT_CACHED = re.compile(
    r"needs to be downloaded from a registry|not found in the cache|network was disabled|connectivity is disabled"
)


def listed_packages(log: str) -> set[str]:
    """Returns the packages whose page uv had, and searched for a version."""
    return {name for name, _ in _SEARCH.findall(log)}


def consulted_packages(log: str) -> set[str]:
    """Returns every package whose page can change the answer, including those that uv gave up or found no page of."""
    return listed_packages(log) | set(_NOTHING_FITS.findall(log))


def is_complete_offline(log: str) -> bool:
    """Tells whether uv's cache held all that it needed. If not, uv goes on to older releases and may still succeed."""
    return not _NOT_CACHED.search(log) and consulted_packages(log) == listed_packages(log)


def packages_without_wheels(log: str) -> dict[str, str]:
    """Returns what uv wanted and found no wheel of, with the range of versions."""
    chosen = set(_CHOICE.findall(log))
    found: dict[str, str] = {}
    for name, versions in _SEARCH.findall(log):
        if name not in chosen:
            found.setdefault(name, versions)
    for name in _WHEEL_REQUIRED.findall(log):
        found.setdefault(name, "")
    return found
