"""Finds secrets in text: whole, quoted, line by line, or cut short as pytest cuts a long value."""

import json
import re
from collections.abc import Iterator
from functools import lru_cache
from urllib.parse import quote, unquote

from torchfarm.support.secrets.credentials import SHORTEST_SECRET

HIDDEN = "<secret>"
_WORD = re.compile(r"[A-Za-z][a-z_]{0,14}|\d{1,9}")
# Letters and digits that alternate as they do in a token, and not as in `python3` or `LayerNorm`.
_RANDOM = re.compile(r"[A-Za-z]\d+[A-Za-z]|[A-Z][a-z]{1,2}[A-Z][a-z]{0,2}[A-Z]|\d{8}")
_TOO_LONG_FOR_CHANCE = 32
_BEFORE_A_CUT = ("...", "\n[...]")
_AFTER_A_CUT = ("...", "[...]\n")


def is_a_word(secret: str) -> bool:
    """Such as `postgres` or `test_db`, which is also a part of innocent names."""
    return _WORD.fullmatch(secret) is not None


@lru_cache(maxsize=16)
def finder_of(secrets: frozenset[str]) -> "SecretFinder":
    return SecretFinder(secrets)


class SecretFinder:
    def __init__(self, secrets: frozenset[str]) -> None:
        spellings: set[str] = set()
        for secret in secrets:
            spellings.update(_spellings(secret))
        long_enough = [spelling for spelling in spellings if len(spelling) >= SHORTEST_SECRET]
        self.spellings = sorted(long_enough, key=len, reverse=True)
        self.windows: set[str] = set()
        for spelling in self.spellings:
            if not is_a_word(spelling):
                self.windows.update(_windows(spelling))

    def hide_parts(self, text: str) -> str:
        for span in reversed(self._shared_spans(text)):
            if self._is_part_of_a_secret(text, span.start, span.stop):
                text = text[: span.start] + HIDDEN + text[span.stop :]
        return text

    def hide_whole(self, text: str) -> str:
        for spelling in self.spellings:
            if spelling not in text:
                continue
            if is_a_word(spelling):
                text = re.sub(rf"(?:(?<![\w<])|(?<=\\[nrt])){spelling}(?!\w)", HIDDEN, text)
            else:
                text = text.replace(spelling, HIDDEN)
        return text

    def _shared_spans(self, text: str) -> list[range]:
        """The stretches of the text that a secret has too."""
        spans: list[range] = []
        if not self.windows:
            return spans
        for start, window in enumerate(_windows(text)):
            if window not in self.windows:
                continue
            end = start + SHORTEST_SECRET
            if spans and start < spans[-1].stop:
                spans[-1] = range(spans[-1].start, end)
            else:
                spans.append(range(start, end))
        return spans

    def _is_part_of_a_secret(self, text: str, start: int, end: int) -> bool:
        """A secret may be an address or a sentence, whose ordinary words other text shares."""
        part = text[start:end]
        if len(part) >= _TOO_LONG_FOR_CHANCE or _RANDOM.search(part):
            return True
        if text.startswith(_BEFORE_A_CUT, end) and any(each.startswith(part) for each in self.spellings):
            return True
        return text.endswith(_AFTER_A_CUT, 0, start) and any(each.endswith(part) for each in self.spellings)


def _spellings(secret: str) -> Iterator[str]:
    for form in {secret, secret.strip(), unquote(secret)}:
        data = form.encode(errors="replace")
        yield form
        yield repr(form)[1:-1]
        yield repr(data)[2:-1]
        yield json.dumps(form)[1:-1]
        yield quote(data, safe="")
    for line in secret.splitlines():
        yield line.strip()


def _windows(text: str) -> Iterator[str]:
    for start in range(len(text) - SHORTEST_SECRET + 1):
        yield text[start : start + SHORTEST_SECRET]
