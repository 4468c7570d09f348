"""Turns which releases have something into the constraints that would get it."""

import json
from collections.abc import Sequence
from datetime import date
from functools import cache

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.advice.constraints import Constraints, require, with_anyattn
from torchfarm.advice.planner.releases import releases_for
from torchfarm.advice.rules.lookup import ErrorContext
from torchfarm.advice.rules.origins import Asker, distribution_with, module_of
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.lookup import Presence
from torchfarm.facts.libraries.features import Mention, Module, Name
from torchfarm.facts.results.version_order import version_key
from torchfarm.facts.stack import TORCH
from torchfarm.support import bundled


def presence_of(package: str, feature: Module | Name, sources: Sources) -> Presence:
    """Tells which releases have a feature, from contents.zip for torch's family and from the catalog for the rest."""
    if sources.contents.releases(package):
        if isinstance(feature, Module):
            return sources.contents.module(feature.path)
        return sources.contents.name(feature.module, feature.name)
    return sources.catalog.presence(package, feature)


def is_in(release: str, presence: Presence) -> bool | None:
    """Tells whether a release has the feature. An unrecorded one is judged by its series, or else by its neighbours."""
    for state in (presence.of(release), presence.of_series(release)):
        if state != "unknown":
            return state == "has"
    known = sorted([*presence.has, *presence.lacks], key=version_key)
    before = [each for each in known if version_key(each) < version_key(release)][-1:]
    after = [each for each in known if version_key(each) > version_key(release)][:1]
    sides = {each in presence.has for each in (*before, *after)}
    return sides.pop() if before and after and len(sides) == 1 else None


def spans(presence: Presence) -> list[SpecifierSet]:
    """Returns a range for each unbroken run of the releases that have a feature, oldest first."""
    found = []
    limits: list[str] | None = None
    has = set(presence.has)
    for place, release in enumerate(sorted([*presence.has, *presence.lacks], key=version_key)):
        if release in has and limits is None:
            limits = [f">={release}"] if place else []
        elif release not in has and limits is not None:
            found.append(SpecifierSet(",".join([*limits, f"<{release}"])))
            limits = None
    return found if limits is None else [*found, SpecifierSet(",".join(limits))]


def moves_of(presence: Presence, asker: Asker, context: ErrorContext) -> list[Constraints]:
    """Returns a cure for each range of releases with a feature, or for the last alone if the user's is unknown."""
    package = presence.package
    if context.machine.release_of(package):
        return [require(package, span) for span in spans(presence)]
    span = spans(presence)[-1]
    is_too_old = version_key(presence.has[-1]) > version_key(presence.lacks[-1])
    if is_too_old and asker.package:
        span &= _floor_for(asker.package, presence, context)
    return [require(package, span) & Constraints(assumed={package: presence.lacks[-1]})]


def moves_of_asker(
    asker: Asker, word: str, context: ErrorContext, upwards: bool | None, since: date | None = None
) -> list[Constraints]:
    """Gives the releases whose file no longer uses the word, or does not yet. None allows either.

    A release from before the word went may only have moved it to another file. So one from `since` on is preferred.
    """
    file = asker.frame.installed_path if asker.frame else None
    package = distribution_with(module_of(asker.frame), [file], context) if asker.frame and file else None
    if package is None or file is None or package == TORCH:
        return []
    using = context.sources.catalog.presence(package, Mention(file, word))
    theirs = context.machine.release_of(package)
    if not using.has or (theirs and is_in(theirs, using) is False):
        return []
    later = [each for each in using.lacks if version_key(each) > version_key(using.has[-1])]
    days = {str(each.version): each.date for each in context.sources.catalog.releases(package)}
    later = [each for each in later if since and (days.get(each) or date.min) >= since] or later
    earlier = [each for each in using.lacks if version_key(each) < version_key(using.has[0])]
    near = Constraints(assumed={package: using.has[-1]})
    cures = [require(package, f">={later[0]}") & near] if later and upwards is not False else []
    if earlier and upwards is not True:
        cures.append(require(package, f"<{using.has[0]}"))
    return cures


def supplied_by_anyattn(path: str) -> list[Constraints]:
    return [with_anyattn("--fix-torch")] if path in _dropped_names() else []


def _floor_for(asker: str, presence: Presence, context: ErrorContext) -> SpecifierSet:
    """Returns a floor that serves every release of the asker that could have raised the error, if theirs is unknown."""
    catalog = context.sources.catalog
    if not catalog.is_shipped(asker) or context.machine.release_of(asker):
        return SpecifierSet()
    releases = releases_for(context.machine, context.machine.python, context.sources)
    demands = []
    for release in releases.of(asker):
        limits = [each for each in releases.limits(asker, str(release.version)) if each.package == presence.package]
        if not all(limit.allows(presence.lacks[-1]) for limit in limits):
            demands.append(limits)
    later: Sequence[str] = [each for each in presence.has if Version(each) > Version(presence.lacks[-1])]
    best = max(later, key=lambda each: sum(all(limit.allows(each) for limit in limits) for limits in demands))
    return SpecifierSet(f">={best}")


@cache
def _dropped_names() -> set[str]:
    return set(json.loads((bundled.ANYATTN / "dropped.json").read_text("utf-8")))
