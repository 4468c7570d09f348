"""Reads a requirements file, a project's settings or a lock as what it is."""

import os
import re
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path

from torchfarm.advice.repository import conda_files, lock_files, pip_files, project_files
from torchfarm.advice.repository.declarations import Collector, Declaration, Declared, Source
from torchfarm.support.errors import BadInput

__all__ = ["Declaration", "Declared", "read_declared", "read_declared_text", "read_into"]

Reader = Callable[[Source, Collector], None]

_COMMENTS = r"(?:[ \t]*+(?:#.*+)?\n)*+"
_TOML = r"\[[\w.\[\]\"-]+\]|[\w-]+ ="
_KINDS: list[tuple[Reader, str, str, str]] = [
    # The reader, the file's usual names, how such a file starts, and a line that it has.
    (lock_files.read_toml_lock, "uv.lock poetry.lock pylock*.toml", _TOML, r"\[\[packages?\]\]"),
    (lock_files.read_pipfile_lock, "Pipfile.lock", r"\{", r'.{0,20}"_meta": *\{'),
    (project_files.read_pipfile, "Pipfile", _TOML, r"\[packages\]"),
    (project_files.read_pyproject, "pyproject.toml", _TOML, r"\[(?:project\]|tool\.poetry|tool\.uv|build-system\])"),
    (project_files.read_setup_config, "setup.cfg", _TOML, r"\[options\]"),
    (
        project_files.read_setup_script,
        "setup.py",
        r"import |from |r?[\"']",
        r"(?:from|import) (?:setuptools|distutils)(?s:.*?)\bsetup\(",
    ),
    (
        conda_files.read_environment,
        "environment*.y*ml",
        r"---|(?:name|channels|dependencies|prefix):",
        r"dependencies:\s*(?:[-\[#])",
    ),
    (conda_files.read_export, "", r"[\w.-]+=[^=\s]+=[\w.]+\n", ""),
]


def read_declared(path: Path) -> Declared | None:
    """Reads what a file declares, with places relative to its folder. Returns None for other text, such as a log."""
    return _read(Source.of(path))


def read_declared_text(text: str) -> Declared | None:
    """Reads standard input. The files that it names are looked for in the current folder."""
    return _read(Source.of(Path("standard input"), text))


def _read(source: Source) -> Declared | None:
    into = Collector(Path(os.path.realpath(source.path.parent)))
    return into.declared() if read_into(source, into) else None


def read_into(source: Source, into: Collector) -> bool:
    """Adds what a file declares, and says whether it is of a known kind."""
    reader = _reader_of(source)
    if reader is None:
        return False
    source = Source(source.path.parent.resolve() / source.path.name, source.text)
    place = into.place(source.path, 1)
    try:
        reader(source, into)
    except (AttributeError, KeyError, TypeError) as error:
        raise BadInput(f"{place}: a value in this file is missing or of the wrong type ({error}). Mend it.") from None
    return True


def _reader_of(source: Source) -> Reader | None:
    for reader, _, start, line in _KINDS:
        if re.match(f"{_COMMENTS}(?:{start})", source.text) and re.search(f"^{line}", source.text, re.MULTILINE):
            return reader
    for reader, names, _, _ in _KINDS:
        if any(fnmatch(source.path.name, name) for name in names.split()):
            return reader
    return pip_files.read_pip_file if pip_files.is_requirements_file(source) else None
