"""Finds the release of a library such as torchaudio that was made for a cell's torch.

A resolver takes a release that does not mention torch as fit for every torch. If an earlier release asks for exactly
the cell's torch, that earlier one is the one that loads.
"""

from collections.abc import Callable

from packaging.version import Version

from torchfarm.facts.stack import TORCH
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pin_reader import PackageTable

# Each costs a resolution, and some libraries have never mentioned torch.
_MOST_SILENT_RELEASES = 5

ResolveAlone = Callable[[str, str], dict[str, str] | None]
"""The versions that one requirement resolves to under one constraint, if it resolves."""


def library_constraints(
    packages: list[PackageTable], pins: dict[str, str], index: PackageIndex, resolve_alone: ResolveAlone
) -> list[str]:
    """Returns a constraint for each library whose chosen release was made for another torch."""
    released = [package for package in packages if "wheels" in package and "directory" not in package]
    versions = {package["name"]: Version(package["version"]) for package in released}
    torch = versions.pop(TORCH, None)
    if torch is None:
        return []
    constraints = []
    for name, chosen in versions.items():
        if name.startswith(TORCH) and name not in pins:
            release = _made_for(torch, name, chosen, index, resolve_alone)
            if release != chosen:
                constraints.append(f"{name}=={release}")
    return constraints


def _made_for(torch: Version, name: str, chosen: Version, index: PackageIndex, resolve_alone: ResolveAlone) -> Version:
    """Finds the release made for this torch, going back from the chosen one to the first that mentions torch."""
    wanted = f"{name}=={chosen}"
    for _ in range(_MOST_SILENT_RELEASES):
        found = resolve_alone(wanted, f"{TORCH}=={torch}")
        if found is None:
            return _namesake(torch, name, chosen, index)
        release = Version(found[name])
        if TORCH not in found:
            wanted = f"{name}<{release.public}"
            continue
        if release == chosen:
            return chosen
        allows_another_torch = resolve_alone(f"{name}=={release}", f"{TORCH}!={torch.public}") is not None
        return chosen if allows_another_torch else release
    return chosen


def _namesake(torch: Version, name: str, chosen: Version, index: PackageIndex) -> Version:
    """Finds the release with torch's own number, whose refusal gives the true reason when no earlier one installs."""
    for release in index.releases(name):
        if release.public == torch.public and release < chosen:
            return Version(release.public)
    return chosen
