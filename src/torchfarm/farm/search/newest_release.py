"""Chooses which releases of a library to run, in order to find the newest that works on each target.

Releases do not stop working at one point: each may need its own torch, and a patch may undo a break. So they are tried
one by one from the newest, and never halved.
"""

from collections.abc import Generator, Mapping, Sequence
from dataclasses import dataclass

from torchfarm.facts.results.library_searches import SOUND, JobOutcome

_MOST_FROM_BEFORE_THE_TORCH = 2


@dataclass(frozen=True)
class Candidate:
    version: str
    asks_for: str = ""
    """The torch that the release is known to want instead of this one, although an installer lets it pass."""
    predates_torch: bool = False


Question = tuple[Candidate, list[str]]
"""A release to run, and the targets to run it on."""
Reply = Mapping[str, JobOutcome] | None
"""The outcome on each of those targets, or None if the release cannot be installed."""


def releases_to_try(candidates: Sequence[Candidate], targets: Sequence[str]) -> Generator[Question, Reply, None]:
    """Yields each release to run, and takes its outcomes. `candidates` are in order from the newest.

    One that asks for another torch is run only if an installer would take it, or the release before it is sound.
    """
    open_targets = list(targets)
    passed_over: list[Candidate] = []
    has_run = False
    old_failures = 0
    for candidate in candidates:
        if candidate.asks_for and has_run:
            passed_over.append(candidate)
            continue
        outcomes = yield candidate, open_targets
        if outcomes is None:
            continue
        has_run = True
        yield from _upwards(passed_over, _sound(outcomes))
        passed_over = []
        open_targets = [target for target in open_targets if outcomes[target] == "fails"]
        # Where the releases of a torch's own time fail, still older ones were not made for it either.
        old_failures += candidate.predates_torch
        if not open_targets or old_failures == _MOST_FROM_BEFORE_THE_TORCH:
            return
    if passed_over:  # every release asks for another torch, and the oldest is the likeliest to do without
        yield from _upwards(passed_over, open_targets)


def _upwards(passed_over: Sequence[Candidate], targets: list[str]) -> Generator[Question, Reply, None]:
    """Tries the releases that ask for another torch, from the oldest, for as long as they are sound all the same."""
    for candidate in reversed(passed_over):
        if not targets:
            return
        outcomes = yield candidate, targets
        if outcomes is not None:
            targets = _sound(outcomes)


def _sound(outcomes: Mapping[str, JobOutcome]) -> list[str]:
    return [target for target, outcome in outcomes.items() if outcome in SOUND]
