"""Has uv resolve from pages as new as those that torchfarm has read, and from its cache where it can.

A lock is kept for as long as the pages behind it are unchanged, so uv must never answer from older pages than those
that were fingerprinted. Left to itself, uv either trusts a page for some minutes or fetches everything for each cell.
"""

import subprocess
import threading
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.uv import Uv, is_trouble
from torchfarm.farm.resolve.uv_log import NO_SOLUTION, consulted_packages, is_complete_offline, listed_packages
from torchfarm.support.errors import FarmError
from torchfarm.support.files import temporary_folder, write_lines

Process = subprocess.CompletedProcess[str]


def fetch_pages(uv: Uv, names: Iterable[str], options: Iterable[str | Path], scratch: Path) -> bool:
    """Has uv cache these packages' pages and none of their files. That fails if one has no release for the Python."""
    with temporary_folder(scratch) as folder:
        wanted = write_lines(folder / "pages.txt", sorted(names))
        return not uv.attempt("pip", "compile", wanted, "--no-deps", "--prerelease=allow", *options).returncode


class UvPages:
    """Knows which pages uv has fetched since this run read them."""

    def __init__(self, index: PackageIndex, has_cached_pages: bool) -> None:
        self._index = index
        self._has_cached_pages = has_cached_pages
        # uv does not cache that an index lacks a package, so offline it cannot choose among several.
        self._may_go_offline = len(index.settings.indexes) == 1 and not index.settings.find_links
        self._current: frozenset[str] = frozenset()
        self._mutex = threading.Lock()

    def resolve(
        self, likely: list[str], run_uv: Callable[..., Process], refresh_pages: Callable[[set[str]], bool]
    ) -> Process:
        """Resolves from pages that are as new as those which this run has read.

        `run_uv` runs the resolver with its log on, and with the options that it is given.

        `likely` names packages that uv will probably consult. A right guess saves runs of uv.
        """
        try:
            self._index.fingerprint(["pytest"])  # if the index is down, every cell learns it from one request
            if not self._current and not (self._has_cached_pages and self._may_go_offline):
                with suppress(FarmError):  # it is raised again if uv does consult that package
                    self._index.fingerprint(likely)
                if process := self._refreshing(run_uv):
                    return process
            return self._resolve(run_uv, refresh_pages)
        except IndexRefused:  # only uv gets in, so no answer is kept
            return run_uv("--refresh")

    def _resolve(self, run_uv: Callable[..., Process], refresh_pages: Callable[[set[str]], bool]) -> Process:
        """Runs uv again until every page that it needed was current when it began. Only uv can tell which those are."""
        while True:
            current = self._current
            process = self._offline(run_uv) or run_uv()
            outdated = consulted_packages(process.stderr) - current
            if not outdated or is_trouble(process.stderr):
                return process
            self._index.fingerprint(outdated)
            if self._may_go_offline and self._refresh(outdated, refresh_pages):
                continue
            if refreshed := self._refreshing(run_uv):
                return refreshed

    def _refreshing(self, run_uv: Callable[..., Process]) -> Process | None:
        """Has uv fetch everything again. Returns None if it consulted a page that this run has yet to read."""
        read_before = self._index.fingerprinted()
        process = run_uv("--refresh")
        if is_trouble(process.stderr):
            return process
        with self._mutex:
            self._current |= listed_packages(process.stderr) & read_before
        return process if consulted_packages(process.stderr) <= read_before else None

    def _offline(self, run_uv: Callable[..., Process]) -> Process | None:
        if not self._may_go_offline:
            return None
        process = run_uv("--offline")
        has_an_answer = process.returncode == 0 or NO_SOLUTION in process.stderr
        return process if has_an_answer and is_complete_offline(process.stderr) else None

    def _refresh(self, names: set[str], refresh_pages: Callable[[set[str]], bool]) -> bool:
        with self._mutex:  # so that cells which share packages fetch each page once
            if (rest := names - self._current) and not refresh_pages(rest):
                return False
            self._current |= names
            return True
