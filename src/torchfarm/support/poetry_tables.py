"""Reads `[tool.poetry]` with poetry-core."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from poetry.core.constraints.version import VersionRange, VersionUnion
from poetry.core.factory import Factory
from poetry.core.packages.dependency import Dependency
from poetry.core.pyproject.toml import PyProjectTOML

from torchfarm.support.errors import BadInput

# Poetry allows `^2.2.0+cpu`, and the standard has such a label only after == and !=.
_LABEL_IN_A_BOUND = re.compile(r"([<>]=?[\w.]+)\+[\w.]+")


def fields(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    table = settings.get("tool", {}).get("poetry")
    if not table:
        return {}
    path = folder / "pyproject.toml"
    package = Factory.get_package("project", "0")
    try:
        Factory.configure_package(package, PyProjectTOML(path), folder.resolve())
    except (ValueError, OSError, RuntimeError, KeyError) as error:
        raise BadInput(f"{path}: Poetry cannot read it ({error}). Mend it.") from None
    groups = package.dependency_group_names(include_optional=True)
    python = _as_one_range(Dependency("python", package.python_constraint))
    return {
        "name": table.get("name"),
        "python": python.base_pep_508_name.removeprefix("python").strip(" ()"),
        "dependencies": _lines(each for each in package.requires if not each.is_optional()),
        "extras": {name: _lines(dependencies) for name, dependencies in package.extras.items()},
        "tool_groups": {name: _lines(package.dependency_group(name).dependencies) for name in groups},
    }


def _lines(dependencies: Iterable[Dependency]) -> list[str]:
    """Returns the dependencies as requirement lines, without paths and repositories, which need a build."""
    return [as_line(each) for each in dependencies if not each.is_direct_origin()]


def as_line(dependency: Dependency) -> str:
    """Writes a dependency as a standard requirement."""
    return _LABEL_IN_A_BOUND.sub(r"\1", _as_one_range(dependency).to_pep_508(with_extras=False))


def _as_one_range(dependency: Dependency) -> Dependency:
    """Widens alternatives such as `~1.13 || ~2.1`, which the standard cannot express, to the range that spans them."""
    if not isinstance(dependency.constraint, VersionUnion) or "||" not in dependency.base_pep_508_name:
        return dependency
    first, *_, last = dependency.constraint.ranges
    return dependency.with_constraint(VersionRange(first.min, last.max, first.include_min, last.include_max))
