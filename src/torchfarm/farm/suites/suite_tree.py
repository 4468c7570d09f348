"""The suite folders under one pytest root: the files that they need, and which can change each one's outcome."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.suite_file import read_knowledge
from torchfarm.farm.matrix.records import Isolation
from torchfarm.farm.source_files import source_files, tracked_by_git
from torchfarm.farm.suites import file_facts
from torchfarm.farm.suites.pytest_config import CONFIG_FILES, is_a_test_file, settings_in, test_file_patterns
from torchfarm.farm.suites.records import PytestRoot, Suite, TestFile
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput

_SMALL_BYTES = 1_000_000
_ALL_SMALL_BYTES = 50_000_000
_SETTINGS = (*CONFIG_FILES, ".coveragerc")
_NOT_DATA = re.compile(r"^(\.git|docs?/|noxfile\.py$)|(^|/)matrix[^/]*\.ya?ml$|\.(md|rst)$")


class SuiteTree:
    """pytest runs in `top`. `roots` are the entries of `suites` below it, and `name` is the folder of its copy."""

    def __init__(self, top: Path, roots: list[Path], extra: Sequence[Path], name: str, isolation: Isolation) -> None:
        self.top = top
        self.roots = roots
        self.name = name
        self.is_built_in = top.is_relative_to(bundled.SUITES)
        self.has_session = isolation == "session" and not self.is_built_in
        if self.is_built_in:
            extra = []
        self.base = Path(os.path.commonpath([top, *extra]))
        self.settings = settings_in(top)
        self.files = self._find_files(extra)
        self.folders = self._find_test_files()
        self.untested = self._find_untested()

    def place(self, path: Path) -> Path:
        """Where its copy lies in the snapshot."""
        return self.name / path.relative_to(self.base)

    def suite(self, folder: Path, name: str, suite_digest: str) -> Suite:
        files = [self._test_file(path) for path in self.folders[folder]]
        suite = Suite(name, files, _knowledge(folder, files), suite_digest, self.is_built_in)
        if self.has_session and not suite.is_gate:
            return replace(suite, session=self.name)
        return suite

    def pytest_root(self, names: dict[Path, str]) -> PytestRoot:
        folders = {}
        for root in self.roots:  # for doctests that lie in no folder of test files
            first = _within(root, self.folders)[0]
            folders[str(self.place(root))] = names[first]
        for folder in self.folders:
            folders[str(self.place(folder))] = names[folder]
        paths = [str(root.relative_to(self.top)) for root in self.roots]
        return PytestRoot(self.name, str(self.place(self.top)), paths, folders)

    def own_and_shared_files(self) -> tuple[dict[Path, list[Path]], list[Path]]:
        """Each suite's own files, by its folder, and those that can change the outcome of any suite."""
        owners = {path: self._owner(path) for path in self.files}
        used_elsewhere = self._modules_used_elsewhere(owners)
        own: dict[Path, list[Path]] = {folder: [] for folder in self.folders}
        shared = []
        for path, owner in owners.items():
            if path.name == "suite.yaml" and path.parent in self.untested:
                continue
            if owner is None or path in used_elsewhere:
                shared.append(path)
            else:
                own[owner].append(path)
        return own, shared

    def _find_files(self, extra: Sequence[Path]) -> list[Path]:
        files = set()
        if self.top not in self.roots:
            files.update(_project_files(self.top))
        for path in [*self.roots, *extra]:
            if path.is_dir():
                files.update(source_files(path))
            else:
                files.add(path)
        return sorted(files)

    def _find_test_files(self) -> dict[Path, list[Path]]:
        """By folder. Each folder is a suite."""
        patterns = test_file_patterns(self.settings)
        folders: dict[Path, list[Path]] = {}
        for path in self.files:
            if is_a_test_file(path, patterns) and self._is_collected(path):
                folders.setdefault(path.parent, []).append(path)
        for root in self.roots:
            if _within(root, folders):
                continue
            may_hold_doctests = self.has_session and _within(root, self.files)
            if not may_hold_doctests:
                raise BadInput(f"{root}: holds no test files ({', '.join(patterns)}). Check `suites` in the matrix.")
            folders[root] = []
        return folders

    def _find_untested(self) -> dict[Path, Knowledge]:
        """The folders whose suite.yaml gives a failure's signatures, with no test beside or below it."""
        untested = {}
        for path in self.files:
            if path.name != "suite.yaml" or not self._is_collected(path):
                continue
            if any(folder.is_relative_to(path.parent) for folder in self.folders):
                continue
            knowledge = read_knowledge(path)
            if not knowledge.signatures:
                continue
            if not knowledge.source:
                raise BadInput(f"{path}: has no test, so it needs a `source`. Give the URL of a report, or add a test.")
            untested[path.parent] = knowledge.model_copy(update={"has_test": False})
        return untested

    def _is_collected(self, path: Path) -> bool:
        """Whether pytest would look at it: it lies in a root, and in no hidden folder there."""
        return any(path.is_relative_to(root) and not _is_hidden(path.relative_to(root)) for root in self.roots)

    def _test_file(self, path: Path) -> TestFile:
        root = next(root for root in self.roots if path.is_relative_to(root))
        return TestFile(
            path=str(self.place(path)),
            root=str(root.relative_to(self.top)),
            preload=file_facts.preloads(path, self._loaded_before(path)),
            tests=file_facts.tests_in(path),
        )

    def _loaded_before(self, path: Path) -> list[Path]:
        """The files that pytest imports on its way down to a test file."""
        files = []
        for folder in _within(self.top, reversed(path.parents)):
            files += [folder / "conftest.py", folder / "__init__.py"]
        # The built-in conftest only makes the runner importable.
        return [file for file in files if file.exists() and file != bundled.SUITES / "conftest.py"]

    def _owner(self, path: Path) -> Path | None:
        """The folder of the one suite that a file belongs to, going by where it lies."""
        suites_above = [folder for folder in path.parents if folder in self.folders]
        if not suites_above or self.has_session:
            return None
        folder = suites_above[0]
        if path in self.folders[folder] or path == folder / "suite.yaml":
            return folder
        if not self.is_built_in:  # a user's test may read any file
            return None
        if any(folder in other.parents for other in self.folders):  # the suites below it may read it too
            return None
        return folder

    def _modules_used_elsewhere(self, owners: dict[Path, Path | None]) -> set[Path]:
        """Those that a file outside their suite imports, or names in a string."""
        modules = [path for path in self.files if path.suffix == ".py"]
        # For each word, the owners of the files that use it.
        imported_by: defaultdict[str, set[Path | None]] = defaultdict(set)
        named_by: defaultdict[str, set[Path | None]] = defaultdict(set)
        for path in modules:
            for word in file_facts.imported_words(path):
                imported_by[word].add(owners[path])
            if self._is_collected(path) and not self.is_built_in:
                for word in file_facts.words_in_paths(path):
                    named_by[word].add(owners[path])

        used_elsewhere = set()
        for path in modules:
            name = path.parent.name if path.name == "__init__.py" else path.stem
            users = imported_by[name] | named_by[name] | named_by[path.parent.name]
            if users - {owners[path]}:
                used_elsewhere.add(path)
        return used_elsewhere


def _within(folder: Path, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if path.is_relative_to(folder)]


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def _project_files(top: Path) -> list[Path]:
    """What tests may load from the project: code, settings, and small data. Any change to it reruns them."""
    files = source_files(top)
    code = [path for path in files if path.suffix == ".py" and path.name != "noxfile.py"]
    settings = [path for path in files if path.name in _SETTINGS]
    return [*code, *settings, *_small_data(top, files)]


def _small_data(top: Path, files: list[Path]) -> list[Path]:
    """None at all if together it is too much."""
    is_an_sdist = (top / "PKG-INFO").exists()
    tracked = set(files) if is_an_sdist else tracked_by_git(top)
    sizes = {}
    for path in files:
        if path not in tracked or _NOT_DATA.search(str(path.relative_to(top))):
            continue
        size = path.stat().st_size
        if size <= _SMALL_BYTES:
            sizes[path] = size
    if sum(sizes.values()) > _ALL_SMALL_BYTES:
        return []
    return list(sizes)


def _knowledge(folder: Path, files: list[TestFile]) -> Knowledge | None:
    """What the folder's suite.yaml says, with the source of its repros and fixes."""
    path = folder / "suite.yaml"
    if not path.exists():
        return None
    knowledge = read_knowledge(path)
    code = {}
    for file in files:
        for name, source in file.tests.items():
            if name.startswith(("test_repro", "test_fix")):
                code[name] = source
    if not knowledge.signatures and any(name.startswith("test_repro") for name in code):
        raise BadInput(f"{path}: has no `signatures`, so its repro could never match. Add the error.")
    return knowledge.model_copy(update={"code": code})
