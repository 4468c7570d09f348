"""What is known about one combination on one target."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Literal

from torchfarm.facts.reason import Kind, Reason
from torchfarm.facts.results.causes import Cause, MatchCache, causes
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.own_tests import counts_in_words, own_tests
from torchfarm.facts.results.records import UNDATED, CellResult, Check, Key, ResolvedCell, Status
from torchfarm.facts.results.shared_checks import SharedChecks
from torchfarm.facts.results.targets import BY_RUNNING, Method, Target, method_of, target_of
from torchfarm.facts.results.verdict import LABELS, SYMBOLS, Verdict, faults, run_failures, verdict
from torchfarm.facts.results.version_order import ABSENT
from torchfarm.support.units import show_gpu_memory

SELECTION = "selected tests"


@dataclass(frozen=True)
class Criteria:
    """What the cells of one set of results are judged by."""

    suites: Mapping[str, Knowledge]
    of_a_project: bool = False
    match_cache: MatchCache = field(default_factory=dict, repr=False)

    def answer(self, cell: CellResult, shared: SharedChecks | None = None) -> "Answer":
        return Answer(cell, cell, target_of(cell), method_of(cell), self, shared=shared)


@dataclass(frozen=True, eq=False)
class Answer:
    """The verdict of one cell on one target. Its checks are read only when asked, since advice looks at few answers."""

    cell: ResolvedCell
    stored: CellResult | None
    """The entry of results.json. None where the cell was not run on this target, or its result was lost."""
    target: Target
    method: Method | None
    """How the verdict is known. None where nothing was tried."""
    criteria: Criteria = field(repr=False)
    absence: str = ""
    """Why there is no entry."""
    shared: SharedChecks | None = None
    """For a simulated GPU, the checks that ran once for its cell."""
    later: "Answer | None" = None
    """A selection of the tests that ran after this whole run."""
    broken_by: "Answer | None" = None
    """A later selection whose failure overrules this whole run."""
    is_beside_a_whole_run: bool = False
    presumed: Mapping[str, str] = field(default_factory=dict)
    """For a cell that was not resolved: the release that the same request gave in other cells."""

    @cached_property
    def checks(self) -> list[Check]:
        checks = self.stored.checks if self.stored else []
        return self.shared.added_to(checks) if self.shared else checks

    @cached_property
    def result(self) -> CellResult | None:
        """The stored entry, with the checks that it shares."""
        return self.stored.model_copy(update={"checks": self.checks}) if self.stored and self.shared else self.stored

    @cached_property
    def verdict(self) -> Verdict:
        if self.broken_by:
            return "broken"
        return verdict(self.result, self.criteria.suites, self.criteria.of_a_project) if self.result else "not-run"

    @property
    def reason(self) -> str:
        """Why the cell has no outcomes to go by."""
        return _reason(self.stored, self.verdict, self.criteria.of_a_project) if self.stored else self.absence

    @cached_property
    def faults(self) -> list[Check]:
        result = (self.broken_by or self).result
        return faults(result, self.criteria.suites) if result else []

    @cached_property
    def causes(self) -> list[Cause]:
        result, criteria = (self.broken_by or self).result, self.criteria
        return (
            causes(self.faults, result, criteria.suites, criteria.of_a_project, criteria.match_cache) if result else []
        )

    @cached_property
    def tests(self) -> list[Check]:
        """The project's own tests, in a project's report."""
        return own_tests(self.own_checks, self.criteria.suites) if self.criteria.of_a_project else []

    @cached_property
    def run_failures(self) -> list[Check]:
        return run_failures(self.result, self.criteria.of_a_project) if self.result else []

    @property
    def status(self) -> Status | Literal["missing"]:
        return self.stored.status if self.stored else "missing"

    @property
    def is_refused(self) -> bool:
        return self.stored is not None and self.stored.is_refused

    @property
    def why(self) -> Reason | None:
        return self.stored.why if self.stored else None

    @property
    def own_checks(self) -> list[Check]:
        return self.result.own_checks if self.result else []

    @property
    def flaky(self) -> list[Check]:
        return [check for check in self.own_checks if check.flaky]

    @property
    def unexpected_faults(self) -> list[Check]:
        """The faults that are neither a known failure reproduced nor a blocked fix."""
        return [check for check in self.faults if check.outcome not in ("reproduced", "blocked")]

    @property
    def date(self) -> datetime | None:
        return self.stored.date if self.stored else None

    @property
    def recency(self) -> datetime:
        return self.stored.recency if self.stored else UNDATED

    @property
    def rerun_error(self) -> str | None:
        return self.stored.rerun_error if self.stored else None

    @property
    def device_name(self) -> str:
        return self.stored.device_name if self.stored else self.target.name

    @property
    def key(self) -> Key:
        return Key(self.cell.id, self.device_name, self.cell.host)

    @property
    def address(self) -> str:
        return self.key.address + ("+selection" if self.is_beside_a_whole_run else "")

    @property
    def is_selection(self) -> bool:
        return self.stored is not None and self.stored.some_tests

    @property
    def counts(self) -> str:
        """How many of a project's tests did what, and what failed in a later selection, in words."""
        words = counts_in_words(self.tests)
        if words and self.later and self.later.verdict == "broken":
            versions = "" if self.later.cell.installed == self.cell.installed else " with other versions"
            words += f"; later, in {SELECTION}{versions}: {self.later.counts}"
        return words

    @property
    def label(self) -> str:
        return f"{SYMBOLS[self.verdict]} {LABELS[self.verdict]}"

    @property
    def on_gpu(self) -> bool:
        return self.status == "ran" and self.target.is_gpu

    @property
    def evidence(self) -> str:
        """What the tests ran on. Empty where none ran."""
        if self.status != "ran":
            return ""
        device = self.device_name if self.on_gpu else "CPU"
        device += self.cell.host.under
        if any(check.stand_in for check in self.own_checks):
            device += " + stand-in"
        return f"{device}, {SELECTION}" if self.is_selection else device

    @property
    def brief(self) -> str:
        """Why it does not simply work, in a few words."""
        if self.causes and self.verdict != "not-run":
            return self.causes[0].brief
        if self.why and self.why.brief:
            return self.why.brief
        return self.reason

    @property
    def memory_use(self) -> str:
        """The peak GPU memory in words. Empty unless its tests put something on a simulated GPU."""
        peak = self.stored.peak_gpu_memory if self.stored else None
        return f"peak GPU memory {show_gpu_memory(peak)}" if peak else ""

    @property
    def surprise(self) -> str:
        """How the packages' metadata and the run disagree. Empty where they do not."""
        if self.cell.metadata_allows and (self.faults or self.status == "install-failed"):
            return "allowed-but-fails"
        if self.cell.metadata_allows is False and self.verdict == "works":
            return "refused-but-works"
        return ""

    @property
    def reproduced(self) -> list[str]:
        return list(dict.fromkeys(check.suite for check in self.checks if check.outcome == "reproduced"))

    @property
    def gaps(self) -> list[str]:
        """The calls that the simulator lacked. They say nothing about the combination."""
        return list(dict.fromkeys(check.simulator_gap for check in self.checks if check.simulator_gap))

    @property
    def has_unchecked_numbers(self) -> bool:
        return any(check.shapes_only for check in self.checks)

    def checks_of(self, suite: str) -> list[Check]:
        checks = [check for check in self.stored.checks if check.suite == suite] if self.stored else []
        return self.shared.added_to(checks, suite) if self.shared else checks

    def shows(self, suite: str) -> bool | None:
        """Tells whether the suite's failure happens here. Returns None where its repro gave no answer."""
        outcomes = {check.outcome for check in self.checks_of(suite) if check.role == "repro"}
        if "reproduced" in outcomes:
            return True
        if "not-affected" in outcomes:
            return False
        return None

    def version(self, package: str) -> str:
        """Returns a package's version as installed, else as locked, else as requested. Empty where nothing says."""
        cell = self.cell
        if package in cell.installed:
            return cell.installed[package]
        if cell.lock and package == "python":
            return cell.lock.python
        if cell.lock and not cell.installed:
            return cell.lock.versions.get(package, ABSENT)
        if release := release_without_wheel(self.why, package):
            return release
        requested = cell.requested.get(package, "")
        if cell.installed and not requested[:1].isdigit():
            return ABSENT
        return self.presumed.get(package, requested)


def release_without_wheel(why: Reason | None, package: str) -> str:
    """Returns the release that had no wheel. Only the reason says which one a series or `latest` stood for."""
    if why and why.kind == Kind.NO_WHEEL and why.package == package:
        return why.version or ""
    return ""


def answer_of(cell: CellResult, suites: Mapping[str, Knowledge], of_a_project: bool = False) -> Answer:
    return Criteria(suites, of_a_project).answer(cell)


def _reason(cell: CellResult, found: Verdict, of_a_project: bool) -> str:
    if cell.status == "ran":
        if found != "not-run":
            return ""
        return "None of the project's tests passed here." if of_a_project else "None of its checks gave an answer here."
    reason = cell.reason or "No reason was recorded."
    return f"The farm's own trouble: {reason}" if cell.status == "error" else reason


def tally(answers: Iterable[Answer]) -> dict[Verdict, int]:
    counts = Counter(answer.verdict for answer in answers)
    return {name: counts[name] for name in LABELS if counts[name]}


def newest_date(answers: Iterable[Answer]) -> datetime | None:
    return max((answer.date for answer in answers if answer.date), default=None)


def places(answers: Iterable[Answer]) -> str:
    """Names the answers' targets with their methods, as in "a CPU and a real H100 and simulated sm_75, sm_86"."""
    real, simulated, unknown = [], [], []
    for answer in sorted(answers, key=lambda answer: (answer.target.order, answer.cell.host)):
        under = answer.cell.host.under
        if answer.method == "simulated":
            simulated.append(answer.target.title)
        elif answer.method not in BY_RUNNING:
            unknown.append(answer.target.title + under)
        elif answer.target.is_gpu:
            real.append(f"a real {answer.device_name}{under}")
        else:
            real.append(f"a CPU{under}")
    phrases = real
    if simulated:
        phrases.append("simulated " + ", ".join(dict.fromkeys(simulated)))
    phrases += unknown
    return " and ".join(dict.fromkeys(phrases))
