"""Keeps each suite's outcomes, for as long as nothing that could change them has changed."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from torchfarm.facts.reason import Stage
from torchfarm.facts.results.records import FAILURES, Check
from torchfarm.farm.run.testing import Observations
from torchfarm.farm.suites.records import Suite
from torchfarm.support.files import read_cached, write_atomically
from torchfarm.support.home import Home

_MOST_SUITES = 500
# What memory, the disk or the network may cause on one day and not on the next.
_TRANSIENT_ERROR = re.compile(
    r"(?i:out of memory|sigkill|can(no|')t allocate|can't start new thread|failed to map segment|bad_alloc|timed out)"
    r"|\b(\w*(Memory|Connection\w*|Connect|Timeout|HTTP|HTTPStatus|URL|SSL|Proxy|BrokenPipe)Error)\b"
    r"|\b(\w*(Read|Connect)Timeout|gaierror|IncompleteRead|RemoteDisconnected|LocalEntryNotFoundError)\b"
    r"|No space left|Disk quota|Too many open files|Resource temporarily unavailable|Address already in use"
    r"|Network is unreachable|No route to host|couldn't connect to|Timeout \(?>"
)


class Stored(Observations):
    """Its checks are by the name and digest of their suite."""

    stages: dict[Stage, float] = Field(default_factory=dict)


class Store:
    def __init__(self, home: Home) -> None:
        self.home = home

    def recall(self, key: str, suites: Mapping[str, Suite], timeout: float) -> Stored:
        """Its checks are by suite name, and only those that still stand."""
        stored = self._read(key)
        standing = {}
        for name, suite in suites.items():
            checks = stored.checks.get(_key(suite))
            if checks is not None and all(check.seconds <= timeout for check in checks):
                standing[name] = checks
        stored.checks = standing
        return stored

    def keep(self, key: str, suites: Mapping[str, Suite], findings: Observations, stages: dict[Stage, float]) -> None:
        with self.home.locked("results"):
            checks = self._read(key).checks
            for name, new in findings.checks.items():
                suite_key = _key(suites[name])
                checks.pop(suite_key, None)  # so that the newest come last
                if not any(map(_depends_on_the_machine, new)):
                    checks[suite_key] = new
            most = max(_MOST_SUITES, len(suites))
            newest = dict(list(checks.items())[-most:])
            entry = Stored(installed=findings.installed, gpu=findings.gpu, checks=newest, stages=stages)
            write_atomically(self._path(key), entry.model_dump_json(exclude_defaults=True))

    def _read(self, key: str) -> Stored:
        return read_cached(self._path(key), Stored) or Stored()

    def _path(self, key: str) -> Path:
        return self.home.results / f"{key}.json"


def _key(suite: Suite) -> str:
    return f"{suite.name}@{suite.digest}"


def _depends_on_the_machine(check: Check) -> bool:
    if check.outcome not in (*FAILURES, "blocked"):
        return False
    if check.outcome == "timeout":
        return True
    # A library may wrap the error. Indented lines are source code, which may only name one.
    errors = re.findall(r"^\S.*", check.traceback or "", re.MULTILINE)
    return any(map(_TRANSIENT_ERROR.search, [check.message or "", *errors]))
