"""Searches for the oldest and the newest release at which tests pass, in few runs."""

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from packaging.specifiers import SpecifierSet
from packaging.version import Version

# How many releases are run in search of a first one that passes: while some tests pass, and while none does.
MOST_STARTS = 6
MOST_STARTS_WITH_NO_PASS = 16

DOWN, UP = -1, 1


@dataclass(frozen=True)
class Trial:
    """What the tests did at one release."""

    passed: frozenset[str] = frozenset()
    failed: Mapping[str, str] = field(default_factory=dict)
    """The error of each test that failed."""
    skipped: frozenset[str] = frozenset()
    obstacle: str | None = None
    """Why the release could not be installed."""
    moved: Mapping[str, str] = field(default_factory=dict)
    """The versions of those packages whose pins in the cell did not go with this release."""

    def passes(self, excused: frozenset[str]) -> bool | None:
        """Tells whether the tests pass, apart from the excused ones. Returns None if the run shows neither."""
        if self.failed.keys() - excused:
            return False
        if self.passed:
            return True
        return None


@dataclass
class CellSearch:
    """The search through the package's releases in one cell."""

    cell: str
    releases: Sequence[Version]
    """The package's releases, oldest first."""
    declared: SpecifierSet
    run: Callable[[Version], Trial]
    trials: dict[Version, Trial] = field(default_factory=dict)
    """The trials so far, which may start with the releases that are known not to install."""

    def passing(self, excused: frozenset[str]) -> list[Version]:
        """Returns the releases that passed, in the order in which they were tried."""
        return [release for release, trial in self.trials.items() if trial.passes(excused)]

    def beyond(self, release: Version, direction: int) -> list[Version]:
        """Returns the releases past this one in a direction, nearest first."""
        ordered = list(self.releases)[::direction]
        return ordered[ordered.index(release) + 1 :]

    def find_a_start(self, excused: frozenset[str], direction: int = UP) -> None:
        while not self.passing(excused):
            ran = [trial for trial in self.trials.values() if trial.obstacle is None]
            most = MOST_STARTS if any(trial.passed for trial in ran) else MOST_STARTS_WITH_NO_PASS
            release = self._next_start(direction)
            if release is None or len(ran) >= most:
                return
            self.trials[release] = self.run(release)

    def edge(self, start: Version, direction: int, excused: frozenset[str]) -> Version:
        """The last release that passes on the way from `start` to the first that is seen to fail."""
        while True:
            last, unknown = self._frontier(start, direction, excused)
            if not unknown:
                return last
            release = self._most_telling(last, unknown, direction)
            self.trials[release] = self.run(release)

    def _frontier(self, start: Version, direction: int, excused: frozenset[str]) -> tuple[Version, list[Version]]:
        """The furthest release that passed so far, and the untried ones between it and the next failure."""
        last, unknown = start, []
        for release in self.beyond(start, direction):
            if release not in self.trials:
                unknown.append(release)
                continue
            passes = self.trials[release].passes(excused)
            if passes is False:
                break
            if passes:
                last, unknown = release, []
        return last, unknown

    def _most_telling(self, last: Version, unknown: list[Version], direction: int) -> Version:
        """Chooses the next release to try. Confirming a declared bound takes two runs, and an open end one."""
        usable = self._usable()
        allowed = [release for release in usable if release in self.declared]
        if allowed:
            declared_end = allowed[-1] if direction == UP else allowed[0]
            if declared_end in unknown:
                return declared_end
            if declared_end == last:
                return unknown[0]
        if direction == UP and unknown[-1] == usable[-1]:
            return unknown[-1]
        return unknown[len(unknown) // 2]

    def _next_start(self, direction: int) -> Version | None:
        """Chooses where to look for a first pass: the declared ends, the newest release, then ever finer steps."""
        usable = self._usable()
        allowed = [release for release in usable if release in self.declared]
        declared_ends = allowed[:1] + allowed[-1:]
        if direction == UP:
            declared_ends.reverse()
        newest = usable[-1:]
        declared_middle = _by_halves(allowed)[:1]
        for release in [*declared_ends, *newest, *declared_middle, *_by_halves(usable)]:
            if release not in self.trials:
                return release
        return None

    def _usable(self) -> list[Version]:
        refused = {release for release, trial in self.trials.items() if trial.obstacle}
        return [release for release in self.releases if release not in refused]


def _by_halves(releases: list[Version]) -> list[Version]:
    """Orders releases as a bisection would: the middle one, then the middles of both halves, and so on."""
    ordered = []
    parts = deque([releases])
    while parts:
        if part := parts.popleft():
            middle = len(part) // 2
            ordered.append(part[middle])
            parts += [part[:middle], part[middle + 1 :]]
    return ordered


@dataclass(frozen=True)
class RangeEnd:
    release: Version
    cell_search: CellSearch


@dataclass(frozen=True)
class Found:
    searches: Sequence[CellSearch]
    excused: frozenset[str]
    """Tests that fail whatever the release. They decide nothing."""
    ends: tuple[RangeEnd, RangeEnd] | None
    """The oldest and the newest release that pass, or None if none was seen to."""


def search(searches: Sequence[CellSearch]) -> Found:
    """Finds the oldest passing release in the first cell that has one, and the newest in the last such cell."""
    for cell_search in searches:
        direction = UP if cell_search is searches[-1] else DOWN
        cell_search.find_a_start(_failing_anyway(searches), direction)
    while True:
        excused = _failing_anyway(searches)
        for cell_search in searches:
            cell_search.find_a_start(excused)
        ends = _ends(searches, excused)
        # A test that has now passed somewhere counts after all, and the search is made again.
        if _failing_anyway(searches) == excused:
            return Found(searches, excused, ends)


def _ends(searches: Sequence[CellSearch], excused: frozenset[str]) -> tuple[RangeEnd, RangeEnd] | None:
    working = [cell_search for cell_search in searches if cell_search.passing(excused)]
    if not working:
        return None
    low, high = working[0], working[-1]
    oldest = low.edge(low.passing(excused)[0], DOWN, excused)
    newest = high.edge(high.passing(excused)[0], UP, excused)
    if newest < oldest:
        high = low
        newest = low.edge(oldest, UP, excused)
    return RangeEnd(oldest, low), RangeEnd(newest, high)


def _failing_anyway(searches: Sequence[CellSearch]) -> frozenset[str]:
    """Returns what fails in the best run so far, and has passed in none."""
    trials = [trial for cell_search in searches for trial in cell_search.trials.values() if trial.passed]
    if not trials:
        return frozenset()
    best = max(trials, key=lambda trial: (len(trial.passed), -len(trial.failed)))
    failing = frozenset(best.failed)
    for trial in trials:
        failing -= trial.passed
        if not trial.failed:  # a failed import or session never passes: it is just absent from a clean run
            failing &= trial.skipped
    return failing
