"""Reads the pages of a package index, in JSON or HTML."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version

if TYPE_CHECKING:
    from pypi_simple import DistributionPackage

_SIGN_OF_A_LISTING = re.compile(
    r"\.(whl|egg)\b|-\d[\w.+!%-]*\.(tar\.gz|tar\.bz2|tgz|zip)\b"
    r"|\"files\"\s*:|pypi:repository-version|links for |index of /",
    re.I,
)
_REDIRECTION = re.compile(r"<meta[^>]*http-equiv\W+refresh", re.I)
_FRAME = re.compile(r"</?(!doctype|html|head|meta|title|body|h1|br)\b[^>]*>", re.I)


@dataclass(frozen=True)
class File:
    name: str
    version: Version
    tags: frozenset[Tag]
    """The wheel's tags. A source archive has none."""
    url: str
    sha256: str | None
    yanked: bool
    upload_time: datetime | None
    requires_python: str | None
    size: int | None
    has_metadata: bool

    def is_later_than(self, day: date | None) -> bool:
        """Tells whether the file is known to have been uploaded after the day, if one is given."""
        return bool(day and self.upload_time and self.upload_time.date() > day)

    @property
    def is_source(self) -> bool:
        return not self.tags


def is_listing(page: str, name: str) -> bool:
    """Tells a package's listing, even an empty one, from a proxy's login page, which has the same status."""
    if _SIGN_OF_A_LISTING.search(page):
        return True
    if not page.strip() or _REDIRECTION.search(page):
        return False
    words = _FRAME.sub(" ", page).split()
    return all(word == name for word in words)


def files_on(page: str, address: str) -> Iterator[File]:
    """Yields the files that a page lists. Raises ValueError if it is malformed."""
    for entry in _entries(page, address):
        filename = unquote(urlsplit(entry.url).path.rpartition("/")[2])
        try:
            name, version, tags = _parse_filename(filename)
        except ValueError:  # eggs, installers, and versions from before the standard
            continue
        yield File(
            name=name,
            version=version,
            tags=tags,
            url=entry.url.partition("#")[0],
            sha256=entry.digests.get("sha256"),
            yanked=entry.is_yanked,
            upload_time=entry.upload_time,
            requires_python=entry.requires_python,
            size=entry.size,
            has_metadata=bool(entry.has_metadata),
        )


def _parse_filename(filename: str) -> tuple[str, Version, frozenset[Tag]]:
    if filename.endswith(".whl"):
        name, version, _build, tags = parse_wheel_filename(filename)
        return name, version, tags
    name, version = parse_sdist_filename(filename)
    return name, version, frozenset()


def _entries(page: str, address: str) -> Iterator["DistributionPackage"]:
    # Slow to import, and a run whose exact pins are locked already reads no page.
    from pypi_simple import DistributionPackage, UnsupportedRepoVersionError, parse_links_stream

    if page.lstrip().startswith("{"):
        for described in json.loads(page)["files"]:
            yield DistributionPackage.from_json_data(described, base_url=address)
        return
    try:
        links = list(parse_links_stream([page], address))
    except UnsupportedRepoVersionError as error:
        raise ValueError(error) from None
    for link in links:
        entry = DistributionPackage.from_link(link)
        if time := link.get_str_attrib("data-upload-time"):
            entry = replace(entry, upload_time=datetime.fromisoformat(time))
        yield entry
