"""Answers questions from what was recorded."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from torchfarm.facts.contents import mangling
from torchfarm.facts.contents.builds import DEFAULT_INDEX, Build, documented_builds
from torchfarm.facts.contents.table import Table
from torchfarm.facts.contents.zip_file import SYMBOLS, Archive, archive_beside
from torchfarm.facts.results.version_order import covers, public, series, version_key
from torchfarm.support import bundled
from torchfarm.support.grouping import grouped

State = Literal["has", "lacks", "unknown"]


@dataclass(frozen=True)
class Presence:
    """Which releases of a package have something. Each recorded release is in one of the three lists, oldest first."""

    package: str
    has: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()

    def of(self, version: str) -> State:
        """Returns a release's state, or unknown if it was not recorded.

        `2.5` stands for that series' recorded releases.
        """
        states: set[State] = set()
        lists: dict[State, tuple[str, ...]] = {"has": self.has, "lacks": self.lacks, "unknown": self.unknown}
        for state, releases in lists.items():
            if any(covers(version, release) for release in releases):
                states.add(state)
        return states.pop() if len(states) == 1 else "unknown"

    def of_series(self, version: str) -> State:
        """Returns the state on which the recorded releases of its series agree. For another patch, that is a guess."""
        return self.of(series(version))


@dataclass(frozen=True)
class Export:
    torch: str
    """The version as installed: 2.6.0 is the default index's build for Linux, and 2.6.0+cu126 another."""
    cxx11_abi: bool | None
    symbol: str
    """The symbol as this release spells it."""


@dataclass(frozen=True)
class Symbol:
    function: str | None
    """The function's name, such as c10::Error::Error."""
    abi: mangling.Abi | None
    """What the spelling says about the code that asks for it. None if it is the same under both of Linux's."""
    exact: tuple[Export, ...]
    """The releases that export just this symbol. None for macOS, whose libraries were not read."""
    respelled: tuple[Export, ...]
    """The others that export the same function with the same parameters: under the other ABI, or on Linux."""
    other_signature: tuple[str, ...]
    """The remaining releases with a function of this name, whose parameters differ or could not be compared."""
    lacks: tuple[str, ...]
    """The releases with no function of this name."""


@dataclass(frozen=True)
class _Names:
    """Reads a package's table, whose keys torchfarm_cell.contents.keys writes. Each method gives a set of releases."""

    table: Table

    def with_module(self, module: str) -> set[str]:
        return self.table.having(module)

    def with_attribute(self, owner: str, name: str) -> set[str]:
        return self.table.having(f"{owner}:{name}")

    def perhaps_with_attribute(self, owner: str, name: str) -> set[str]:
        """Returns the releases in which the attribute may exist on another machine."""
        return self.table.having(f"{owner}:{name}?")

    def with_all_known(self, owner: str) -> set[str]:
        """Returns the releases in which the owner has no names but the recorded ones."""
        return self.table.having(f"{owner}:")

    def without_module(self, module: str) -> set[str]:
        """Returns the releases that surely lack the module, which takes a parent whose names are all known."""
        parent = module.rpartition(".")[0]
        if not parent:
            return set()
        can_tell = self.with_all_known(parent) | self.without_module(parent)
        return can_tell - self.with_module(module)

    def without_owner(self, owner: str) -> set[str]:
        """Returns the releases in which the owner is surely neither a module nor an attribute of its parent."""
        parent, _, name = owner.rpartition(".")
        if not parent:
            return set()
        can_tell = self.with_all_known(parent) | self.without_owner(parent)
        as_attribute = self.with_attribute(parent, name) | self.perhaps_with_attribute(parent, name)
        return can_tell - self.with_module(owner) - as_attribute


class Contents:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self._builds_of = functools.cache(self._find_builds)

    @classmethod
    def beside(cls, results: Path) -> "Contents":
        """Opens the contents.zip beside a results file, or in its folder. Without one, no release is recorded."""
        return cls(archive_beside(results))

    def releases(self, package: str) -> tuple[str, ...]:
        """Lists the package's recorded releases, oldest first."""
        return _in_order(_public(self.archive.table(package).releases))

    def module(self, module: str) -> Presence:
        """Tells in which releases a module, such as torch.nn.attention, can be imported."""
        package = module.partition(".")[0]
        names = _Names(self.archive.table(package))
        return self._presence(package, names.with_module(module), names.without_module(module))

    def name(self, owner: str, name: str) -> Presence:
        """Tells in which releases `from OWNER import NAME` works. The owner may be a class, such as torch.Tensor."""
        package = owner.partition(".")[0]
        names = _Names(self.archive.table(package))
        has = names.with_attribute(owner, name) | names.with_module(f"{owner}.{name}")
        lacks = names.with_all_known(owner) - names.perhaps_with_attribute(owner, name)
        return self._presence(package, has, lacks | names.without_owner(owner))

    def path(self, dotted: str) -> Presence:
        """Tells which releases have a dotted path, such as torch.amp.custom_fwd, as a module or as a name."""
        owner, _, name = dotted.rpartition(".")
        return self.name(owner, name) if owner else self.module(dotted)

    def names_in(self, owner: str, version: str | None = None) -> list[str]:
        """Lists the owner's names and submodules in this release, or in any."""
        table = self.archive.table(owner.partition(".")[0])
        wanted = 0
        for bit, release in enumerate(table.releases):
            if version is None or covers(version, release):
                wanted |= 1 << bit
        names = set()
        for prefix in (f"{owner}:", f"{owner}."):
            for key, mask in table.starting_with(prefix):
                name = key.removeprefix(prefix)
                if mask & wanted and name.isidentifier():
                    names.add(name)
        return sorted(names)

    def symbol(self, symbol: str) -> Symbol:
        """Tells which releases export a symbol, given as the loader of Linux or macOS prints it."""
        table = self.archive.table(SYMBOLS)
        abi = mangling.abi_of(symbol)
        is_from_macos = abi == "libc++"
        exact = set() if is_from_macos else table.having(symbol)
        signature = mangling.signature(mangling.without_macos_prefix(symbol), macos=is_from_macos)
        spelling_by_release: dict[str, str] = {}
        with_an_overload: set[str] = set()
        for overload, its_releases in _overloads(symbol, table):
            releases = its_releases - exact
            with_an_overload |= releases
            if releases and signature and mangling.signature(overload) == signature:
                spelling_by_release |= dict.fromkeys(releases, overload)
        return Symbol(
            function=mangling.readable_name(symbol),
            abi=abi,
            exact=self._exports(dict.fromkeys(exact, symbol)),
            respelled=self._exports(spelling_by_release),
            other_signature=_in_order(with_an_overload - spelling_by_release.keys()),
            lacks=_in_order(set(table.releases) - exact - with_an_overload),
        )

    def builds(self, torch: str | None = None, system: str | None = None, *, any_maker: bool = False) -> list[Build]:
        """Lists the builds of a release, a series such as 2.5, or all, oldest first. A label such as +cu126 is ignored.

        These are the CUDA and CPU builds. With `any_maker`, those for AMD's and Intel's GPUs are among them.
        """
        return [build for build in self._builds_of(torch, system) if any_maker or build.maker in ("nvidia", None)]

    def build(self, torch: str, system: str = "linux") -> Build | None:
        """Returns the build that `torch.__version__` names: 2.6.0+cu126, or plain 2.6.0 for the default index's."""
        label = torch.partition("+")[2]
        builds = {build.index: build for build in self.builds(torch, system, any_maker=True)}
        default = builds.get(DEFAULT_INDEX)
        if not label:
            return default
        # The default index's Linux build calls itself 2.6.0+cu124, and has the same kernels as that index's.
        if default and label == default.label and (default.method == "measured" or label not in builds):
            return default
        return builds.get(label)

    def _find_builds(self, torch: str | None, system: str | None) -> list[Build]:
        releases = [release for release in self._builds if torch is None or covers(torch, release)]
        return [build for release in releases for build in self._builds[release] if system in (None, build.system)]

    @functools.cached_property
    def _builds(self) -> dict[str, list[Build]]:
        """Groups the builds by release, oldest first. A measured build takes the place of the documented one."""
        best = {}
        measured = _public([*published().archive.builds, *self.archive.builds])
        for build in [*documented_builds(measured), *self.archive.builds.values()]:
            best[version_key(build.torch), build.system, build.index] = build
        return grouped((best[key] for key in sorted(best)), lambda build: build.torch)

    def _presence(self, package: str, builds_with: set[str], builds_without: set[str]) -> Presence:
        """Turns builds into releases. A release has what any of its builds has, and lacks what all of them lack."""
        recorded = set(self.archive.table(package).releases)
        has = _public(builds_with)
        unknown = _public(recorded - builds_without) - has
        lacks = _public(builds_without) - has - unknown
        return Presence(package, _in_order(has), _in_order(lacks), _in_order(unknown))

    def _exports(self, spellings: dict[str, str]) -> tuple[Export, ...]:
        exports = []
        for release in _in_order(spellings):
            build = self.archive.builds.get(release)
            cxx11_abi = build.cxx11_abi if build else None
            exports.append(Export(release, cxx11_abi, spellings[release]))
        return tuple(exports)


@functools.cache
def published() -> Contents:
    """Returns the contents that ship with torchfarm."""
    return Contents.beside(bundled.PUBLISHED_RESULTS)


def _overloads(symbol: str, table: Table) -> Iterator[tuple[str, set[str]]]:
    """Yields each recorded symbol for a function of the same name, with the releases that export it."""
    stem = mangling.stem(mangling.without_macos_prefix(symbol))
    if not stem:
        return
    function = mangling.readable_name(symbol)
    for other, mask in table.starting_with(stem):
        if mangling.readable_name(other) == function:
            yield other, table.releases_in(mask)


def _public(releases: Iterable[str]) -> set[str]:
    return {public(release) for release in releases}


def _in_order(releases: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(releases, key=version_key))
