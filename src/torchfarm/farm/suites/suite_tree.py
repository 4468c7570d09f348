"""The suite folders under one pytest root, and the copy of the project in which they run."""

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.suite_file import is_a_suite_file, read_knowledge
from torchfarm.farm.suites.project_files import ProjectFiles
from torchfarm.farm.suites.pytest_config import CONFIG_FILES, is_a_test_file, settings_in, test_file_patterns, words_of
from torchfarm.farm.suites.records import PytestRoot, Sources, Suite, TestFile
from torchfarm.farm.suites.repository import clone, repository_of, up_to_repository
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest
from torchfarm.support.grouping import grouped
from torchfarm.support.secrets.credentials import note_arguments

_LOADED_ON_THE_WAY = ("conftest.py", "__init__.py")


class SuiteTree:
    """The suites that share a pytest root, with a copy of their project.

    pytest runs in `top`. `roots` are the entries of `suites` below it, and `copy` is made at once.
    """

    def __init__(self, top: Path, roots: list[Path], sources: Sources, copy: Path) -> None:
        self.top = top
        self.roots = roots
        self.copy = copy
        self.is_built_in = top.is_relative_to(bundled.SUITES)
        self.has_session = sources.isolation == "session" and not self.is_built_in
        upward = [top] if self.is_built_in else up_to_repository(top)
        self.rootdir = next((folder for folder in upward if settings_in(folder) is not None), top)
        self.settings = settings_in(self.rootdir)
        note_arguments(words_of(self.settings, "addopts"))

        project = sources.project if top.is_relative_to(sources.project) and not self.is_built_in else top
        repository = None if self.is_built_in else repository_of(project)
        seen = [top] if self.is_built_in else [project, *sources.extra, *self._read_above(project)]
        self.base = Path(os.path.commonpath([*seen, repository or project]))
        self.files = ProjectFiles(seen, roots, sources.left_out)
        self.in_suites = self._collected([*self.files.sizes, *self.files.links])
        self.folders = self._find_test_files()
        self.untested = self._find_untested()

        self.states = self.files.copy(self.base, copy)
        self.matrix_files = [path for path in self.states if path == sources.matrix_file]
        # Without settings, pytest would look further up, into this machine's folders.
        added = [self._copy_of(top) / "pytest.ini"] if self.settings is None else []
        for path in added:
            path.write_text("[pytest]\n", "ascii")
        if repository:
            self.states[repository / ".git"] = clone(repository, self._copy_of(repository), added)

    def suites(self, names: dict[Path, str], runner_digest: str) -> Iterable[Suite]:
        owners = {path: folder for path in self.states if (folder := self._owner(path))}
        shared = self._digest(path for path in self.states if path not in owners and path not in self.matrix_files)
        # A user's test may list the other suites' files, and may read them. A built-in one does neither.
        listing = [] if self.is_built_in else [str(path.relative_to(self.base)) for path in owners]
        context = digest(runner_digest, self.has_session, shared, listing, self._place(self.top).partition("/")[2])
        all_tests = digest(context, self._digest(owners))
        whole = digest(all_tests, self._digest(self.matrix_files))
        for folder, paths in self.folders.items():
            files = list(map(self._test_file, paths))
            knowledge = _knowledge(folder, files)
            session = self.copy.name if self.has_session and not (knowledge and knowledge.gate) else None
            own_files = (path for path, owner in owners.items() if owner == folder)
            own = all_tests if session else digest(context, self._digest(own_files))
            yield Suite(
                names[folder], files, knowledge, own if self.is_built_in else whole, own, self.is_built_in, session
            )

    def pytest_root(self, names: dict[Path, str]) -> PytestRoot:
        # A root's own suite is for doctests that lie in no folder of test files.
        folders = {self._place(root): names[_within(root, self.folders)[0]] for root in self.roots}
        folders |= {self._place(folder): names[folder] for folder in self.folders}
        files = {self._place(path): names[folder] for folder, paths in self.folders.items() for path in paths}
        paths = [root.relative_to(self.top).as_posix() for root in self.roots]
        matrix_files = list(map(self._place, self.matrix_files))
        return PytestRoot(self.copy.name, self._place(self.top), paths, folders, files, matrix_files)

    def _read_above(self, project: Path) -> list[Path]:
        """Lists the files that pytest reads above the project: its settings, and what it loads on its way down."""
        above = _within(self.rootdir, project.parents)
        files = [folder / name for folder in above for name in (*CONFIG_FILES, *_LOADED_ON_THE_WAY)]
        return list(filter(Path.is_file, files))

    def _copy_of(self, path: Path) -> Path:
        return self.copy / path.relative_to(self.base)

    def _place(self, path: Path) -> str:
        """Returns the path of a file's copy, relative to the snapshot."""
        return self._copy_of(path).relative_to(self.copy.parent).as_posix()

    def _digest(self, paths: Iterable[Path]) -> str:
        return digest([(str(path.relative_to(self.base)), self.states[path]) for path in paths])

    def _owner(self, path: Path) -> Path | None:
        """Returns the folder of the one suite that a file belongs to, or None if all suites share the file."""
        if self.is_built_in:
            return next((folder for folder in path.parents if folder in self.folders or folder in self.untested), None)
        return path.parent if path in self.folders.get(path.parent, ()) else None

    def _find_test_files(self) -> dict[Path, list[Path]]:
        """Returns the test files by folder. Each folder is a suite."""
        patterns = test_file_patterns(self.settings)
        files = [path for path in sorted(self.in_suites) if is_a_test_file(path, patterns) and path.is_file()]
        folders = grouped(files, lambda path: path.parent)
        for root in self.roots:
            if _within(root, folders):
                continue
            if not _within(root, self.in_suites):
                raise BadInput(f"{root}: holds no test files ({', '.join(patterns)}). Check `suites` in the matrix.")
            folders[root] = []  # its files may be doctests, or a plugin's
        return folders

    def _find_untested(self) -> dict[Path, Knowledge]:
        """The folders whose suite.yaml gives a failure's signatures, with no test beside or below it."""
        untested = {}
        for path in self.in_suites:
            if not is_a_suite_file(path) or _within(path.parent, self.folders):
                continue
            knowledge = read_knowledge(path)
            if not knowledge.signatures:
                continue
            if not knowledge.source:
                raise BadInput(f"{path}: has no test, so it needs a `source`. Give the URL of a report, or add a test.")
            untested[path.parent] = knowledge.model_copy(update={"has_test": False})
        return untested

    def _collected(self, paths: list[Path]) -> list[Path]:
        """Keeps the paths that pytest would look at: those not hidden, in a root or in the project's `testpaths`."""
        patterns = words_of(self.settings, "testpaths") if self.roots == [self.rootdir] else []
        named = [self.top / name for each in patterns for name in glob.glob(each, root_dir=self.top, recursive=True)]
        starts = [path for path in named if ".." not in path.parts] or self.roots
        return [path for path in paths if any(_is_visible(path, start) for start in starts)]

    def _test_file(self, path: Path) -> TestFile:
        root = next(root for root in self.roots if path.is_relative_to(root))
        files = [folder / name for folder in _within(self.rootdir, path.parents[::-1]) for name in _LOADED_ON_THE_WAY]
        # The built-in conftest only makes the runner importable.
        loaded = [
            self._copy_of(file) for file in files if file in self.states and file != bundled.SUITES / "conftest.py"
        ]
        return TestFile(self._place(path), root.relative_to(self.top).as_posix(), self._copy_of(path), loaded)


def _within(folder: Path, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_relative_to(folder)]


def _is_visible(path: Path, start: Path) -> bool:
    return path.is_relative_to(start) and not any(part.startswith(".") for part in path.relative_to(start).parts)


def _knowledge(folder: Path, files: list[TestFile]) -> Knowledge | None:
    """What the folder's suite.yaml says, with the source of its repros and fixes."""
    path = folder / "suite.yaml"
    if not path.exists():
        return None
    knowledge = read_knowledge(path)
    tests = [test for file in files for test in file.tests.items()]
    code = {name: source for name, source in tests if name.startswith(("test_repro", "test_fix"))}
    if not knowledge.signatures and any(name.startswith("test_repro") for name in code):
        raise BadInput(f"{path}: has no `signatures`, so its repro could never match. Add the error.")
    return knowledge.model_copy(update={"code": code})
