"""Finds the suites, and takes a snapshot of their files, so that edits during a run cannot reach it."""

import os
import shutil
from collections import Counter
from pathlib import Path

from torchfarm.facts.suite_file import is_a_suite_file, read_knowledge
from torchfarm.farm.suites.pytest_config import settings_in
from torchfarm.farm.suites.records import Catalog, PytestRoot, Sources
from torchfarm.farm.suites.suite_tree import SuiteTree
from torchfarm.support import bundled
from torchfarm.support.files import digest, file_digest
from torchfarm.support.grouping import grouped

RUNNER = "runner"
"""The folder of the snapshot that holds the code that runs in a cell."""


def take_catalog(sources: Sources, snapshot: Path, simulates: bool = False) -> Catalog:
    # Without a gate, tests that never touch the GPU would vouch for one that torch cannot use.
    borrows_a_gate = simulates and not any(map(_holds_a_gate, sources.suites))
    entries = [*sources.suites, bundled.GATE] if borrows_a_gate else sources.suites
    roots_by_top = grouped(entries, lambda root: _top_of(root, sources.project))
    trees = [
        SuiteTree(top, roots, sources, snapshot / f"tests-{number}")
        for number, (top, roots) in enumerate(roots_by_top.items(), 1)
    ]
    (snapshot / "tmp").mkdir()
    runner = _copy_runner(snapshot / RUNNER)

    names = _suite_names(trees)
    suites = {suite.name: suite for tree in trees for suite in tree.suites(names, runner)}
    gates = {name: suite for name, suite in suites.items() if suite.is_gate and simulates}
    if borrows_a_gate:
        del suites[bundled.GATE.name]
    untested = {names[folder]: knowledge for tree in trees for folder, knowledge in tree.untested.items()}
    size = sum(tree.files.size for tree in trees)
    roots: dict[str, PytestRoot] = {}
    for tree in sorted(trees, key=lambda tree: tree.is_built_in):  # the user's own first, for `Catalog.main_root`
        roots |= dict.fromkeys((names[folder] for folder in tree.folders), tree.pytest_root(names))
    return Catalog(snapshot, size, suites, roots, runner, gates, untested)


def _holds_a_gate(root: Path) -> bool:
    return any(read_knowledge(path).gate for path in root.rglob("suite.yaml") if is_a_suite_file(path))


def _top_of(root: Path, project: Path) -> Path:
    """Returns where pytest runs: the nearest folder with its settings, or else the project's, or else `root`."""
    common = Path(os.path.commonpath([root, project]) if root.drive == project.drive else root.anchor)
    for folder in (root, *root.parents):
        if folder.is_relative_to(common) and settings_in(folder) is not None:
            return folder
    return common if common == project or (common / ".git").exists() else root


def _copy_runner(folder: Path) -> str:
    """Copies torchfarm_cell and anyattn into the folder, and returns their digest."""
    states = []
    for package in (bundled.CELL_RUNNER, bundled.ANYATTN):
        for path in sorted(package.rglob("*")):
            if path.is_file() and "__pycache__" not in path.relative_to(package).parts:
                copy = folder / path.relative_to(package.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
                states.append((str(copy.relative_to(folder)), file_digest(copy)))
    return digest(states)


def _suite_names(trees: list[SuiteTree]) -> dict[Path, str]:
    """Names each suite after its folder, with as many parent folders as it takes to be unique."""
    depths = {folder: 1 for tree in trees for folder in [*tree.folders, *tree.untested]}
    while True:
        names = {folder: "/".join(folder.parts[-depth:]) for folder, depth in depths.items()}
        uses = Counter(names.values())
        # A built-in suite keeps its name.
        clashing = [folder for folder in names if uses[names[folder]] > 1 and folder.parent != bundled.SUITES]
        if not clashing:
            return names
        for folder in clashing:
            depths[folder] += 1
