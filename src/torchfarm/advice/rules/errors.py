"""What the errors in a text say, before the versions and the machine have their say."""

import re
from dataclasses import dataclass, field

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.log import Entry, Log
from torchfarm.advice.paste.matching import Occurrence, SignatureMatch, find_in
from torchfarm.advice.paste.text import blocks, unwrap
from torchfarm.advice.rules.problems import Problem, problems_in
from torchfarm.advice.rules.rulebook import rulebook, rules
from torchfarm.advice.sources import Sources

A_CRASH = re.compile(
    r"Segmentation fault|core dumped|Illegal instruction|Fatal Python error|Windows fatal exception|Bus error"
    r"|terminate called|CUDA error|LLVM ERROR|ERROR\**: |error: |(?m:^(?:Killed|Aborted|\w+Error)\r?$)"
)
_LINE_SHOWN = 200


@dataclass(frozen=True)
class Errors:
    problems: list[Problem] = field(default_factory=list)
    """The problems that the errors show, best first."""
    doubts: list[SignatureMatch] = field(default_factory=list)
    """Suites whose message fits, but whose other marks are missing."""
    unexplained: str | None = None
    """The last error in the text, if no problem accounts for it."""
    hints: list[Problem] = field(default_factory=list)
    """What an unexplained error's message means in general."""
    cut_off: bool = False
    """Whether the last traceback stops before it names its error."""
    last: Entry | None = None

    @property
    def faults(self) -> list[Problem]:
        return [problem for problem in self.problems if problem.is_a_fault]


@dataclass(frozen=True)
class _Search:
    log: Log
    doubts: list[SignatureMatch]
    problems: list[Problem]
    hints: list[Problem]

    @property
    def occurrences(self) -> list[Occurrence]:
        """Lists where each fault stands in the log, and each of its symptoms."""
        faults = [problem for problem in self.problems if problem.is_a_fault]
        return [each for fault in faults if fault.occurrence for each in (fault.occurrence, *fault.symptoms)]


def read_errors(text: str, machine: Machine, sources: Sources) -> Errors:
    search = _search_paste(text, machine, sources)
    unexplained = _unexplained_error(search, sources)
    if not unexplained and not search.occurrences:
        unexplained = search.hints[0].evidence[0] if search.hints else _crash_line(search.log)
    hints = [hint for hint in search.hints if hint.occurrence and hint.occurrence.found[0] in (unexplained or "")]
    last = next(search.log.exceptions(), None)
    # A known message may follow the frames without its type.
    cut_off = bool(last and last.is_cut_off and all(each.entry.place < last.place for each in search.occurrences))
    return Errors(search.problems, search.doubts, unexplained, hints[:1], cut_off, last)


def _search_paste(text: str, machine: Machine, sources: Sources) -> _Search:
    parts = blocks(text)
    as_pasted = _search_log(Log(parts), machine, sources)
    # Only a second try: lines can be equally long by chance.
    if as_pasted.problems or as_pasted.hints or len(parts) != 1 or (joined := unwrap(parts[0])) == parts[0]:
        return as_pasted
    unwrapped = _search_log(Log([joined]), machine, sources)
    return unwrapped if unwrapped.doubts or unwrapped.problems or unwrapped.hints else as_pasted


def _search_log(log: Log, machine: Machine, sources: Sources) -> _Search:
    of_suites = find_in(log, sources.results.suites)
    found = problems_in(log, of_suites, find_in(log, rules()), machine, sources)
    problems = [problem for problem in found if not problem.is_a_hint]

    def is_answered(doubt: Occurrence) -> bool:
        return any(each.occurrence.shares_a_message_with(doubt) for each in problems if each.occurrence)

    doubts = [match for match in of_suites if match.fit != "match" and not is_answered(match.occurrence)]
    return _Search(log, doubts, problems, [problem for problem in found if problem.is_a_hint])


def _unexplained_error(search: _Search, sources: Sources) -> str | None:
    """Finds the last error that counts, unless a fault accounts for it."""
    occurrences = search.occurrences
    known = (*sources.results.suites.values(), *rules().values())
    harmless = [signature for each in known if each.harmless for signature in each.signatures]
    passed_over = None
    for error in search.log.exceptions():
        if any(signature.matches(error.headline, error.traceback) for signature in harmless):
            continue
        if any(occurrence.accounts_for(error) for occurrence in occurrences):
            return None
        if not _may_be_passed_over(error):
            return error.headline[:_LINE_SHOWN]
        passed_over = passed_over or error.headline[:_LINE_SHOWN]
    if passed_over:
        return None if any(each.entry.kind != "warning" for each in occurrences) else passed_over
    if occurrences:
        return None
    return search.doubts[0].evidence[0] if search.doubts else None


def _may_be_passed_over(error: Entry) -> bool:
    is_a_wrapper = any(re.search(pattern, error.headline) for pattern in rulebook().wrappers)
    return error.is_cut_off or is_a_wrapper or any(re.search(pattern, error.traceback) for pattern in rulebook().asides)


def _crash_line(log: Log) -> str | None:
    """Finds a failure that Python did not report."""
    for number in log.from_the_end():
        block = log.blocks[number]
        if found := A_CRASH.search(block):
            start = max(block.rfind("\n", 0, found.start()) + 1, found.start() - _LINE_SHOWN // 2)
            return block[start : start + _LINE_SHOWN].partition("\n")[0].strip()
    return None
