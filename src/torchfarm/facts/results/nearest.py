"""Ranks the combinations that were seen to work by how little a person has to change.

The site's nearest.js repeats `_offer`, `_effort` and `_distance`. A browser test holds the two equal.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from packaging.version import Version

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Combination, Index
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.tested_install import DECIDING, against_metadata, source_builds
from torchfarm.facts.results.verdict import USABLE, Verdict
from torchfarm.facts.results.version_order import ABSENT, parse, same
from torchfarm.facts.stack import IMPORTED_DIRECTLY, NUMPY, TORCH, TRITON, XFORMERS

# A new Python means a new environment, and a new torch a download of gigabytes.
COSTS = {"python": 4, TORCH: 2}
COMPARED = ("python", *DECIDING)

_NEWNESS_ORDER = (TORCH, XFORMERS, "python", TRITON, NUMPY)


@dataclass(frozen=True)
class Candidate:
    """What decides an offer's place whatever a person has."""

    answer: Answer
    combination: Combination
    awkward: int
    """One each for forcing it and for building it."""
    fails_on_every_gpu: bool
    """Where no target was named: it was broken on each GPU that gave an answer."""


@dataclass(frozen=True)
class Offer:
    candidate: Candidate
    changes: dict[str, tuple[str, str]]
    """The version now and in the cell, for each package that differs."""
    untested: list[str]
    """Packages that the person has and the cell did not."""
    added: list[str]
    """Packages beside the usual ones that the cell asked for and the person did not."""
    in_place: bool
    """The person already has every version that the cell asked for."""

    @property
    def answer(self) -> Answer:
        return self.candidate.answer

    @property
    def cell(self) -> ResolvedCell:
        return self.answer.cell

    @property
    def verdict(self) -> Verdict:
        return self.answer.verdict


def candidates(index: Index, target: Target | None) -> list[Candidate]:
    """What was usable on the target, or with none named on any. Newest first."""
    found = [_candidate(combination, target) for combination in index.combinations.values()]
    return sorted(filter(None, found), key=newness, reverse=True)


def _candidate(combination: Combination, target: Target | None) -> Candidate | None:
    answers = list(combination.answers.values())
    if target is not None:
        answers = [answer for answer in answers if answer.target == target]
    usable = [answer for answer in answers if answer.verdict in USABLE and answer.cell.installed]
    if not usable:
        return None
    best = min(usable, key=_preference)
    is_forced = against_metadata(best.cell)
    is_built = bool(source_builds(best.cell))
    gpu_verdicts = {answer.verdict for answer in answers if answer.target.is_gpu}
    gpu_verdicts.discard("not-run")
    return Candidate(best, combination, awkward=is_forced + is_built, fails_on_every_gpu=gpu_verdicts == {"broken"})


def nearest(among: Iterable[Candidate], start: Mapping[str, str]) -> list[Offer]:
    """Best first. `start` may be partial: a package that it leaves out is free to take any version."""
    distinct: dict[frozenset[tuple[str, str]], Offer] = {}
    offers = [_offer(candidate, start) for candidate in among]
    for offer in sorted(offers, key=_effort):
        distinct.setdefault(frozenset(offer.cell.installed.items()), offer)
    return list(distinct.values())


def _preference(answer: Answer) -> tuple[int, ...]:
    return USABLE.index(answer.verdict), answer.method != "real", not answer.target.is_gpu


def newness(candidate: Candidate) -> tuple[list[Version], int]:
    """Of two cells that installed the same, the one that ran on more targets tells more."""
    cell = candidate.answer.cell
    names = (*_NEWNESS_ORDER, *sorted(cell.requested))
    versions = [parse(cell.installed.get(name, "")) or Version("0") for name in names]
    return versions, len(candidate.combination.answers)


def _offer(candidate: Candidate, start: Mapping[str, str]) -> Offer:
    cell = candidate.answer.cell
    changes = {}
    untested = []
    for name, now in start.items():
        then = cell.installed.get(name, ABSENT)
        if same(name, now, then):
            continue
        if then == ABSENT and name not in IMPORTED_DIRECTLY and cell.requested.get(name) != ABSENT:
            untested.append(name)
        else:
            changes[name] = (now, then)
    lacked = [name for name, value in cell.requested.items() if value != ABSENT and name not in start]
    added = [name for name in lacked if name not in COMPARED]
    in_place = bool(start) and not changes and not lacked
    return Offer(candidate, changes, untested, added, in_place)


def _effort(offer: Offer) -> tuple[object, ...]:
    # Taking a package away cures its failures, and breaks the code that imports it.
    removals = sum(then == ABSENT for _, then in offer.changes.values())
    awkward = 0 if offer.in_place else offer.candidate.awkward
    cost = sum(COSTS.get(name, 1) for name in [*offer.changes, *offer.added])
    distances = [_distance(*offer.changes[name]) if name in offer.changes else () for name in COMPARED]
    # Among equals, the whole stack answers more than torch alone.
    lacks_xformers = XFORMERS not in offer.cell.installed
    return (
        removals,
        offer.candidate.fails_on_every_gpu,
        USABLE.index(offer.verdict),
        awkward,
        cost,
        distances,
        lacks_xformers,
    )


def _distance(now: str, then: str) -> tuple[int, ...]:
    """Grows with the first part of the version that differs. An upgrade is nearer than an equal downgrade."""
    one, other = parse(now), parse(then)
    if one is None or other is None:
        return ()
    parts = zip((*one.release, 0), (*other.release, 0), strict=False)
    for place, (mine, theirs) in enumerate(parts):
        if mine != theirs:
            return -place, abs(mine - theirs), theirs < mine
    return (-len(one.release),)
