"""Which tests a pytest process is to run: those of its session, less what earlier attempts have done."""

from __future__ import annotations

import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Collection, Sequence

import pytest

from torchfarm_cell.runner.job import Session
from torchfarm_cell.runner.records import Record, decode


@dataclass
class Instructions(Record):
    """What the driver tells a pytest process, and each of its xdist workers."""

    session: Session
    folder: str
    """The session's folder, as an absolute path."""
    timeout: float
    memory: float
    finished: list[str] = field(default_factory=list)
    lost_files: list[str] = field(default_factory=list)
    """The files whose import took an earlier attempt down."""

    @staticmethod
    def read(path: str) -> Instructions:
        instructions: Instructions = decode(Path(path).read_text(encoding="utf-8"))
        return instructions

    def relative(self, path: Path) -> Path:
        return Path(os.path.relpath(path, self.folder))

    def suite_of(self, file: Path) -> str:
        """Returns the suite of a relative path. A file that lies in no suite belongs to the first."""
        folders = (folder.as_posix() for folder in (file, *file.parents))
        suites = (self.session.folders[folder] for folder in folders if folder in self.session.folders)
        return next(suites, next(iter(self.session.suites)))


class Selection:
    """A pytest plugin that leaves out the tests which belong to other sessions or have already finished."""

    def __init__(self, instructions: Instructions) -> None:
        self.instructions = instructions
        self.session = instructions.session
        self.ignored = set(map(Path, [*self.session.ignored, *instructions.lost_files]))
        self.on_the_way = {path for file in map(Path, self.session.files) for path in (file, *file.parents)}

    def _is_wanted(self, path: Path) -> bool:
        relative = self.instructions.relative(path)
        return relative not in self.ignored and (relative in self.on_the_way or not self.session.only_its_files)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Drops unwanted paths from the arguments, since pytest asks no hook whether to ignore those."""
        arguments = session.config.args
        if self.session.paths and not session.config.getoption("file_or_dir"):
            arguments[:] = self.session.paths  # below the folder of its settings, pytest ignores `testpaths`
        paths = [Path(argument.partition("::")[0]).absolute() for argument in arguments]
        arguments[:] = [each for each, path in zip(arguments, paths) if self._is_wanted(path) or not path.exists()]

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path.name == "__init__.py":  # pytest 7 finds a package by it
            return None
        if not self._is_wanted(collection_path):
            return True
        suite = self.instructions.suite_of(self.instructions.relative(collection_path))
        return True if suite not in self.session.suites and not collection_path.is_dir() else None

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        if self.session.only_its_files:  # not the doctests of an __init__.py on the way
            items[:] = [item for item in items if item.path.name != "__init__.py" or self._is_wanted(item.path)]
        left = set(remaining([item.nodeid for item in items], self.instructions.finished))
        items[:] = [item for item in items if item.nodeid in left]


def remaining(collected: Sequence[str], finished: Collection[str]) -> list[str]:
    """Returns the tests that have not finished.

    Random parameters give a test new ids in each session, so a finished id that is gone stands for a new one.
    """
    done = set(finished)
    gone = Counter(map(_function, done.difference(collected)))
    left = []
    for test in (each for each in collected if each not in done):
        if gone[_function(test)]:
            gone[_function(test)] -= 1
        else:
            left.append(test)
    return left


def _function(test: str) -> str:
    return test.partition("[")[0]
