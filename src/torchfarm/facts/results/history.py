"""Joins the histories of several results files."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from torchfarm.facts.results.records import Key, Transition
from torchfarm.support.grouping import grouped


class Subject(NamedTuple):
    """What a transition is about: a check on one device, or without suite and test, the cell's status there."""

    key: Key
    suite: str | None
    test: str | None


def subject_of(change: Transition) -> Subject:
    return Subject(change.key, change.suite, change.test)


def joined_histories(first: Sequence[Transition], second: Sequence[Transition]) -> list[Transition]:
    """Joins two histories. A change that two machines saw on different nights is kept once."""
    added = not_among(second, first)
    repeats = _seen_by_both(ours=not_among(first, second), theirs=added, whole=[*first, *added])
    return in_order([*first, *not_among(added, repeats)])


def not_among(changes: Iterable[Transition], others: Iterable[Transition]) -> list[Transition]:
    known = set(map(_identity, others))
    return [change for change in changes if _identity(change) not in known]


def in_order(changes: Iterable[Transition]) -> list[Transition]:
    return sorted(changes, key=lambda change: change.date)


def _seen_by_both(ours: list[Transition], theirs: list[Transition], whole: list[Transition]) -> list[Transition]:
    """Returns the changes in `theirs` next to one in `ours` of the same kind: nothing breaks twice without a cure."""
    only_ours = set(map(_identity, ours))
    only_theirs = set(map(_identity, theirs))
    repeats = []
    for timeline in grouped(in_order(whole), subject_of).values():
        neighbours = [*pairwise(timeline), *pairwise(reversed(timeline))]
        for one, other in neighbours:
            if one.kind == other.kind and _identity(one) in only_ours and _identity(other) in only_theirs:
                repeats.append(other)
    return repeats


def _identity(change: Transition) -> object:
    return subject_of(change), change.date, change.kind
