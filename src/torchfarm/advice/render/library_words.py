"""What was seen of a plan's libraries beside its torch."""

from collections.abc import Iterator

from torchfarm.advice.planner.planner import Plan
from torchfarm.facts.results.library_searches import IN_WORDS, SOUND, LibrarySearch, places_in_words
from torchfarm.facts.stack import TORCH


def notes(plan: Plan) -> Iterator[str]:
    return filter(None, map(plan.releases.libraries.without_a_release, _searches(plan)))


def evidence(plan: Plan) -> Iterator[str]:
    """Yields a line for each library whose chosen release was run, or else names the newest that was."""
    for search in _searches(plan):
        chosen = plan.versions[search.library]
        trial = search.trial(chosen) or next(filter(None, map(search.newest_sound, search.targets)), None)
        sound = [each for each in trial.findings if each.outcome in SOUND] if trial else []
        if trial and sound:
            seen = "; ".join(f"{IN_WORDS[each.outcome]} on {places_in_words(each.targets)}" for each in sound)
            another = f"{search.library} {chosen} was not run. " if chosen and chosen != trial.version else ""
            beside = f"torch {search.torch} and Python {search.python}"
            yield f"{another}{search.library} {trial.version}, with {beside} on Linux: {seen}."


def _searches(plan: Plan) -> Iterator[LibrarySearch]:
    if torch := plan.versions.get(TORCH):
        yield from filter(None, (plan.releases.libraries.search(name, torch) for name in plan.versions))
