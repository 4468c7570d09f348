"""The limits on a build's own requirements, from a matrix and from the projects that it names."""

import re
from contextlib import suppress
from pathlib import Path

from packaging.requirements import Requirement

from torchfarm.facts.locks import applies_to
from torchfarm.farm.matrix.requirement_files import lines_of_files
from torchfarm.farm.matrix.requirements import local_project, project_settings, requirement_lines
from torchfarm.support.errors import BadInput

_UV_KEY = "build-constraint-dependencies"


def constraint_lines(typed: str, folder: Path) -> list[str]:
    """Reads an entry of `build_constraints`. Raises ValueError with words for the user."""
    entries = requirement_lines(typed, folder)
    if any(re.match("-[rc] ", entry) for entry in entries):
        entries = [line.target for line in lines_of_files(entries) if line.target]
    return [_constraint(entry) for entry in entries]


def declared_build_constraints(packages: list[str], folder: Path) -> list[str]:
    """Returns the build constraints in `[tool.uv]`, beside the matrix and in each local project."""
    projects = [project for project, _ in map(local_project, packages) if project]
    constraints = []
    for project in {folder, *projects}:
        settings = project_settings(project)
        try:
            declared = settings.get("tool", {}).get("uv", {}).get(_UV_KEY, [])
            # An entry with hashes is a table.
            constraints += [_constraint(each["requirement"] if isinstance(each, dict) else each) for each in declared]
        except (ValueError, TypeError, AttributeError, KeyError):
            words = f'`{_UV_KEY}` in [tool.uv] is not a list such as ["setuptools<80"]. Mend it.'
            raise BadInput(f"{project / 'pyproject.toml'}: {words}") from None
    return constraints


def _constraint(text: str) -> str:
    with suppress(ValueError):
        requirement = Requirement(text)
        applies_to(requirement, "3.12")  # refuses a marker that cannot be evaluated
        if not requirement.url:
            return str(requirement)
    raise ValueError("a build constraint is a name with versions (setuptools<80), or a file of such.")
