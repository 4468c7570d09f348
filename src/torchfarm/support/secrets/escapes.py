"""Undoes one layer of escaping, of any common kind, and traces a place in the result back to the original."""

import html
import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache

_HEX = "[0-9a-fA-F]"
_ESCAPE = re.compile(
    rf"""
      %[c-fC-F]{_HEX}(?:%[89abAB]{_HEX})+ | %{_HEX}{{2}}           # a character in a URL
    | \\x[c-fC-F]{_HEX}(?:\\x[89abAB]{_HEX})+ | \\x{_HEX}{{2}}     # in bytes
    | \\u[dD][89abAB]{_HEX}{{2}}\\u{_HEX}{{4}} | \\u{_HEX}{{4}} | \\U000{_HEX}{{5}} | \\[bfnrt\W]
    | &\#?\w{{1,8}};
    | '"'"' | '\\''                                               # a quote in a shell
    | '\n[E +-]*b?' | \x1b\[[0-9;]*m                               # pprint's wrapping and colours, which mean nothing
    """,
    re.VERBOSE | re.ASCII,
)
_CONTROLS = dict(zip("bfnrt", "\b\f\n\r\t", strict=True))


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: _meaning(escape[0]), text)


def escapes(text: str) -> Iterator[tuple[int, int]]:
    return map(re.Match.span, _ESCAPE.finditer(text))


def tracer(text: str) -> Callable[[int], int]:
    """Gives a function from a position in `unescape(text)` to the same one in `text`."""
    ends, shifts = [0], [0]
    for escape in _ESCAPE.finditer(text):
        shifts.append(shifts[-1] + len(escape[0]) - len(_meaning(escape[0])))
        ends.append(escape.end() - shifts[-1])
    return lambda position: position + shifts[bisect_right(ends, position) - 1]


@lru_cache(maxsize=4096)
def _meaning(escape: str) -> str:
    if escape.startswith(("%", "\\x")):
        data = bytes.fromhex(re.sub(r"%|\\x", "", escape))
        try:
            return data.decode()
        except UnicodeDecodeError:
            return data.decode("latin-1")
    if escape.startswith(("\\u", "\\U")):
        halves = escape.encode().decode("unicode_escape")
        return halves.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")
    if escape.startswith("\\"):
        return _CONTROLS.get(escape[1], escape[1])
    if escape.startswith("&"):
        return html.unescape(escape)
    return "" if escape.startswith(("'\n", "\x1b")) else "'"
