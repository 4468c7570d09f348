"""Answers the catalog's questions from the user's own index, within a time limit, and keeps what it has read."""

import functools
import json
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from itertools import dropwhile, pairwise
from pathlib import Path
from typing import TypeVar

import requests
from packaging.version import Version
from pydantic import RootModel

from torchfarm.facts.contents.lookup import State
from torchfarm.facts.libraries import api
from torchfarm.facts.libraries.catalog import NotLookedUp, States
from torchfarm.facts.libraries.features import Feature, Mention
from torchfarm.facts.libraries.releases import Release, is_of_extra
from torchfarm.farm.libraries.distributions import open_distribution, requirements_of
from torchfarm.farm.libraries.listing import listed_releases
from torchfarm.farm.libraries.outline import mentions
from torchfarm.farm.libraries.release_api import Readings, ReleaseApi
from torchfarm.farm.libraries.user_index import user_index_settings
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.support.errors import FarmError, TorchfarmError
from torchfarm.support.files import digest, read_cached, write_atomically
from torchfarm.support.home import Home
from torchfarm.support.processes import Once, map_in_threads

Answer = TypeVar("Answer")

_SECONDS = 30
"""The seconds that all the look-ups of one command may take together."""
_SECONDS_FOR_A_LISTING = 6
_FIRST_SAMPLE = 10
_LARGEST_SAMPLE = 80
_CACHE_FORMAT = 1


class _Entry(RootModel[dict[str, list[str]]]):
    """The answers that one file has given, by their questions."""


class _HurriedIndex(PackageIndex):
    deadline = 0.0

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise FarmError("time ran out.")

    @contextmanager
    def get(self, url: str, what: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
        self.check_time()
        with super().get(url, what, headers) as response:
            yield response


class _RemoteRelease:
    """A release on an index, whose file is opened only for a question whose answer is not in the cache."""

    def __init__(self, index: _HurriedIndex, file: File, readings: Readings, cache: Path) -> None:
        self._index, self._file, self._readings = index, file, readings
        self._entry = cache / f"{digest(_CACHE_FORMAT, file.sha256, file.url.partition('?')[0])}.json"
        self._opened = Once[ReleaseApi]()
        self._mutex = threading.Lock()

    def declared(self) -> list[str]:
        lines = self._remembered("requires", lambda: requirements_of(self._index, self._file))
        return [line for line in lines if not is_of_extra(line)]

    def words(self, owner: str) -> list[str]:
        return self._remembered(owner, lambda: sorted(self._content.words(owner)))

    def names_in(self, module: str) -> list[str]:
        submodules = self._remembered(f"submodules {module}", lambda: self._content.submodules(module))
        return [*self.words(f"m:{module}"), *submodules]

    def holds(self, path: str) -> bool:
        return bool(self._remembered(f"file {path}", lambda: self._content.distribution.checksums.keys() & {path}))

    def uses(self, mention: Mention) -> bool:
        def uses() -> list[str]:
            contents = self._content.distribution.read([mention.file])
            return [mention.word] if mentions(contents[0], mention.word) else []

        return self.holds(mention.file) and bool(self._remembered(f"mention {mention.file} {mention.word}", uses))

    @property
    def _content(self) -> ReleaseApi:
        self._index.check_time()
        return self._opened.get(None, lambda: ReleaseApi(open_distribution(self._index, self._file), self._readings))

    @functools.cached_property
    def _answers(self) -> dict[str, list[str]]:
        entry = read_cached(self._entry, _Entry)
        return entry.root if entry else {}

    def _remembered(self, question: str, work: Callable[[], Iterable[str]]) -> list[str]:
        with self._mutex:
            if question not in self._answers:
                self._answers[question] = list(work())
                with suppress(OSError):  # a home that is full or read-only only costs time
                    write_atomically(self._entry, json.dumps(self._answers))
            return self._answers[question]


class _Sample:
    """The rows of some releases. One that cannot be read drops out of `every`."""

    def __init__(self, releases: Sequence[_RemoteRelease]) -> None:
        self._releases = releases
        self.every = (1 << len(releases)) - 1

    def of(self, owner: str) -> api.Words:
        return self.masks(lambda release: release.words(owner))

    def masks(self, question: Callable[[_RemoteRelease], Iterable[str]]) -> api.Words:
        def attempt(release: _RemoteRelease) -> Iterable[str] | None:
            with suppress(FarmError):
                return question(release)
            return None

        masks: dict[str, int] = defaultdict(int)
        for bit, words in enumerate(map_in_threads(attempt, self._releases, workers=_FIRST_SAMPLE)):
            if words is None:
                self.every &= ~(1 << bit)
            for word in words or ():
                masks[word] |= 1 << bit
        if not self.every:
            raise FarmError("no release could be read.")
        return masks

    def having(self, test: Callable[[_RemoteRelease], bool]) -> int:
        return self.masks(lambda release: [api.EXISTS] if test(release) else []).get(api.EXISTS, 0)

    def judge(self, feature: Feature) -> api.Masks:
        if isinstance(feature, Mention):
            has = self.having(lambda release: release.uses(feature))
            return api.Masks(has, self.every & ~has)
        return api.judge(self, feature)


class IndexSource:
    """The catalog's RemoteSource."""

    def __init__(self, seconds: float = _SECONDS) -> None:
        self._seconds_left = seconds
        self._deadline = 0.0
        self._cache = Home().libraries
        self._listed: dict[str, dict[Release, _RemoteRelease]] = {}
        self._is_out_of_reach = False

    def releases(self, package: str) -> list[Release]:
        return list(self._listing(package))

    def declared(self, release: Release) -> list[str]:
        remote = self._listing(release.package).get(release)
        if remote is None:
            raise NotLookedUp
        return self._in_time(remote.declared)

    def states(self, releases: Sequence[Release], feature: Feature) -> States:
        listing = self._listing(releases[0].package)
        listed = [release for release in releases if release in listing]

        def bisected(chosen: list[Release]) -> States:
            files = {release.version: listing[release] for release in chosen}
            return self._in_time(lambda: _bisected(files, feature, self._index.check_time))

        return _wheels_first(listed, bisected, is_found=lambda states: "has" in states.values())

    def bases(self, package: str, cls: str) -> list[str]:
        return self._of_sample(package, lambda sample: api.foreign_bases(sample, cls)) or []

    def names_in(self, package: str, module: str) -> list[str]:
        names = self._of_sample(package, lambda sample: sample.masks(lambda release: release.names_in(module)))
        return sorted(filter(str.isidentifier, names or ()))

    def has_files(self, package: str, files: Sequence[str]) -> bool:
        return bool(self._of_sample(package, lambda sample: sample.having(lambda each: all(map(each.holds, files)))))

    @functools.cached_property
    def _index(self) -> _HurriedIndex:
        settings, trusted = user_index_settings()
        index = _HurriedIndex(settings, timeout=_SECONDS_FOR_A_LISTING, retries=1, trusted=trusted)
        index.deadline = self._deadline
        return index

    def _of_sample(self, package: str, question: Callable[[_Sample], Answer]) -> Answer | None:
        """Asks the newest release and some older ones. Returns None if the index has no such package."""
        listing = self._listing(package)

        def asked(chosen: list[Release]) -> Answer:
            sample = _Sample([listing[chosen[place]] for place in _spread(len(chosen), _FIRST_SAMPLE)])
            return self._in_time(lambda: question(sample))

        return _wheels_first(list(listing), asked, is_found=bool) if listing else None

    def _listing(self, package: str) -> dict[Release, _RemoteRelease]:
        if package not in self._listed:
            if self._is_out_of_reach:
                raise NotLookedUp
            try:
                files = self._in_time(lambda: listed_releases(self._index, package), _SECONDS_FOR_A_LISTING)
            except NotLookedUp:
                self._is_out_of_reach = not self._listed
                raise
            readings = Readings()
            self._listed[package] = {
                release: _RemoteRelease(self._index, file, readings, self._cache) for release, file in files.items()
            }
        return self._listed[package]

    def _in_time(self, work: Callable[[], Answer], seconds: float = _SECONDS) -> Answer:
        """Works in a thread that is left behind at the deadline, since no timeout bounds a slow stream or DNS."""
        outcome = Future[Answer]()

        def settle() -> None:
            try:
                self._index.deadline = self._deadline
                outcome.set_result(work())
            except Exception as error:
                outcome.set_exception(error)

        start, seconds = time.monotonic(), min(seconds, self._seconds_left)
        if seconds <= 0:
            raise NotLookedUp
        self._deadline = start + seconds
        threading.Thread(target=settle, daemon=True).start()
        try:
            return outcome.result(seconds)
        except (TorchfarmError, OSError, ValueError) as error:  # a TimeoutError too, and a malformed address
            raise NotLookedUp from error
        finally:
            self._seconds_left -= time.monotonic() - start


def _wheels_first(
    releases: list[Release], ask: Callable[[list[Release]], Answer], is_found: Callable[[Answer], bool]
) -> Answer:
    """Includes the source archives from before the first wheel only as a last resort, since each is fetched whole."""
    since_the_first_wheel = list(dropwhile(lambda release: not release.wheels, releases)) or releases
    answer = ask(since_the_first_wheel)
    return answer if is_found(answer) or since_the_first_wheel == releases else ask(releases)


def _bisected(releases: dict[Version, _RemoteRelease], feature: Feature, check_time: Callable[[], None]) -> States:
    """Reads a sample, a larger one while all agree that the feature is absent, and then between those that differ."""
    versions = list(releases)
    size, places = _FIRST_SAMPLE, set[int]()
    more = set(_spread(len(versions), size))
    states: dict[Version, State] = {}
    while more:
        places |= more
        chosen = [versions[place] for place in sorted(places)]
        sample = _Sample([releases[version] for version in chosen])
        judged = api.states(chosen, sample.judge(feature))
        check_time()
        states = {version: judged[version] for bit, version in enumerate(chosen) if sample.every >> bit & 1}
        more = set()
        for low, high in pairwise(place for place in sorted(places) if versions[place] in states):
            between = [place for place in range(low, high) if place not in places]
            if between and states[versions[low]] != states[versions[high]]:
                more |= {between[len(between) // 3], between[len(between) * 2 // 3]}
        while not more and "has" not in states.values() and size < _LARGEST_SAMPLE:
            size *= 2
            more = set(_spread(len(versions), size)) - places
    return states


def _spread(count: int, size: int) -> list[int]:
    """Picks places in a list evenly, both ends among them."""
    return sorted({round(step * (count - 1) / (size - 1)) for step in range(size)}) if count else []
