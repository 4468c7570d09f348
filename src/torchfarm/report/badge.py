"""An SVG badge: how many cells work, and on what."""

from torchfarm.report.markup import element
from torchfarm.report.rows import Row, tally

_LABEL = "torchfarm"
_CHARACTER_WIDTH = 6.3
_PADDING = 7


def badge(rows: list[Row]) -> str:
    message, colour = _message(rows)
    left, right = _width(_LABEL), _width(message)
    parts = [
        element("title", f"{_LABEL}: {message}"),
        element("rect", width=left + right, height=20, rx=3, fill="#444d56"),
        element("rect", x=left, width=right, height=20, rx=3, fill=colour),
        element("rect", x=left, width=4, height=20, fill=colour),
        _words(_LABEL, 0),
        _words(message, left),
    ]
    font = {"font_family": "Verdana,DejaVu Sans,sans-serif", "font_size": 11}
    return element(
        "svg", "", parts, xmlns="http://www.w3.org/2000/svg", width=left + right, height=20, role="img", **font
    )


def _message(rows: list[Row]) -> tuple[str, str]:
    counts = tally(rows)
    if not counts.keys() - {"not-run"}:
        return "not run", "#6a737d"
    working = [row for row in rows if row.verdict in ("works", "works-with-anyattn")]
    message = f"{counts.get('works', 0)} of {len(rows)} work"
    if "works-with-anyattn" in counts:
        message += f", {counts['works-with-anyattn']} more with anyattn"
    if devices := sorted({"GPU" if row.on_gpu else "CPU" for row in working}):
        message += f" ({' or '.join(devices)})"
    return message, "#1a7f37" if counts.keys() == {"works"} else "#9a6700" if working else "#cf222e"


def _width(text: str) -> int:
    return round(len(text) * _CHARACTER_WIDTH) + 2 * _PADDING


def _words(text: str, start: int) -> str:
    # textLength fits the words to their box in whatever font the viewer has.
    return element("text", text, x=start + _PADDING, y=14, fill="#fff", textLength=_width(text) - 2 * _PADDING)
