"""What a project says that it needs, read without running any of its code."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from packaging.markers import UndefinedComparison
from packaging.metadata import parse_email
from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel, ValidationError

from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.support import poetry_tables, setuptools_files
from torchfarm.support.errors import BadInput
from torchfarm.support.requirement_files import read_requirements


class Declared(BaseModel):
    is_package: bool
    name: str = ""
    python: str = ""
    dependencies: list[str] | None = None
    """The project's dependencies, or None where only a build could tell."""
    extras: dict[str, list[str]] = {}
    groups: dict[str, list[Any]] = {}
    tool_groups: dict[str, list[str]] = {}
    """Development dependencies in the tables of Poetry, PDM and uv, which no installer but their own reads."""

    def expanded(self, lines: Iterable[str], seen: frozenset[str] = frozenset()) -> list[Requirement]:
        """Parses requirement lines, and replaces one that names the project, like `mine[test]`, by those extras."""
        extras = {canonicalize_name(name): needs for name, needs in self.extras.items()}
        found = []
        for requirement in requirements_among(lines):
            if canonicalize_name(requirement.name) != canonicalize_name(self.name):
                found.append(requirement)
                continue
            named = {canonicalize_name(extra) for extra in requirement.extras}
            for extra in sorted(named - seen):
                found += self.expanded(extras.get(extra, []), seen | {extra})
        return found


def read_declared(folder: Path) -> Declared:
    settings = project_settings(folder)
    try:
        fields = _first_of_each(
            _of_pyproject(settings, folder),
            poetry_tables.fields(settings, folder),
            setuptools_files.config_fields(folder),
            setuptools_files.script_fields(folder),
            _of_source_archive(folder),
            _of_requirements_file(folder),
        )
        return Declared(is_package=_is_package(settings, folder), **fields)
    except (ValidationError, AttributeError, TypeError):
        raise BadInput(f"{folder}: its packaging files hold a value of the wrong type. Check that it builds.") from None


def _first_of_each(*sources: dict[str, Any]) -> dict[str, Any]:
    """Merges the sources, taking each field from the first that has it."""
    return {name: value for source in reversed(sources) for name, value in source.items() if value is not None}


def _is_package(settings: dict[str, Any], folder: Path) -> bool:
    if settings.get("tool", {}).get("poetry", {}).get("package-mode") is False:  # Poetry builds no wheel of it
        return False
    return (folder / "setup.py").exists() or "project" in settings or "build-system" in settings


def requirements_among(lines: Iterable[str]) -> list[Requirement]:
    found = []
    for line in lines:
        try:
            requirement = Requirement(line)
        except InvalidRequirement:  # an option or a path
            continue
        try:
            if requirement.marker:
                requirement.marker.evaluate()
        except UndefinedComparison:
            raise BadInput(f"the requirement '{line}' has a marker that cannot be evaluated. Mend it.") from None
        found.append(requirement)
    return found


def _of_pyproject(settings: dict[str, Any], folder: Path) -> dict[str, Any]:
    project = settings.get("project", {})
    tools = settings.get("tool", {})
    fields = {
        "name": project.get("name"),
        "python": project.get("requires-python"),
        "extras": project.get("optional-dependencies"),
        "groups": settings.get("dependency-groups"),
        "tool_groups": tools.get("pdm", {}).get("dev-dependencies"),
    }
    if development := tools.get("uv", {}).get("dev-dependencies"):
        fields["tool_groups"] = {"dev": development}
    if project and "dependencies" not in project.get("dynamic", []):
        fields["dependencies"] = project.get("dependencies", [])
    dynamic = tools.get("setuptools", {}).get("dynamic", {})
    if "dependencies" in dynamic:
        fields["dependencies"] = _listed_in(dynamic["dependencies"].get("file", []), folder)
    if tables := dynamic.get("optional-dependencies"):
        fields["extras"] = {name: _listed_in(table.get("file", []), folder) for name, table in tables.items()}
    return fields


def _listed_in(names: str | list[str], folder: Path) -> list[str]:
    """Returns the requirements in one file or in several."""
    if isinstance(names, str):
        names = [names]
    lines = [line for name in names for line in read_requirements(folder / name)]
    return [line.target for line in lines if not line.is_constraint]


def _of_source_archive(folder: Path) -> dict[str, Any]:
    path = folder / "PKG-INFO"
    if not path.is_file():
        return {}
    metadata, _ = parse_email(path.read_bytes())
    fields: dict[str, Any] = {"name": metadata.get("name"), "python": metadata.get("requires_python")}
    if "requires_dist" not in metadata:  # older tools left them out
        return fields
    requirements = requirements_among(metadata["requires_dist"])
    fields["dependencies"] = [str(each) for each in requirements if not _is_for_an_extra(each)]
    fields["extras"] = {name: _lines_of_extra(name, requirements) for name in metadata.get("provides_extra", [])}
    return fields


def _is_for_an_extra(requirement: Requirement) -> bool:
    return requirement.marker is not None and "extra" in str(requirement.marker)


def _lines_of_extra(name: str, requirements: list[Requirement]) -> list[str]:
    """Returns the requirements of one extra, without their markers."""
    lines = []
    for requirement in filter(_is_for_an_extra, requirements):
        if requirement.marker and requirement.marker.evaluate({"extra": name}):
            bare = Requirement(str(requirement))
            bare.marker = None
            lines.append(str(bare))
    return lines


def _of_requirements_file(folder: Path) -> dict[str, Any]:
    """Takes the dependencies from requirements.txt, where a setup.py that computes them nearly always reads them."""
    if not (folder / "requirements.txt").is_file():
        return {}
    return {"dependencies": _listed_in("requirements.txt", folder)}
