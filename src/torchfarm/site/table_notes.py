"""What the terminal says under its table."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.records import Check
from torchfarm.facts.results.verdict import LABELS, Verdict
from torchfarm.site.captions import selection_caveats, sentences_of_totals
from torchfarm.site.failures import Failure, check_in_words, failing, flaky, output_and_rerun, where
from torchfarm.site.untested import untested
from torchfarm.support.grouping import grouped
from torchfarm.support.text import counted, one_line

_MESSAGE_LIMIT = 220
_BRIEF_MESSAGE_LIMIT = 120
_MOST_FAILURES = 8
_MOST_CAUSES = 6
_MOST_CAUSES_IN_BRIEF = 3
_OUTPUT_LINES = 10
_BRIEF_OUTPUT_LINES = 5
_INDENT = 2
_DETAIL_INDENT = 4


class Note(NamedTuple):
    text: str
    style: str = ""
    indent: int = 0
    is_verbatim: bool = False
    """Whether the text is left unwrapped: output keeps its spaces, and a command is copied."""


def in_brief(index: Index) -> Iterator[Note]:
    """Sums up a table that is too long to read: the totals first, then causes, failures and limits."""
    first, *others = sentences_of_totals(index)
    yield Note(f"{index.project}, {first}" if index.project else first, "bold")
    yield from (Note(sentence, "bold") for sentence in others)
    yield from commonest_causes(index, {name: f"“{label}”" for name, label in LABELS.items()}, _MOST_CAUSES_IN_BRIEF)
    yield from alarms(index)
    limits = list(selection_caveats(index))
    if any(answer.has_unchecked_numbers for answer in index.all_entries):
        limits.append("Simulated GPUs ran some checks on shapes alone.")
    if reported_only := untested(index.suites):
        limits.append(f"No result speaks for {counted(len(reported_only), 'known failure')} without a test.")
    yield Note(" ".join([*limits, "--details lists every cell."]), "dim")


def alarms(index: Index) -> Iterator[Note]:
    """Yields what fails the run, the flaky tests and the farm's errors, each once however many results have it."""
    yield from _at_most_a_few([_in_short(each, index) for each in failing(index)], "failure")
    yield from _at_most_a_few([_in_short(each, index) for each in flaky(index)], "flaky test")
    yield from _at_most_a_few([[note] for note in _farm_errors(index)], "error")


def _farm_errors(index: Index) -> Iterator[Note]:
    by_reason: dict[str, list[Answer]] = {}
    for answer in index.all_entries:
        if answer.status == "error":
            by_reason.setdefault(answer.reason, []).append(answer)
        if answer.rerun_error:
            by_reason.setdefault(_outlived(answer.rerun_error), []).append(answer)
    for reason, answers in by_reason.items():
        yield Note(f"{one_line(reason, _MESSAGE_LIMIT)} ({where(answers)})", "yellow", _INDENT)


def _in_short(failure: Failure, index: Index) -> list[Note]:
    words = failure.in_words(_BRIEF_MESSAGE_LIMIT, index)
    return _with_output(words, failure.check, _BRIEF_OUTPUT_LINES, _INDENT)


def _with_output(words: str, check: Check, most_lines: int, indent: int) -> list[Note]:
    style = "yellow" if check.flaky else "red"
    notes = [Note(words, style, indent)]
    for line in output_and_rerun(check, most_lines):
        notes.append(Note(line, "dim", indent + _INDENT, is_verbatim=True))
    return notes


def commonest_causes(index: Index, symbols: Mapping[Verdict, str], most: int = _MOST_CAUSES) -> Iterator[Note]:
    """Yields the commonest causes of each failing verdict, for which a wide table has no room beside its marks."""
    for verdict in ("broken", "works-with-anyattn"):
        counts = Counter(answer.brief for answer in index.all_standing() if answer.verdict == verdict)
        causes = [f"{brief} ({count})" for brief, count in counts.most_common(most)]
        if len(counts) > most:
            causes.append(f"and {len(counts) - most} more")
        if causes:
            yield Note(f"Causes of {symbols[verdict]}: {'; '.join(causes)}.")


def details_of(index: Index) -> Iterator[Note]:
    """Yields what each cell showed. Targets that showed the same share their lines."""
    for cell, entries in grouped(index.all_entries, lambda answer: answer.cell.id).items():
        groups: dict[tuple[str, tuple[Note, ...]], list[Answer]] = {}
        for answer in entries:
            notes = tuple(_details(answer, index))
            if notes:
                groups.setdefault((LABELS[answer.verdict], notes), []).append(answer)
        if groups:
            yield Note(cell, "bold")
        for (label, notes), answers in groups.items():
            if answers[0].is_refused:
                yield Note(label + _systems_of(answers), indent=_INDENT)
            else:
                yield Note(f"{label} on {places(answers)}", indent=_INDENT)
            yield from notes


def _systems_of(answers: list[Answer]) -> str:
    hosts = dict.fromkeys(answer.cell.host for answer in answers)
    return f" under {' and '.join(host.word for host in hosts)}" if any(host.under for host in hosts) else ""


def _details(answer: Answer, index: Index) -> Iterator[Note]:
    if answer.counts:
        yield Note(answer.counts, indent=_DETAIL_INDENT)
    if answer.memory_use:
        yield Note(answer.memory_use, "dim", _DETAIL_INDENT)
    if answer.reason:
        yield Note(one_line(answer.reason, _MESSAGE_LIMIT), indent=_DETAIL_INDENT)
    if answer.rerun_error:
        yield Note(one_line(_outlived(answer.rerun_error), _MESSAGE_LIMIT), "yellow", _DETAIL_INDENT)
    known = [cause.brief for cause in answer.causes if cause.is_known]
    if known:
        yield Note(f"cause: {'; '.join(known)}", indent=_DETAIL_INDENT)
    faults = sorted(answer.unexpected_faults, key=lambda check: not check.fails_the_run)
    yield from _at_most_a_few([_in_detail(check, index) for check in faults], "failure")
    yield from _at_most_a_few([_in_detail(check, index) for check in answer.flaky], "flaky test")
    yield from _dim_remarks(answer)


def _dim_remarks(answer: Answer) -> Iterator[Note]:
    checks = answer.checks
    unanswered = [check for check in checks if check.outcome == "needs-gpu" and not check.simulator_gap]
    needs_a_gpu = "needs a real GPU" if answer.on_gpu else "needs a GPU"
    lists = {
        "reproduced": answer.reproduced,
        "fix blocked": [check.suite for check in answer.faults if check.outcome == "blocked"],
        needs_a_gpu: [check.suite for check in unanswered],
        "the simulator lacks": answer.gaps,
    }
    for title, names in lists.items():
        if names:
            yield Note(f"{title}: {', '.join(dict.fromkeys(names))}", "dim", _DETAIL_INDENT)
    if any(check.shapes_only for check in checks):
        yield Note("shapes and dtypes were checked, and no numbers", "dim", _DETAIL_INDENT)


def _in_detail(check: Check, index: Index) -> list[Note]:
    words = check_in_words(check, _MESSAGE_LIMIT, index)
    if check.fails_the_run or check.flaky:
        return _with_output(words, check, _OUTPUT_LINES, _DETAIL_INDENT)
    return [Note(words, indent=_DETAIL_INDENT)]


def _at_most_a_few(items: list[list[Note]], noun: str) -> Iterator[Note]:
    for notes in items[:_MOST_FAILURES]:
        yield from notes
    if hidden := items[_MOST_FAILURES:]:
        more = counted(len(hidden), f"more {noun}")
        next_note = hidden[0][0]
        yield next_note._replace(text=f"and {more}: see the report")


def _outlived(error: str) -> str:
    return f"an earlier result, since the rerun failed: {error}"
