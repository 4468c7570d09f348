"""Words that a text must hold for a pattern to match. Looking for them is far quicker than running the pattern."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from re import _parser  # type: ignore[attr-defined]  # the standard library has no public parser
from typing import Any

Choice = tuple[str, ...]
"""Lower-case words, of which a matching text holds at least one."""
Holds = Callable[[str], bool]
"""Says whether a word is in the lower-cased text."""


def may_match(pattern: str, holds: Holds) -> bool:
    return all(any(map(holds, choice)) for choice in keywords(pattern))


@cache
def keywords(pattern: str) -> list[Choice]:
    return sorted(set(_choices(_parser.parse(pattern))), key=_rarity, reverse=True)


def _rarity(choice: Choice) -> int:
    return min(map(len, choice))


def _choices(nodes: Any) -> Iterator[Choice]:
    spelled = ""
    for operator, argument in nodes:
        spelled += chr(argument) if operator.name == "LITERAL" else " "
        if operator.name == "SUBPATTERN" or (operator.name.endswith("_REPEAT") and argument[0] > 0):
            yield from _choices(argument[-1])
        elif operator.name == "BRANCH":
            rarest = [max(_choices(branch), key=_rarity, default=()) for branch in argument[1]]
            if all(rarest):
                yield tuple(word for choice in rarest for word in choice)
    # Only whole words: what stands between them changes when a paste is tidied.
    for word in re.findall(r"[A-Za-z0-9_]{3,}", spelled):
        yield (word.lower(),)
