"""The entries of `packages`, and `${NAME}` in a matrix's settings."""

import os
import re
import tomllib
from pathlib import Path
from typing import Any

from packaging.dependency_groups import resolve_dependency_groups
from packaging.requirements import InvalidRequirement, Requirement

from torchfarm.support.errors import BadInput, suggestion
from torchfarm.support.requirement_files import local_path
from torchfarm.support.secrets.credentials import VARIABLE, note_requirement, note_variables

_LOCAL_PROJECT = re.compile(r"-e (?P<url>file:[^\[]+)(?P<extras>.*)")
_GROUP = re.compile(r"--group[ =]+(?P<name>\S+)")
_FILE_WITH_AN_OPTION = re.compile(r"(?P<option>-[rc]) *(?P<path>.+)")
_BARE_FILE = re.compile(r"[^@ ]+\.(?:txt|in)")
_PROJECT_OR_WHEEL = re.compile(r"(?:-e +)?(?P<path>[./~].*?|[\w-]+/[^@]*?)(?P<extras>\[[\w, .-]*\])?")


def requirement_lines(typed: str, folder: Path) -> list[str]:
    """Turns an entry of `packages` into lines of a requirements file. Raises ValueError with words for the user."""
    text = typed.strip()
    if not text or not text.isprintable():
        raise ValueError("a package is one line of text.")
    group = _GROUP.fullmatch(text)
    lines = _group(group["name"], folder) if group else [_line(text, folder)]
    for line in lines:
        note_requirement(line)
    return lines


def _group(name: str, folder: Path) -> list[str]:
    groups = project_settings(folder).get("dependency-groups")
    if not groups:
        raise ValueError("there is no pyproject.toml with [dependency-groups] beside this file.")
    if name not in groups:
        raise ValueError(f"pyproject.toml has no dependency group '{name}'. {suggestion(name, groups)}")
    try:
        return list(resolve_dependency_groups(groups, name))
    except ExceptionGroup as faults:
        raise ValueError(f"the dependency group '{name}' is faulty ({faults.exceptions[0]}). Mend it.") from None


def _line(text: str, folder: Path) -> str:
    if found := _FILE_WITH_AN_OPTION.fullmatch(text):
        return _file_line(found["option"], found["path"], folder)
    if _BARE_FILE.fullmatch(text):
        return _file_line("-r", text, folder)
    if found := _PROJECT_OR_WHEEL.fullmatch(text):
        if (folder / text).exists():  # the brackets, if any, are part of its name
            return _local_line(text, "", folder)
        return _local_line(found["path"], found["extras"] or "", folder)
    try:
        return str(Requirement(text))
    except InvalidRequirement:
        raise ValueError(f"'{text}' is not a requirement (numpy<2), a path (.[test]) or a file (-r dev.txt).") from None


def _file_line(option: str, typed_path: str, folder: Path) -> str:
    path = folder / typed_path
    if not path.is_file():
        raise ValueError(f"there is no file {typed_path}. Paths are relative to this file.")
    if path.suffix in (".yml", ".yaml", ".toml", ".cfg"):
        raise ValueError(f"{typed_path}: is not a requirements file. List its packages in one, a line each.")
    return f"{option} {path.resolve().as_uri()}"


def _local_line(typed_path: str, extras: str, folder: Path) -> str:
    path = (folder / os.path.expanduser(typed_path)).resolve()
    target = path.as_uri() + extras.replace(" ", "")
    if path.suffix == ".whl" and path.is_file():
        return target
    if (path / "pyproject.toml").is_file() or (path / "setup.py").is_file():
        return f"-e {target}"
    raise ValueError(f"{typed_path} has no pyproject.toml or setup.py. Paths are relative to this file.")


def local_project(line: str) -> tuple[Path | None, str]:
    """Returns the folder that a line of `packages` installs, if it does, and the extras in their brackets."""
    found = _LOCAL_PROJECT.fullmatch(line)
    return (local_path(found["url"]), found["extras"]) if found else (None, "")


def project_settings(folder: Path) -> dict[str, Any]:
    """Returns the contents of a folder's pyproject.toml, if it has one."""
    path = folder / "pyproject.toml"
    if not os.path.exists(path):
        return {}
    try:
        settings = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise BadInput(f"{path}: cannot be read ({error.strerror}). Check it.") from None
    except ValueError as error:
        raise BadInput(f"{path}: cannot be read ({error}). Mend it.") from None
    _check_types(settings, path)
    return settings


def _check_types(settings: dict[str, Any], path: Path) -> None:
    for name in ("project", "build-system", "dependency-groups", "tool"):
        if not isinstance(settings.get(name, {}), dict):
            raise BadInput(f"{path}: `{name}` is not a table. Write it as [{name}].")
    for name in ("name", "version"):
        if not isinstance(settings.get("project", {}).get(name, ""), str):
            raise BadInput(f"{path}: the project's `{name}` is not a string. Put it in quotes.")
    for table, name in (("project", "dependencies"), ("build-system", "requires")):
        if not isinstance(settings.get(table, {}).get(name, []), list):
            raise BadInput(f"{path}: `{name}` in [{table}] is not a list. Put it in brackets.")


def fill_in(text: str) -> str:
    for name in VARIABLE.findall(text):
        if name not in os.environ:
            raise BadInput(f"the matrix uses ${{{name}}}, which is not set. Export it.")
    note_variables(text)
    return VARIABLE.sub(lambda found: os.environ[found[1]], text)


def filled_values(text: str) -> list[str]:
    """Returns the values that `fill_in` puts in, which may well be secret."""
    return [os.environ.get(name, "") for name in VARIABLE.findall(text)]
