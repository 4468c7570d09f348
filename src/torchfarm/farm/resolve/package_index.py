"""Reads the package index, for what uv cannot tell: which releases exist, and whether any is new."""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

import requests
from packaging.tags import Tag
from packaging.version import Version

from torchfarm.facts.stack import TORCH
from torchfarm.facts.systems import System
from torchfarm.farm.resolve import pytorch_index
from torchfarm.farm.resolve.connections import new_session
from torchfarm.farm.resolve.index_settings import IndexSettings
from torchfarm.farm.resolve.pages import File, files_on, is_listing
from torchfarm.farm.resolve.wheel_tags import accepted_tags, platforms
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, file_digest
from torchfarm.support.processes import Once, map_in_threads
from torchfarm.support.requirement_files import local_path

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class Page(NamedTuple):
    text: str
    address: str


class IndexRefused(FarmError):
    """The index refused our request. uv may still get in, with a keyring or a client certificate."""


class _Forbidden(IndexRefused):
    pass


@dataclass(frozen=True)
class _Found:
    pages: list[Page]
    by_detour: bool = False
    """Whether uv, left to itself, would have stopped at an earlier index."""
    kept: tuple[File, ...] = ()
    """The files of the releases that only the earlier index has in this form."""


class PackageIndex:
    def __init__(
        self, settings: IndexSettings, timeout: float = 30, retries: int = 3, trusted: str | None = None
    ) -> None:
        """uv's variables override `timeout`, `retries` and `trusted`, which is a CA bundle."""
        self.settings = settings
        self.session = new_session(retries)
        self._timeout = timeout
        self._trusted = trusted
        self._pages = Once[Page | None]()
        self._found: dict[str, _Found] = {}
        self._files = Once[list[File]]()
        self._fingerprints: dict[str, str] = {}

    def files(self, name: str) -> list[File]:
        kept = self._search(name).kept
        hidden = {file.version for file in kept}
        files = list(kept)
        for page in self._pages_of(name):
            files += [file for file in self._files_on(page, name) if file.version not in hidden]
        return files

    def needs_detour(self, name: str) -> bool:
        """Whether uv must be led past PyTorch's index to find this package."""
        earlier_indexes = self.settings.indexes[:-1]
        return any(map(self._has_torch_builds, earlier_indexes)) and self._search(name).by_detour

    def releases(
        self,
        name: str,
        as_of: date | None = None,
        prerelease: bool = False,
        source: bool = False,
        system: System | None = None,
    ) -> list[Version]:
        """Returns the releases that are not yanked and have a wheel for this kind of machine, oldest first."""
        found = set()
        for file in self.files(name):
            if file.yanked or file.is_later_than(as_of) or (file.version.is_prerelease and not prerelease):
                continue
            if is_for(file, system) or (source and file.is_source):
                found.add(file.version)
        return sorted(found)

    def fingerprint(self, names: Iterable[str]) -> str:
        """Returns a digest that changes when a file of any of these packages is added, yanked or replaced."""
        names = sorted(names)
        unseen = [name for name in names if name not in self._fingerprints]
        self._fingerprints.update(zip(unseen, map_in_threads(self._fingerprint_of, unseen), strict=True))
        return digest([self._fingerprints[name] for name in names])

    def fingerprinted(self) -> set[str]:
        """Returns the packages whose pages this run has fingerprinted so far."""
        return set(self._fingerprints)

    def check_address(self) -> None:
        """Raises if the index lacks pytest, since a wrong address looks like an index that lacks every package."""
        if not self.files("pytest"):
            raise FarmError("the package index has no pytest, so it cannot be the right one. Check its address.")

    def lists_any(self, address: str, names: Iterable[str]) -> bool:
        """Tells whether an index lists any of these packages, or may, because it cannot be read."""
        for name in names:
            try:
                if self._listing(address.rstrip("/"), name):
                    return True
            except _Forbidden:
                continue
            except FarmError:
                return True
        return False

    @contextmanager
    def where_we_get_in(self) -> Iterator[None]:
        """Ignores a refusal by an index that is wholly shut to us, since it may be open to uv.

        One that refuses us only some pages refuses uv those too.
        """
        try:
            yield
        except IndexRefused:
            if self._lets_us_in():
                raise

    def _lets_us_in(self) -> bool:
        try:
            return bool(self._pages_of("pytest"))
        except IndexRefused:
            return False

    @contextmanager
    def get(self, url: str, what: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
        try:
            with self.session.get(
                url,
                headers=headers,
                auth=self._login(url),
                stream=True,
                timeout=float(os.environ.get("UV_HTTP_TIMEOUT") or self._timeout),
                verify=os.environ.get("SSL_CERT_FILE") or self._trusted or True,
                cert=os.environ.get("SSL_CLIENT_CERT"),
            ) as response:
                yield response
        except requests.exceptions.SSLError:
            raise IndexRefused(
                "the index's certificate is not trusted. Name your CA bundle in SSL_CERT_FILE."
            ) from None
        except requests.RequestException as error:
            raise FarmError(
                f"the package index {_fault_of(error)} (asked for {what}). Check it, then run again."
            ) from None

    def download(self, file: File, folder: Path) -> Path:
        target = folder / unquote(urlsplit(file.url).path).rpartition("/")[2]
        if local := local_path(file.url):
            target.write_bytes(local.read_bytes())
            return target
        with self.get(file.url, target.name) as response, target.open("wb") as output:
            response.raise_for_status()
            output.writelines(response.iter_content(1 << 20))
        if file.sha256 and file_digest(target) != file.sha256.lower():
            raise FarmError(f"the download of {target.name} is damaged. Check the index, then run again.")
        return target

    def _login(self, url: str) -> tuple[str, str] | None:
        """Returns the login for an address. An index's login goes to that index's server only."""
        wanted = urlsplit(url)
        # One server may hold several indexes, each with its own login.
        likeliest_first = sorted(self.settings.indexes, key=lambda index: not url.startswith(index))
        for index in likeliest_first:
            known = urlsplit(index)
            if (known.scheme, known.hostname, known.port) != (wanted.scheme, wanted.hostname, wanted.port):
                continue
            if known.username or known.password:
                return unquote(known.username or ""), unquote(known.password or "")
            return self.settings.logins.get(index)
        return None

    def _fingerprint_of(self, name: str) -> str:
        pages = [hashlib.sha256(page.text.encode()).hexdigest() for page in self._pages_of(name)]
        return digest(pages, [(file.url, file.sha256, file.yanked) for file in self._search(name).kept])

    def _pages_of(self, name: str) -> list[Page]:
        linked = (self._page(address, name) for address in self.settings.find_links)
        return [*self._search(name).pages, *filter(None, linked)]

    def _search(self, name: str) -> _Found:
        if name not in self._found:
            self._found[name] = self._search_in(self.settings.indexes, name)
        return self._found[name]

    def _search_in(self, indexes: list[str], name: str) -> _Found:
        if not indexes:
            return _Found([])
        index, *others = indexes
        try:
            page = self._listing(index, name)
        except _Forbidden:
            return self._search_after_403(index, others, name)
        if page is None:
            return self._search_in(others, name)
        if not self.settings.first_only:
            return _Found([page, *self._search_in(others, name).pages])
        return self._originals_of_copy(index, page, others, name) or _Found([page])

    def _search_after_403(self, index: str, others: list[str], name: str) -> _Found:
        if index in self.settings.ignoring_403:
            return self._search_in(others, name)
        # PyTorch's index answers so for what it lacks. One that does not even give torch is shut to us.
        if not self._has_torch_builds(index):
            if pytorch_index.is_official(index):  # it has no logins, and uv would go on to another index's torch
                raise FarmError("PyTorch's index refused us (403). Check its address, and any proxy on the way.")
            raise IndexRefused(f"the package index refused us (403, asked for {name}). Check its credentials.")
        later = self._search_in(others, name)
        # uv passes over a 403 from the official address alone.
        return replace(later, by_detour=later.by_detour or not pytorch_index.is_official(index))

    def _originals_of_copy(self, index: str, page: Page, others: list[str], name: str) -> _Found | None:
        """The pages of the later indexes, if this one is only the copy that PyTorch's index holds."""
        if not others or not self._has_torch_builds(index):
            return None
        files = self._files_on(page, name)
        if pytorch_index.is_own(name, files):
            return None
        later = self._search_in(others, name)
        originals = self._files_on(later.pages[0], name) if later.pages else []
        kept = pytorch_index.kept_releases(index, files, originals)
        if kept is None:
            return None
        own = [file for file in files if file.version in kept]
        return _Found(later.pages, True, (*own, *(file for file in later.kept if file.version not in kept)))

    def _has_torch_builds(self, index: str) -> bool:
        try:
            page = self._listing(index, TORCH)
        except IndexRefused:
            return False
        return page is not None and pytorch_index.has_builds(self._files_on(page, TORCH))

    def _files_on(self, page: Page, name: str) -> list[File]:
        def parse() -> list[File]:
            try:
                return list(files_on(page.text, page.address))
            except (ValueError, KeyError, TypeError):
                raise FarmError(f"the index's page for {name} is malformed. Try again later.") from None

        return [file for file in self._files.get(page, parse) if file.name == name]

    def _listing(self, index: str, name: str) -> Page | None:
        return self._page(f"{index}/{name}/", name)

    def _page(self, address: str, name: str) -> Page | None:
        """Returns a page, which is fetched once in a run, so that all cells see one state of the index."""
        return self._pages.get(address, lambda: self._fetch(address, name))

    def _fetch(self, address: str, name: str) -> Page | None:
        if folder := local_path(address):
            return _local_page(folder)
        with self.get(address, name, {"Accept": _ACCEPT}) as response:
            if response.status_code == 404:
                return None
            if response.status_code in (401, 403):
                kind = _Forbidden if response.status_code == 403 else IndexRefused
                raise kind(f"the package index refused us ({response.status_code}). Check its credentials.")
            response.raise_for_status()
            text = response.content.decode("utf-8-sig", errors="replace")
        if not is_listing(text, name):
            raise FarmError(
                f"the package index sent a page that lists no files (asked for {name}), such as a login page. "
                "Check its address, its credentials and any proxy."
            )
        return Page(text, response.url)


def _fault_of(error: requests.RequestException) -> str:
    if isinstance(error, requests.exceptions.RetryError):
        return "keeps answering with a server error"
    if re.search("[Tt]imed out", str(error)):
        return "is too slow"
    return "cannot be reached"


def _local_page(path: Path) -> Page | None:
    """Reads a local index's page from a file, a folder with an index.html, or a folder of files."""
    for page in (path, path / "index.html"):
        if page.is_file():
            return Page(page.read_text(encoding="utf-8", errors="replace"), page.as_uri())
    # Each has its time, so that a replaced file changes the fingerprint.
    links = [f'<a href="{quote(file.name)}" id="{file.stat().st_mtime_ns}"></a>' for file in sorted(path.glob("*"))]
    return Page("\n".join(links), f"{path.as_uri()}/") if links else None


def fits(file: File, python: str, system: System | None = None) -> bool:
    return not file.tags.isdisjoint(accepted_tags(python, system))


def is_for(file: File, system: System | None = None) -> bool:
    """Whether some Python on the system accepts the file."""
    return _has_platform(file.tags, platforms(system))


@cache
def _has_platform(tags: frozenset[Tag], accepted: tuple[str, ...]) -> bool:
    return any(tag.platform == "any" or tag.platform in accepted for tag in tags)
