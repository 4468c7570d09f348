"""The packages on a cell's axes: which modules they bring, and where Python finds those."""

from __future__ import annotations

import functools
import importlib.machinery
import itertools
import os
import re
import sys
from importlib import metadata
from pathlib import Path
from typing import Iterable

_MODULE_FILE = re.compile(r"^([A-Za-z]\w*(?:/[^.,\n]+)?)(?:\.[\w-]+)?\.(?:py|so|pyd),", re.MULTILINE)
# Wheels ship these by accident.
_STRAYS = ("test", "tests", "testing", "docs", "examples", "benchmarks", "scripts", "setup", "conftest")


@functools.lru_cache(maxsize=None)
def modules_of(package: str) -> list[str]:
    """Returns the package's modules that bear its own name, or else all that it installs."""
    own_name = package.replace("-", "_")
    record = "".join(each.read_text("RECORD") or "" for each in metadata.distributions(name=package))
    files = {name.replace("/", ".") for name in _MODULE_FILE.findall(record)}

    def is_own(module: str) -> bool:
        return module.lower().replace(".", "_") == own_name

    def first_real(file: str) -> str:
        """Returns the outermost module that is no namespace package, since those import even when broken."""
        names = list(itertools.accumulate(file.split("."), "{}.{}".format))
        real = (name for name in names if f"{name}.__init__" in files or (name in files and is_own(name)))
        return next(real, names[0])

    modules = sorted(set(map(first_real, files)))
    sound = [module for module in modules if set(module.split(".")).isdisjoint(_STRAYS) or is_own(module)]
    return [module for module in sound if is_own(module) or is_own(module.partition(".")[0])] or sound


def imported(packages: Iterable[str]) -> list[str]:
    return [package for package in packages if all(map(_loaded_from, modules_of(package)))]


def shadowed(packages: Iterable[str], project: Path) -> dict[str, str]:
    """Maps each shadowed package to the project's file that takes its place, without importing anything."""
    files = [(each, _loaded_from(module) or _found_at(module)) for each in packages for module in modules_of(each)]
    return {each: os.path.relpath(file, project) for each, file in files if file and project in Path(file).parents}


def _loaded_from(module: str) -> str | None:
    """Returns the file of an imported module, or None if it is not imported or is a mock."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return file if isinstance(file, str) else None


def _found_at(module: str) -> str | None:
    *namespaces, name = module.split(".")
    spec = importlib.machinery.PathFinder.find_spec(name, [os.path.join(each, *namespaces) for each in sys.path])
    return spec.origin if spec else None
