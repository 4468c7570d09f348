"""What a cell's `packages` say about the versions of one package, and the same `packages` with that left out."""

import re
import shlex
import zipfile
from contextlib import suppress
from enum import IntEnum
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email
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
from torchfarm.support.files import digest, write_lines
from torchfarm.support.requirement_files import Line, local_path

_LOCAL = re.compile(r"(?:-e )?(?P<link>file:[^\[]+)(?:\[(?P<extras>.*)\])?")


class _Source(IntEnum):
    """Where a requirement is declared. The first source that names the package counts as the declaration."""

    DEPENDENCIES = 0
    INSTALLED_EXTRA = 1
    OTHER_EXTRA = 2
    REQUIREMENTS_FILE = 3


class Declarations:
    def __init__(self, cell: Cell, package: str, workspace: Workspace) -> None:
        self.cell = cell
        self.package = package
        self.workspace = workspace
        self._found: dict[_Source, SpecifierSet] = {}
        self.projects: dict[str, str] = {}
        """The line of each local project, by name."""
        self.without_it: list[str] = []
        """Lines that bring everything else. A local project is replaced by its dependencies."""
        for entry in cell.block.packages:
            in_files = lines_of_files([entry])
            self.without_it += self._files_without_it(in_files) if in_files else self._entry_without_it(entry)
        self.declared = self._found[min(self._found)] if self._found else None
        """The declared bounds, or None if the project does not name the package."""

    def _entry_without_it(self, entry: str) -> list[str]:
        if (local := _LOCAL.fullmatch(entry)) and (path := local_path(local["link"])):
            return self._project_line(entry, path, local["extras"] or "")
        with suppress(InvalidRequirement):
            requirement = Requirement(entry)
            if canonicalize_name(requirement.name) == self.package:
                return [str(_unbounded(requirement))]
        return [entry]

    def _files_without_it(self, lines: list[Line]) -> list[str]:
        """Returns the entries for a copy of the requirements, and for one of the constraints."""
        copies: dict[str, list[str]] = {"-r": [], "-c": []}
        for line in lines:
            copies["-c" if line.is_constraint else "-r"] += self._line_without_it(line)
        entries = []
        for option, texts in copies.items():
            copy = write_lines(self.workspace.scratch / f"unbounded-{digest(texts)}.txt", texts)
            entries.append(f"{option} {copy.as_uri()}")
        return entries

    def _line_without_it(self, line: Line) -> list[str]:
        """Rewrites a line without the package's bounds, and without hashes, which fit only the declared releases."""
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
        return self._entry_without_it(entry)

    def _project_line(self, line: str, path: Path, extras: str) -> list[str]:
        metadata = self._metadata(path)
        name = canonicalize_name(metadata.get("name", ""))
        if name == self.package:
            raise BadInput(f"--package {self.package}: the matrix installs it from a path. Name a dependency.")
        self.projects[name] = line
        return self._dependencies(name, metadata, set(filter(None, extras.split(","))))

    def _dependencies(self, project: str, metadata: RawMetadata, extras: set[str]) -> list[str]:
        if self.package == "python" and metadata.get("requires_python"):
            self._note(_Source.DEPENDENCIES, SpecifierSet(metadata["requires_python"]))
        requirements = [Requirement(text) for text in metadata.get("requires_dist", [])]
        extras = self._with_implied(extras, requirements, project)
        lines = []
        for requirement in requirements:
            name = canonicalize_name(requirement.name)
            source = self._source(requirement, extras, metadata.get("provides_extra", []))
            if source is None or name == project:
                continue
            if name == self.package:
                self._note(source, requirement.specifier)
                requirement = _unbounded(requirement)
            if source != _Source.OTHER_EXTRA:
                requirement.marker = None
                lines.append(str(requirement))
        return lines

    def _with_implied(self, extras: set[str], requirements: list[Requirement], project: str) -> set[str]:
        """Adds the extras that these extras ask for, as in `dev = ["mine[test]"]`."""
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
        self._found[source] = self._found.get(source, SpecifierSet()) & specifier

    def _metadata(self, path: Path) -> RawMetadata:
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


def _of_wheel(wheel: Path) -> RawMetadata:
    try:
        with zipfile.ZipFile(wheel) as archive:
            (name,) = (name for name in archive.namelist() if re.fullmatch(r"[^/]+\.dist-info/METADATA", name))
            return parse_email(archive.read(name))[0]
    except (zipfile.BadZipFile, ValueError):
        raise BadInput(f"{wheel}: is not a wheel with one METADATA file. Build it again.") from None


def _of_settings(folder: Path) -> RawMetadata:
    """Reads a project that is built inside the cell, and so has no wheel yet."""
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
    python = project.get("requires-python", "")
    return RawMetadata(
        name=project["name"], requires_dist=requires, provides_extra=list(optional), requires_python=python
    )
