"""Suites, and where their copies lie. Paths are relative to the snapshot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.farm.matrix.records import Isolation
from torchfarm.farm.suites import file_facts
from torchfarm.support.text import counted


@dataclass(frozen=True)
class Sources:
    """Where the tests come from."""

    suites: Sequence[Path]
    project: Path
    extra: Sequence[Path] = ()
    """What tests read outside the project."""
    left_out: Sequence[Path] = ()
    isolation: Isolation = "session"
    matrix_file: Path | None = None
    """The matrix's file. An edit to it reruns only the cells that it changes, and the tests that read it."""


@dataclass(frozen=True)
class TestFile:
    """A test file. Its source is parsed only on demand, since most runs in one session never need it."""

    path: str
    root: str
    """The entry of `suites` that holds it, relative to where pytest runs."""
    copy: Path
    loaded_before: Sequence[Path]
    """The copies of the files that pytest imports on its way down to it."""

    @cached_property
    def preload(self) -> list[str]:
        """The modules that may be imported once for all its tests."""
        return file_facts.preloads(self.copy, self.loaded_before)

    @cached_property
    def tests(self) -> dict[str, str]:
        """The source of each test, by name."""
        return file_facts.tests_in(self.copy)


@dataclass(frozen=True)
class PytestRoot:
    """A folder in which pytest runs, with the suites below it."""

    tree: str
    """The top of the project's copy."""
    cwd: str
    paths: list[str]
    """Its entries of `suites`, relative to `cwd`."""
    folders: dict[str, str]
    """The suite to which the tests in and below each folder belong."""
    test_files: dict[str, str]
    """The suite of each test file."""
    matrix_files: list[str]
    """The matrix, if the copy has it."""


@dataclass(frozen=True)
class Suite:
    name: str
    files: list[TestFile]
    knowledge: Knowledge | None
    digest: str
    """The digest of the runner and of all the files that its tests can see."""
    own_digest: str
    """The digest without the matrix and, outside a session, other suites' tests. It serves runs that read neither."""
    is_built_in: bool = False
    session: str | None = None
    """The name of the pytest session that it shares with other suites, if any."""
    arguments: tuple[str, ...] = ()
    """The user's arguments for pytest."""
    companions: tuple[str, ...] = ()
    """The suites of its session that are chosen, on which its outcomes may depend."""
    probed: tuple[str, ...] = ()
    """The packages that it imports, if it is the suite of import probes."""
    gpu_arguments: tuple[str, ...] = ()
    """The matrix's `gpu_args` for pytest. The runner leaves them out where it finds no GPU."""

    @property
    def is_gate(self) -> bool:
        return self.knowledge is not None and self.knowledge.gate

    @property
    def requires(self) -> list[str]:
        return self.knowledge.requires if self.knowledge else []

    @property
    def library(self) -> str | None:
        return self.knowledge.library if self.knowledge else None

    @property
    def device_matters(self) -> bool:
        return self.knowledge is None or self.knowledge.device_matters

    def runs_in(self, profile: str | None) -> bool:
        return self.knowledge is None or not self.knowledge.profiles or profile in self.knowledge.profiles


@dataclass(frozen=True)
class Catalog:
    snapshot: Path
    size: int
    suites: dict[str, Suite]
    roots: dict[str, PytestRoot]
    """The pytest root of each suite."""
    runner: str
    """The digest of the code that runs in a cell."""
    gates: dict[str, Suite] = field(default_factory=dict)
    """The suites that run on each simulated GPU, whichever others were chosen."""
    untested: dict[str, Knowledge] = field(default_factory=dict)
    """The failures that have a suite.yaml and no test. No cell runs them."""

    @property
    def knowledge(self) -> dict[str, Knowledge]:
        tested = {name: suite.knowledge for name, suite in (self.suites | self.gates).items() if suite.knowledge}
        return self.untested | tested

    @property
    def simulated_suites(self) -> dict[str, Suite]:
        return self.gates | {name: suite for name, suite in self.suites.items() if suite.device_matters}

    def in_words(self, names: Collection[str]) -> str:
        """Names the user's tests as the matrix does, however many folders they have."""
        chosen = [suite for name, suite in self.suites.items() if name in names]
        paths = dict.fromkeys(
            path for suite in chosen if not suite.is_built_in for path in self.roots[suite.name].paths
        )
        words = [f"the tests of {', '.join(f'{path}/' for path in paths)}"] if paths else []
        if built_in := sum(suite.is_built_in for suite in chosen):
            words.append(counted(built_in, "built-in suite"))
        return " and ".join(words) or "what is left"

    @property
    def main_root(self) -> PytestRoot:
        """The root in which a shell opens: that of the user's own tests, if there are any."""
        return next(iter(self.roots.values()))

    @property
    def main_suites(self) -> list[Suite]:
        """The user's own suites, or the built-in ones if there are none."""
        own = [suite for suite in self.suites.values() if not suite.is_built_in]
        return own or list(self.suites.values())
