"""Finds the folders that hold a project's tests, and passes over those that only help them."""

import glob
import re
from pathlib import Path
from typing import Any

from torchfarm.farm.source_files import source_files
from torchfarm.farm.suites.pytest_config import is_a_test_file, settings_in, test_file_patterns

_USUAL_NAME = re.compile("tests|test")
_LIKELY_NAME = re.compile(".*test.*")
_TOP = Path()
_DEFINES_A_TEST = re.compile(rb"^(async )?def test|^class Test|^class \w+\(.*Test", re.MULTILINE)


def suite_folders(project: Path) -> list[str]:
    """Finds the test folders, relative to the project. pytest's `testpaths` decide, where it has them."""
    settings = settings_in(project) or {}
    named = _named_as_tests(project, settings)
    with_tests = _with_tests(project, named)
    # The surest sign first.
    folders = (
        _from_testpaths(project, settings, named)
        or _folders_called(_USUAL_NAME, project, with_tests)
        or _folders_called(_LIKELY_NAME, project, with_tests)
        or _folders_called(_USUAL_NAME, project, named)
    )
    if not folders and any(path.parent == _TOP for path in with_tests):
        folders = {_TOP}
    return sorted(map(str, folders))


def left_out(project: Path, folders: list[str]) -> list[str]:
    """What a bare `pytest` would collect outside these folders."""
    settings = settings_in(project) or {}
    if testpaths := _testpaths(project, settings):
        collected = [path for path in testpaths if (project / path).is_file()]
    else:
        collected = _with_tests(project, _named_as_tests(project, settings))
    outside = [str(path) for path in collected if not any(map(path.is_relative_to, folders))]
    if _has_doctests(settings) and not testpaths and "." not in folders:
        return ["doctests", *outside]
    return outside


def _named_as_tests(project: Path, settings: dict[str, Any]) -> list[Path]:
    patterns = test_file_patterns(settings)
    named = [path.relative_to(project) for path in source_files(project) if is_a_test_file(path, patterns)]
    return [path for path in named if not str(path).startswith(".")]


def _with_tests(project: Path, files: list[Path]) -> list[Path]:
    return [path for path in files if _DEFINES_A_TEST.search((project / path).read_bytes())]


def _has_doctests(settings: dict[str, Any]) -> bool:
    return "--doctest" in str(settings.get("addopts", ""))


def _testpaths(project: Path, settings: dict[str, Any]) -> list[Path]:
    patterns = settings.get("testpaths", [])
    if not isinstance(patterns, list):
        patterns = str(patterns).split()
    return [Path(name) for pattern in patterns for name in glob.glob(str(pattern), root_dir=project, recursive=True)]


def _from_testpaths(project: Path, settings: dict[str, Any], test_files: list[Path]) -> set[Path]:
    folders = set()
    for path in _testpaths(project, settings):
        has_tests = any(file.is_relative_to(path) for file in test_files)
        if (project / path).is_dir() and (has_tests or _has_doctests(settings)):
            folders.add(path)
    return folders


def _folders_called(name: re.Pattern[str], project: Path, test_files: list[Path]) -> set[Path]:
    """Finds the test folders with such a name at the top, or else inside the project's packages."""
    folders = set()
    for path in test_files:
        above = [folder for folder in path.parents if name.fullmatch(folder.name)]
        if above:
            folders.add(above[-1])  # the outermost
    if at_top := {folder for folder in folders if folder.parent == _TOP}:
        return at_top
    return {folder for folder in folders if (project / folder.parent / "__init__.py").exists()}
