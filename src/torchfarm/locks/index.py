"""Reads the package index, for what uv cannot tell: which releases exist, and whether any is new."""

import hashlib
import os
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date
from functools import cache
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

import requests
from packaging import tags
from packaging.version import Version

from torchfarm.errors import FarmError
from torchfarm.files import digest
from torchfarm.locks.connections import new_session
from torchfarm.locks.index_settings import IndexSettings
from torchfarm.locks.pages import File, files_on
from torchfarm.processes import map_in_threads

_ACCEPT = "application/vnd.pypi.simple.v1+json, text/html;q=0.1"


class IndexRefused(FarmError):
    """uv may still get in, with a keyring or a client certificate."""


class Index:
    def __init__(self, settings: IndexSettings) -> None:
        self.settings = settings
        self.session = new_session()
        self._pages: dict[str, tuple[str, str] | FarmError | None] = {}
        self._files: dict[str, list[File]] = {}
        self._turns: defaultdict[str, threading.Lock] = defaultdict(threading.Lock)

    def files(self, name: str) -> list[File]:
        if name not in self._files:
            try:
                found = [file for page in self._pages_of(name) for file in files_on(*page)]
            except (ValueError, KeyError, TypeError):
                raise FarmError(f"the index's page for {name} is malformed. Try again later.") from None
            self._files[name] = [file for file in found if file.name == name]
        return self._files[name]

    def releases(
        self, name: str, as_of: date | None = None, prerelease: bool = False, source: bool = False
    ) -> list[Version]:
        """Those that are not yanked and have a wheel for this kind of machine, oldest first."""
        found = {
            file.version
            for file in self.files(name)
            if not file.yanked
            and (prerelease or not file.version.is_prerelease)
            and (as_of is None or file.uploaded <= as_of.isoformat())
            and (any(tag.platform in _platforms() for tag in file.tags) or (source and not file.tags))
        }
        return sorted(found)

    def fingerprint(self, names: Iterable[str]) -> str:
        """Changes when a file of any of these packages is added, yanked or replaced."""
        for_each = sorted(names)
        unseen = [name for name in for_each if name not in self._turns]
        map_in_threads(self._pages_of, unseen)
        return digest([_text_digest(text) for name in for_each for text, _ in self._pages_of(name)])

    def lists_any(self, address: str, names: Iterable[str]) -> bool:
        """Where we cannot get in, it may."""
        try:
            return any(self._page(f"{address.rstrip('/')}/{name}/", name, True) for name in names)
        except FarmError:
            return True

    @contextmanager
    def get(self, url: str, what: str, headers: dict[str, str] | None = None) -> Iterator[requests.Response]:
        try:
            with self.session.get(
                url,
                headers=headers,
                auth=self._login(url),
                stream=True,
                timeout=float(os.environ.get("UV_HTTP_TIMEOUT") or 30),
                verify=os.environ.get("SSL_CERT_FILE") or True,
                cert=os.environ.get("SSL_CLIENT_CERT"),
            ) as response:
                yield response
        except requests.exceptions.SSLError:
            raise IndexRefused(
                "the index's certificate is not trusted. Name your CA bundle in SSL_CERT_FILE."
            ) from None
        except requests.RequestException as error:
            fault = "is too slow" if "imed out" in str(error) else "cannot be reached"
            fault = (
                "keeps answering with a server error" if isinstance(error, requests.exceptions.RetryError) else fault
            )
            raise FarmError(f"the package index {fault} (asked for {what}). Check it, then run again.") from None

    def download(self, file: File, folder: Path) -> Path:
        target = folder / unquote(urlsplit(file.url).path).rpartition("/")[2]
        if local := local_path(file.url):
            target.write_bytes(local.read_bytes())
            return target
        with self.get(file.url, target.name) as response, target.open("wb") as output:
            response.raise_for_status()
            output.writelines(response.iter_content(1 << 20))
        return target

    def _login(self, url: str) -> tuple[str, str] | None:
        """An index's login goes to that index's server only."""
        wanted = urlsplit(url)
        for index in sorted(self.settings.indexes, key=lambda index: not url.startswith(index)):
            known = urlsplit(index)
            if (known.scheme, known.hostname, known.port) == (wanted.scheme, wanted.hostname, wanted.port):
                written = unquote(known.username or ""), unquote(known.password or "")
                return written if any(written) else self.settings.logins.get(index)
        return None

    def _pages_of(self, name: str) -> list[tuple[str, str]]:
        pages = []
        with self._turns[name]:
            for index in self.settings.indexes:
                # Buckets, PyTorch's among them, answer 403 for what they do not have.
                if page := self._page(f"{index}/{name}/", name, index != self.settings.indexes[-1]):
                    pages.append(page)
                    if self.settings.first_only:
                        break
            return [*pages, *filter(None, (self._page(link, name, False) for link in self.settings.find_links))]

    def _page(self, address: str, name: str, may_forbid: bool) -> tuple[str, str] | None:
        """Each page is asked for once in a run, so that all cells see one state of the index."""
        if address not in self._pages:
            try:
                self._pages[address] = self._fetch(address, name, may_forbid)
            except FarmError as error:
                self._pages[address] = error
        page = self._pages[address]
        if isinstance(page, FarmError):
            raise page
        return page

    def _fetch(self, address: str, name: str, may_forbid: bool) -> tuple[str, str] | None:
        if folder := local_path(address):
            for page in filter(Path.is_file, (folder, folder / "index.html")):
                return page.read_text(encoding="utf-8", errors="replace"), page.as_uri()
            links = [
                f'<a href="{quote(path.name)}" id="{path.stat().st_mtime_ns}">' for path in sorted(folder.glob("*"))
            ]
            return ("\n".join(links), f"{folder.as_uri()}/") if links else None
        with self.get(address, name, {"Accept": _ACCEPT}) as response:
            if response.status_code == 404 or (response.status_code == 403 and may_forbid):
                return None
            if response.status_code in (401, 403):
                raise IndexRefused(f"the package index refused us ({response.status_code}). Check its credentials.")
            response.raise_for_status()
            return response.content.decode(errors="replace"), response.url


def local_path(url: str) -> Path | None:
    return Path(unquote(urlsplit(url).path)) if url.startswith("file:") else None


def fits(file: File, python: str) -> bool:
    return not file.tags.isdisjoint(_tags_of(python))


@cache
def _tags_of(python: str) -> frozenset[tags.Tag]:
    version = Version(python).release[:2]
    interpreter = "cp{}{}".format(*version)
    return frozenset([*tags.cpython_tags(version, [interpreter]), *tags.compatible_tags(version, interpreter)])


@cache
def _platforms() -> frozenset[str]:
    return frozenset(["any", *tags.platform_tags()])


@cache
def _text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
