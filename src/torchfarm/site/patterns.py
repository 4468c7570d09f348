"""Writes Python's regular expressions as JavaScript reads them."""

import re

_TOKEN = re.compile(
    r"""
      \\ .                                   # an escape
    | \[ \^? \]? (?: \\. | [^\]\\] )* \]     # a class
    | \(\?P=\w+\) | \(\?P< | \(\?>           # groups that are spelled otherwise
    | (?: [?*+] | \{\d*,\d*\} | \{\d+\} ) \+ # a possessive repeat
    | \{, (?= \d*\} )
    """,
    re.VERBOSE | re.DOTALL,
)
_LEADING_FLAGS = re.compile(r"\A(?:\(\?[aimsu]+\))+")
_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s"}
_SPELLINGS = {"(?P<": "(?<", "(?>": "(?:", "{,": "{0,", r"\A": r"(?<![\s\S])", r"\Z": r"(?![\s\S])"}


def for_javascript(pattern: str | re.Pattern[str]) -> tuple[str, str]:
    """Returns a pattern as the arguments of `RegExp`.

    A possessive repeat becomes a greedy one, which JavaScript has.
    """
    compiled = re.compile(pattern)
    flags = "".join(letter for flag, letter in _FLAGS.items() if compiled.flags & flag)
    source = _LEADING_FLAGS.sub("", compiled.pattern)
    return _TOKEN.sub(lambda token: _respelled(token[0]), source), flags


def _respelled(token: str) -> str:
    if token in _SPELLINGS:
        return _SPELLINGS[token]
    if token.startswith("\\"):
        return token
    if token.startswith("["):
        # Python takes a "]" at the start of a class as itself. JavaScript ends the class there.
        return re.sub(r"\A(\[\^?)\](?=.)", r"\1\\]", token)
    if token.startswith("(?P="):
        group = token.removeprefix("(?P=").removesuffix(")")
        return f"\\k<{group}>"
    return token.removesuffix("+").replace("{,", "{0,")
