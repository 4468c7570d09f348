"""When two versions count as the same, their order, and how a range of them is written."""

from functools import lru_cache

from packaging.specifiers import SpecifierSet
from packaging.version import InvalidVersion, Version

ABSENT = "none"


@lru_cache(maxsize=4096)
def parse(version: str) -> Version | None:
    try:
        return Version(version)
    except InvalidVersion:
        return None


@lru_cache(maxsize=4096)
def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def public(version: str) -> str:
    """Returns a version without its build's label, such as +cu121."""
    return version.partition("+")[0]


@lru_cache(maxsize=4096)
def is_release(version: str) -> bool:
    """Tells whether a version names one release, and not a series, a range or a nightly build."""
    parsed = parse(version)
    return parsed is not None and len(parsed.release) >= 3 and not parsed.is_devrelease


def version_key(version: str) -> tuple[int, Version, str]:
    """Returns a sort key: absent first, then releases from old to new, then words such as `latest`."""
    if parsed := parse(version):
        return 1, parsed, version
    if version in (ABSENT, ""):
        return 0, Version("0"), version
    return 2, Version("0"), version


def covers(given: str, installed: str) -> bool:
    """Tells whether a version stands for the installed one, as `2.5` does for its series.

    A build label such as +cu121 counts only where both versions have one.
    """
    one, other = parse(given), parse(installed)
    if one is None or other is None:
        return given == installed
    if one.local and other.local and one.local != other.local:
        return False
    is_a_series = len(one.release) < 3 and one.public == one.base_version
    if is_a_series:
        padded = (*other.release, 0)
        return padded[: len(one.release)] == one.release
    return parse(one.public) == parse(other.public)


@lru_cache(maxsize=4096)
def same(name: str, given: str, installed: str) -> bool:
    """Tells whether two versions of a package count as the same. Pythons go by series, as a matrix names them."""
    if name == "python":
        given = series(given)
    return covers(given, installed)


def simplified(bounds: SpecifierSet) -> str:
    """Writes a range without the clauses that the others imply: its floor, its cap, and then what it leaves out."""
    clauses = sorted(bounds, key=lambda clause: ("=~><!".index(clause.operator[0]), str(clause)))
    for clause in reversed(clauses.copy()):
        others = [other for other in clauses if other is not clause]
        if SpecifierSet(others).to_range().is_subset(SpecifierSet([clause]).to_range()):
            clauses = others
    return ",".join(map(str, clauses))
