"""What documented.toml says of the Pythons and the glibc that a release's wheels need."""

from packaging.specifiers import SpecifierSet

from torchfarm.facts.contents.builds import documents
from torchfarm.facts.results.version_order import is_release, public


def pythons_for(torch: str) -> tuple[str, str] | None:
    """The oldest and the newest that it has a wheel for. None if not known."""
    for row in documents()["pythons"]:
        if _is_in(torch, row["torch"]):
            return row["oldest"], row["newest"]
    return None


def oldest_glibc(package: str, release: str, system: str, index: str | None = None) -> str | None:
    """None where any will do that is still in use, or if not known."""
    for row in documents()["glibc"]:
        is_that_wheel = row["package"] == package and system in row["on"].split() and row.get("index") in (None, index)
        if is_that_wheel and _is_in(release, row["releases"]):
            return str(row["oldest"])
    return None


def _is_in(release: str, specifier: str) -> bool:
    return is_release(release) and SpecifierSet(specifier).contains(public(release), prereleases=True)
