"""Whether two messages are one error, in the words of different releases."""

import re

# What varies between releases and runs. A number inside a name (conv2d, float16) is part of the name.
_VARYING = re.compile(
    r"""\(unknown\ location\)
    | \([^\s()]*/[^\s()]*\)                            # where a module was found
    | [^\s'"`(]*/[^\s'"`),;]*[^\s'"`),;.]              # a path or a link
    | \b0x[0-9a-fA-F]+
    | (?<!\w)-?v?\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post|dev|e[-+]?)\d+)*(?:\+[\w.]*\w)?
    """,
    re.VERBOSE,
)
_ADVICE = (
    r"(?:did you|perhaps|maybe|use|try|please|see|consider|hint|note|tip|for (?:more|further|details)"
    r"|you (?:can|may|might|should))\b"
)
_ADVICE_IN_BRACKETS = re.compile(rf"\({_ADVICE}[^)]*\)", re.IGNORECASE)
_STARTS_WITH_ADVICE = re.compile(_ADVICE, re.IGNORECASE)
_END_OF_CLAUSE = re.compile(rf"[.!?;](?:\s+|$)|(?:,| -+)\s+(?={_ADVICE})", re.IGNORECASE)
_TYPE_ALONE = re.compile(r"[\w.]+:?")
_QUOTES = str.maketrans('"`', "''")


def same_error(one: str, other: str) -> bool:
    """Tells whether two messages are the same error. One may be longer, if they agree as far as both go."""
    return all(mine == theirs for mine, theirs in zip(_clauses(one), _clauses(other), strict=False))


def _clauses(message: str) -> list[str]:
    """Splits a message into clauses, without advice or varying details. The first clause names the error."""
    text = _ADVICE_IN_BRACKETS.sub("", _VARYING.sub("", _headline(message))).translate(_QUOTES)
    first, *rest = (" ".join(clause.split()) for clause in _END_OF_CLAUSE.split(text))
    return [first, *(clause for clause in rest if clause and not _STARTS_WITH_ADVICE.match(clause))]


def _headline(message: str) -> str:
    lines = [line for line in message.splitlines() if line.strip()]
    # A SyntaxError shows its place first, indented.
    if lines and lines[0].lstrip().startswith('File "'):
        lines = [line for line in lines[1:] if not line.startswith(" ")]
    if lines and _TYPE_ALONE.fullmatch(lines[0].strip()):
        return " ".join(lines[:2])
    return " ".join(lines[:1])
