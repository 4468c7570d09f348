"""The checks that fail a run, and the flaky ones, gathered so that each is said once."""

from collections.abc import Callable
from dataclasses import dataclass, field

from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.own_tests import error_of, name_of
from torchfarm.facts.results.records import Check
from torchfarm.support.text import counted, one_line, printable

_OUTPUT_LINE_LIMIT = 200


@dataclass
class Failure:
    check: Check
    """The first check, which stands for the others."""
    tests: set[tuple[str, str]] = field(default_factory=set)
    answers: list[Answer] = field(default_factory=list)

    def in_words(self, limit: int, index: Index) -> str:
        what = check_in_words(self.check, limit, index, others=len(self.tests) - 1)
        return f"{what} ({where(self.answers)})"


def failing(index: Index) -> list[Failure]:
    return _gathered(index, lambda answer: answer.run_failures)


def flaky(index: Index) -> list[Failure]:
    return _gathered(index, lambda answer: answer.flaky)


def _gathered(index: Index, wanted: Callable[[Answer], list[Check]]) -> list[Failure]:
    """Groups the wanted checks by test, or a project's by error, since hundreds of tests may fail for one reason."""
    found: dict[object, Failure] = {}
    for answer in index.all_entries:
        for check in wanted(answer):
            test = check.suite, check.test
            error = error_of(check) if index.project else ""
            failure = found.setdefault(error or test, Failure(check))
            failure.tests.add(test)
            failure.answers.append(answer)
    return list(found.values())


def check_in_words(check: Check, limit: int, index: Index, others: int = 0) -> str:
    """Describes a check, as in "fix failed: suite::test and 2 more tests: the message"."""
    if check.flaky:
        outcome = "flaky (failed, then passed)"
    elif index.project and check.role == "check":
        outcome = check.outcome
    else:
        outcome = f"{check.role} {check.outcome}"
    name = name_of(check) if index.project else check.full_name
    words = f"{outcome}: {name}"
    if others:
        words += f" and {counted(others, 'more test')}"
    if check.message:
        words += f": {one_line(check.message, limit)}"
    return words


def output_and_rerun(check: Check, most_lines: int) -> list[str]:
    """Returns lines to show as they are: the end of what a check printed, and the command that runs it again."""
    output = printable(check.output or "").strip("\n").splitlines()
    lines = []
    if hidden := output[:-most_lines]:
        lines.append(f"| ({counted(len(hidden), 'earlier line')} in the report)")
    for line in output[-most_lines:]:
        lines.append(f"| {line[:_OUTPUT_LINE_LIMIT]}")
    if check.rerun:
        lines.append("rerun: " + " ".join(printable(check.rerun).splitlines()))
    return lines


def where(answers: list[Answer]) -> str:
    first, *others = dict.fromkeys(answer.cell.id for answer in answers)
    words = f"in {first}"
    if others:
        words += f" and {counted(len(others), 'more cell')}"
    if any(answer.target.is_gpu or answer.cell.host.under for answer in answers):
        words += f", on {places(answers)}"
    return words
