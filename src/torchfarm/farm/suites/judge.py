"""Turns what happened to a test into its outcome."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import PurePath
from typing import Any

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import FAILURES, WHOLE_SESSION, Check, Outcome, Role, now
from torchfarm.farm.suites.records import Suite

Event = dict[str, Any]

_FIELDS_FROM_EVENTS = Check.model_fields.keys() - {"suite", "test"}
_ROLES: dict[str, Role] = {"test_repro": "repro", "test_fix": "fix", "test_probe": "probe"}


def judge(suite: Suite, events: list[Event], known: Iterable[Knowledge] = (), cwd: str = ".") -> list[Check]:
    """`events` are the suite's own, from a pytest that ran in `cwd`. `known` are all the run's failures."""
    tests = _one_event_for_each_test(events, suite, cwd)
    uses = Counter(test["test"] for test in tests)
    checks = []
    for test in tests:
        name = test["test"]
        role = _role(suite, name)
        outcome = _outcome(suite, role, test, known)
        if uses[name] > 1:
            name = f"{PurePath(test['file']).name}::{name}"
        details = {field: test[field] for field in _FIELDS_FROM_EVENTS if test.get(field)}
        checks.append(Check(suite=suite.name, test=name, role=role, outcome=outcome, date=now(), **details))
    return checks


def _one_event_for_each_test(events: list[Event], suite: Suite, cwd: str) -> list[Event]:
    """A later session or another xdist worker may report a test again. Its first failure counts, or else the last."""
    tests: dict[tuple[str, str], Event] = {}
    for event in sorted(events, key=lambda event: PurePath(event["file"])):
        for test in _tests_of(event, suite, cwd):
            key = (test["file"], test["test"])
            if key not in tests or tests[key]["status"] not in FAILURES:
                tests[key] = test
    return list(tests.values())


def _tests_of(event: Event, suite: Suite, cwd: str) -> Iterator[Event]:
    """A file that could not be loaded gives its error to each of its tests."""
    if event["event"] == "test":
        yield event
        return
    path = os.path.relpath(event["file"], cwd)
    if event["event"] == "session":
        nodeid = None if suite.session else path
        yield {**event, "test": WHOLE_SESSION, "nodeid": nodeid}
    elif names := _test_names(suite, event["file"]):
        for name in names:
            yield {**event, "test": name, "nodeid": f"{path}::{name}"}
    else:
        yield {**event, "test": PurePath(event["file"]).name, "nodeid": path}


def _test_names(suite: Suite, path: str) -> list[str]:
    for file in suite.files:
        if file.path == path:
            return list(file.tests)
    return []


def _role(suite: Suite, test: str) -> Role:
    """Only a folder with a suite.yaml has roles: elsewhere `test_reproducible` is just a test."""
    if not suite.knowledge:
        return "check"
    function = test.partition("[")[0].rpartition("::")[2]
    for prefix, role in _ROLES.items():
        if function == prefix or function.startswith(f"{prefix}_"):
            return role
    return "check"


def _fits(knowledge: Knowledge, event: Event) -> bool:
    message = event.get("message", "")
    traceback = event.get("traceback", "")
    return any(signature.matches(message, traceback) for signature in knowledge.signatures)


def _outcome(suite: Suite, role: Role, event: Event, known: Iterable[Knowledge]) -> Outcome:
    status: Outcome = event["status"]
    if role == "repro" and status == "passed":
        return "not-affected"
    if role == "repro" and status in ("failed", "crashed"):
        if suite.knowledge and _fits(suite.knowledge, event):
            return "reproduced"
        # A crash that nothing explains stays a crash.
        if status == "failed" or any(_fits(other, event) for other in known):
            return "blocked"
    if role == "fix" and status == "failed" and event.get("torch_unusable"):
        return "blocked"
    if role in ("probe", "check") and status == "blocked":
        return "skipped"
    return status
