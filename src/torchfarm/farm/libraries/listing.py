"""A package's final releases on an index, each with the file that stands for it."""

from packaging.version import Version

from torchfarm.facts.libraries.releases import Release, python_range, wheels_of
from torchfarm.facts.systems import LINUX
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.support.grouping import grouped


def listed_releases(index: PackageIndex, package: str) -> dict[Release, File]:
    """Lists the releases oldest first, without yanked ones or a build's label such as +cu126."""
    usable = (file for file in index.files(package) if not file.yanked and not file.version.is_prerelease)
    listed = {}
    for version, files in sorted(grouped(usable, lambda file: Version(file.version.public)).items()):
        chosen = max(files, key=_preference)
        day = min((file.upload_time.date() for file in files if file.upload_time), default=None)
        wheels = wheels_of(tag for file in files for tag in file.tags)
        has_source = any(file.is_source for file in files)
        python = python_range(chosen.requires_python or "")
        listed[Release(package, version, day, python, wheels, has_source and not wheels, has_source)] = chosen
    return listed


def _preference(file: File) -> tuple[object, ...]:
    """Prefers a wheel for Linux, whose metadata names the most, and a source archive to a wheel that nobody takes."""
    wheels = wheels_of(file.tags)
    return bool(wheels), any(wheel.is_for(LINUX.name) for wheel in wheels), file.is_source, not file.version.local
