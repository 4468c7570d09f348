"""Tells when uv failed for one of the user's own files, and says which line of which."""

import os
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from torchfarm.farm.matrix.requirement_files import lines_of_files
from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.support.errors import BadInput
from torchfarm.support.requirement_files import bad_line
from torchfarm.support.secrets.credentials import VARIABLE

_BAD_SYNTAX = re.compile(
    r"^error: (?!Error parsing included)(?P<words>.*?)(?: in `[^`]+`|: \S.*(?:wanted|constraints)\.txt:\d)"
    r"(?: at position \d+\n\s*cause: (?P<cause>.*))?",
    re.M,
)
_NO_CONSTRAINT = re.compile(r"^error: (\w+ requirements are not allowed as constraints)", re.M)
# Each pattern's group is the path.
_ABOUT_A_PATH = {
    r"(?:Distribution not found at: |File not found: `)([^`\n]+)": "there is no such file or folder",
    r"failed to read from file `([^`]+)`": "that file cannot be read",
    r"`([^`]+)` does not appear to be a Python project": "that folder has no pyproject.toml or setup.py",
    r"The wheel filename `([^`]+)` is invalid": "that is not a wheel's name, which has its version and tags",
    r"Failed to (?:read|build) `\S+ @ (file:[^`]+\.(?:whl|zip|gz|tgz))`(?s:.*)Failed to (?:extract|read from zip)": (
        "that file is no whole archive, as when it is cut short or a pointer of Git LFS"
    ),
    r"does not match `\S+` in the distribution filename: (\S+)": "that wheel is another package's",
    r"Failed to read `\S+ @ (file:[^`]+\.whl)`(?s:.*)(?:METADATA|wheel is invalid)": (
        "that wheel lacks a part of its metadata"
    ),
}
_TWO_LINKS = re.compile(r"Requirements contain conflicting URLs for package `([^`]+)`")
_MISSING_DISTRIBUTION = re.compile(r"^error: Distribution not found at: (.*)", re.M)
_EDITABLE_RELEASE = re.compile(r"-e +[\w.-]+ *[=<>!~]")
_THE_MACHINES_FAULT = re.compile(r"No space left|Disk quota|File too large|Read-only file|Too many open|Cannot alloc")
_AROUND_A_PATH = re.compile(r"^(?:-[erc] *|[\w.-]+ *@ *)?(?:file://)?|\[[\w, .-]*\]$")
"""A pattern for what surrounds a path in a line: an option or `name @`, the scheme, and extras."""


class _RequirementLine(NamedTuple):
    place: str
    text: str


def fault_in_files(log: str, packages: list[str], folder: Path) -> BadInput | None:
    """Finds the line of the user's at fault in the log of a uv that failed to resolve `packages` in `folder`."""
    if _THE_MACHINES_FAULT.search(log):
        return None
    entries = [unquote(entry.replace(folder.as_uri(), ".")) for entry in packages]
    lines = [_RequirementLine("`packages` in the matrix", entry) for entry in entries]
    lines += [_RequirementLine(line.place, line.text) for line in lines_of_files(packages)]
    return (
        _unset_variable(log, lines)
        or _editable_release(log, lines)
        or _syntax_error(log, packages)
        or _bad_path(log, lines, folder)
        or _two_links(log)
        or _missing_dependency_of_a_project(log, folder)
        or _broken_pyproject(log, lines, folder)
    )


def _syntax_error(log: str, packages: list[str]) -> BadInput | None:
    """Finds the line that uv could not parse by its text, since uv names only our copy of the files."""
    if found := _NO_CONSTRAINT.search(log):
        return BadInput(f"{found[1]}. Include their file with -r, not -c.")
    found = _BAD_SYNTAX.search(log)
    if not found or "build backend" in log:
        return None
    words = found["cause"] or found["words"]
    quoted = {text.strip() for text in log.splitlines()}
    for line in lines_of_files(packages):
        if line.text in quoted or (line.target and line.target in quoted):
            return bad_line(line.place, line.text, words)
    return BadInput(f"uv refuses a line of the requirements files: {words}. Mend that line.")


def _unset_variable(log: str, lines: list[_RequirementLine]) -> BadInput | None:
    for line in lines:
        for name in VARIABLE.findall(line.text):
            # uv quotes the name, perhaps after an escaped brace, or a server refuses it as a login.
            if name not in os.environ and re.search(rf"\b(7B)?{name}\b|\b40[13] ", log):
                return BadInput(f"{line.place}: uses ${{{name}}}, which is not set. Export it.")
    return None


def _bad_path(log: str, lines: list[_RequirementLine], folder: Path) -> BadInput | None:
    for pattern, words in _ABOUT_A_PATH.items():
        found = re.search(pattern, log)
        if found and (line := _line_about(unquote(found[1]), lines, folder)):
            return bad_line(line.place, line.text, words)
    return None


def _two_links(log: str) -> BadInput | None:
    if found := _TWO_LINKS.search(log):
        return BadInput(f"`packages` in the matrix leads to two different files or links for {found[1]}. Keep one.")
    return None


def _editable_release(log: str, lines: list[_RequirementLine]) -> BadInput | None:
    if "cannot be editable" in log:
        for line in lines:
            if _EDITABLE_RELEASE.match(line.text):
                return bad_line(line.place, line.text, "only a folder can be editable")
    return None


def _missing_dependency_of_a_project(log: str, folder: Path) -> BadInput | None:
    if found := _MISSING_DISTRIBUTION.search(log):
        path = _path_in(unquote(found[1]), folder)
        return BadInput(f"a local project requires {path}, which is missing. Mend that.")
    return None


def _broken_pyproject(log: str, lines: list[_RequirementLine], folder: Path) -> BadInput | None:
    if "TOML parse error" in log:
        for line in lines:
            try:
                project_settings(_path_in(line.text, folder))
            except BadInput as error:
                return error
    return None


def _line_about(path: str, lines: list[_RequirementLine], folder: Path) -> _RequirementLine | None:
    target = _path_in(path, folder)
    exact = [line for line in lines if _path_in(line.text, folder) == target]
    by_name = [line for line in lines if target.name in line.text]
    return next(iter(exact or by_name), None)


def _path_in(line: str, folder: Path) -> Path:
    written = _AROUND_A_PATH.sub("", line)
    return Path(os.path.normpath(folder / written))
