"""The catalog as one machine with one Python sees it: what installs there, and what each release requires there."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, cached_property

from packaging.markers import Marker
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.library_evidence import FailedJob, LibraryEvidence, library_evidence
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.libraries.releases import Platform, Release, parsed_requirements
from torchfarm.facts.packages import extensions, port_of, undeclared_requirements
from torchfarm.facts.results.version_order import parse, series, simplified
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH
from torchfarm.facts.systems import LINUX

_LABEL = re.compile(r"\+[\w.]+")
_LIKELIEST_PYTHON = "3.12"
_MARKERS = {
    "linux": ("linux", "Linux", "posix", "x86_64"),
    "linux-arm": ("linux", "Linux", "posix", "aarch64"),
    "windows": ("win32", "Windows", "nt", "AMD64"),
    "macos": ("darwin", "Darwin", "posix", "arm64"),
}


@dataclass(frozen=True)
class Limit:
    """What one release asks of another package."""

    asker: str
    version: str
    package: str
    allowed: SpecifierSet
    is_declared: bool
    """Whether the asker's metadata states the limit, so that an installer sees to it."""
    failure: FailedJob | None = None
    """What running the asker gave with the one series that this excludes."""

    def __str__(self) -> str:
        if self.failure:
            return f"{self.asker} {self.version} fails with torch {series(self.failure.torch)} ({self.failure.message})"
        return f"{self.asker} {self.version} needs {self.package}{simplified(self.allowed)}"

    def allows(self, version: str) -> bool:
        return allows(self.allowed, version)


@cache
def allows(allowed: SpecifierSet, version: str) -> bool:
    parsed = parse(version)
    # A nightly build counts as the release that it leads to.
    return parsed is None or allowed.contains(parsed.base_version if parsed.is_prerelease else parsed.public)


def is_out_by(day: date | None, release: Release) -> bool:
    return not day or not release.date or release.date <= day


def exact_version(allowed: SpecifierSet) -> str | None:
    return next((each.version for each in allowed if each.operator in ("==", "===") and "*" not in each.version), None)


def without_label(allowed: SpecifierSet) -> SpecifierSet:
    return SpecifierSet(_LABEL.sub("", str(allowed))) if "+" in str(allowed) else allowed


def markers_for(system: str, python: str | None) -> dict[str, str]:
    names = ("sys_platform", "platform_system", "os_name", "platform_machine")
    python = series(python or _LIKELIEST_PYTHON)
    versions = {"python_version": python, "python_full_version": f"{python}.99", "extra": ""}
    return dict(zip(names, _MARKERS[system], strict=True)) | versions


@dataclass(frozen=True)
class Releases:
    catalog: Catalog
    libraries: LibraryEvidence
    machine: Machine
    python: str | None
    _limits: dict[tuple[str, str], list[Limit]] = field(default_factory=dict)
    _limits_without_ceiling: dict[tuple[str, str], list[Limit]] = field(default_factory=dict)
    _installs: dict[tuple[str, str], bool] = field(default_factory=dict)
    _newest: dict[tuple[str, SpecifierSet, date | None], Release | None] = field(default_factory=dict)
    _by_version: dict[str, dict[object, Release]] = field(default_factory=dict)

    @cached_property
    def platform(self) -> Platform:
        machine = self.machine
        python = series(self.python) if self.python else None
        return Platform((machine.system or LINUX).name, python, machine.glibc, machine.macos)

    def of(self, package: str) -> list[Release]:
        """Lists a package's releases, oldest first."""
        return self.catalog.releases(package)

    def find(self, package: str, version: str) -> Release | None:
        if package not in self._by_version:
            self._by_version[package] = {release.version: release for release in self.of(package)}
        return self._by_version[package].get(parse(version))

    def newest(self, package: str, allowed: SpecifierSet, day: date | None) -> Release | None:
        """Finds the newest release within the range that installs here, and was out by that day."""
        key = package, allowed, day
        if key not in self._newest:
            in_time = (each for each in reversed(self.of(package)) if is_out_by(day, each))
            within = (each for each in in_time if allows(allowed, str(each.version)))
            self._newest[key] = next((each for each in within if each.installs_on(self.platform)), None)
        return self._newest[key]

    def installs(self, package: str, version: str) -> bool:
        """Tells whether a release installs here. One that the catalog lacks gets the benefit of the doubt."""
        if (package, version) not in self._installs:
            release = self.find(package, version)
            self._installs[package, version] = release is None or release.installs_on(self.platform)
        return self._installs[package, version]

    def limits(self, package: str, version: str, build: Build | None = None) -> list[Limit]:
        """Returns what a release asks of other packages. `build` is that of the torch beside it."""
        if (package, version) not in self._limits:
            self._limits[package, version] = self._read_limits(package, version)
        limits = self._limits[package, version]
        if package in RELEASED_WITH_TORCH and build and self._has_its_cuda(package, version, build):
            if (package, version) not in self._limits_without_ceiling:
                self._limits_without_ceiling[package, version] = list(map(_without_implied_ceiling, limits))
            return self._limits_without_ceiling[package, version]
        return limits

    def _has_its_cuda(self, companion: str, version: str, build: Build) -> bool:
        machine = self.machine
        torch_stays = build.torch == machine.torch and machine.build in (None, build.label)
        if torch_stays and version == machine.release_of(companion):
            return not build.cuda or machine.packages[companion].endswith(f"+{build.label}")
        return not build.cuda or not build.is_default

    def accepts(self, package: str, version: str, other: str, its_version: str) -> bool:
        return all(limit.allows(its_version) for limit in self.limits(package, version) if limit.package == other)

    def _read_limits(self, package: str, version: str) -> list[Limit]:
        parsed = parse(version)
        if parsed is None:
            return []
        own = self.machine.requirements.get(package) if version == self.machine.release_of(package) else None
        release = self._like(package, parsed) if own is None or self.catalog.is_shipped(package) else None
        known = self.catalog.requirements(release) if release else None
        declared = list(known.declared) if known and own is None else list(parsed_requirements(own or []))
        implied = [*(known.implied if known else ()), *undeclared_requirements(package, parsed)]
        system = self.platform.system
        limits = [
            Limit(
                package,
                version,
                canonicalize_name(each.name),
                without_label(each.specifier),
                is_declared or each in declared,
            )
            for requirements, is_declared in ((declared, True), (implied, False))
            for each in self._applying(requirements, system)
        ]
        for each in self._applying(declared, LINUX.name):
            port = port_of(each.name, system)
            if port and (pin := next(iter(each.specifier), None)):
                limits.append(Limit(package, version, port, SpecifierSet(f"=={series(pin.version)}.*"), False))
        for failure in self.libraries.failures(
            package, parsed.public, is_compiled=release is None or release.is_compiled
        ):
            limits.append(Limit(package, version, TORCH, SpecifierSet(f"!={series(failure.torch)}.*"), False, failure))
        return limits

    def _like(self, package: str, version: Version) -> Release | None:
        """Finds a release, or the next patch for one that the catalog lacks, unless it is tied to one torch."""
        if found := self.find(package, version.public):
            return found
        of_its_series = (each for each in self.of(package) if each.version.release[:2] == version.release[:2])
        return (
            None if package in extensions() else next((each for each in of_its_series if each.version > version), None)
        )

    def _applying(self, requirements: Iterable[Requirement], system: str) -> list[Requirement]:
        return [each for each in requirements if each.marker is None or _holds(each.marker, system, self.python)]


def releases_for(machine: Machine, python: str | None, sources: Sources) -> Releases:
    """Returns the catalog as the machine sees it. Machines that differ only in what is no matter here share it."""
    libraries = library_evidence(sources.results.libraries, machine)
    machine = replace(machine, gpu=None, other_gpus=(), driver=None, driver_cuda=None)
    key = ("releases", repr(machine), python, libraries.targets)
    return sources.shared(key, lambda: Releases(sources.catalog, libraries, machine, python))


@cache
def _holds(marker: Marker, system: str, python: str | None) -> bool:
    return marker.evaluate(markers_for(system, python))


def _without_implied_ceiling(limit: Limit) -> Limit:
    """Drops a companion's implied ceiling on torch, which marks where the default index's torch took another CUDA."""
    if limit.is_declared or limit.package != TORCH:
        return limit
    return replace(limit, allowed=SpecifierSet(each for each in limit.allowed if each.operator != "<"))
