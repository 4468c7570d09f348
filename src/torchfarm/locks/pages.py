"""Parses the pages of a package index, in JSON or HTML."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote, urljoin, urlsplit

from packaging.tags import Tag
from packaging.utils import parse_sdist_filename, parse_wheel_filename
from packaging.version import Version


@dataclass(frozen=True)
class File:
    name: str
    version: Version
    tags: frozenset[Tag]
    """Empty for a source archive."""
    url: str
    sha256: str | None
    yanked: bool
    uploaded: str
    """The day, as year-month-day, or nothing if the index does not tell."""


def files_on(page: str, address: str) -> Iterator[File]:
    """Raises ValueError if a JSON page is malformed."""
    if page.lstrip().startswith("{"):
        entries = [
            (each["url"], each.get("hashes", {}).get("sha256"), each.get("yanked"), each.get("upload-time"))
            for each in json.loads(page).get("files", [])
        ]
    else:
        entries = [
            (link, link.partition("#sha256=")[2], "data-yanked" in tag, _attribute(tag, "data-upload-time"))
            for tag in re.findall(r"""<a\s(?:[^>"']|"[^"]*"|'[^']*')*>""", page, re.IGNORECASE)
            if (link := _attribute(tag, "href"))
        ]
    for link, sha256, yanked, uploaded in entries:
        filename = unquote(urlsplit(link).path.rpartition("/")[2])
        try:
            if filename.endswith(".whl"):
                name, version, _, tags = parse_wheel_filename(filename)
            else:
                (name, version), tags = parse_sdist_filename(filename), frozenset()
        except ValueError:  # eggs, installers, and versions from before the standard
            continue
        url = urljoin(address, link).partition("#")[0]
        yield File(name, version, tags, url, sha256 or None, bool(yanked), (uploaded or "")[:10])


def _attribute(tag: str, name: str) -> str:
    found = re.search(rf"""\s{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", tag, re.IGNORECASE)
    return html.unescape(found[1] or found[2] or found[3] or "") if found else ""
