"""What a cell's `packages` say about the versions of one package, and the same `packages` with that left out."""

import re
import shlex
import zipfile
from contextlib import suppress
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path

from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchfarm.facts.locks import applies_to
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.requirement_files import index_options, lines_of_files
from torchfarm.farm.matrix.requirements import project_settings, requirement_lines
from torchfarm.farm.resolve.projects import may_build_in_cell
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest
from torchfarm.support.requirement_files import Line, local_path

_LOCAL = re.compile(r"(?:-e )?(?P<link>file:[^\[]+)(?:\[(?P<extras>.*)\])?")


class _Source(IntEnum):
    """The first that names the package is the project's declaration."""

    DEPENDENCIES = 0
    INSTALLED_EXTRA = 1
    OTHER_EXTRA = 2
    REQUIREMENTS_FILE = 3


@dataclass(frozen=True)
class Declarations:
    declared: SpecifierSet | None
    """None where the project does not name the package."""
    without_it: list[str]
    """Lines that bring everything else. A local project is replaced by its dependencies."""
    projects: dict[str, str]
    """The line of each local project, by name."""


def read_declarations(cell: Cell, package: str, workspace: Workspace) -> Declarations:
    reader = _Reader(cell, package, workspace)
    lines = []
    for entry in cell.block.packages:
        if in_files := lines_of_files([entry]):
            lines += reader.files_without_it(in_files)
        else:
            lines += reader.without_it(entry)
    declared = None
    if reader.found:
        declared = reader.found[min(reader.found)]
    return Declarations(declared, lines, reader.projects)


@dataclass(frozen=True)
class _Metadata:
    name: str
    requires: list[str]
    extras: list[str]
    requires_python: str | None


@dataclass
class _Reader:
    cell: Cell
    package: str
    workspace: Workspace
    found: dict[_Source, SpecifierSet] = field(default_factory=dict)
    projects: dict[str, str] = field(default_factory=dict)

    def without_it(self, entry: str) -> list[str]:
        if (local := _LOCAL.fullmatch(entry)) and (path := local_path(local["link"])):
            return self._project_line(entry, path, local["extras"] or "")
        with suppress(InvalidRequirement):
            requirement = Requirement(entry)
            if canonicalize_name(requirement.name) == self.package:
                return [str(_unbounded(requirement))]
        return [entry]

    def files_without_it(self, lines: list[Line]) -> list[str]:
        """Returns the entries for a copy of the requirements, and for one of the constraints."""
        copies: dict[str, list[str]] = {"-r": [], "-c": []}
        for line in lines:
            copies["-c" if line.is_constraint else "-r"] += self._line_without_it(line)
        entries = []
        for option, texts in copies.items():
            copy = self.workspace.scratch / f"unbounded-{digest(texts)}.txt"
            copy.write_text("\n".join(texts), encoding="utf-8")
            entries.append(f"{option} {copy.as_uri()}")
        return entries

    def _line_without_it(self, line: Line) -> list[str]:
        """Hashes go, since they fit the declared releases alone."""
        if indexes := index_options(line):
            return [shlex.join(option) for option in indexes]
        if requirement := line.requirement:
            if canonicalize_name(requirement.name) != self.package:
                return [line.text if requirement.url else line.target]
            if self._applies(requirement):
                self._note(_Source.REQUIREMENTS_FILE, requirement.specifier)
            return [str(_unbounded(requirement))]
        try:
            (entry,) = requirement_lines(next(iter(line.options.editables), line.target), self.workspace.folder)
        except ValueError:  # an option or a link, which uv reads as it stands
            return [line.text]
        return self.without_it(entry)

    def _project_line(self, line: str, path: Path, extras: str) -> list[str]:
        metadata = self._metadata(path)
        if metadata.name == self.package:
            raise BadInput(f"--package {self.package}: the matrix installs it from a path. Name a dependency.")
        self.projects[metadata.name] = line
        return self._dependencies(metadata, set(filter(None, extras.split(","))))

    def _dependencies(self, metadata: _Metadata, extras: set[str]) -> list[str]:
        if self.package == "python" and metadata.requires_python:
            self._note(_Source.DEPENDENCIES, SpecifierSet(metadata.requires_python))
        requirements = [Requirement(text) for text in metadata.requires]
        extras = self._with_implied(extras, requirements, metadata.name)
        lines = []
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            source = self._source(requirement, extras, metadata.extras)
            if source is None or name == metadata.name:
                continue
            if name == self.package:
                self._note(source, requirement.specifier)
                requirement = _unbounded(requirement)
            if source != _Source.OTHER_EXTRA:
                requirement.marker = None
                lines.append(str(requirement))
        return lines

    def _with_implied(self, extras: set[str], requirements: list[Requirement], project: str) -> set[str]:
        """An extra may ask for others, as in `dev = ["mine[test]"]`."""
        implied = set(extras)
        for requirement in requirements:
            if canonicalize_name(requirement.name) == project and self._applies(requirement, *extras):
                implied |= requirement.extras
        if implied == extras:
            return extras
        return self._with_implied(implied, requirements, project)

    def _source(self, requirement: Requirement, installed: set[str], offered: list[str]) -> _Source | None:
        if self._applies(requirement):
            return _Source.DEPENDENCIES
        if self._applies(requirement, *installed):
            return _Source.INSTALLED_EXTRA
        if self._applies(requirement, *offered):
            return _Source.OTHER_EXTRA
        return None

    def _applies(self, requirement: Requirement, *extras: str) -> bool:
        return any(applies_to(requirement, self.cell.python, extra) for extra in extras or [""])

    def _note(self, source: _Source, specifier: SpecifierSet) -> None:
        self.found[source] = self.found.get(source, SpecifierSet()) & specifier

    def _metadata(self, path: Path) -> _Metadata:
        block = self.cell.block
        if path.is_file():
            return _of_wheel(path)
        if may_build_in_cell(path, block.from_source):
            return _of_settings(path)
        return _of_wheel(self.workspace.project_wheel(path, self.cell.python, block))


def _unbounded(requirement: Requirement) -> Requirement:
    copy = Requirement(str(requirement))
    copy.specifier, copy.url = SpecifierSet(), None
    return copy


def _of_wheel(wheel: Path) -> _Metadata:
    try:
        with zipfile.ZipFile(wheel) as archive:
            (name,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            fields, _ = parse_email(archive.read(name))
    except (zipfile.BadZipFile, ValueError):
        raise BadInput(f"{wheel}: is not a wheel with one METADATA file. Build it again.") from None
    return _Metadata(
        canonicalize_name(fields.get("name", "")),
        fields.get("requires_dist", []),
        fields.get("provides_extra", []),
        fields.get("requires_python"),
    )


def _of_settings(folder: Path) -> _Metadata:
    """For a project that is built inside the cell, and so has no wheel yet."""
    project = project_settings(folder).get("project")
    if not project or "dependencies" in project.get("dynamic", []):
        raise BadInput(f"{folder}: is built from source, so its pyproject.toml must list `dependencies`. Add them.")
    requires = list(project.get("dependencies", []))
    optional = project.get("optional-dependencies", {})
    for extra, lines in optional.items():
        for line in lines:
            wanted, _, marker = line.partition(";")
            condition = f"({marker}) and " if marker else ""
            requires.append(f"{wanted} ; {condition}extra == '{extra}'")
    return _Metadata(canonicalize_name(project["name"]), requires, list(optional), project.get("requires-python"))
