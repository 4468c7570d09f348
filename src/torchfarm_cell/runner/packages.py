"""The packages on a cell's axes: which modules they bring, and where Python finds those."""

from __future__ import annotations

import functools
import importlib.machinery
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Iterable

_TOP_MODULE = re.compile(r"([A-Za-z]\w*)(/.*|\.[\w-]+)?\.(py|so)")
# Wheels ship these by accident.
_STRAYS = ("test", "tests", "testing", "docs", "examples", "benchmarks", "scripts", "setup", "conftest")


@functools.lru_cache(maxsize=None)
def modules_of(package: str) -> list[str]:
    """The one of its own name, or else each that it installs."""
    own_name = package.replace("-", "_")
    modules = set()
    for distribution in metadata.distributions(name=package):
        for line in (distribution.read_text("RECORD") or "").splitlines():
            if found := _TOP_MODULE.fullmatch(line.partition(",")[0]):
                modules.add(found[1])
    for module in modules:
        if module.lower() == own_name:
            return [module]
    return sorted(modules.difference(_STRAYS))


def imported(packages: Iterable[str]) -> list[str]:
    return [package for package in packages if all(map(_loaded_from, modules_of(package)))]


def shadowed(packages: Iterable[str], project: Path) -> dict[str, str]:
    """Gives the project's file that takes each package's place. It imports nothing."""
    found = {}
    for package in packages:
        for module in modules_of(package):
            file = _loaded_from(module) or _found_at(module)
            if file and project in Path(file).parents:
                found[package] = str(Path(file).relative_to(project))
    return found


def _loaded_from(module: str) -> str | None:
    """None for a mock too."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if isinstance(file, str) else None


def _found_at(module: str) -> str | None:
    spec = importlib.machinery.PathFinder.find_spec(module)
    return spec.origin if spec else None
