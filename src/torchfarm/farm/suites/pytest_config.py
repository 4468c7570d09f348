"""Finds a project's pytest settings."""

import configparser
import shlex
import tomllib
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from torchfarm.support.errors import BadInput

# In pytest's order, each with the sections that make it pytest's. None: the file is pytest's even when empty.
CONFIG_FILES: dict[str, str | None] = {
    "pytest.toml": None,
    ".pytest.toml": None,
    "pytest.ini": None,
    ".pytest.ini": None,
    "pyproject.toml": "pytest",
    "tox.ini": "pytest",
    "setup.cfg": "tool:pytest",
}
_DEFAULT_PATTERNS = ("test_*.py", "*_test.py")


def settings_in(folder: Path) -> dict[str, Any] | None:
    """Returns the pytest settings in a folder, or None if no file there has any."""
    for name, section in CONFIG_FILES.items():
        path = folder / name
        if path.is_file() and (section in (sections := _sections(path)) or section is None):
            return _checked(sections.get(section or "pytest", {}), path)
    return None


def _checked(section: Any, path: Path) -> dict[str, Any]:
    try:
        settings = dict(section.get("ini_options", section))
    except (AttributeError, TypeError, ValueError):
        raise BadInput(f"{path}: pytest's settings are not a table. Mend them.") from None
    patterns = settings.get("python_files", "")
    listed = patterns if isinstance(patterns, list) else [patterns]
    if not all(isinstance(pattern, str) for pattern in listed):
        raise BadInput(f'{path}: `python_files` is not a list of patterns, such as ["test_*.py"]. Mend it.')
    return settings


def is_a_test_file(path: Path, patterns: list[str]) -> bool:
    """Matches a path as pytest does: a `*` in a pattern that names a folder reaches into the folders below."""
    for pattern in patterns:
        text = str(path.absolute()) if "/" in pattern else path.name
        if fnmatch(f"/{text}", f"*/{pattern}"):
            return path.suffix == ".py"
    return False


def words_of(settings: dict[str, Any] | None, key: str) -> list[str]:
    """Returns a setting's words. It is a list in TOML, and elsewhere a line that pytest splits as a shell does."""
    value = (settings or {}).get(key, [])
    try:
        return list(map(str, value)) if isinstance(value, list) else shlex.split(str(value))
    except ValueError:  # pytest will say what is wrong with its quotes
        return str(value).split()


def test_file_patterns(settings: dict[str, Any] | None) -> list[str]:
    return words_of(settings, "python_files") or list(_DEFAULT_PATTERNS)


def _sections(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        if path.name == "pyproject.toml":
            return dict(tomllib.loads(text).get("tool", {}))
        if path.suffix == ".toml":
            return tomllib.loads(text)
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return dict(parser)
    except (OSError, TypeError, ValueError, configparser.Error) as error:
        raise BadInput(f"{path}: cannot be read ({str(error).splitlines()[0]}). Mend it.") from None
