"""Checks that what uv could not find is really absent. To uv, a login page is a package without releases."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date

from packaging.version import Version

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.systems import System
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.support.errors import FarmError

_DENIED = re.compile(
    r"there (?:are no versions|is no version) of (?P<no_version>[\w.-]+)"
    r"|(?P<not_found>[\w.-]+) was not found in the package"
)
_MARKER = re.compile(r"\{.*?\}")
_LIMITED_BY_DATE = re.compile(r"exclude-newer|upload date")


@contextmanager
def confirming_failures(index: PackageIndex, as_of: date | None) -> Iterator[None]:
    """Checks that what a failed build could not find is really absent, and not only hidden by the index."""
    try:
        yield
    except InstallFailed as failure:
        names = [found["no_version"] or found["not_found"] for found in _DENIED.finditer(failure.log)]
        confirm_absences(names, failure.log, index, as_of)
        raise


def confirm_absences(
    names: Iterable[str], log: str, index: PackageIndex, as_of: date | None, system: System | None = None
) -> None:
    """Raises FarmError if a page is refused or no listing, or lists what uv missed a moment ago."""
    for name in names:
        with index.where_we_get_in():
            releases = index.releases(name, as_of, system=system)
            if releases and _denies(log, name, releases) and not _LIMITED_BY_DATE.search(log):
                raise FarmError(f"the package index lists {name}, but did not show it to uv. Try again later.")


def _denies(log: str, name: str, releases: list[Version]) -> bool:
    denials = [f"there are no versions of {name} ", f" {name} was not found in the package registry"]
    denials += [f"there is no version of {name}=={release} " for release in releases]
    words = _MARKER.sub("", log).replace(",", " ")
    return any(denial in words for denial in denials)
