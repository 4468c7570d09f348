"""Has uv resolve from the same state of the index that torchfarm has read, and without the network where it can.

A lock is kept for as long as the pages behind it are unchanged, so uv must never answer from older pages than those
that were fingerprinted. Left to itself, uv either trusts a page for some minutes or fetches every page for each cell.
"""

import subprocess
import threading
from collections.abc import Callable, Iterable
from pathlib import Path

from pydantic import BaseModel

from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.uv import is_trouble
from torchfarm.farm.resolve.uv_cache import digest_of_cached_page
from torchfarm.farm.resolve.uv_log import NO_SOLUTION, consulted_packages, is_complete_offline, listed_packages
from torchfarm.support.files import digest, read_cached, write_atomically

Process = subprocess.CompletedProcess[str]


class _Record(BaseModel):
    stamps: dict[str, str] = {}
    """For each package, one digest of the index's page and of the copy that uv made of it."""


class UvPages:
    """Knows which of the pages in uv's cache are at least as new as those that this run has read."""

    def __init__(self, index: PackageIndex, cache: Path, folder: Path) -> None:
        self._index = index
        self._cache = cache
        self._path = folder / f"pages-{digest(cache, index.settings.digest)}.json"
        # uv does not cache that an index lacks a package, so offline it cannot choose among several.
        self._may_go_offline = len(index.settings.indexes) == 1 and not index.settings.find_links
        self._record = read_cached(self._path, _Record) or _Record()
        self._earlier_stamps = dict(self._record.stamps)
        self._current: frozenset[str] = frozenset()
        self._mutex = threading.Lock()

    def resolve(self, run_uv: Callable[..., Process]) -> Process:
        """`run_uv` runs the resolver with its log on, and with the options that it is given."""
        try:
            return self._resolve(run_uv)
        except IndexRefused:  # only uv gets in, so nothing tells whether its pages are current
            return run_uv("--refresh")

    def forget(self, names: Iterable[str]) -> None:
        """Makes uv fetch these pages again, since it may have been sent something else in their place."""
        with self._mutex:
            for name in names:
                self._current -= {name}
                self._record.stamps.pop(name, None)
                self._earlier_stamps.pop(name, None)
            write_atomically(self._path, self._record.model_dump_json())

    def _resolve(self, run_uv: Callable[..., Process]) -> Process:
        self._index.fingerprint(["pytest"])  # if the index is down, every cell learns it from one request
        current = self._current
        refreshes = not current
        if self._may_go_offline and self._record.stamps:
            process = run_uv("--offline")
            refreshes = bool(self._outdated(process.stderr, current))
            has_an_answer = process.returncode == 0 or NO_SOLUTION in process.stderr
            if has_an_answer and not refreshes and is_complete_offline(process.stderr):
                return process
        refreshed: set[str] = set()
        # Only uv can tell which pages it needs, so it runs again if one of them was read only after it had run.
        while True:
            current, read_before = self._current, self._index.fingerprinted()
            process = run_uv("--refresh") if refreshes else run_uv()
            if is_trouble(process.stderr):
                return process
            if refreshes:
                refreshed |= read_before & consulted_packages(process.stderr)
            self._stamp(listed_packages(process.stderr) & (refreshed | current))
            if not self._outdated(process.stderr, current | refreshed):
                return process
            refreshes = True

    def _outdated(self, log: str, current: frozenset[str]) -> set[str]:
        """Returns the packages for which uv may have used an older page. `current` is from before it ran."""
        doubtful = consulted_packages(log) - current
        self._index.fingerprint(doubtful)
        stamped = doubtful & self._earlier_stamps.keys()
        unchanged = {name for name in stamped if self._earlier_stamps.get(name) == self._stamp_of(name)}
        with self._mutex:
            self._current |= unchanged
        return doubtful - unchanged

    def _stamp(self, names: set[str]) -> None:
        with self._mutex:
            self._current |= names
            if names and self._may_go_offline:
                self._record.stamps |= {name: self._stamp_of(name) for name in names}
                write_atomically(self._path, self._record.model_dump_json())

    def _stamp_of(self, name: str) -> str:
        return digest(self._index.fingerprint([name]), digest_of_cached_page(self._cache, name))
