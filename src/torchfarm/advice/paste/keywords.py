"""Words that a text must hold for a pattern to match. Looking for them is far quicker than running the pattern."""

import re
import string
from collections import deque
from collections.abc import Callable
from functools import cache

Choice = tuple[str, ...]
"""Lower-case words, of which a matching text holds at least one."""
Holds = Callable[[str], bool]
"""Says whether a word is in the lower-cased text."""

_TOKEN = re.compile(
    r"""
      \\ (?: x\w\w | u\w{4} | U\w{8} | N\{.*?\} | . )   # an escape
    | \[ \^? \]? (?: \\. | [^\]\\] )* \]                # a class
    | \( (?: \?: | \?P<\w+> | \?[ais]+: | \? )?         # a group's opening; "(?" is one whose words do not count
    | [A-Za-z]+ (?! [?*+{] )                            # letters, but not one that a repeat follows
    | (?: [?*+] | \{\d*,?\d*\} ) [?+]?                  # a repeat
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_IS_VERBOSE = re.compile(r"\(\?[a-z]*x")
_MAY_BE_ABSENT = re.compile(r"[?*]|\{0*[,}]")
_WORD = re.compile(r"[a-z]{3,}")
_LETTERS_ONLY = bytes(byte if chr(byte) in string.ascii_letters else ord(" ") for byte in range(256)).lower()
"""A table for `bytes.translate`: a letter becomes lower-case, and all else a space."""


def vocabulary(text: str) -> bytes:
    """Returns the text's distinct runs of letters. A log repeats itself, so this is far shorter to search."""
    letters = text.encode(errors="replace").translate(_LETTERS_ONLY)
    return b" ".join(set(letters.split()))


def holder(*vocabularies: bytes) -> Holds:
    words = b" ".join(vocabularies)
    return cache(lambda word: word.encode() in words)


def may_match(pattern: str, holds: Holds) -> bool:
    return all(any(map(holds, choice)) for choice in keywords(pattern))


@cache
def keywords(pattern: str) -> list[Choice]:
    if _IS_VERBOSE.search(pattern):
        return []
    tokens = deque(_TOKEN.findall(pattern))
    choices = _read_alternatives(tokens)
    return sorted(set(choices), key=_rarity, reverse=True)


def _rarity(choice: Choice) -> int:
    """Scores a choice by its shortest word, since a longer word is rarer."""
    return min(map(len, choice))


def _read_alternatives(tokens: deque[str]) -> list[Choice]:
    """Takes the tokens up to the end of the present group."""
    branches = [_read_sequence(tokens)]
    while tokens and tokens.popleft() == "|":
        branches.append(_read_sequence(tokens))
    if len(branches) == 1:
        return branches[0]
    if not all(branches):
        return []
    return [tuple(word for branch in branches for word in max(branch, key=_rarity))]


def _read_sequence(tokens: deque[str]) -> list[Choice]:
    choices: list[Choice] = []
    spelled = ""
    while tokens and tokens[0] not in ("|", ")"):
        token = tokens.popleft()
        inner = _read_alternatives(tokens) if token.startswith("(") else []
        repeat = tokens.popleft() if tokens and tokens[0][0] in "?*+{" else ""
        if token != "(?" and not _MAY_BE_ABSENT.match(repeat):
            choices += inner
        is_spelled_out = token.isascii() and token.isalpha() and not repeat
        spelled += token.lower() if is_spelled_out else " "
    # Only whole words: what stands between them changes when a paste is tidied.
    return choices + [(word,) for word in _WORD.findall(spelled)]
