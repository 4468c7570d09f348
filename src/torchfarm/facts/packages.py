"""Reads packages.toml: what is known of packages beyond their metadata."""

import functools
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import published
from torchfarm.facts.results.version_order import covers, parse

MEASURED = "measured"
"""The word that stands in place of a source where the published results show the fact."""

_Row = dict[str, Any]


@dataclass(frozen=True)
class Supplier:
    """A package that brings a part of another, and is real only on PyTorch's own indexes."""

    package: str
    versions: tuple[str, ...]
    serves: Requirement
    cures: tuple[str, ...]
    """The ids of the suites that fail without it."""
    systems: tuple[str, ...]
    source: str


@dataclass(frozen=True)
class Defect:
    words: str
    """The rest of a sentence that begins with the release, as in "torch 2.4.0 needs a DLL of Visual Studio"."""
    source: str


@dataclass(frozen=True)
class Extension:
    """A package that `pip install NAME` may not fit to the installed torch or GPU."""

    kind: Literal["extension", "kernels", "python", "torch"]
    """How it depends on torch: compiled against one, with GPU kernels beside any, pure Python, or torch itself."""
    module: str | None
    """The import that loads its compiled part, or None if that follows from its compiled files."""
    files: tuple[str, ...]
    """The starts of its compiled files' names. Of two that fit a file, the longer counts."""
    pins_torch: bool
    """Whether each release is made for one torch, so that the cure is another release, not a rebuild."""
    wheels: str | None
    """A page for --find-links. {torch} is the first release of torch's series, as in 2.1.0, and {label} its build."""
    label_pattern: str | None
    """A pattern for a version's label on that page, such as pt21cu118, with the groups major, minor and label."""
    on_index: bool
    """Whether the default index has the real package under that name, and not a stranger's or a placeholder."""
    repository: str | None
    """Its makers' repository, which pip takes after `git+`. None for torch and the packages that the farm runs."""


@dataclass(frozen=True)
class Successor:
    package: str
    why: Literal["fork", "name"]
    """Whether it is a maintained fork, or the name under which the package itself is published."""
    source: str


def undeclared_requirements(package: str, version: Version) -> list[Requirement]:
    """Gives the limits that a release puts on other installed packages, and that its metadata leaves out."""
    return [Requirement(text) for row in _rows("undeclared", package, version) for text in row["needs"].split()]


@functools.cache
def on_pytorch_index(package: str, version: Version, build: Build) -> Literal["labelled", "plain"] | None:
    """Says how the index of a build's label names a release for the build's system. None if not known to have it."""
    for row in _rows("pytorch-index", package, version, build.system):
        if "index" in row and not _matches(build.label, row, "index"):
            continue
        if "torch" in row and not _index_has_torch(_torch_series(row, version), build):
            return None
        is_plain = _matches(build.system, row, "plain") or _matches(build.label, row, "plain")
        return "plain" if is_plain else "labelled"
    return None


@functools.cache
def suppliers() -> list[Supplier]:
    return [
        Supplier(
            package=row["package"],
            versions=_words(row, "versions"),
            serves=Requirement(row["serves"]),
            cures=_words(row, "cures"),
            systems=_words(row, "on"),
            source=_source(row),
        )
        for row in _tables()["suppliers"]
    ]


def port_of(package: str, system: str) -> str | None:
    """Names what stands in for a package on a system. It must be of the series that torch asks for on Linux."""
    return next((row["port"] for row in _rows("ports", package, system=system)), None)


@functools.cache
def defect(package: str, version: str, system: str, capability: str | None) -> Defect | None:
    """Gives a release's documented fault on that system, and on a GPU given as 8.6."""
    release = parse(version)
    if release is None:
        return None
    for row in _rows("defects", package, release, system):
        if "gpus" not in row or capability in _words(row, "gpus"):
            return Defect(row["words"], _source(row))
    return None


@functools.cache
def extensions() -> dict[str, Extension]:
    """Returns the known extensions by their normalised names."""
    return {name: _extension(row) for name, row in _tables()["extensions"].items()}


def successor(package: str) -> Successor | None:
    """Names what to install in place of a package that is abandoned or misnamed."""
    row = _tables()["successors"].get(canonicalize_name(package))
    return Successor(row["package"], row["why"], _source(row)) if row else None


def backport(module: str) -> str | None:
    """Names the package that brings back a module that left the standard library."""
    row = _tables()["backports"].get(module.partition(".")[0])
    return row["package"] if row else None


def _extension(row: _Row) -> Extension:
    wheels = _tables()["wheel-pages"][row["wheels"]] if "wheels" in row else {}
    repository = None if row["from"] == MEASURED else _source(row)
    if "subdirectory" in row:
        repository = f"{repository}#subdirectory={row['subdirectory']}"
    return Extension(
        kind=row.get("kind", "extension"),
        module=row.get("module"),
        files=_words(row, "files"),
        pins_torch=row.get("pins_torch", False),
        wheels=wheels.get("page"),
        label_pattern=wheels.get("label_pattern"),
        on_index=row.get("on_index", True),
        repository=repository,
    )


def _torch_series(row: _Row, version: Version) -> str:
    return f"{row['torch']}.{version.minor - row['lead']}" if "lead" in row else row["torch"]


def _index_has_torch(series: str, build: Build) -> bool:
    if covers(series, build.torch):
        return True
    return any(other.label == build.label for other in published().builds(series, build.system, any_maker=True))


def _rows(table: str, package: str, version: Version | None = None, system: str | None = None) -> Iterator[_Row]:
    """Yields a table's rows that are about that package, release and system."""
    name = canonicalize_name(package)
    for row in _tables()[table]:
        if row["package"] != name or ("on" in row and system not in _words(row, "on")):
            continue
        if version is None or _range(row["releases"]).contains(version, prereleases=True):
            yield row


def _matches(name: str, row: _Row, key: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in _words(row, key))


def _words(row: _Row, key: str) -> tuple[str, ...]:
    return tuple(row.get(key, "").split())


def _source(row: _Row) -> str:
    name = _words(row, "from")[0]
    return MEASURED if name == MEASURED else str(_tables()["sources"][name])


_range = functools.cache(SpecifierSet)


@functools.cache
def _tables() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("packages.toml").read_text("utf-8"))
