"""The list of work that the runner in a cell gets: test files, whole sessions and import probes."""

import glob
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from torchfarm.facts.results.records import IMPORT_PROBES
from torchfarm.facts.stack import TORCH
from torchfarm.farm.suites.judge import Event
from torchfarm.farm.suites.records import Catalog, Suite, TestFile


@dataclass(frozen=True)
class WorkList:
    catalog: Catalog
    packages: Sequence[str]
    """Those on the cell's axes."""
    gpu: str | None
    """Each simulated GPU has a copy of the tests, in a folder of its name."""

    def of(self, suites: Sequence[Suite]) -> list[Event]:
        items = []
        sessions: dict[str, list[Suite]] = {}
        probed: list[str] = []
        for suite in suites:
            probed += suite.probed
            if suite.session:
                sessions.setdefault(suite.session, []).append(suite)
            else:
                items += [self._file(suite, file) for file in suite.files]
        for together in sessions.values():
            items.append(self._session(together, probed))
            probed = []  # the first session has taken them
        if probed:
            items.append(self._probes(probed, items))
        return items

    def place(self, path: str) -> str:
        return f"{self.gpu}/{path}" if self.gpu else path

    def _common(self, kind: str, path: str, suite: Suite) -> Event:
        root = self.catalog.roots[suite.name]
        return {
            "kind": kind,
            "path": self.place(path),
            "tree": self.place(root.tree),
            "cwd": self.place(root.cwd),
            "argv": ["pytest", *suite.arguments],
            "packages": [] if suite.is_built_in else list(self.packages),
            "simulated": self.gpu,
            "gate": bool(self.gpu) and suite.is_gate,
        }

    def _file(self, suite: Suite, file: TestFile) -> Event:
        common = self._common("file", file.path, suite)
        return common | {
            "suite": suite.name,
            "root": f"{common['cwd']}/{file.root}",
            "preload": file.preload,
            "requires": {suite.name: suite.requires},
            "arguments": _arguments([file.root], suite.arguments),
            "judges_ending": not suite.is_built_in and not self.gpu,
            "answers_for": [suite.name],
        }

    def _session(self, suites: list[Suite], probed: list[str]) -> Event:
        first = suites[0]
        root = self.catalog.roots[first.name]
        names = [suite.name for suite in suites]
        # For the whole project pytest has defaults of its own, such as `testpaths`.
        paths = [] if root.paths == ["."] else root.paths
        suite_of_file = {}
        for suite in suites:
            for file in suite.files:
                suite_of_file[self.place(file.path)] = suite.name
        leaves_out_a_suite = any(name not in names for name in root.folders.values())
        return self._common("session", root.cwd, first) | {
            "suites": names,
            "requires": {suite.name: suite.requires for suite in suites},
            "folders": {self.place(folder): name for folder, name in root.folders.items()},
            "files": suite_of_file,
            "preload": [],
            "arguments": _arguments(paths, first.arguments),
            "is_narrowed": bool(first.arguments) or leaves_out_a_suite,
            "probed": probed,
            "answers_for": [*names, IMPORT_PROBES],
        }

    def _probes(self, probed: list[str], files: list[Event]) -> Event:
        shares_torch = any(file["preload"][:1] == [TORCH] for file in files)
        return {
            "kind": "probes",
            "path": self.place(IMPORT_PROBES),
            "root": self.place(IMPORT_PROBES),
            "preload": [TORCH] if shares_torch else [],
            "simulated": self.gpu,
            "gate": False,
            "probed": probed,
            "answers_for": [IMPORT_PROBES],
        }


def as_default_paths(paths: Sequence[str]) -> list[str]:
    """Arguments with which pytest collects these paths, unless it is given others."""
    if not paths:
        return []
    return ["-o", f"testpaths={shlex.join(map(glob.escape, paths))}"]


def _arguments(paths: Sequence[str], users: Sequence[str]) -> list[str]:
    if users:
        return [*as_default_paths(paths), *users]
    return [f"./{path}" for path in paths]
