"""An SVG badge: how many cells work, and on what."""

from torchfarm.facts.results.answer import Answer, tally
from torchfarm.facts.results.index import Index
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
    verdicts = {answer.verdict for answer in index.standing()}
    if verdicts <= {"not-run"}:
        return "not run", _GREY
    if verdicts == {"works"}:
        return _message(index), _GREEN
    if verdicts.intersection(USABLE):
        return _message(index), _AMBER
    return _message(index), _RED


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
