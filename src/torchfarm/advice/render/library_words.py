"""What was seen of a plan's libraries beside its torch."""

from collections.abc import Iterator

from torchfarm.advice.planner.planner import Plan
from torchfarm.facts.results.library_searches import IN_WORDS, SOUND, LibrarySearch, places_in_words
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import TORCH


def notes(plan: Plan) -> Iterator[str]:
    for search in _searches(plan):
        if targets := plan.releases.libraries.without_a_release(search):
            where = f"with torch {series(search.torch)} on {places_in_words(targets)}"
            yield f"No release of {search.library} that was tried does its job {where}."


def evidence(plan: Plan) -> Iterator[str]:
    """Yields a line for each library whose chosen release was run, or else names the newest that was."""
    for search in _searches(plan):
        trial = search.trial(plan.versions[search.library])
        trial = trial or next(filter(None, map(search.newest_sound, search.targets)), None)
        sound = [each for each in trial.findings if each.outcome in SOUND] if trial else []
        if trial and sound:
            seen = "; ".join(f"{IN_WORDS[each.outcome]} on {places_in_words(each.targets)}" for each in sound)
            yield f"{search.library} {trial.version}, with torch {search.torch} on Linux: {seen}."


def _searches(plan: Plan) -> Iterator[LibrarySearch]:
    if torch := plan.versions.get(TORCH):
        yield from filter(None, (plan.releases.libraries.search(name, torch) for name in plan.versions))
