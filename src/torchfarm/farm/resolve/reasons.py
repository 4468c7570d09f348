"""Says why a combination cannot be resolved or installed, from the index and from the installer's words."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from packaging.specifiers import SpecifierSet

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.reason import Kind, Reason
from torchfarm.facts.systems import System
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.resolve.package_index import PackageIndex, fits, is_for
from torchfarm.farm.resolve.uv import is_trouble, trouble
from torchfarm.support.errors import TorchfarmError
from torchfarm.support.text import one_line

_LONGEST = 240

# The sentences of uv's resolver.
_MARKER = re.compile(r"\{.*?\}")
_NOT_FOUND = re.compile(r"(?P<name>\S+) was not found in the (?:package registry|provided)")
_REQUIRED = re.compile(r"you require (?P<name>[\w.-]+)(?P<versions>[=<>!~]\S*[^\s,.])")
_REQUIRED_TWICE = re.compile(
    r"you require (?P<name>[\w.-]+)(?P<first>[=<>!~]\S*) and (?P=name)(?P<second>[=<>!~]\S*[^\s,])"
)
_DEPENDS = re.compile(
    r"(?:Because|because|and) (?:all versions of )?(?P<name>[\w.-]+)(?P<versions>\S*)"
    r" depends? on (?P<needs>[^\s,]+(?:,\S+)*)"
)
_NO_WHEEL = re.compile(r"(?P<name>[\w.-]+)(?P<versions>\S*) ha(?:s|ve) no (?:usable wheels|wheels with)")
_NO_VERSION = re.compile(r"there (?:is no version|are no versions) of (?P<requirement>\S+)")

# The lines of a failed build.
_ERROR_LINE = re.compile(r"^\s*(?:cause: |(?=\w*(?:Error|Exception)\b)|(?=.*\berror: ))(.+)", re.MULTILINE)
_ONLY_SAYS_THAT_IT_FAILED = re.compile(r"error: Failed|The build backend|Call to")
_OF_BUILD_TOOLS = re.compile(r"pkg_resources|setuptools|distutils|[Cc]ython|wheel\.|bdist_wheel|in \S+ setup command")
ABOUT_BUILD_TOOLS = "; `build_constraints` in the matrix sets the versions of a build's tools"


class _Subject(NamedTuple):
    """The releases of one package that a sentence of uv's is about."""

    name: str
    versions: str
    """A specifier, or nothing."""
    pin: str | None
    """The cell's version of the package, if it has one."""

    def __str__(self) -> str:
        if self.pin:
            return f"{self.name} {self.pin}"
        return self.name + self.versions.replace("==", " ")

    def reason(self, kind: Kind) -> Reason:
        version = self.pin
        if version is None and self.versions.startswith("=="):
            version = self.versions.removeprefix("==")
        return Reason(kind=kind, package=self.name, version=version)


def missing_file(
    cell: Cell, name: str, version: str, index: PackageIndex, system: System | None = None
) -> Reason | None:
    """Why the index has nothing to install for this pin, if it has not."""
    if not index.files(name):
        return Reason(kind=Kind.NOT_ON_INDEX, package=name)
    pin = SpecifierSet(f"=={version}", prereleases=True)
    files = [file for file in index.files(name) if file.version in pin]
    if not files:
        return Reason(kind=Kind.NO_RELEASE, package=name, version=version)
    as_of = cell.block.as_of
    if all(file.is_later_than(as_of) for file in files):
        return Reason(kind=Kind.NOT_YET_RELEASED, package=name, version=version, as_of=as_of)
    if any(fits(file, cell.python, system) for file in files):
        return None
    if name in cell.block.from_source and any(file.is_source for file in files):
        return None
    why = Reason(kind=Kind.NO_WHEEL, package=name, version=version, python=cell.python)
    if system:
        why.system = system.name
        if not any(is_for(file, system) for file in files):
            why.python = None
    return why


def from_resolver(log: str, python: str, pins: Mapping[str, str], system: System | None = None) -> tuple[str, Reason]:
    """Reads why uv's resolver failed, as a sentence for people and as a record."""
    text = _explanation_in(log)
    if found := _NOT_FOUND.search(text):
        why = Reason(kind=Kind.NOT_ON_INDEX, package=found["name"])
        return why.brief, why
    found = _REQUIRED_TWICE.search(text)
    if found and found["name"] in pins:
        return _clash_with_packages(found, pins[found["name"]])

    dependencies = [(_subject_of(found, pins), found["needs"].rstrip(",")) for found in _DEPENDS.finditer(text)]
    clauses = [f"{subject} needs {needs}" for subject, needs in dependencies[:2]]
    why = Reason(kind=Kind.UNKNOWN)
    if dependencies:
        subject, needs = dependencies[0]
        why = subject.reason(Kind.CONFLICT)
        why.needs = needs
    if found := _NO_WHEEL.search(text):
        clause, why = _lack_of_a_wheel(_subject_of(found, pins), python, system)
        clauses.append(clause)
    elif found := _NO_VERSION.search(text):
        clauses.append(f"there is no {found['requirement']}")
    elif own := _opposing_requirement(text, dependencies, clauses):
        clauses[-1] += f", but the cell has {own}"

    if not clauses:
        return one_line(text.rpartition("cause: ")[2], _LONGEST), why
    return one_line("; ".join(dict.fromkeys(clauses)), _LONGEST), why


def _explanation_in(log: str) -> str:
    """Returns the resolver's explanation on one line, without hints and markers."""
    before_hints = log.partition("hint:")[0]
    return _MARKER.sub("", " ".join(before_hints.split()))


def _subject_of(found: re.Match[str], pins: Mapping[str, str]) -> _Subject:
    return _Subject(found["name"], found["versions"], pins.get(found["name"]))


def _clash_with_packages(required_twice: re.Match[str], pin: str) -> tuple[str, Reason]:
    name, first, second = required_twice.groups()
    other = second if first == f"=={pin}" else first
    words = f"the cell has {name} {pin}, but `packages` asks for {name}{other}; `force: true` overrides that"
    return words, Reason(kind=Kind.CONFLICT, package=name, version=pin)


def _lack_of_a_wheel(subject: _Subject, python: str, system: System | None) -> tuple[str, Reason]:
    why = subject.reason(Kind.NO_WHEEL)
    why.python = python
    why.system = system.name if system else None
    if system:
        return f"{subject} has no wheel for {system.title} with Python {python}", why
    return f"{subject} has no wheel for Python {python}", why


def _opposing_requirement(text: str, dependencies: list[tuple[_Subject, str]], clauses: list[str]) -> str | None:
    """Returns what the cell itself requires of a package that one of the dependencies needs in another version."""
    needed = {re.split(r"[=<>!~]", needs)[0] for _, needs in dependencies}
    for name, versions in _REQUIRED.findall(text):
        requirement: str = name + versions
        is_said_already = any(f"needs {requirement}" in clause for clause in clauses)
        if name in needed and not is_said_already:
            return requirement
    return None


def from_build(what: str, log: str) -> str:
    errors = _ERROR_LINE.findall(log)
    if not errors:
        return one_line(f"{what}: see the log", _LONGEST)
    specific = [line for line in errors if not _ONLY_SAYS_THAT_IT_FAILED.match(line)]
    cause = specific[-1] if specific else errors[-1]
    is_of_the_tools = _OF_BUILD_TOOLS.search(cause) or "Failed to resolve requirements from" in log
    return one_line(f"{what}: {cause}", _LONGEST) + (ABOUT_BUILD_TOOLS if is_of_the_tools else "")


def build_error(what: str, log: str) -> TorchfarmError:
    """Returns the error for a build that uv ran, which is a finding unless the index or the machine is at fault."""
    if is_trouble(log):
        return trouble(log)
    return InstallFailed(from_build(what, log), log, Reason(kind=Kind.BUILD_FAILED))
