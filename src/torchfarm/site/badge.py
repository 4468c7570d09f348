"""An SVG badge: how many cells work, and on what."""

from collections.abc import Iterator

from torchfarm.facts.results.answer import SELECTION, Answer, tally
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.own_tests import counts_in_words
from torchfarm.facts.results.verdict import USABLE
from torchfarm.site.captions import by_evidence
from torchfarm.site.markup import element
from torchfarm.support.grouping import grouped
from torchfarm.support.text import one_line

_LABEL = "torchfarm"
_LONGEST_LABEL = 40
_CHARACTER_WIDTH = 6.3
_PADDING = 7
_HEIGHT = 20
_DARK = "#444d56"
_GREY = "#6a737d"
_GREEN = "#1a7f37"
_AMBER = "#9a6700"
_RED = "#cf222e"


def badge_svg(index: Index) -> str:
    label = one_line(index.project or _LABEL, _LONGEST_LABEL)
    rows = [row for each in index.each_system for row in _rows(each, is_one_of_several=bool(index.others))]
    left, right = _width(label), max(_width(message) for message, _ in rows)
    height = _HEIGHT * len(rows)
    parts = [
        element("title", f"{label}: {' · '.join(message for message, _ in rows)}"),
        element("rect", width=left + right, height=height, rx=3, fill=_DARK),
        _words(label, 0, 0),
    ]
    for number, (message, colour) in enumerate(rows):
        top = number * _HEIGHT
        parts += [element("rect", x=left, y=top, width=right, height=_HEIGHT, fill=colour), _words(message, left, top)]
    return element(
        "svg",
        "",
        parts,
        xmlns="http://www.w3.org/2000/svg",
        width=left + right,
        height=height,
        role="img",
        font_family="Verdana,DejaVu Sans,sans-serif",
        font_size=11,
    )


def _rows(index: Index, is_one_of_several: bool) -> list[tuple[str, str]]:
    """Returns the message and colour of each of one system's rows."""
    rows = _rows_of_a_project(index) if index.project else [_row(_message(index), list(index.standing()))]
    if not is_one_of_several and not index.host.under:
        return rows
    word = index.host.word
    return [(message if word in message else f"{word}, {message}", colour) for message, colour in rows]


def _row(message: str, answers: list[Answer]) -> tuple[str, str]:
    """Returns a row's message and colour. Only whole runs make it green."""
    verdicts = {answer.verdict for answer in answers}
    remarks = []
    if any(answer.is_selection for answer in answers):
        remarks.append(SELECTION)
    if any(answer.later and answer.later.verdict == "broken" for answer in answers):
        remarks.append("a later selection failed")
    message = ", ".join([message, *remarks])
    if verdicts <= {"not-run"}:
        return message, _GREY
    if verdicts == {"works"} and not remarks:
        return message, _GREEN
    return message, _AMBER if verdicts.intersection(USABLE) else _RED


def _rows_of_a_project(index: Index) -> list[tuple[str, str]]:
    """Counts the cells and the tests on each target. Targets that gave the same share a row."""
    titles: dict[tuple[str, str, str], list[str]] = {}
    for target, answers in _by_target_and_host(index):
        counts = counts_in_words(test for answer in answers for test in answer.tests)
        message, colour = _row(f"{_share(answers)} ({counts})" if counts else _share(answers), answers)
        method = "simulated " if any(answer.method == "simulated" for answer in answers) else ""
        titles.setdefault((method, message, colour), []).append(target)
    return [(f"{method}{', '.join(names)}: {message}", colour) for (method, message, colour), names in titles.items()]


def _by_target_and_host(index: Index) -> Iterator[tuple[str, list[Answer]]]:
    for target in index.targets:
        by_host = grouped(index.standing(target), lambda answer: answer.cell.host) or {index.host: []}
        for host in sorted(by_host):
            yield target.title + host.under, by_host[host]


def _message(index: Index) -> str:
    answers = list(index.standing())
    if all(answer.verdict == "not-run" for answer in answers):
        return "not run"
    groups = by_evidence(index)
    if len(groups) > 1:
        return " · ".join(f"{evidence}: {_share(group)}" for evidence, group in groups.items())
    message = _share(answers)
    if with_anyattn := tally(answers).get("works-with-anyattn"):
        message += f", {with_anyattn} more with anyattn"
    if groups:
        (evidence,) = groups
        message += f" ({evidence})"
    return message


def _share(answers: list[Answer]) -> str:
    return f"{tally(answers).get('works', 0)} of {len(answers)} work"


def _width(text: str) -> int:
    return round(len(text) * _CHARACTER_WIDTH) + 2 * _PADDING


def _words(text: str, start: int, top: int) -> str:
    # textLength fits the words to their box in whatever font the viewer has.
    return element("text", text, x=start + _PADDING, y=top + 14, fill="#fff", textLength=_width(text) - 2 * _PADDING)
