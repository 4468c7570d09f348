"""Turns what happened to a test into its outcome."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath
from typing import Any, NamedTuple, cast

from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import WHOLE_SESSION, Check, Outcome, Role, function_of, now
from torchfarm.farm.suites.records import Suite
from torchfarm.support.files import relative_path
from torchfarm_cell.runner import events
from torchfarm_cell.simulator.wording import NOT_THE_KERNELS_NUMBERS

NO_TEST = "pytest stopped with exit code 5: it collected no test"

_ROLE = re.compile(r"test_(repro|fix|probe)(_|$)")


class _Test(NamedTuple):
    file: str
    name: str
    nodeid: str | None
    outcome: events.Outcome


def judge(
    suite: Suite, results: list[events.Result], known: Iterable[Knowledge], cwd: str, is_simulated: bool
) -> list[Check]:
    """Makes checks of a suite's results, from a pytest that ran in `cwd`. `known` are the run's known failures."""
    tests = _each_test_once(results, suite, cwd)
    uses = Counter(test.name for test in tests)
    checks = []
    for file, name, nodeid, happened in tests:
        role = _role(suite, name)
        if is_simulated and _only_a_kernel_could_tell(suite, role, happened):
            happened = events.Outcome("needs-gpu", NOT_THE_KERNELS_NUMBERS, seconds=happened.seconds)
        texts: dict[str, Any] = {field: getattr(happened, field) for field in ("message", "traceback", "output")}
        check = Check(
            suite=suite.name,
            test=f"{PurePath(file).name}::{name}" if uses[name] > 1 else name,
            role=role,
            outcome=_outcome(suite, role, happened, known),
            nodeid=nodeid,
            seconds=happened.seconds,
            date=now(),
            **{field: value for field, value in (texts | happened.notes).items() if value},
        )
        checks.append(check)
    return checks


def _each_test_once(results: list[events.Result], suite: Suite, cwd: str) -> list[_Test]:
    """Keeps one result for each test: its first failure, or else its last. Sessions and workers may repeat it."""
    tests: dict[tuple[str, str], _Test] = {}
    for result in sorted(results, key=lambda result: PurePath(result.place.file)):
        for test in _tests_of(result, suite, cwd):
            key = (test.file, test.name)
            if key not in tests or not tests[key].outcome.is_failure:
                tests[key] = test
    return list(tests.values())


def _tests_of(result: events.Result, suite: Suite, cwd: str) -> Iterator[_Test]:
    """Yields the tests that a result covers. A file that could not be loaded gives its error to each of its tests."""
    file = result.place.file
    # pytest's own ids start from its settings, which may lie higher.
    path = relative_path(Path(file), Path(cwd))
    if result.scope == "test":
        _, colons, name = result.place.nodeid.partition("::")
        yield _Test(file, name or PurePath(file).name, f"{path}{colons}{name}", result.outcome)
    elif result.scope == "session":
        yield _Test(file, WHOLE_SESSION, None if file == cwd else path, result.outcome)
    elif names := next((each.tests for each in suite.files if each.path == file), None):
        for name in names:
            yield _Test(file, name, f"{path}::{name}", result.outcome)
    else:
        yield _Test(file, PurePath(file).name, path, result.outcome)


def _role(suite: Suite, test: str) -> Role:
    """Returns a test's role. Only a folder with a suite.yaml has roles: elsewhere `test_repro` is just a test."""
    found = _ROLE.match(function_of(test))
    return cast(Role, found[1]) if found and suite.knowledge else "check"


def _fits(knowledge: Knowledge, happened: events.Outcome) -> bool:
    printed = f"{happened.output}\n{happened.traceback}"
    return any(signature.matches(happened.message, printed) for signature in knowledge.signatures)


def _only_a_kernel_could_tell(suite: Suite, role: Role, happened: events.Outcome) -> bool:
    """Tells whether a repro of silently wrong numbers needs a real kernel. The CPU's values prove nothing there."""
    if role != "repro" or not suite.knowledge or not suite.knowledge.silent:
        return False
    return happened.status == "passed" or (happened.status == "failed" and _fits(suite.knowledge, happened))


def _outcome(suite: Suite, role: Role, happened: events.Outcome, known: Iterable[Knowledge]) -> Outcome:
    status = happened.status
    if role == "repro" and status == "passed":
        return "not-affected"
    if role == "repro" and status in ("failed", "crashed"):
        if suite.knowledge and _fits(suite.knowledge, happened):
            return "reproduced"
        # A crash that nothing explains stays a crash.
        if status == "failed" or any(_fits(other, happened) for other in known):
            return "blocked"
    if role == "fix" and status == "failed" and happened.torch_unusable:
        return "blocked"
    if role in ("probe", "check") and status == "blocked":
        return "skipped"
    return status
