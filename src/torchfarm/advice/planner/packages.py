"""Moves the packages around a stack as little as it can, until no constraint and no requirement is broken.

The search is best-first. Each step takes one conflict, and moves one of its two parties to the nearest releases that
end it. A package moves once. An installer would solve for the newest releases instead, and sees only declared ranges.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain, islice

from packaging.version import Version

from torchfarm.advice.constraints import ANY, Constraints
from torchfarm.advice.planner.releases import Limit, Releases, allows, is_out_by
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.libraries.releases import Release
from torchfarm.facts.packages import extensions, on_pytorch_index
from torchfarm.facts.results.version_order import parse
from torchfarm.facts.stack import RELEASED_WITH_TORCH, SUPPORTING, TORCH, XFORMERS, is_triton

UNKNOWN = ""
_THOROUGH_STEPS = 100
"""The steps after which the search follows one way to its end, since unrelated conflicts multiply the ways."""
_MOST_STEPS = 300
_WEIGHT_OF_A_GUESS = 0.25
"""How much the distance from a version counts that is only assumed."""
_MOST_LOOK_UPS = 12
"""Releases tried in each direction, for a package whose every release is a request to the index."""


@dataclass(frozen=True)
class Solution:
    versions: Mapping[str, str]
    """The version of each package that matters. One that the catalog lacks may stay `UNKNOWN`, for the installer."""
    moved: Mapping[str, Limit | None] = field(default_factory=dict)
    """The packages whose version was chosen here, each with the requirement that it had to make way for."""
    capped: frozenset[str] = frozenset()
    """The packages of unknown version, which start at the newest. The command names those that moved."""
    brought: frozenset[str] = frozenset()
    """The absent packages that the installer adds for another package. The command names only those that moved."""
    overrides: int = 0
    cost: float = 0
    """The size of the change: one for each package moved, and one for each year between its two releases."""


@dataclass(frozen=True)
class Solver:
    releases: Releases = field(repr=False)
    constraints: Constraints
    fixed: Mapping[str, str]
    """The stack's versions. What ran together is not held to its metadata."""
    build: Build | None
    renewed: frozenset[str]
    """Packages that get new files whatever their version, so that a wheel has to exist."""
    optional: frozenset[str]
    """Companions that nothing showed. They are added where they have a wheel."""
    tested: Mapping[str, str]
    """Versions that ran beside the stack, which a package that follows torch takes if it can."""
    named: frozenset[str] = frozenset()
    """Packages that the command names even if they stay, so that what they require has to hold."""

    def solve(self, start: Mapping[str, str]) -> Solution | None:
        queue = [self._first(start)]
        for number in range(_MOST_STEPS):
            if not queue:
                break
            state = min(queue, key=_cheapest if number < _THOROUGH_STEPS else _furthest)
            queue.remove(state)
            steps = self._next_steps(state)
            if steps is None:
                return self._without_orphans(state)
            queue += steps
        return None

    def _first(self, start: Mapping[str, str]) -> Solution:
        """Returns the first state, in which what a file asks for is at the release that an installer would take."""
        versions, taken = {**start, **self.fixed}, set()
        for name in filter(self.releases.catalog.is_shipped, self.constraints.wished):
            is_open = versions.get(name) == UNKNOWN and not follows_torch(name) and not is_triton(name)
            release = self._reference(name, UNKNOWN) if is_open and name not in self.constraints.required else None
            if release and release.installs_on(self.releases.platform):
                versions[name] = str(release.version)
                taken.add(name)
        # What follows torch comes first: if it has no release for this one, nothing else is worth trying.
        in_order = sorted(versions, key=lambda name: not follows_torch(name))
        return Solution({name: versions[name] for name in in_order}, capped=frozenset(taken))

    def _without_orphans(self, state: Solution) -> Solution:
        """Drops the packages that were brought in for a release that has since been given up."""
        orphans = state.brought - self._reached_by_the_installer(state)
        versions = {name: version for name, version in state.versions.items() if name not in orphans}
        moved = {name: limit for name, limit in state.moved.items() if name not in orphans}
        return replace(state, versions=versions, moved=moved, brought=state.brought - orphans)

    def _next_steps(self, state: Solution) -> list[Solution] | None:
        """Returns the states that follow from mending one conflict, or None if nothing is left to mend."""
        for package in state.versions:
            if not self._is_decided(package, state) and self._needs_a_version(package, state):
                return list(self._moves(package, None, state))
        reached = self._reached_by_the_installer(state)
        for asker, version in state.versions.items():
            for limit in self._limits(asker, version, state):
                is_enforced = limit.is_declared and asker in reached
                if limit.package not in state.versions:
                    if wider := self._with_unseen(limit, is_enforced, state):
                        return [wider]
                elif self._is_broken(limit, is_enforced, state):
                    parties = [each for each in (limit.package, asker) if not self._is_decided(each, state)]
                    return [step for package in parties for step in self._moves(package, limit, state)]
        return None

    def _reached_by_the_installer(self, state: Solution) -> set[str]:
        """Returns the changed packages and all that they require, whose conflicts an installer mends its own way."""
        reached = [name for name in state.versions if name not in state.brought and self._is_changed(name, state)]
        for asker in reached:
            limits = self._limits(asker, state.versions[asker], state)
            required = {limit.package for limit in limits if limit.is_declared and limit.package in state.versions}
            reached += required.difference(reached)
        return set(reached)

    def _with_unseen(self, limit: Limit, is_enforced: bool, state: Solution) -> Solution | None:
        """Adds a package that nothing showed, as an installer would take it, where that can go wrong."""
        package = limit.package
        if self._is_active(limit.asker, state) and self._needs_a_cap(limit):
            versions = {**state.versions, package: _version_of(self._reference(package, UNKNOWN))}
            return replace(state, versions=versions, capped=state.capped | {package})
        if not is_enforced or not self._brings(limit):
            return None
        # What follows torch is always named, since it has to come from torch's index.
        newest = None if follows_torch(package) else self._newest_within(limit)
        return replace(
            state, versions={**state.versions, package: _version_of(newest)}, brought=state.brought | {package}
        )

    def _brings(self, limit: Limit) -> bool:
        """Tells whether the installer would add the required package.

        Whoever has the asker has what it requires too, unless a whole list says otherwise.
        """
        machine, package = self.releases.machine, limit.package
        is_installed = machine.has(limit.asker) and limit.asker not in self.constraints.wished  # not just a file's pin
        is_new = not is_installed and limit.asker not in (*self.constraints.assumed, *self.fixed)
        is_lacking = machine.lists_all or is_new
        is_of_the_stack = package in (TORCH, XFORMERS) or (follows_torch(package) and TORCH not in self.fixed)
        return is_lacking and not is_of_the_stack and self.releases.catalog.is_shipped(package)

    def _newest_within(self, limit: Limit) -> Release | None:
        """Finds the newest release of the constraints' day, or else of today."""
        newest_by = partial(self.releases.newest, limit.package, limit.allowed)
        return newest_by(self.constraints.as_of) or newest_by(None)

    def _needs_a_version(self, package: str, state: Solution) -> bool:
        version = state.versions[package]
        constraints = self.constraints
        if version == UNKNOWN:
            is_wished = package in constraints.wished and self.releases.catalog.is_shipped(package)
            return is_wished or package in (*constraints.required, *constraints.checked, *self.renewed, *state.brought)
        if not allows(constraints.required.get(package, ANY), version):
            return True
        return package in self.renewed and not self._is_available(package, version)

    def _needs_a_cap(self, limit: Limit) -> bool:
        """Tells whether the command must cap a package whose newest release breaks the limit.

        An installer minds a declared range, but not when it later installs numpy for another package.
        """
        package, own = limit.package, self.releases.limits(limit.asker, limit.version)
        is_brought = any(each.package == package and each.is_declared for each in own)
        if limit.is_declared:
            matters = package in SUPPORTING and limit.asker not in self.fixed
        else:
            matters = package in SUPPORTING or (is_brought and package != TORCH)
        if not matters or not self.releases.catalog.is_shipped(package):
            return False
        newest = self._reference(package, UNKNOWN)
        return newest is not None and not limit.allows(str(newest.version))

    def _is_broken(self, limit: Limit, is_enforced: bool, state: Solution) -> bool:
        if limit.asker in self.fixed and limit.package in self.fixed:
            return False
        is_ours_to_mind = is_enforced or self._is_active(limit.asker, state) or self._is_changed(limit.package, state)
        if not is_ours_to_mind or limit.allows(state.versions[limit.package]):
            return False
        return not (is_enforced and self._concerns_no_other(limit, state))

    def _concerns_no_other(self, limit: Limit, state: Solution) -> bool:
        """Tells whether only the asker limits the package, as with torch's CUDA libraries. The installer moves it."""
        package, constraints = limit.package, self.constraints
        is_ours = package in (*constraints.required, *constraints.wished, *constraints.checked, *state.moved)
        if is_ours or self.releases.catalog.is_shipped(package) or package in self.releases.machine.not_from_an_index:
            return False
        others = (name for name in state.versions if name != limit.asker)
        limits = (each for name in others for each in self._limits(name, state.versions[name], state))
        return not any(each.package == package and each.allowed for each in limits)

    def _moves(self, package: str, limit: Limit | None, state: Solution) -> Iterator[Solution]:
        """Yields, each way, the nearest release that ends the conflict and the nearest that starts no other."""
        now = state.versions[package]
        if not self._may_move(package, now):
            return
        reference = self._reference(package, now)
        if reference is None:
            if not self.releases.of(package):
                versions, moved = {**state.versions, package: UNKNOWN}, {**state.moved, package: limit}
                yield replace(state, versions=versions, moved=moved, cost=state.cost + 1)
            return
        others = [each for each in state.versions if each != package]
        parties = (limit.asker, limit.package) if limit else ()
        settled = [each for each in others if self._is_decided(each, state) or each in parties]
        found = False
        for direction in self._outwards(package, reference):
            fitting = self._fitting(package, direction, settled, state)
            nearest = next(fitting, None)
            if nearest is None:
                continue
            found = True
            yield self._moved(nearest, reference, limit, state)
            uncapped = (each for each in chain([nearest], fitting) if not self._brings_a_cap(each, state))
            clean = next(self._fitting(package, uncapped, others, state), nearest)
            if clean != nearest:
                yield self._moved(clean, reference, limit, state)
        if not found and package in self.optional:
            yield replace(state, versions={name: state.versions[name] for name in others})

    def _may_move(self, package: str, now: str) -> bool:
        """Tells whether a package may be replaced from the index, where a namesake could be a stranger's."""
        if self.releases.catalog.is_shipped(package) or now == UNKNOWN:
            return True
        known = extensions().get(package)
        if package in self.releases.machine.not_from_an_index or (known and not known.on_index):
            return False
        return self.releases.find(package, now) is not None or package in self.constraints.required

    def _reference(self, package: str, now: str) -> Release | None:
        """Finds the release of a package to stay near."""
        releases = self.releases.of(package)
        if package in self.renewed and (tested := self.releases.find(package, self.tested.get(package, ""))):
            return tested
        if version := parse(now or self.constraints.assumed.get(package, UNKNOWN)):
            return _last([release for release in releases if release.version <= version] or releases[:1])
        allowed = releases
        if required := self.constraints.required.get(package):
            allowed = [release for release in releases if allows(required, str(release.version))]
        if wish := self.constraints.wished.get(package):
            allowed = [release for release in allowed if allows(wish, str(release.version))] or allowed
        in_time = [release for release in allowed if is_out_by(self.constraints.as_of, release)]
        installable = (release for release in reversed(in_time) if release.installs_on(self.releases.platform))
        return next(installable, None) or _last(in_time or allowed[:1])

    def _outwards(self, package: str, reference: Release) -> Iterator[Iterator[Release]]:
        releases = self.releases.of(package)
        place = releases.index(reference)
        required = self.constraints.required.get(package, ANY)
        most = None if self.releases.catalog.is_shipped(package) else _MOST_LOOK_UPS
        newer, older = (
            [each for each in direction if allows(required, str(each.version))] if required else direction
            for direction in (releases[place:], releases[:place][::-1])
        )
        yield islice((each for each in newer if self._is_available(package, str(each.version))), most)
        yield islice(self._available_downwards(older), most)

    def _available_downwards(self, older: list[Release]) -> Iterator[Release]:
        """Yields the older releases that install, nearest first.

        Where one must be built anyway, the nearer ones with a source archive come first, being likelier to build.
        """
        passed_over: list[Release] = []
        for release in older:
            if self._is_available(release.package, str(release.version)):
                yield from passed_over if release.is_source_only else ()
                passed_over = []
                yield release
            elif release.has_source and release.allows_python(self.releases.platform.python):
                passed_over.append(release)

    def _is_available(self, package: str, version: str) -> bool:
        build = self.build
        is_from_its_index = package in RELEASED_WITH_TORCH and build is not None and build.index_url
        if build and is_from_its_index and not on_pytorch_index(package, Version(version), build):
            return False
        return self.releases.installs(package, version)

    def _fitting(
        self, package: str, releases: Iterable[Release], others: list[str], state: Solution
    ) -> Iterator[Release]:
        """Yields the releases that the other packages allow, and that allow them."""
        limits = [each for other in others for each in self._limits(other, state.versions[other], state)]
        on_it = [limit for limit in limits if limit.package == package]
        for release in releases:
            version = str(release.version)
            if all(limit.allows(version) for limit in on_it) and self._gets_its_needs(package, version, others, state):
                yield release

    def _gets_its_needs(self, package: str, version: str, others: list[str], state: Solution) -> bool:
        own = self.releases.limits(package, version, self.build)
        # The first releases of torch's companions name no torch, and load with no later one.
        if follows_torch(package) and not any(limit.package == TORCH for limit in own):
            return False
        if not all(limit.allows(state.versions[limit.package]) for limit in own if limit.package in others):
            return False
        return all(self._can_be_met(limit) for limit in own if self._needs_another_wheel(limit, state))

    def _can_be_met(self, limit: Limit) -> bool:
        """Tells whether a release within the limit installs beside the stack's torch. Its asker cannot move twice."""
        torch = self.fixed.get(TORCH)
        within = (str(each.version) for each in reversed(self.releases.of(limit.package)))
        installing = (each for each in within if limit.allows(each) and self.releases.installs(limit.package, each))
        return any(not torch or self.releases.accepts(limit.package, each, TORCH, torch) for each in installing)

    def _needs_another_wheel(self, limit: Limit, state: Solution) -> bool:
        is_met = limit.package in state.versions and limit.allows(state.versions[limit.package])
        return limit.is_declared and not is_met and self.releases.catalog.is_shipped(limit.package)

    def _brings_a_cap(self, release: Release, state: Solution) -> bool:
        limits = self.releases.limits(release.package, str(release.version), self.build)
        return any(limit.package not in state.versions and self._needs_a_cap(limit) for limit in limits)

    def _moved(self, release: Release, reference: Release, limit: Limit | None, state: Solution) -> Solution:
        package, version = release.package, str(release.version)
        years = abs((release.date - reference.date).days) / 365 if release.date and reference.date else 0
        is_assumed = state.versions[package] == UNKNOWN and package in self.constraints.assumed
        is_torchs_doing = package in self.renewed and self.fixed.get(TORCH) != self.releases.machine.torch
        if is_torchs_doing or package in state.brought or (package in state.capped and package in SUPPORTING):
            cost = years * _WEIGHT_OF_A_GUESS**2
        else:
            cost = 1 + years * (_WEIGHT_OF_A_GUESS if is_assumed or package in state.capped else 1)
        return replace(
            state,
            versions={**state.versions, package: version},
            moved={**state.moved, package: limit},
            overrides=state.overrides + (not allows(self.constraints.wished.get(package, ANY), version)),
            cost=state.cost + cost,
        )

    def _limits(self, package: str, version: str, state: Solution) -> list[Limit]:
        """Returns what a release requires. The index is asked only about a package that the answer turns on."""
        is_at_hand = self.releases.catalog.is_shipped(package) or package in self.releases.machine.requirements
        if is_at_hand or package in state.moved or package in self.constraints.checked:
            return self.releases.limits(package, version, self.build)
        return []

    def _is_decided(self, package: str, state: Solution) -> bool:
        return package in self.fixed or package in state.moved

    def _is_changed(self, package: str, state: Solution) -> bool:
        is_renewed = package in self.fixed and self.fixed[package] != self.releases.machine.release_of(package)
        return is_renewed or any(package in each for each in (self.named, state.moved, state.capped, state.brought))

    def _is_active(self, package: str, state: Solution) -> bool:
        is_verified = self.constraints.verified and self.releases.catalog.is_shipped(package)
        return is_verified or package in self.constraints.checked or self._is_changed(package, state)


def follows_torch(package: str) -> bool:
    known = extensions().get(package)
    return known is not None and known.pins_torch


def _cheapest(state: Solution) -> tuple[float, ...]:
    return state.overrides, state.cost


def _furthest(state: Solution) -> tuple[float, ...]:
    return -len(state.moved), *_cheapest(state)


def _version_of(release: Release | None) -> str:
    return str(release.version) if release else UNKNOWN


def _last(releases: list[Release]) -> Release | None:
    return releases[-1] if releases else None
