"""Finds the suites, and takes a snapshot of their files, so that edits during a run cannot reach it."""

import os
import shutil
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from torchfarm.facts.suite_file import read_knowledge
from torchfarm.farm.matrix.records import Isolation
from torchfarm.farm.suites.pytest_config import settings_in
from torchfarm.farm.suites.records import Catalog, PytestRoot
from torchfarm.farm.suites.suite_tree import SuiteTree
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest, file_digest
from torchfarm.support.units import show_size

MAX_BYTES = 500_000_000
RUNNER = "runner"
"""The folder of the snapshot that holds the code that runs in a cell."""
_RUNNER_SUFFIXES = (".py", ".c", ".h", ".ini")


def take_simulating_catalog(
    roots: Sequence[Path], project: Path, extra: Sequence[Path], snapshot: Path, isolation: Isolation = "test"
) -> Catalog:
    """Suites without a gate get ours, or tests that never touch the GPU would vouch for one that torch cannot use."""
    has_a_gate = any(_holds_a_gate(root) for root in roots)
    if not has_a_gate:
        roots = [*roots, bundled.GATE]
    catalog = take_catalog(roots, project, extra, snapshot, isolation)
    gates = {name: suite for name, suite in catalog.suites.items() if suite.is_gate}
    if not has_a_gate:
        del catalog.suites[bundled.GATE.name]
    return replace(catalog, gates=gates)


def take_catalog(
    roots: Sequence[Path], project: Path, extra: Sequence[Path], snapshot: Path, isolation: Isolation = "test"
) -> Catalog:
    """`extra` names files outside the suites that tests read."""
    trees = _trees(roots, project, extra, isolation)
    runner = _runner_files()
    sources = dict(runner)
    for tree in trees:
        sources |= {tree.place(path): path for path in tree.files}
    size = _total_size(sources.values())
    copies = _Snapshot(snapshot, sources)

    names = _suite_names(trees)
    suites = {}
    untested = {}
    for tree in trees:
        if tree.settings is None:  # or pytest would look further up, into this machine's folders
            (snapshot / tree.place(tree.top) / "pytest.ini").write_text("[pytest]\n")
        own, shared = tree.own_and_shared_files()
        shared_digest = digest(copies.states([*runner.values(), *shared]), tree.has_session)
        for folder in tree.folders:
            suite_digest = digest(shared_digest, copies.states(own[folder]))
            suites[names[folder]] = tree.suite(folder, names[folder], suite_digest)
        for folder, knowledge in tree.untested.items():
            untested[names[folder]] = knowledge
    runner_digest = digest(copies.states(runner.values()))
    return Catalog(snapshot, size, suites, _pytest_roots(trees, names), runner_digest, untested=untested)


class _Snapshot:
    """Copies files into a folder, and remembers what of each could change an outcome."""

    def __init__(self, folder: Path, sources: dict[Path, Path]) -> None:
        """`sources` has the file to copy to each place in the folder."""
        self._states: dict[Path, object] = {}
        for place, source in sources.items():
            copy = folder / place
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, copy)
            name = place.parts[1:]  # without its tree's number, which changes when another is added
            is_executable = os.access(copy, os.X_OK)  # a test may run a script
            self._states[source] = (name, (file_digest(copy), is_executable))
        (folder / "tmp").mkdir()

    def states(self, sources: Iterable[Path]) -> list[object]:
        return [self._states[source] for source in sources]


def _holds_a_gate(root: Path) -> bool:
    return any(read_knowledge(path).gate for path in root.rglob("suite.yaml"))


def _trees(roots: Sequence[Path], project: Path, extra: Sequence[Path], isolation: Isolation) -> list[SuiteTree]:
    roots_by_top: dict[Path, list[Path]] = {}
    for root in roots:
        roots_by_top.setdefault(_top_of(root, project), []).append(root)
    trees = []
    for number, top in enumerate(roots_by_top, 1):
        trees.append(SuiteTree(top, roots_by_top[top], extra, f"tests-{number}", isolation))
    return trees


def _top_of(root: Path, project: Path) -> Path:
    """The nearest folder with pytest settings, or else the matrix's, if the suites are in it."""
    common = Path(os.path.commonpath([root, project]))
    for folder in (root, *root.parents):
        if folder.is_relative_to(common) and settings_in(folder) is not None:
            return folder
    return project if common == project else root


def _runner_files() -> dict[Path, Path]:
    """By their place in the snapshot."""
    files = {}
    for package in (bundled.CELL_RUNNER, bundled.ANYATTN):
        for path in sorted(package.rglob("*")):
            if path.suffix in _RUNNER_SUFFIXES:
                files[RUNNER / path.relative_to(package.parent)] = path
    return files


def _total_size(files: Collection[Path]) -> int:
    """More than the limit is refused."""
    size = sum(path.stat().st_size for path in files)
    if size > MAX_BYTES:
        largest = max(files, key=lambda path: path.stat().st_size)
        limit = f"more than the limit of {show_size(MAX_BYTES)}"
        raise BadInput(f"the suites' files take {limit}; the largest is {largest}. List large data in .gitignore.")
    return size


def _suite_names(trees: list[SuiteTree]) -> dict[Path, str]:
    """A folder's name; where two share it, with as many parent folders as tell them apart."""
    depths: dict[Path, int] = {}
    for tree in trees:
        depths |= dict.fromkeys([*tree.folders, *tree.untested], 1)
    while True:
        names = {folder: "/".join(folder.parts[-depth:]) for folder, depth in depths.items()}
        uses = Counter(names.values())
        # A built-in suite keeps its name.
        clashing = [folder for folder in names if uses[names[folder]] > 1 and folder.parent != bundled.SUITES]
        if not clashing:
            return names
        for folder in clashing:
            depths[folder] += 1


def _pytest_roots(trees: list[SuiteTree], names: dict[Path, str]) -> dict[str, PytestRoot]:
    """By suite. The user's own come first, for `Catalog.main_root`."""
    roots = {}
    for tree in sorted(trees, key=lambda tree: tree.is_built_in):
        root = tree.pytest_root(names)
        for folder in tree.folders:
            roots[names[folder]] = root
    return roots
