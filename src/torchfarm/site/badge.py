"""An SVG badge: how many cells work, and on what."""

from torchfarm.facts.results.answer import SELECTION, Answer, tally
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.own_tests import counts_in_words
from torchfarm.facts.results.verdict import USABLE
from torchfarm.site.captions import by_evidence
from torchfarm.site.markup import element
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
    message, colour = _message_and_colour(index)
    left, right = _width(label), _width(message)
    parts = [
        element("title", f"{label}: {message}"),
        element("rect", width=left + right, height=_HEIGHT, rx=3, fill=_DARK),
        element("rect", x=left, width=right, height=_HEIGHT, rx=3, fill=colour),
        # Squares the corners at which the two halves meet.
        element("rect", x=left, width=4, height=_HEIGHT, fill=colour),
        _words(label, 0),
        _words(message, left),
    ]
    return element(
        "svg",
        "",
        parts,
        xmlns="http://www.w3.org/2000/svg",
        width=left + right,
        height=_HEIGHT,
        role="img",
        font_family="Verdana,DejaVu Sans,sans-serif",
        font_size=11,
    )


def _message_and_colour(index: Index) -> tuple[str, str]:
    standing = list(index.standing())
    verdicts = {answer.verdict for answer in standing}
    message = _with_counts(index) if index.project else _message(index)
    is_selection = any(answer.is_selection for answer in standing)
    fails_since = any(answer.later and answer.later.verdict == "broken" for answer in standing)
    if is_selection:
        message += f" · {SELECTION}"
    if fails_since:
        message += f" · {SELECTION} failed since"
    if verdicts <= {"not-run"}:
        return message if any(answer.tests for answer in standing) else "not run", _GREY
    if verdicts == {"works"} and not is_selection and not fails_since:
        return message, _GREEN
    return message, _AMBER if verdicts.intersection(USABLE) else _RED


def _with_counts(index: Index) -> str:
    """Gives a project's cells and tests on each target. Targets that gave the same share their words."""
    titles: dict[tuple[str, str], list[str]] = {}
    for target in index.targets:
        answers = list(index.standing(target))
        counts = counts_in_words(test for answer in answers for test in answer.tests)
        words = f"{_share(answers)} ({counts})" if counts else _share(answers)
        method = "simulated " if any(answer.method == "simulated" for answer in answers) else ""
        titles.setdefault((method, words), []).append(target.title)
    return " · ".join(f"{method}{', '.join(names)}: {words}" for (method, words), names in titles.items())


def _message(index: Index) -> str:
    groups = by_evidence(index)
    if len(groups) > 1:
        return " · ".join(f"{evidence}: {_share(group)}" for evidence, group in groups.items())
    answers = list(index.standing())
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


def _words(text: str, start: int) -> str:
    # textLength fits the words to their box in whatever font the viewer has.
    return element("text", text, x=start + _PADDING, y=14, fill="#fff", textLength=_width(text) - 2 * _PADDING)
