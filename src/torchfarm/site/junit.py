"""JUnit XML. Its failures are those that fail the run, and only what ran and was sound is a pass."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from typing import Literal, NamedTuple

from torchfarm.facts.results.answer import SELECTION, Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import Check, apart_from_time
from torchfarm.site.markup import DECLARATION, element, escaped, opening_tag
from torchfarm.site.untested import NOT_REPRODUCED, ONLY_REPORTED, untested
from torchfarm.support.text import one_line

_MESSAGE_LIMIT = 1000

_Kind = Literal["passed", "failure", "error", "skipped"]


class _Case(NamedTuple):
    kind: _Kind
    xml: str


def junit(index: Index) -> Iterator[bytes]:
    """Yields the file one suite at a time."""
    answers = index.all_entries
    reported_only = [_untested_case(suite) for suite in untested(index.suites)]
    kinds = Counter(case.kind for case in reported_only)
    for answer in answers:
        kinds.update(case.kind for case in _environment_cases(answer))
        kinds.update(_kinds(answer, answer.own_checks))
    yield (DECLARATION + opening_tag("testsuites", name=index.project or "torchfarm", **_counts(kinds))).encode()
    writer = _CaseWriter()
    for answer in answers:
        yield _suite(answer.address, [*_environment_cases(answer), *writer.cases(answer)], _properties(answer))
    if reported_only:
        yield _suite(NOT_REPRODUCED, reported_only)
    yield b"</testsuites>\n"


def _suite(name: str, cases: list[_Case], properties: str = "") -> bytes:
    children = "\n".join([properties, *(case.xml for case in cases)])
    counts = _counts(Counter(case.kind for case in cases))
    return ("\n" + element("testsuite", "", [children], name=name, **counts)).encode()


def _properties(answer: Answer) -> str:
    values = {
        "verdict": answer.verdict,
        "evidence": answer.evidence or "none",
        "target": answer.target.name,
        "method": answer.method or "none",
    }
    values |= answer.cell.model_dump(include={"system", "wine"})
    if answer.counts:
        values["counts"] = answer.counts
    if answer.is_selection:
        values["selection"] = SELECTION
    return element("properties", "", [element("property", name=name, value=value) for name, value in values.items()])


def _untested_case(suite: str) -> _Case:
    skipped = element("skipped", message=f"{NOT_REPRODUCED}: {ONLY_REPORTED}")
    return _Case("skipped", element("testcase", "", [skipped], classname=NOT_REPRODUCED, name=suite))


class _CaseWriter:
    """Writes test cases. Most checks recur in many cells, so what a case says of its check is written once."""

    def __init__(self) -> None:
        self._parts: dict[Hashable, tuple[str, str, str]] = {}

    def cases(self, answer: Answer) -> Iterator[_Case]:
        # What ran once for the whole cell is a case of the CPU's suite alone.
        checks, address = answer.own_checks, escaped(answer.address)
        for check, kind in zip(checks, _kinds(answer, checks), strict=True):
            key = apart_from_time(check), kind
            if (parts := self._parts.get(key)) is None:
                parts = self._parts[key] = escaped(check.suite), escaped(check.test), _children(check, kind)
            suite, test, children = parts
            opening = f'<testcase classname="{address}.{suite}" name="{test}" time="{check.seconds:.3f}">'
            yield _Case(kind, f"{opening}{children}</testcase>")


def _environment_cases(answer: Answer) -> list[_Case]:
    """Returns one case that stands for a cell in which no test ran, and none for any other cell."""
    if answer.status == "ran" and not all(check.ran_on for check in answer.checks):
        return []
    kind: _Kind = "error" if answer.status == "error" else "skipped"
    log = answer.result and answer.result.log
    detail = element(kind, log or "", message=one_line(f"{answer.label}: {answer.reason}"))
    return [_Case(kind, element("testcase", "", [detail], classname=answer.address, name="environment"))]


def _children(check: Check, kind: _Kind) -> str:
    children = []
    if kind == "failure":
        children.append(element("failure", check.traceback or "", message=_message(check)))
    elif kind == "skipped":
        children.append(element("skipped", message=_message(check)))
    if check.flaky:
        # Surefire's element for a test that passed when it was run again.
        message = one_line(check.message or "", _MESSAGE_LIMIT)
        children.append(element("flakyFailure", check.traceback or "", message=message))
    if remarks := list(_remarks(check)):
        children.append(element("system-out", "\n".join(remarks)))
    return "".join(children)


def _kinds(answer: Answer, checks: Iterable[Check]) -> list[_Kind]:
    failures = set(map(id, answer.run_failures))
    return ["failure" if id(each) in failures else "passed" if each.outcome in PASSES else "skipped" for each in checks]


def _message(check: Check) -> str:
    if check.simulator_gap:
        message = f"no answer: the simulator lacks {check.simulator_gap}"
    elif check.message:
        message = f"{check.role} {check.outcome}: {check.message}"
    else:
        message = f"{check.role} {check.outcome}"
    return one_line(message, _MESSAGE_LIMIT)


def _remarks(check: Check) -> Iterator[str]:
    if check.stand_in:
        yield f"stand-in: {check.stand_in}"
    if check.shapes_only:
        yield "simulated GPU: shapes and dtypes were checked, and no numbers"
    if check.flaky:
        yield "flaky: it failed, and passed when it was run again"
    if check.fails_the_run or check.flaky:
        if check.output:
            yield check.output
        if check.rerun:
            yield f"rerun: {check.rerun}"


def _counts(kinds: Counter[_Kind]) -> dict[str, int]:
    return {"tests": kinds.total(), "failures": kinds["failure"], "errors": kinds["error"], "skipped": kinds["skipped"]}
