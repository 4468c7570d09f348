"""Answers questions about any library: from the shipped archive, or else from a package index."""

import datetime
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.contents.lookup import Presence, State, published
from torchfarm.facts.libraries import api
from torchfarm.facts.libraries.archive import FILE_NAME, Archive, Record
from torchfarm.facts.libraries.choices import Choice, shipped_choices
from torchfarm.facts.libraries.features import Feature, Mention, Module, Name
from torchfarm.facts.libraries.releases import Release, Requirements, parsed_requirements
from torchfarm.support import bundled

Answer = TypeVar("Answer")
States = Mapping[Version, State]
"""Whether each release that was read has a feature."""

# The day of numpy 2.0.0rc1, the first with numpy 2's ABI. What was compiled earlier cannot be loaded beside it.
_NUMPY_2_ABI = datetime.date(2024, 3, 30)


class NotLookedUp(Exception):
    """The index could not be reached or read, or time ran out."""


class RemoteSource(Protocol):
    """Reads packages on an index. Each method takes a canonical name, and may raise NotLookedUp."""

    def releases(self, package: str) -> list[Release]: ...

    def declared(self, release: Release) -> list[str]: ...

    def states(self, releases: Sequence[Release], feature: Feature) -> States: ...

    def bases(self, package: str, cls: str) -> list[str]: ...

    def names_in(self, package: str, module: str) -> list[str]: ...

    def has_files(self, package: str, files: Sequence[str]) -> bool: ...


class Catalog:
    def __init__(self, shipped: Archive, remote: Callable[[], RemoteSource] | None = None) -> None:
        """Opens the catalog. `remote` is called at the first question that the archive cannot answer."""
        self._shipped = shipped
        self._remote = functools.cache(remote) if remote else None
        self._requirements: dict[Release, Requirements] = {}
        self._presences: dict[tuple[str, Feature], Presence] = {}
        self.not_looked_up: list[str] = []
        """The packages about which a question went unanswered, each once."""

    @property
    def shipped(self) -> list[str]:
        return list(self._shipped.modules)

    def entry_modules(self, package: str) -> list[str]:
        """Lists the modules that any use of a shipped library imports. Its top-level one may load the others lazily."""
        choice = shipped_choices().get(package, Choice())
        return [*self._shipped.modules.get(package, [])[:1], *choice.entries]

    def is_shipped(self, package: str) -> bool:
        return canonicalize_name(package) in self._shipped.modules

    def releases(self, package: str) -> list[Release]:
        """Lists the final releases that are not yanked, oldest first. An unknown package has none."""
        package = canonicalize_name(package)
        if self.is_shipped(package):
            return list(self._shipped.records(package))
        return self._ask(package, lambda remote: remote.releases(package), [])

    def newest(self, package: str, day: datetime.date) -> str | None:
        """Gives the version that was the newest on that day, or else the first."""
        releases = self.releases(package)
        in_time = [release for release in releases if release.date and release.date <= day] or releases[:1]
        return str(in_time[-1].version) if in_time else None

    def requirements(self, release: Release) -> Requirements:
        if release not in self._requirements:
            record = self._shipped.records(release.package).get(release) if self.is_shipped(release.package) else None
            if record is None:
                record = Record(release, tuple(self._ask(release.package, lambda each: each.declared(release), [])))
            declared = parsed_requirements(record.declared)
            implied = [*record.stated, *record.derived]
            is_older = release.is_compiled and release.date is not None and release.date < _NUMPY_2_ABI
            if is_older and any(canonicalize_name(requirement.name) == "numpy" for requirement in declared):
                implied.append("numpy<2")
            self._requirements[release] = Requirements(declared, _one_for_each_package(implied))
        return self._requirements[release]

    def presence(self, package: str, feature: Feature) -> Presence:
        """Tells which releases have a feature. One that was not read is like its two neighbours, if they agree."""
        package = canonicalize_name(package)
        if (package, feature) not in self._presences:
            releases = self.releases(package)
            states = self._recorded_states(package, feature)
            if states is None and releases:
                states = self._ask(package, lambda remote: remote.states(releases, feature), None)
            self._presences[package, feature] = _placed(package, releases, states or {})
        return self._presences[package, feature]

    def defining(self, name: str) -> list[str]:
        """Lists the shipped packages in which some release defines a class or a function of this qualified name."""
        likely = (each for each in self._shipped.modules if api.may_define(self._shipped.definitions(each), name))
        return [package for package in likely if (rows := self._rows(package)) and api.defines(rows, name)]

    def bases(self, package: str, cls: str) -> list[str]:
        """Lists the dotted names of the class's bases from other packages, through its bases within this one."""
        package = canonicalize_name(package)
        if rows := self._rows(package):
            return api.foreign_bases(rows, cls)
        return self._ask(package, lambda remote: remote.bases(package, cls), [])

    def names_in(self, package: str, module: str) -> list[str]:
        """Lists the names and submodules that any release has there."""
        package = canonicalize_name(package)
        if published().releases(package):
            return published().names_in(module)
        if rows := self._rows(package):
            below = self._shipped.api(package).starting_with(f"m:{module}.")
            names = {*rows.of(f"m:{module}"), *(key.split(" ")[0][len(module) + 3 :] for key, _ in below)}
            return sorted(filter(str.isidentifier, names))
        return self._ask(package, lambda remote: remote.names_in(package, module), [])

    def has_files(self, package: str, files: Sequence[str]) -> bool:
        """Tells whether some release holds all these paths, such as `whisperx/asr.py`."""
        package = canonicalize_name(package)
        paths = [file.replace("\\", "/") for file in files]
        modules = [Module(path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")) for path in paths]
        if self._rows(package) or published().releases(package):
            holding = set(self.releases(package))
            for module in modules:
                states = self._recorded_states(package, module) or {}
                holding = {release for release in holding if states.get(release.version, "lacks") != "lacks"}
            return bool(holding)
        return self._ask(package, lambda remote: remote.has_files(package, paths), False)

    def packages_importing_as(self, module: str) -> list[str]:
        """Lists the shipped packages that have this top-level module, first those for which it is the main one."""
        modules = self._shipped.modules
        having = (package for package in modules if module in modules[package])
        return sorted(having, key=lambda package: modules[package].index(module))

    def pythons(self, system: str) -> dict[str, float]:
        """Gives each series the share of the shipped compiled libraries whose newest release has a wheel for it."""
        return self._shipped.pythons(system)

    def _rows(self, package: str) -> api.Rows | None:
        if self.is_shipped(package) and (table := self._shipped.api(package)).releases:
            return api.TableRows(table)
        return None

    def _recorded_states(self, package: str, feature: Feature) -> States | None:
        if isinstance(feature, Mention):
            return None
        if isinstance(feature, Module | Name) and published().releases(package):
            return _measured_states(package, feature)
        if rows := self._rows(package):
            return api.states(_versions(self._shipped.api(package).releases), api.judge(rows, feature))
        return None

    def _ask(self, package: str, question: Callable[[RemoteSource], Answer], otherwise: Answer) -> Answer:
        try:
            if self._remote:
                return question(self._remote())
        except NotLookedUp:
            pass
        if package not in self.not_looked_up:
            self.not_looked_up.append(package)
        return otherwise


@functools.cache
def shipped_archive() -> Archive:
    return Archive(bundled.PUBLISHED_RESULTS / FILE_NAME)


def shipped_catalog() -> Catalog:
    """Returns the catalog that ships with torchfarm, which asks no index."""
    return Catalog(shipped_archive())


@functools.cache
def _versions(releases: tuple[str, ...]) -> list[Version]:
    return [Version(release) for release in releases]


def _one_for_each_package(lines: Sequence[str]) -> tuple[Requirement, ...]:
    ranges: dict[str, SpecifierSet] = {}
    for requirement in parsed_requirements(lines):
        ranges[requirement.name] = ranges.get(requirement.name, SpecifierSet()) & requirement.specifier
    return parsed_requirements(f"{name}{allowed}" for name, allowed in ranges.items())


def _measured_states(package: str, feature: Module | Name) -> States:
    """Looks into contents.zip, whose names were listed by really importing torch and its companions."""
    contents = published()
    found = (
        contents.module(feature.path) if isinstance(feature, Module) else contents.name(feature.module, feature.name)
    )
    lists: dict[State, tuple[str, ...]] = {"has": found.has, "lacks": found.lacks, "unknown": found.unknown}
    states = {version: state for state, releases in lists.items() for version in _versions(releases)}
    return states if found.package == package else {}


def _placed(package: str, releases: Sequence[Release], states: States) -> Presence:
    read = sorted(states)
    lists: dict[State, list[str]] = {"has": [], "lacks": [], "unknown": []}
    after = 0
    for release in releases:
        while after < len(read) and read[after] < release.version:
            after += 1
        state = states.get(release.version)
        if state is None and 0 < after < len(read) and states[read[after - 1]] == states[read[after]]:
            state = states[read[after]]
        lists[state or "unknown"].append(str(release.version))
    return Presence(package, *map(tuple, lists.values()))
