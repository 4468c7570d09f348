"""Suites, and where their copies lie. Paths are relative to the snapshot."""

from dataclasses import dataclass, field
from pathlib import Path

from torchfarm.facts.results.knowledge import Knowledge


@dataclass(frozen=True)
class TestFile:
    path: str
    root: str
    """The entry of `suites` that holds it, relative to where pytest runs."""
    preload: list[str]
    """The modules that may be imported once for all its tests."""
    tests: dict[str, str]
    """The source of each, by name."""


@dataclass(frozen=True)
class PytestRoot:
    """A folder in which pytest runs, with the suites below it."""

    tree: str
    """The top of its copy, which lies higher if `files` reaches there."""
    cwd: str
    paths: list[str]
    """Its entries of `suites`, relative to `cwd`."""
    folders: dict[str, str]
    """The suite to which the tests in and below each folder belong."""


@dataclass(frozen=True)
class Suite:
    name: str
    files: list[TestFile]
    knowledge: Knowledge | None
    digest: str
    """Of all that could change an outcome: its own files, those it shares with others, and the runner."""
    is_built_in: bool = False
    session: str | None = None
    """Suites with the same one run together, in one pytest session."""
    arguments: tuple[str, ...] = ()
    """The user's, for pytest."""
    probed: tuple[str, ...] = ()
    """The packages that it imports, if it is the suite of import probes."""

    @property
    def is_gate(self) -> bool:
        return self.knowledge is not None and self.knowledge.gate

    @property
    def requires(self) -> list[str]:
        return self.knowledge.requires if self.knowledge else []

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
    """By suite."""
    runner: str
    """The digest of the code that runs in a cell."""
    gates: dict[str, Suite] = field(default_factory=dict)
    """These run on each simulated GPU, whichever suites were chosen."""
    untested: dict[str, Knowledge] = field(default_factory=dict)
    """The failures that have a suite.yaml and no test. No cell runs them."""

    @property
    def knowledge(self) -> dict[str, Knowledge]:
        tested = {name: suite.knowledge for name, suite in (self.suites | self.gates).items() if suite.knowledge}
        return self.untested | tested

    @property
    def simulated_suites(self) -> dict[str, Suite]:
        return self.gates | {name: suite for name, suite in self.suites.items() if suite.device_matters}

    @property
    def main_root(self) -> PytestRoot:
        """Where a shell opens: among the user's own tests, if there are any."""
        return next(iter(self.roots.values()))

    @property
    def main_suites(self) -> list[Suite]:
        """The user's own; without any, the built-in ones."""
        own = [suite for suite in self.suites.values() if not suite.is_built_in]
        return own or list(self.suites.values())
