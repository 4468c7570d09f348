"""A library's releases, where each installs, and what it requires."""

import datetime
import functools
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.tags import Tag
from packaging.version import Version

from torchfarm.facts.systems import LINUX, LINUX_ARM, MACOS, WINDOWS

# The names from before PEP 600, which gives the glibc of each.
_GLIBC_OF = {"manylinux1": "2.5", "manylinux2010": "2.12", "manylinux2014": "2.17", "linux": ""}
_PYTHON_MINORS = range(6, 20)


@dataclass(frozen=True)
class Platform:
    system: str
    """A name of facts/systems.py."""
    python: str | None = None
    """A series such as 3.12. None stands for any."""
    glibc: str | None = None
    """The version of glibc. None stands for one that is new enough, as it does for `macos`."""
    macos: str | None = None


class Wheel(NamedTuple):
    """Where a wheel installs. An empty field sets no limit."""

    system: str
    python: str
    """`3.12` for that series alone, or `3.9+`."""
    oldest: str
    """The oldest glibc or macOS."""

    def is_for(self, system: str) -> bool:
        return self.system in ("", system)

    def fits(self, platform: Platform) -> bool:
        if not self.is_for(platform.system):
            return False
        given = platform.macos if platform.system == MACOS.name else platform.glibc
        if given and self.oldest and _numbers(given) < _numbers(self.oldest):
            return False
        if not platform.python or not self.python:
            return True
        if self.python.endswith("+"):
            return _numbers(platform.python) >= _numbers(self.python)
        return _numbers(platform.python) == _numbers(self.python)


@dataclass(frozen=True)
class Release:
    package: str
    """The canonical name."""
    version: Version
    date: datetime.date | None = field(default=None, compare=False)
    requires_python: SpecifierSet = field(default_factory=SpecifierSet, compare=False)
    wheels: tuple[Wheel, ...] = field(default=(), compare=False, repr=False)
    is_source_only: bool = field(default=False, compare=False)
    has_source: bool = field(default=False, compare=False)
    """Whether it has a source archive, with or without wheels. Only a look-up on an index tells."""

    def allows_python(self, python: str | None) -> bool:
        """Tells whether its metadata allows the late patches of that series."""
        return python is None or _allows(self.requires_python, python)

    def has_wheel(self, platform: Platform) -> bool:
        return _any_fits(self.wheels, platform) and self.allows_python(platform.python)

    def installs_on(self, platform: Platform) -> bool:
        """Tells whether a wheel fits, or the release has only a source archive and allows that Python."""
        return self.allows_python(platform.python) if self.is_source_only else self.has_wheel(platform)

    def pythons(self, system: str) -> list[str]:
        """Lists the series that it has a wheel for, oldest first. An open range runs past the newest Python."""
        every = (f"3.{minor}" for minor in _PYTHON_MINORS)
        return [python for python in every if self.has_wheel(Platform(system, python))]

    def oldest_glibc(self, system: str = LINUX.name) -> str | None:
        """Returns the oldest glibc that one of its wheels accepts, or None if they set no limit."""
        return min((wheel.oldest for wheel in self.wheels if wheel.is_for(system)), key=_numbers, default="") or None

    @property
    def is_compiled(self) -> bool:
        """Whether the release has wheels, all of which are for particular systems."""
        return bool(self.wheels) and all(wheel.system for wheel in self.wheels)


@dataclass(frozen=True)
class Requirements:
    declared: tuple[Requirement, ...] = ()
    """The requirements in its metadata, with their markers. Those of extras are left out."""
    implied: tuple[Requirement, ...] = ()
    """What its metadata does not say: if that package is installed, it must be in this range."""


def wheels_of(tags: Iterable[Tag]) -> tuple[Wheel, ...]:
    """Reads wheels' tags, and keeps those for an ordinary CPython on a system that torchfarm knows."""
    wheels = set()
    for tag in tags:
        place, python = _place_of(tag.platform), _python_of(tag)
        if place and python is not None:
            wheels.add(Wheel(place[0], python, place[1]))
    return tuple(sorted(wheels))


@functools.cache
def python_range(text: str) -> SpecifierSet:
    """Reads a Requires-Python. Installers ignore a malformed one."""
    try:
        return SpecifierSet(text)
    except InvalidSpecifier:
        return SpecifierSet()


def parsed_requirements(lines: Iterable[str]) -> tuple[Requirement, ...]:
    """Parses requirements, and leaves out the malformed ones that old releases have."""
    return tuple(filter(None, map(_requirement, lines)))


def is_of_extra(line: str) -> bool:
    return re.search(r";.*\bextra\b", line) is not None


@functools.cache
def _requirement(line: str) -> Requirement | None:
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def _place_of(platform: str) -> tuple[str, str] | None:
    if platform in ("any", "win_amd64"):
        return "" if platform == "any" else WINDOWS.name, ""
    if found := re.fullmatch(r"macosx_(\d+)_(\d+)_(arm64|universal2)", platform):
        return MACOS.name, f"{found[1]}.{found[2]}"
    if found := re.fullmatch(r"(manylinux_(\d+)_(\d+)|manylinux\d+|linux)_(x86_64|aarch64)", platform):
        glibc = f"{found[2]}.{found[3]}" if found[2] else _GLIBC_OF.get(found[1], "")
        return LINUX.name if found[4] == "x86_64" else LINUX_ARM.name, glibc
    return None


def _python_of(tag: Tag) -> str | None:
    found = re.fullmatch(r"(py|cp)3(\d*)", tag.interpreter)
    if not found or tag.abi.endswith("t"):  # a free-threaded build
        return None
    if not found[2]:
        return ""
    return f"3.{found[2]}+" if found[1] == "py" or tag.abi == "abi3" else f"3.{found[2]}"


@functools.cache
def _numbers(version: str) -> tuple[int, ...]:
    return (*map(int, re.findall(r"\d+", version)), 0, 0)[:2]


@functools.cache
def _any_fits(wheels: tuple[Wheel, ...], platform: Platform) -> bool:
    return any(wheel.fits(platform) for wheel in wheels)


@functools.cache
def _allows(allowed: SpecifierSet, python: str) -> bool:
    return allowed.contains("{}.{}.99".format(*_numbers(python)))
