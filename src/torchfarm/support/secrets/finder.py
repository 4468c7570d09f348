"""Finds secrets in text: whole or in part, encoded, and under any layers of escaping."""

import base64
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from torchfarm.support.secrets.credentials import SHORTEST_SECRET
from torchfarm.support.secrets.escapes import escapes, tracer, unescape

Span = tuple[int, int]
_Search = Callable[[str, int, int], Iterable[Span]]
"""A function that finds what is secret in a stretch that a text shares with the secrets."""

HIDDEN = "<secret>"
_MOST_LAYERS = 6
_WORD = re.compile(r"[A-Za-z][a-z_]{0,14}|\d{1,9}")
# Letters and digits that alternate as they do in a token, and not as in `python3` or `LayerNorm`.
_RANDOM = re.compile(r"[A-Za-z]\d+[A-Za-z]|[A-Z][a-z]{1,2}[A-Z][a-z]{0,2}[A-Z]|\d{8}")
_SHORTEST_PIECE = 10  # of an encoded secret, or from the middle of a plain one
_SHORT_NUMBER = re.compile(r"[0-9a-fA-F]{,9}")  # any large file of numbers or hashes has it
_TOO_LONG_FOR_CHANCE = 32
_LONGEST_LINE = 1000
_BEFORE_A_CUT = ("...", "\n[...]")
_AFTER_A_CUT = ("...", "[...]\n")
_MARGIN_OF_A_DIFF = re.compile(r"E? *[-+] +(b?['\"])?")
_END_OF_A_LINE = re.compile(r"['\"]?\r?(\n|$)")


def is_a_word(secret: str) -> bool:
    """Tells whether a secret is a plain word like `postgres` or `test_db`, which innocent names may hold too."""
    return _WORD.fullmatch(secret) is not None


class SecretFinder:
    def __init__(self, secrets: frozenset[str]) -> None:
        forms = {form.strip() for secret in secrets for form in (secret, *secret.splitlines())}
        forms = {form for form in forms.union(secrets) if len(form) >= SHORTEST_SECRET}
        encoded = {each for form in forms for each in _encodings(form)}
        plain = {each for form in forms for each in _spellings(form)}
        self.spellings = {each for each in plain | encoded if len(each) >= SHORTEST_SECRET}
        self._reach = max(map(len, plain), default=0) * 2 + _TOO_LONG_FOR_CHANCE
        self._windows = _windows(self.spellings, SHORTEST_SECRET)
        self._encoded_windows = _windows(encoded, _SHORTEST_PIECE)
        self._quads = {_quads(window)[0] for window in _windows(self.spellings, 4)}

    def hide_whole(self, text: str) -> str:
        return _hide(text, self._find(text, self._whole))

    def hide(self, text: str) -> str:
        """Hides the secrets in a text, and parts of them too."""
        return _hide(text, self._find(text, self._part))

    def is_in(self, data: bytes) -> bool:
        """Tells whether binary data holds a secret. It has no gaps between words, so a word counts anywhere."""

        def anywhere(text: str, start: int, end: int) -> Iterable[Span]:
            is_whole = any(spelling in text[start:end] for spelling in self.spellings)
            return [(start, end)] if is_whole else self._part(text, start, end)

        return bool(self._find(data.decode(errors="surrogateescape"), anywhere))

    def _find(self, text: str, search: _Search, layers: int = _MOST_LAYERS) -> list[Span]:
        if not self.spellings:
            return []
        found = [span for start, end in self._shared(text) for span in search(text, start, end)]
        # Only the surroundings of an escape read differently without it.
        nearby = ((max(0, start - self._reach), end + self._reach) for start, end in escapes(text) if layers)
        for offset, stop in _merged(nearby):
            escaped = text[offset:stop]
            if (plain := unescape(escaped)) != escaped and (deeper := self._find(plain, search, layers - 1)):
                trace = tracer(escaped)
                found += [(offset + trace(start), offset + trace(end)) for start, end in deeper]
        return found

    def _shared(self, text: str) -> list[Span]:
        """Gives the stretches of the text that a secret has too."""
        starts = []
        # Each window holds four characters that begin at an even place. Sifting those needs no loop in Python.
        for offset in (0, 2):
            is_known = map(self._quads.__contains__, _quads(text[offset:]))
            for even in itertools.compress(itertools.count(offset, 4), is_known):
                starts += [
                    start for start in (even - 1, even) if text[start : start + SHORTEST_SECRET] in self._windows
                ]
        return _merged((start, start + SHORTEST_SECRET) for start in starts)

    def _whole(self, text: str, start: int, end: int) -> Iterator[Span]:
        for spelling in self.spellings:
            at = text.find(spelling, start, end)
            while at >= 0:
                after = at + len(spelling)
                neighbours = text[at - 1 : at] + text[after : after + 1]
                if not (is_a_word(spelling) and re.search(r"\w|<>", neighbours)):  # in a name, or in a marker
                    yield at, after
                at = text.find(spelling, after, end)

    def _part(self, text: str, start: int, end: int) -> Iterable[Span]:
        """Finds what is secret in a shared stretch, but not the ordinary words of an address or a sentence."""
        part = text[start:end]
        if (
            len(part) >= _TOO_LONG_FOR_CHANCE
            or (_RANDOM.search(part) and not _SHORT_NUMBER.fullmatch(part))
            or not self._encoded_windows.isdisjoint(_windows([part], _SHORTEST_PIECE))
            or self._was_cut_out(text, start, end)
        ):
            return [(start, end)]
        return self._whole(text, start, end)

    def _was_cut_out(self, text: str, start: int, end: int) -> bool:
        """Tells whether a stretch lies where the text was cut short.

        A short piece must end, on each side, at a cut or as a secret does.
        """
        line = text.rfind("\n", max(0, start - _LONGEST_LINE), start) + 1
        margin = _MARGIN_OF_A_DIFF.match(text, line)
        cut_before = text.endswith(_AFTER_A_CUT, 0, start) or (margin and start <= margin.end())
        cut_after = text.startswith(_BEFORE_A_CUT, end) or (margin and _END_OF_A_LINE.match(text, end))
        if not cut_before and not cut_after:
            return False
        part = text[start:end].strip()
        return len(part) >= _SHORTEST_PIECE or any(
            (cut_before or each.startswith(part)) and (cut_after or each.endswith(part)) for each in self.spellings
        )


finder_of = lru_cache(maxsize=16)(SecretFinder)


def _spellings(secret: str) -> Iterator[str]:
    """Gives the forms that `unescape` does not undo, and what it makes of a secret that looks escaped itself."""
    for form in {
        secret,
        secret.replace(" ", "+"),  # in a form
        secret.replace('"', '""'),  # in CSV
        secret.replace("'", "'\"'\"'"),  # in a shell, where a backslash before it escapes nothing
        re.sub(r"\W", "_", secret),  # in a file's name
        secret.encode("latin-1", "replace").decode(errors="surrogateescape") if max(secret) <= "\xff" else secret,
    }:
        for _ in range(_MOST_LAYERS):
            yield from (form, form.rstrip("\\"))  # a last backslash would take the next character with it
            form = unescape(form)


def _encodings(secret: str) -> Iterator[str]:
    data = secret.encode(errors="replace")
    yield from (data.hex(), data.hex().upper())
    for wide in ("utf-16-le", "utf-16-be"):
        yield secret.encode(wide, "replace").decode(errors="surrogateescape")
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for before in range(3):
            # The characters at both edges depend on the neighbours too.
            own = encode(bytes(before) + data).decode()[(0, 2, 3)[before] :]
            yield from (own, own.rstrip("=")[: -1 if own.endswith("=") else None])


def _windows(texts: Iterable[str], length: int) -> set[str]:
    return {text[start : start + length] for text in texts for start in range(len(text) - length + 1)}


def _quads(text: str) -> memoryview:
    """Gives a number for each four characters."""
    return memoryview(text.encode("ascii", "replace"))[: len(text) // 4 * 4].cast("I")


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


def _hide(text: str, spans: Iterable[Span]) -> str:
    edges = [0, *itertools.chain(*_merged(spans)), len(text)]
    return HIDDEN.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))
