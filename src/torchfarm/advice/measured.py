"""The failures that the farm saw at a person's versions."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.their_system import DEFAULT_BUILD, build_of
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.parts import PACKAGE_OF
from torchfarm.facts.results.records import FAILURES, CellResult, Check, ResolvedCell
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.tested_install import against_metadata
from torchfarm.facts.results.version_order import ABSENT, covers, is_release, same
from torchfarm.facts.stack import IMPORTED_DIRECTLY, NUMPY, TORCH
from torchfarm.facts.systems import LINUX
from torchfarm.support.grouping import grouped

_FAILED = ("reproduced", *FAILURES)
_SERIES = re.compile(r"^([1-9]\d*\.\d+)\..*")
"""A release before 1.0, such as each of xformers', is a series of its own."""


@dataclass(frozen=True)
class Measured:
    suite: str
    check: Check
    failed: list[Answer]
    """The results in which it failed, nearest first."""
    passed_in: int
    """How many results fit the same versions and did not fail, on the targets where others did."""
    absent_on: list[Answer]
    """Results in which the same check passed, on the targets where it never failed."""
    agrees: dict[str, str]
    differs: dict[str, str]
    """The nearest cell's version, where it is another patch release or is not known to decide this failure."""
    unknown: dict[str, str]
    """The nearest cell's version, for deciding packages whose version was not given."""

    @property
    def cells(self) -> list[ResolvedCell]:
        return [answer.cell for answer in self.failed]

    @property
    def is_conditional(self) -> bool:
        """Whether the failure takes a version that the user may well not have."""
        if "python" in self.unknown and all(map(patch_asked_for, self.cells)):
            return True
        if not self.unknown.keys() - {"python"}:
            return False
        return self.passed_in > 0 or against_metadata(self.cells[0])

    def is_certain(self, index: Index, target: Target | None) -> bool:
        """Tells whether it is a fault of the environment that they have, on their own target or on any."""
        knowledge = index.suites.get(self.suite)
        is_theirs = target is not None or any(not answer.target.is_gpu for answer in self.failed)
        return is_theirs and not self.is_conditional and knowledge is not None and knowledge.kind == "environment"


@dataclass(frozen=True)
class Measurements:
    answers: list[Answer]
    failures: list[Measured]
    refusals: list[CellResult]
    is_of_their_system: bool


class _Runs:
    """Finds answers by their versions. Many suites ask for the same ones."""

    def __init__(self, answers: list[Answer]) -> None:
        self.targets = list(dict.fromkeys(answer.target for answer in answers))
        self._found: dict[tuple[tuple[str, str], ...], list[Answer]] = {(): answers}

    def having(self, versions: Mapping[str, str]) -> list[Answer]:
        # torch leaves the fewest for the other packages to sift.
        return self._having(tuple(sorted(versions.items(), key=lambda pair: (pair[0] != TORCH, pair))))

    def _having(self, pairs: tuple[tuple[str, str], ...]) -> list[Answer]:
        if pairs not in self._found:
            name, version = pairs[-1]
            wider = self._having(pairs[:-1])
            self._found[pairs] = [each for each in wider if same(name, version, each.cell.installed.get(name, ABSENT))]
        return self._found[pairs]


def measurements_at(versions: Mapping[str, str], machine: Machine, index: Index) -> Measurements:
    """Gathers the results at these versions: on the user's system if their build ran there, and else on Linux.

    Linux also tells what a GPU does that was not tried on their system.
    """
    target, on_linux = machine.target, index.under(LINUX)
    if answers := answers_on_their_system(versions, machine, index):
        failures = failures_at(versions, _of_their_build(machine, index), answers[0].target)
        if target not in (None, answers[0].target):
            known = {each.suite for each in failures}
            known |= {name for name, knowledge in index.suites.items() if not knowledge.device_matters}
            failures += [each for each in failures_at(versions, on_linux, target) if each.suite not in known]
        return Measurements(answers, failures, [], is_of_their_system=True)
    return Measurements(
        answers_at(versions, on_linux, target) if TORCH in versions else [],
        failures_at(versions, on_linux, target),
        list(refusals_at(versions, on_linux)),
        is_of_their_system=machine.system == LINUX,
    )


def answers_on_their_system(versions: Mapping[str, str], machine: Machine, index: Index) -> list[Answer]:
    """Returns the answers of the user's build on Windows or macOS: on their GPU, or else on a CPU."""
    if machine.system in (LINUX, None) or TORCH not in versions:
        return []
    there = _of_their_build(machine, index)
    return answers_at(versions, there, machine.target or CPU) or answers_at(versions, there, CPU)


def _of_their_build(machine: Machine, index: Index) -> Index:
    there, build = index.under(machine.system), machine.build or DEFAULT_BUILD
    return replace(
        there, combinations={name: each for name, each in there.combinations.items() if build_of(each.sample) == build}
    )


def patch_asked_for(cell: ResolvedCell) -> str | None:
    """Returns the patch of Python that a cell asked for, and is about alone. Any other cell speaks for its series."""
    python = cell.requested.get("python", "")
    return python if is_release(python) else None


def python_patch_to_avoid(versions: Mapping[str, str], index: Index) -> str | None:
    """Gives their patch of Python, if a cell that asked for just that one and for their torch is broken."""
    python = versions.get("python")
    on_their_patch = (answer for answer in index.standing() if python and patch_asked_for(answer.cell) == python)
    with_their_torch = (answer for answer in on_their_patch if covers(versions.get(TORCH, ""), answer.version(TORCH)))
    return python if any(answer.verdict == "broken" for answer in with_their_torch) else None


def failures_at(versions: Mapping[str, str], index: Index, target: Target | None = None) -> list[Measured]:
    """Lists the failures measured at these versions: first the certain ones, and among them the environment's."""
    python = versions.get("python")
    ran = []
    for answer in index.standing(target):
        patch = patch_asked_for(answer.cell)
        if answer.status == "ran" and (not patch or not python or covers(python, patch)):
            ran.append(answer)
    runs = _Runs(ran)
    # Even the loosest fit has their series of torch.
    candidates = runs.having({TORCH: _series_of(versions[TORCH])} if TORCH in versions else {})
    suites = {check.suite for answer in candidates for check in answer.checks if check.outcome in _FAILED}

    found = [measured for suite in suites if (measured := _measure(suite, versions, runs, index))]
    pitfalls = {name for name, knowledge in index.suites.items() if knowledge.kind == "usage"}

    def order(measured: Measured) -> tuple[bool, bool, int, str]:
        return measured.is_conditional, measured.suite in pitfalls, len(measured.unknown), measured.suite

    return sorted(_without_symptoms(found, pitfalls), key=order)


def answers_at(versions: Mapping[str, str], index: Index, target: Target | None = None) -> list[Answer]:
    """Returns the results at just these versions, leaving out cells that forced in some other package.

    A cell that asked for a patch of Python counts only for that patch, and there it outranks those of the series.
    """
    if not versions:
        return []
    found = []
    for answer in index.standing(target):
        cell = answer.cell
        if answer.status != "ran" or not _has_all(versions, cell):
            continue
        is_theirs = not against_metadata(cell) or cell.requested.keys() <= {"python", *versions}
        is_their_python = patch_asked_for(cell) in (None, versions.get("python"))
        if is_theirs and is_their_python:
            found.append(answer)
    on_their_patch = [answer for answer in found if patch_asked_for(answer.cell)]
    return [index.parts.answer(answer, PACKAGE_OF) for answer in on_their_patch or found]


def refusals_at(versions: Mapping[str, str], index: Index) -> Iterator[CellResult]:
    """Yields the cells that asked for these versions, and could not be installed."""
    for answer in index.standing():
        if answer.stored and answer.is_refused and answer.cell.requested:
            asked = answer.cell.requested.items()
            if all(name in versions and covers(value, versions[name]) for name, value in asked):
                yield answer.stored


def _without_symptoms(found: list[Measured], pitfalls: set[str]) -> list[Measured]:
    """Drops each failed probe that is only a symptom of a failure that reproduced in the same runs."""
    causes = [each for each in found if each.check.role == "repro" and each.suite not in pitfalls]
    explained = {answer for cause in causes for answer in cause.failed}
    return [each for each in found if each.check.role != "probe" or not explained.issuperset(each.failed)]


def _measure(suite: str, versions: Mapping[str, str], runs: _Runs, index: Index) -> Measured | None:
    knowledge = index.suites.get(suite)
    deciding = knowledge.packages if knowledge and knowledge.packages else list(versions)
    if not any(name in versions for name in deciding if name != "python"):
        return None
    # torch and xformers shape the whole environment, so cells that share them come first.
    compared = {name: versions[name] for name in versions if name in deciding or name in IMPORTED_DIRECTLY}
    failures, passed = _outcomes(suite, _fitting(suite, compared, deciding, runs))
    if not failures:
        return None
    failed = sorted(failures, key=lambda answer: len(_differences(versions, answer.cell)))
    failing_targets = {answer.target for answer in failed}
    passed_elsewhere = [answer for answer in passed if answer.target not in failing_targets]
    nearest = failed[0].cell
    failure = failures[failed[0]]
    unknown = {name: nearest.installed.get(name, ABSENT) for name in deciding if name not in versions}
    patch = patch_asked_for(nearest)
    if patch and patch != versions.get("python"):
        unknown["python"] = patch
    return Measured(
        suite,
        failure,
        failed,
        passed_in=len(passed) - len(passed_elsewhere),
        absent_on=[answer for answer in passed_elsewhere if _passes_the_test(answer, failure)],
        agrees={name: nearest.installed.get(name, ABSENT) for name in compared},
        differs=_differences(versions, nearest),
        unknown=unknown,
    )


def _outcomes(suite: str, answers: list[Answer]) -> tuple[dict[Answer, Check], list[Answer]]:
    """Splits answers into those in which the suite failed, each with its first failure, and those that passed."""
    failures = {}
    passed = []
    for answer in answers:
        checks = answer.checks_of(suite)
        failed_checks = [check for check in checks if check.outcome in _FAILED]
        if failed_checks:
            failures[answer] = failed_checks[0]
        elif any(check.role != "fix" and check.outcome in PASSES for check in checks):
            passed.append(answer)
    # Beside a failure that reproduced, a probe that failed alone has some other cause.
    if any(answer.shows(suite) for answer in failures):
        for answer, check in list(failures.items()):
            if check.role == "probe" and not answer.shows(suite):
                del failures[answer]
    return failures, passed


def _passes_the_test(answer: Answer, failure: Check) -> bool:
    same_test = [check for check in answer.checks_of(failure.suite) if check.test == failure.test]
    return any(check.outcome in PASSES for check in same_test)


def _fitting(suite: str, versions: Mapping[str, str], deciding: list[str], runs: _Runs) -> list[Answer]:
    """Gives each target's runs of the suite with these versions, or else the next best.

    A sweep takes one release of a series, and few numpys.
    """
    by_series = {name: _series_of(version) for name, version in versions.items()}
    loosest = {name: version for name, version in by_series.items() if name in deciding or name == TORCH}
    if NUMPY in loosest:
        loosest[NUMPY] = loosest[NUMPY].partition(".")[0]
    best: dict[Target, list[Answer]] = {}
    for wanted in (loosest, by_series, versions):
        best |= grouped((each for each in runs.having(wanted) if each.checks_of(suite)), lambda answer: answer.target)
    return [answer for target in runs.targets for answer in best.get(target, [])]


def _series_of(version: str) -> str:
    return _SERIES.sub(r"\1", version)


def _has_all(versions: Mapping[str, str], cell: ResolvedCell) -> bool:
    return all(same(name, version, cell.installed.get(name, ABSENT)) for name, version in versions.items())


def _differences(versions: Mapping[str, str], cell: ResolvedCell) -> dict[str, str]:
    """Gives the cell's version of each package in which it differs."""
    in_cell = {name: cell.installed.get(name, ABSENT) for name in versions}
    return {name: version for name, version in in_cell.items() if not same(name, versions[name], version)}
