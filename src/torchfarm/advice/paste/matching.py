"""Finds patterns, and the suites' signatures, in a log of any size."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from torchfarm.advice.paste.keywords import Holds, may_match
from torchfarm.advice.paste.log import MESSAGE, Entry, Kind, Log
from torchfarm.facts.results.knowledge import Knowledge, Signature

Fit = Literal["match", "undecided", "look-alike"]
"""`look-alike`: the message fits, but it comes with a whole traceback that lacks the failure's marks."""

EVIDENCE_WIDTH = 160
_ANNOUNCES_MORE = re.compile(r"[^:.]{0,80}(?::(?: |$)|\.\.\.|…)")


@dataclass(frozen=True)
class Occurrence:
    """A pattern's match in an entry's message."""

    entry: Entry
    found: re.Match[str]

    @property
    def line(self) -> str:
        return _quote(self.entry.lines, *self.found.span())

    @property
    def is_in_headline(self) -> bool:
        """Whether the match is in the message itself, and not in what was printed next."""
        before = self.entry.lines[: self.found.start()]
        _, _, after_the_type = before.partition(": ")
        return "\n" not in after_the_type.lstrip()

    def shares_a_message_with(self, other: "Occurrence") -> bool:
        if self.entry.place != other.entry.place:
            return self.line == other.line
        if self.entry.kind != "text" and self.is_in_headline and other.is_in_headline:
            return True
        later_start = max(self.found.start(), other.found.start())
        earlier_end = min(self.found.end(), other.found.end())
        between = self.entry.lines[earlier_end:later_start]  # empty if they overlap
        return "\n" not in between

    def is_chained_to(self, other: "Occurrence") -> bool:
        """Tells whether one of the two errors was raised while the other was being handled."""
        if not (self.entry.is_an_exception and other.entry.is_an_exception):
            return False
        return self.entry.leads_to(other.entry) or other.entry.leads_to(self.entry)

    def accounts_for(self, error: Entry) -> bool:
        """Tells whether this match explains the error: it is that error, follows it, or is quoted in its traceback."""
        if self.entry.place >= error.place:
            return self.entry.kind != "warning" or self.found[0] in error.message
        return self.found[0] in error.whole and (self.entry.kind == "raised" or error.traced)


@dataclass(frozen=True, eq=False)
class SignatureMatch:
    """One signature's fit to one entry."""

    suite: str
    """The name of the suite or rule."""
    fit: Fit
    evidence: tuple[str, ...]
    occurrence: Occurrence

    @property
    def rank(self) -> tuple[int, ...]:
        """The sort key: exceptions before warnings, then the last in the log, then the one with more evidence."""
        by_fit = get_args(Fit).index(self.fit)
        by_kind = get_args(Kind).index(self.occurrence.entry.kind)
        block, offset = self.occurrence.entry.place
        return by_fit, by_kind, -block, -offset, -len(self.evidence)


def find_in(log: Log, suites: Mapping[str, Knowledge]) -> list[SignatureMatch]:
    """Returns at most one match for each suite, best first."""
    audible = {name: suite for name, suite in suites.items() if not suite.silent}
    matches = _best_of_each(log, audible)
    explained = [match.occurrence.entry.message for match in matches if match.fit == "match"]
    kept = [match for match in matches if match.fit == "match" or not _fits_any(suites[match.suite], explained)]
    return sorted(kept, key=lambda match: match.rank)


def _best_of_each(log: Log, suites: Mapping[str, Knowledge]) -> list[SignatureMatch]:
    best: dict[str, SignatureMatch] = {}
    for number in log.from_the_end():
        for name, signature in _worth_trying(suites, best, log.words_in(number), log.words_around(number)):
            for match in _search(name, signature, log.entries(number)):
                if name not in best or match.rank < best[name].rank:
                    best[name] = match
    return list(best.values())


def _worth_trying(
    suites: Mapping[str, Knowledge], best: Mapping[str, SignatureMatch], in_block: Holds, nearby: Holds
) -> list[tuple[str, Signature]]:
    """Lists the signatures whose words are in a block, and that could improve on the later blocks' matches."""
    signatures = []
    for name, suite in suites.items():
        if name in best and best[name].fit == "match":
            continue
        for signature in suite.signatures:
            if not may_match(signature.error, in_block):
                continue
            # Only a whole match betters a doubt, and that takes the context too.
            if name not in best or all(may_match(pattern, nearby) for pattern in signature.context):
                signatures.append((name, signature))
    return signatures


def _fits_any(suite: Knowledge, messages: Sequence[str]) -> bool:
    return any(re.search(signature.error, message) for signature in suite.signatures for message in messages)


def _search(suite: str, signature: Signature, entries: list[Entry]) -> Iterator[SignatureMatch]:
    """Yields a signature's last match of each fit and kind."""
    pattern = re.compile(signature.error)
    latest: dict[tuple[Fit, Kind], Occurrence] = {}
    for entry in entries:
        found = pattern.search(entry.message)
        if found is None or found.start() >= MESSAGE:
            continue
        if fit := _fit(signature, entry, found):
            latest[fit, entry.kind] = Occurrence(entry, found)
    for (fit, _), occurrence in latest.items():
        yield SignatureMatch(suite, fit, _evidence(signature, occurrence), occurrence)


def _fit(signature: Signature, entry: Entry, error: re.Match[str]) -> Fit | None:
    """Returns how well an entry fits a signature, or None if the signature rules it out."""
    lower_case = entry.whole.lower()

    def is_there(pattern: str) -> bool:
        return may_match(pattern, lower_case.__contains__) and re.search(pattern, entry.whole) is not None

    if any(map(is_there, signature.unless)):
        return None
    if all(map(is_there, signature.context)):
        return "match"
    if entry.traced and not _announces_more(error):
        return "look-alike"
    return "undecided"


def _announces_more(error: re.Match[str]) -> bool:
    """Tells whether the message goes on after a colon, so that omitted lines may hold the missing context."""
    return _ANNOUNCES_MORE.match(error.string, error.end()) is not None


def _evidence(signature: Signature, occurrence: Occurrence) -> tuple[str, ...]:
    """Quotes the line with the error, then the lines with its context."""
    entry = occurrence.entry
    offset = len(entry.traceback)
    spans = _ends(offset + occurrence.found.start(), offset + occurrence.found.end())
    for pattern in signature.context:
        if mark := re.search(pattern, entry.whole):
            spans += _ends(*mark.span())
    lines = entry.traceback + entry.lines
    quotes = [_quote(lines, start, end) for start, end in spans]
    return tuple(dict.fromkeys(quotes))


def _ends(start: int, end: int) -> list[tuple[int, int]]:
    """Returns the spans to quote for a match: all of a short one, or the first and last line of a long one."""
    if end - start <= EVIDENCE_WIDTH:
        return [(start, end)]
    return [(start, start + 1), (end - 1, end)]


def _quote(lines: str, start: int, end: int) -> str:
    """Quotes a span with the rest of its line on either side, shortened if that is long."""
    line_start = lines.rfind("\n", 0, start) + 1
    line_end = f"{lines}\n".find("\n", end)
    first = max(line_start, start - EVIDENCE_WIDTH // 2)
    last = min(line_end, end + EVIDENCE_WIDTH // 2)
    return lines[first:last].replace("\n", " ").strip()
