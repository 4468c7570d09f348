"""Chooses a matrix's `packages`: the project, and what its tests need."""

import re
from collections.abc import Container
from dataclasses import dataclass, field
from pathlib import Path

from packaging.requirements import Requirement

from torchfarm.facts.results.version_order import simplified
from torchfarm.facts.stack import NUMPY
from torchfarm.farm.init.declared import Declared, requirements_among
from torchfarm.farm.matrix.requirement_files import lines_of_files
from torchfarm.farm.matrix.requirements import requirement_lines
from torchfarm.support.errors import BadInput

# What a project lists for development is large and often hard to install, so it comes second.
_PURPOSES = (("test", "tests", "testing"), ("dev", "develop", "development"))
_FILES = ("*requirements*.txt", "requirements/*.txt", "test*/requirements.txt")


@dataclass
class Needs:
    entries: list[str] = field(default_factory=list)
    """The entries of `packages`, as they are written into the matrix."""
    requirements: list[Requirement] = field(default_factory=list)
    """The requirements that the entries come to, without the project itself."""
    constraints: list[Requirement] = field(default_factory=list)
    files: list[str] = field(default_factory=list)
    """The files among the entries that uv can read without building the project. They may name indexes."""


def needs_of(folder: Path, declared: Declared, beside_torch: bool = True) -> Needs:
    extra, test_entries = _for_tests(folder, declared)
    needs = Needs(requirements=declared.expanded(declared.dependencies or []))
    entries = []
    if not declared.is_package:
        entries = _in_place_of_the_project(folder, needs.requirements)
    elif extra:
        needs.entries.append(f".[{extra}]")
        needs.requirements += declared.expanded(declared.extras[extra])
    else:
        needs.entries.append(".")
    entries += test_entries
    if beside_torch:
        entries.append(NUMPY)  # torch warns without it
    for entry in dict.fromkeys(entries):
        _add(needs, entry, folder, declared)
    return needs


def _in_place_of_the_project(folder: Path, dependencies: list[Requirement]) -> list[str]:
    """Returns the entries for the dependencies of a project that cannot be installed, and so brings none."""
    if (folder / "requirements.txt").is_file():
        return ["-r requirements.txt"]
    return [_entry(requirement) for requirement in dependencies]


def _entry(requirement: Requirement) -> str:
    return str(requirement).replace(str(requirement.specifier), simplified(requirement.specifier), 1)


def _for_tests(folder: Path, declared: Declared) -> tuple[str | None, list[str]]:
    """Returns the extra and the entries that tests need, from the first kind of place where the project lists any."""
    for names in _PURPOSES:
        extra = _first_in(declared.extras, names)
        if group := _first_in(declared.groups, names):
            return extra, [f"--group {group}"]
        if extra:
            return extra, []
        if tool_group := _first_in(declared.tool_groups, names):
            requirements = requirements_among(declared.tool_groups[tool_group])
            return None, [_entry(requirement) for requirement in requirements]
        if files := _files_for(folder, names):
            return None, [f"-r {path}" for path in files]
    return None, []


def _first_in(present: Container[str], names: tuple[str, ...]) -> str | None:
    return next((name for name in names if name in present), None)


def _files_for(folder: Path, names: tuple[str, ...]) -> list[Path]:
    """Finds the requirements files for a purpose, such as requirements-test.txt and requirements/tests.txt."""
    found = []
    for pattern in _FILES:
        for path in sorted(folder.glob(pattern)):
            relative = path.relative_to(folder)
            words = set(re.findall("[a-z0-9]+", str(relative))) - {"requirements", "txt"}
            if len(words) == 1 and words.issubset(names):
                found.append(relative)
    return found


def _add(needs: Needs, entry: str, folder: Path, declared: Declared) -> None:
    try:
        lines = requirement_lines(entry, folder)
    except ValueError as error:
        raise BadInput(f"{folder}: {error}") from None
    needs.entries.append(entry)
    in_files = lines_of_files(lines)
    if in_files and not any(line.options.editables or line.target.startswith((".", "/")) for line in in_files):
        needs.files += lines
    needs.requirements += declared.expanded([*lines, *(line.target for line in in_files if not line.is_constraint)])
    needs.constraints += requirements_among(line.target for line in in_files if line.is_constraint)
