"""Everything that a pasted text tells: which failure it is, on which machine, and what cures it."""

import re
from dataclasses import dataclass, field, replace

from torchfarm.advice.checkup import check_build, check_up, with_mixed_builds
from torchfarm.advice.general.rules import rulebook, rules
from torchfarm.advice.incidents import Log, Passage
from torchfarm.advice.known import packages_of_interest
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_in_text import machine_in
from torchfarm.advice.matches import Match, Sources, matches_in
from torchfarm.advice.matching import Finding, Fit, Hit, find_in
from torchfarm.advice.measured import Measured, answers_at, failures_at, refusals_at
from torchfarm.advice.paste import BLOCK, blocks, unwrap
from torchfarm.advice.reported_versions import environments_in
from torchfarm.advice.way_out import WayOut, choose_way_out, why_versions_are_no_cure
from torchfarm.facts.contents.lookup import Contents, published
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index, index_of
from torchfarm.facts.results.records import CellResult, Results
from torchfarm.facts.results.targets import Target
from torchfarm.facts.stack import TORCH

A_CRASH = re.compile(
    r"Segmentation fault|core dumped|Illegal instruction|Fatal Python error|Windows fatal exception|Bus error"
    r"|terminate called|CUDA error|LLVM ERROR|ERROR\**: |error: |(?m:^(?:Killed|Aborted|\w+Error)\r?$)"
)
_ABOUT_THE_GPU = re.compile(r"cuda|cublas|cudnn|nccl|gpu|kernel", re.IGNORECASE)
_LINE_SHOWN = 200


@dataclass(frozen=True)
class Diagnosis:
    findings: list[Finding]
    """What the suites' signatures found, sure or not."""
    matches: list[Match]
    """The answers, best first."""
    environment: dict[str, str]
    machine: Machine
    target: Target | None
    has_an_error: bool
    unexplained: str | None = None
    """The last error in the text, if no match accounts for it."""
    cut_off: bool = False
    """The last traceback stops before it names its error."""
    other_environments: list[dict[str, str]] = field(default_factory=list)
    hints: list[Match] = field(default_factory=list)
    """What an unexplained error's message means in general."""
    way_out: WayOut | None = None
    measured: list[Measured] = field(default_factory=list)
    not_installable: list[CellResult] = field(default_factory=list)
    at_these_versions: list[Answer] = field(default_factory=list)
    was_examined: bool = False
    checked: list[str] = field(default_factory=list)
    """For an interpreter that was examined: each check that passed."""
    unchecked: list[str] = field(default_factory=list)
    reason: str | None = None
    """Why there is no way out, where something other than the packages' versions decides the failure."""

    def having(self, fit: Fit) -> list[Finding]:
        return [finding for finding in self.findings if finding.fit == fit]

    @property
    def faults(self) -> list[Match]:
        return [match for match in self.matches if match.is_a_fault]

    @property
    def found_something(self) -> bool:
        """Neither a warning nor a failure at the same versions explains an error that matched nothing."""
        if self.unexplained:
            return False
        return bool(self.matches or self.measured or self.not_installable or self.checked)


@dataclass(frozen=True)
class _Search:
    """What the suites and the rules found in one log."""

    log: Log
    findings: list[Finding]
    matches: list[Match]
    hints: list[Match]

    @property
    def fault_hits(self) -> list[Hit]:
        """Where each fault stands in the log, and each of its symptoms."""
        hits = []
        for match in self.matches:
            if match.hit and match.is_a_fault:
                hits += [match.hit, *match.symptoms]
        return hits


def diagnose(
    text: str,
    results: Results,
    machine: Machine | None = None,
    contents: Contents | None = None,
) -> Diagnosis:
    """`machine` stands for the one that the text describes."""
    machine = machine or machine_in(text, packages_of_interest(results))
    sources = Sources(machine, index_of(results), contents or published())

    diagnosis = read_errors(text, sources)
    diagnosis = _add_environment(diagnosis, text, results)
    diagnosis = _add_faults_of_the_machine(diagnosis, sources)
    diagnosis = _add_measurements(diagnosis, sources.index)
    return _add_way_out(diagnosis, sources)


def read_errors(text: str, sources: Sources) -> Diagnosis:
    """Only what the errors in the text say."""
    search = _search_paste(text, sources)
    has_a_fault = any(match.is_a_fault for match in search.matches)
    unexplained = _unexplained_error(search, sources.index)
    if not unexplained and search.hints and not has_a_fault:
        unexplained = search.hints[0].evidence[0]
    return Diagnosis(
        findings=search.findings,
        matches=search.matches,
        environment={},
        machine=sources.machine,
        target=sources.machine.target,
        has_an_error=has_a_fault or unexplained is not None,
        unexplained=unexplained,
        cut_off=_ends_cut_off(search),
        hints=_hints_about(unexplained or "", search.hints)[:1],
    )


def versions_of_interest(machine: Machine, results: Results) -> dict[str, str]:
    return {name: machine.packages[name] for name in packages_of_interest(results) if machine.packages.get(name)}


def _add_environment(diagnosis: Diagnosis, text: str, results: Results) -> Diagnosis:
    environment = versions_of_interest(diagnosis.machine, results)
    others = _other_environments(text, environment, results)
    return replace(diagnosis, environment=environment, other_environments=others)


def _other_environments(text: str, environment: dict[str, str], results: Results) -> list[dict[str, str]]:
    if len(text) > BLOCK:  # a long log is not read a second time for this
        return []
    found = environments_in(blocks(text), packages_of_interest(results))
    if len(found) < 2:
        return []
    return [each for each in found if not each.items() <= environment.items()]


def _add_faults_of_the_machine(diagnosis: Diagnosis, sources: Sources) -> Diagnosis:
    if not diagnosis.has_an_error:
        return replace(diagnosis, matches=[*check_up(sources), *diagnosis.matches])
    if diagnosis.faults:
        return replace(diagnosis, matches=with_mixed_builds(diagnosis.matches, sources))
    if not _ABOUT_THE_GPU.search(diagnosis.unexplained or ""):
        return diagnosis
    diagnosis = replace(diagnosis, matches=[*check_build(sources), *diagnosis.matches])
    # A build that does not suit the machine settles a message that could have several causes.
    causes = rules()[diagnosis.hints[0].id].symptom_of if diagnosis.hints else []
    if any(match.id in causes for match in diagnosis.matches):
        return replace(diagnosis, unexplained=None, hints=[])
    return diagnosis


def _add_measurements(diagnosis: Diagnosis, index: Index) -> Diagnosis:
    is_only_harmless = diagnosis.matches and not diagnosis.faults
    if diagnosis.unexplained or is_only_harmless:
        return diagnosis
    versions = diagnosis.environment
    diagnosis = replace(
        diagnosis,
        measured=failures_at(versions, index, diagnosis.target),
        not_installable=list(refusals_at(versions, index)),
    )
    # The verdict on these versions is left out beside a failure, which has just said otherwise.
    if diagnosis.faults or TORCH not in versions:
        return diagnosis
    return replace(diagnosis, at_these_versions=answers_at(versions, index, diagnosis.target))


def _add_way_out(diagnosis: Diagnosis, sources: Sources) -> Diagnosis:
    if diagnosis.unexplained or not diagnosis.faults:
        return diagnosis
    best = diagnosis.faults[0]
    if not best.needs_a_way_out:
        return diagnosis
    if way_out := choose_way_out(best.id, diagnosis.environment, diagnosis.target, sources):
        return replace(diagnosis, way_out=way_out)
    return replace(diagnosis, reason=why_versions_are_no_cure(best.id, sources.index))


def _search_paste(text: str, sources: Sources) -> _Search:
    parts = blocks(text)
    as_pasted = _search_log(Log(parts), sources)
    if as_pasted.matches or as_pasted.hints or len(parts) != 1:
        return as_pasted
    # Only a second try: lines can be equally long by chance.
    joined = unwrap(parts[0])
    if joined == parts[0]:
        return as_pasted
    unwrapped = _search_log(Log([joined]), sources)
    if unwrapped.findings or unwrapped.matches or unwrapped.hints:
        return unwrapped
    return as_pasted


def _search_log(log: Log, sources: Sources) -> _Search:
    of_suites = find_in(log, sources.index.suites)
    of_rules = find_in(log, rules())
    found = matches_in(log, of_suites, of_rules, sources)
    hints = [match for match in found if match.is_a_hint]
    matches = [match for match in found if not match.is_a_hint]
    findings = [finding for finding in of_suites if finding.fit == "match" or not _is_answered(finding, matches)]
    return _Search(log, findings, matches, hints)


def _is_answered(doubt: Finding, matches: list[Match]) -> bool:
    if doubt.hit is None:
        return False
    return any(match.hit.shares_a_message_with(doubt.hit) for match in matches if match.hit)


def _hints_about(error: str, hints: list[Match]) -> list[Match]:
    return [hint for hint in hints if hint.hit and hint.hit.found[0] in error]


def _unexplained_error(search: _Search, index: Index) -> str | None:
    """The last error that counts, unless a fault accounts for it."""
    hits = search.fault_hits
    passed_over = None
    for error in search.log.exceptions():
        if _is_harmless(error, index):
            continue
        if any(hit.accounts_for(error) for hit in hits):
            return None
        headline = error.headline[:_LINE_SHOWN]
        if not _may_be_passed_over(error):
            return headline
        passed_over = passed_over or headline

    if passed_over:
        knows_more_than_warnings = any(hit.passage.kind != "warning" for hit in hits)
        return None if knows_more_than_warnings else passed_over
    if hits:
        return None
    for finding in search.findings:
        if finding.fit != "match":
            return finding.evidence[0]
    return _crash_line(search.log)


def _ends_cut_off(search: _Search) -> bool:
    last = next(search.log.exceptions(), None)
    if last is None or not last.is_cut_off:
        return False
    # A known message may follow the frames without its type.
    return all(hit.passage.place < last.place for hit in search.fault_hits)


def _may_be_passed_over(error: Passage) -> bool:
    if error.is_cut_off:
        return True
    is_a_wrapper = any(re.search(pattern, error.headline) for pattern in rulebook().wrappers)
    return is_a_wrapper or any(re.search(pattern, error.traceback) for pattern in rulebook().asides)


def _is_harmless(error: Passage, index: Index) -> bool:
    for knowledge in (*index.suites.values(), *rules().values()):
        if knowledge.harmless and any(each.matches(error.headline, error.traceback) for each in knowledge.signatures):
            return True
    return False


def _crash_line(log: Log) -> str | None:
    """A failure that Python did not report."""
    for number in log.from_the_end():
        block = log.blocks[number]
        if found := A_CRASH.search(block):
            line_start = block.rfind("\n", 0, found.start()) + 1
            start = max(line_start, found.start() - _LINE_SHOWN // 2)
            line, _, _ = block[start : start + _LINE_SHOWN].partition("\n")
            return line.strip()
    return None
