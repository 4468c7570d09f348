"""Keeps each suite's outcomes, for as long as nothing that could change them has changed."""

from collections.abc import Mapping

from pydantic import Field

from torchfarm.files import read_cached, write_atomically
from torchfarm.home import Home
from torchfarm.results.records import Check, Stage
from torchfarm.run.testing import Findings
from torchfarm.suites.catalog import Suite

_MOST_SUITES = 500


class Stored(Findings):
    """Its checks are by the name and digest of their suite."""

    stages: dict[Stage, float] = Field(default_factory=dict)


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home

    def recall(self, key: str, suites: Mapping[str, Suite], timeout: float) -> Stored:
        """Its checks are by suite name, and only those that still stand."""
        stored = read_cached(self.home.results / f"{key}.json", Stored) or Stored()
        found = {name: stored.checks.get(_key(suite)) for name, suite in suites.items()}
        stored.checks = {
            name: checks
            for name, checks in found.items()
            if checks is not None and all(check.seconds <= timeout for check in checks)
        }
        return stored

    def keep(self, key: str, suites: Mapping[str, Suite], findings: Findings, stages: dict[Stage, float]) -> None:
        path = self.home.results / f"{key}.json"
        with self.home.locked("results"):
            checks = (read_cached(path, Stored) or Stored()).checks
            for name, new in findings.checks.items():
                checks.pop(_key(suites[name]), None)
                if not any(map(_depends_on_the_machine, new)):
                    checks[_key(suites[name])] = new
            newest = dict(list(checks.items())[-max(_MOST_SUITES, len(suites)) :])
            entry = Stored(installed=findings.installed, gpu=findings.gpu, checks=newest, stages=stages)
            write_atomically(path, entry.model_dump_json(exclude_defaults=True))


def _key(suite: Suite) -> str:
    return f"{suite.name}@{suite.digest}"


def _depends_on_the_machine(check: Check) -> bool:
    message = (check.message or "").lower()
    return check.outcome == "timeout" or "out of memory" in message or "sigkill" in message
