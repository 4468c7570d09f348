"""Works out the requirements that a release has and its metadata does not state."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import timedelta

from packaging.version import Version

from torchfarm.facts.contents.lookup import Presence
from torchfarm.facts.libraries.api import Words
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.features import Module, Name
from torchfarm.facts.libraries.releases import Release, parsed_requirements
from torchfarm.facts.stack import TORCH
from torchfarm.farm.libraries.outline import Outline

_OF_TORCH_EXTRA = re.compile(r"""extra\s*==\s*["']torch["']""")
_TIME_TO_NOTICE = timedelta(days=365)
"""The longest that a package goes on importing a removed name. Anything longer is taken for a misreading."""


def oldest_torch(requires_dist: Iterable[str], run_at_import: Iterable[Outline]) -> tuple[str, ...]:
    """Returns the floor that the release's `torch` extra and its own version check set, if they set one."""
    floors = [outline.oldest_torch for outline in run_at_import if outline.oldest_torch]
    for requirement in parsed_requirements(filter(_OF_TORCH_EXTRA.search, requires_dist)):
        if requirement.name == TORCH:
            floors += [each.version for each in requirement.specifier if each.operator == ">="]
    return (f"{TORCH}>={max(floors, key=Version)}",) if floors else ()


def ranges_for_imports(catalog: Catalog, releases: Sequence[Release], imports: Words) -> list[tuple[str, ...]]:
    """Gives each of a package's releases the range of every other library that has what the release imports."""
    limits: list[dict[str, list[tuple[str | None, str | None]]]] = [defaultdict(list) for _ in releases]
    for word, mask in imports.items():
        module, _, name = word.partition(":")
        for other in set(catalog.packages_importing_as(module.partition(".")[0])) - {releases[0].package}:
            floor, ceiling = _bounds(catalog.presence(other, Name(module, name) if name else Module(module)))
            lost = next(
                (each.date for each in catalog.releases(other) if ceiling and str(each.version) == ceiling), None
            )
            for bit, release in enumerate(releases if floor or ceiling else ()):
                is_misread = lost and release.date and release.date - lost > _TIME_TO_NOTICE
                if mask >> bit & 1 and not is_misread:
                    limits[bit][other].append((floor, ceiling))
    return [tuple(filter(None, (_range(other, its[other]) for other in sorted(its)))) for its in limits]


def _bounds(presence: Presence) -> tuple[str | None, str | None]:
    """Returns a feature's floor and ceiling: the first release that may have it, and the first that has lost it."""
    if not presence.has:  # then it was misread, or is another package's
        return None, None
    first, last = Version(presence.has[0]), Version(presence.has[-1])
    ceiling = next((release for release in presence.lacks if Version(release) > last), None)
    before = [release for release in map(Version, presence.lacks) if release < first]
    if not before:
        return None, ceiling
    possible = (release for release in [*presence.unknown, presence.has[0]] if Version(release) > before[-1])
    return min(possible, key=Version), ceiling


def _range(package: str, bounds: Sequence[tuple[str | None, str | None]]) -> str | None:
    floor = max((floor for floor, _ in bounds if floor), key=Version, default=None)
    ceiling = min((ceiling for _, ceiling in bounds if ceiling), key=Version, default=None)
    if floor and ceiling and Version(floor) >= Version(ceiling):  # the release worked once, so this was misread
        return None
    return package + ",".join(sign + version for sign, version in ((">=", floor), ("<", ceiling)) if version)
