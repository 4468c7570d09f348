"""Keeps each suite's outcomes, for as long as nothing that could change them has changed."""

import re
from collections.abc import Mapping
from pathlib import Path

from torchfarm.facts.results.records import FAILURES, Check
from torchfarm.farm.run.observations import Observations, SuiteRun
from torchfarm.farm.suites.records import Suite
from torchfarm.support.files import digest, read_cached, write_atomically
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
# What the machine around a cell may lack. No lock names it, so it can appear at any time.
_MISSING_FROM_THE_SYSTEM = re.compile(
    r"cannot open shared object|version .GLIBC|\blib[\w+-]+\.so\b|command not found|No such file or directory: '[^'.]*'"
    r"|\b(not (found )?(in|on)|to) (the |your )?\$?PATH\b"
    r"|(?i:(could not|cannot|can't|unable to) (find|load) \S+ library)"
)
# A test gives its reason for a skip in any words, so these are broad. A wrong guess costs only time.
_SKIPPED_FOR_THE_MACHINE = re.compile(
    r"(?i)network|internet|o(ff|n)line|connect|reach|download|fetch|server|service|\b(hub|dns|proxy|host|url|down)\b"
    r"|not running|refused|http|memory|\bram\b|disk|library|executable|binary|compiler|ffmpeg|\bgcc|g\+\+|display"
    r"|^(?!.*(cuda|gpu|mps|xpu|no module named)).*(not (found|installed|available)|unavailable|missing)"
)


class Store:
    """The stored `Observations`, whose runs are named by all that they depend on."""

    def __init__(self, home: Home) -> None:
        self.home = home

    def recall(self, key: str, suites: Mapping[str, Suite], timeout: float, threads: int | None) -> Observations:
        """Gives the runs that still stand, by suite. With `threads`, only those that had so many."""
        stored = self._read(key)
        standing = {}
        for name, suite in suites.items():
            run = stored.runs.get(_key(suite, suite.digest)) or stored.runs.get(_key(suite, suite.own_digest))
            if run and run.sufficient_timeout <= timeout and threads in (None, run.threads):
                standing[name] = run
        stored.runs = standing
        return stored

    def keep(self, key: str, suites: Mapping[str, Suite], found: Observations) -> None:
        with self.home.locked("results"):
            runs = self._read(key).runs
            for name, run in found.runs.items():
                suite = suites[name]
                for outdated in (suite.digest, suite.own_digest):
                    runs.pop(_key(suite, outdated), None)
                if not any(_depends_on_the_machine(check, run, suite) for check in run.checks):
                    runs[_key(suite, suite.own_digest if run.is_self_contained else suite.digest)] = run
            newest = dict(list(runs.items())[-max(_MOST_SUITES, len(suites)) :])
            entry = found.model_copy(update={"runs": newest})
            write_atomically(self._path(key), entry.model_dump_json(exclude_defaults=True))

    def _read(self, key: str) -> Observations:
        return read_cached(self._path(key), Observations) or Observations()

    def _path(self, key: str) -> Path:
        return self.home.results / f"{key}.json"


def _key(suite: Suite, files: str) -> str:
    return f"{suite.name}@{digest(files, suite.arguments, suite.companions, suite.gpu_arguments)}"


def _depends_on_the_machine(check: Check, run: SuiteRun, suite: Suite) -> bool:
    """Tells whether an outcome may be due to this machine or its network, and so must not be stored.

    The built-in suites use no network, and a library that they miss is a wheel's fault.
    """
    if check.is_good or (suite.is_built_in and check.outcome not in (*FAILURES, "blocked")):
        return False
    # A library may wrap the error. Indented lines are source code, which may only name one.
    words = "\n".join([check.message or "", *re.findall(r"^\S.*", check.traceback or "", re.MULTILINE)])
    if check.outcome == "timeout" or _TRANSIENT_ERROR.search(words):
        return True
    if suite.is_built_in or check.outcome == "needs-gpu":
        return False
    is_skipped_for_it = check.outcome == "skipped" and _SKIPPED_FOR_THE_MACHINE.search(words)
    return bool(run.used_network or is_skipped_for_it or _MISSING_FROM_THE_SYSTEM.search(words))
