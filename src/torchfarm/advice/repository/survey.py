"""Surveys a repository for `setup`: what it declares, what it imports, and when it was written."""

import datetime
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from packaging.utils import canonicalize_name

from torchfarm.advice.repository.declarations import Declared, Source
from torchfarm.advice.repository.import_statements import Import
from torchfarm.advice.repository.main_declarations import (
    LOOKED_FOR,
    declared_in_files,
    nested_projects,
    with_instructions,
)
from torchfarm.advice.repository.project_files import parse_toml, script_name
from torchfarm.advice.repository.source_tree import SourceTree
from torchfarm.support.errors import BadInput
from torchfarm.support.processes import capture
from torchfarm.support.setuptools_files import parse_config

__all__ = ["Import", "Repository", "read_repository"]

_COMPILES = re.compile(
    r"^[^#\n]*(?:\b(?:CUDA|Cpp|Pybind11)Extension\b|\bext[_-]modules\b|scikit.build.core|mesonpy)", re.MULTILINE
)
_CODE = (
    "*.py",
    "*.pyx",
    "*.cu",
    "*.cpp",
    "*requirements*.txt",
    "*environment*.y*ml",
    "pyproject.toml",
    "*.lock",
    ":!docs",
    ":!doc",
)


@dataclass(frozen=True)
class Repository:
    folder: Path
    declared: Declared
    """What it needs to run, without what its docs, tests and linters need."""
    is_installable: bool
    name: str | None
    compiled_projects: tuple[Path, ...]
    """The folders, its own or those that it installs, whose install compiles C++ or CUDA."""
    import_roots: tuple[Path, ...]
    own_modules: tuple[str, ...]
    """Its library's modules, without tests, docs, examples, and scripts that run on import."""
    imports: tuple[Import, ...]
    """The imports of third parties' modules, outside its tests, docs and examples."""
    date: datetime.date | None
    """The date of the last commit that changed code."""
    _tree: SourceTree = field(repr=False, compare=False)

    def reached_from(self, entry: Sequence[str]) -> tuple[Import, ...]:
        """Returns the third-party imports that a command, run in the folder, reaches through the repository's modules.

        One is optional if every way to it is.
        """
        return self._tree.reached_from(entry)


def read_repository(folder: Path) -> Repository:
    if not folder.is_dir():
        raise BadInput(f"{folder}: is not a folder. Name the folder of a cloned repository.")
    folder = folder.resolve()
    declared = declared_in_files(folder)
    tree = SourceTree(folder, {each.requirement.name for each in declared.declarations})
    imports, modules = tree.imports(), tuple(sorted(tree.library_modules()))
    is_installable, name = _packaging(folder)
    own = {canonicalize_name(each.partition(".")[0]) for each in (*modules, name or "")}
    needed = {canonicalize_name(each.module.partition(".")[0]) for each in imports if not each.is_optional}
    declared = with_instructions(declared, folder, own, needed)
    if not (declared.declarations or imports or is_installable):
        faults = "".join(f" {each}" for each in declared.unread[:1])
        raise BadInput(
            f"{folder}: has nothing to go on. Looked for {LOOKED_FOR}, install commands in a README or Dockerfile, "
            f"and Python files that import a package. Name the folder that holds the code.{faults}"
        )
    nested = nested_projects(declared, folder)
    roots = [folder.joinpath(*root) for root in tree.roots()]
    roots += [project / "src" if any(project.glob("src/*/__init__.py")) else project for project in nested]
    return Repository(
        folder=folder,
        declared=declared,
        is_installable=is_installable,
        name=name,
        compiled_projects=tuple(filter(_compiles, [folder, *nested])),
        import_roots=tuple(dict.fromkeys(roots)),
        own_modules=modules,
        imports=imports,
        date=_date_of_code(folder),
        _tree=tree,
    )


def _compiles(project: Path) -> bool:
    return any(_COMPILES.search(_source(project / each).text) for each in ("setup.py", "pyproject.toml"))


def _source(path: Path) -> Source:
    return Source.of(path, None if path.is_file() else "")


def _packaging(folder: Path) -> tuple[bool, str | None]:
    """Says whether pip can install the folder, and under which name. A broken file is already among the unread."""
    script, config = _source(folder / "setup.py"), _source(folder / "setup.cfg")
    is_installable, name = bool(re.search(r"\b(?:setuptools|distutils|skbuild)\b", script.text)), None
    with suppress(BadInput, AttributeError, TypeError, SyntaxError):
        settings = parse_toml(_source(folder / "pyproject.toml"))
        tools = settings.get("tool", {})
        if tools.get("poetry", {}).get("package-mode") is False or tools.get("uv", {}).get("package") is False:
            return False, None
        is_installable |= "project" in settings or "build-system" in settings
        name = settings.get("project", {}).get("name") or tools.get("poetry", {}).get("name")
        name = (
            name or parse_config(config.text, config.path).get("metadata", "name", fallback=None) or script_name(script)
        )
    return is_installable, canonicalize_name(name) if isinstance(name, str) else None


def _date_of_code(folder: Path) -> datetime.date | None:
    if not shutil.which("git"):
        return None
    # Unlike `log`, `rev-list` runs no pager or signature checker. With no protocol, a partial clone fetches nothing.
    variables = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    variables |= {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1"}
    command = ["git", "--no-pager", "-c", "core.fsmonitor=", "rev-list", "-1", "--format=%ci", "HEAD", "--", *_CODE]
    found = re.search(r"^\d{4}-\d\d-\d\d", capture(command, variables, folder, timeout=60).stdout, re.MULTILINE)
    return datetime.date.fromisoformat(found[0]) if found else None
