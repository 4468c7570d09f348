"""The records of what is declared, and the collector that the reader of each kind of file fills."""

import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename

from torchfarm.support.errors import BadInput
from torchfarm.support.requirement_files import bad_line, local_path
from torchfarm.support.secrets.credentials import note_requirement
from torchfarm.support.text import one_line, with_plain_spaces

_BUILD = r"cpu|cu\d{2,3}|rocm\d+(?:\.\d+)*|xpu"
_LABEL = re.compile(rf"\+({_BUILD})\b")
_PYTORCH_INDEX = re.compile(
    rf"https?://download(?:-r2)?\.pytorch\.org/whl(?:/nightly|/test|/lts/[\d.]+)?(?:/({_BUILD}))?"
)
_MIRROR = re.compile(rf"(?:torch|/whl)[\w-]*[/_-]({_BUILD})(?:/|/\+?simple/?)?$")
_LINK = re.compile(r"(?:[a-z]+\+[a-z]+[:@]|https?:|file:)")
_PATH = re.compile(r"(?P<path>(?:[./~]|[A-Za-z]:\\|[\w.-]+[/\\])[^\[;@]*|\S+\.(?:whl|zip|tar\.gz))(?:\[[\w, .-]*\])?")
_SYSTEMS = (("linux", "Linux", "posix"), ("win32", "Windows", "nt"), ("darwin", "Darwin", "posix"))
_SYSTEM_KEYS = ("sys_platform", "platform_system", "os_name")


@dataclass(frozen=True)
class Declaration:
    requirement: Requirement
    """The requirement, under its canonical name and with its marker. Python itself is the package `python`."""
    place: str


@dataclass(frozen=True)
class Declared:
    files: tuple[str, ...] = ()
    declarations: tuple[Declaration, ...] = ()
    constraints: tuple[Declaration, ...] = ()
    """Limits on packages, which do not ask for them."""
    build: str | None = None
    """The build of torch, such as `cu118`, `cpu` or `rocm6.1`."""
    indexes: tuple[str, ...] = ()
    """The package indexes, apart from the default one and PyTorch's own."""
    find_links: tuple[str, ...] = ()
    local: tuple[Path, ...] = ()
    unread: tuple[str, ...] = ()

    def on(self, environment: Mapping[str, str]) -> dict[str, Declaration]:
        """Returns one declaration for each package that such a machine installs, with the constraints on it.

        A marker's variable that is neither given nor implied has this machine's value.
        """
        variables = _with_implied(environment)
        wanted = [each for each in self.declarations if _applies(each, variables)]
        names = {each.requirement.name for each in wanted}
        limits = [each for each in self.constraints if each.requirement.name in names and _applies(each, variables)]
        merged: dict[str, Declaration] = {}
        for each in (*wanted, *limits):
            name = each.requirement.name
            before = merged.get(name, Declaration(Requirement(name), each.place))
            requirement = before.requirement
            is_first_pin = "==" in str(each.requirement.specifier) and "==" not in str(requirement.specifier)
            is_decisive = is_first_pin or (each.requirement.specifier and not requirement.specifier)
            requirement.extras |= each.requirement.extras
            requirement.url = requirement.url or each.requirement.url
            both = requirement.specifier & each.requirement.specifier
            requirement.specifier = SpecifierSet() if requirement.url else both
            merged[name] = Declaration(requirement, each.place if is_decisive else before.place)
        return merged


def _with_implied(environment: Mapping[str, str]) -> dict[str, str | frozenset[str]]:
    implied: dict[str, str | frozenset[str]] = {"extras": frozenset(), "dependency_groups": frozenset({"default"})}
    for system in _SYSTEMS:
        if environment.get("sys_platform") == system[0] or environment.get("platform_system") == system[1]:
            implied |= zip(_SYSTEM_KEYS, system, strict=True)
    if python := environment.get("python_full_version") or environment.get("python_version"):
        parts = python.split(".")
        # A series stands for its last release.
        implied |= {"python_version": ".".join(parts[:2]), "python_full_version": ".".join([*parts, "99"][:3])}
    return {**implied, **environment}


def _applies(declaration: Declaration, variables: Mapping[str, str | frozenset[str]]) -> bool:
    marker = declaration.requirement.marker
    try:
        return marker is None or marker.evaluate(variables)
    except (UndefinedComparison, UndefinedEnvironmentName):
        raise bad_line(declaration.place, str(marker), "that marker cannot be evaluated") from None


@dataclass(frozen=True)
class Source:
    """A file's text, decoded and with plain spaces and line endings."""

    path: Path
    text: str

    @classmethod
    def of(cls, path: Path, content: str | bytes | None = None) -> "Source":
        try:
            content = path.read_bytes() if content is None else content
        except OSError as error:
            raise BadInput(f"{path}: cannot be read ({error.strerror}). Check the path.") from None
        if isinstance(content, bytes):
            content = content.decode(json.detect_encoding(content), errors="replace")
        # PowerShell's >> appends UTF-16 to any file.
        return cls(path, with_plain_spaces(content).replace("\0", "").replace("\r\n", "\n"))

    def line_of(self, words: str, after: str = "") -> int:
        """Finds the line that holds a value, for parsers that keep no positions."""
        start = max(self.text.find(after), 0)
        for found in re.compile(rf"(?<![\w.-]){re.escape(words)}(?![\w.-])").finditer(self.text, start):
            if "#" not in self.text[self.text.rfind("\n", 0, found.start()) + 1 : found.start()]:
                return self.text.count("\n", 0, found.start()) + 1
        return self.text.count("\n", 0, start) + 1


def is_link_or_path(text: str) -> bool:
    return bool(_LINK.match(text) or _PATH.fullmatch(text))


@dataclass
class Collector:
    folder: Path
    """The folder to which places are relative."""
    is_strict: bool = True
    """Whether a malformed requirement is an error, and not only unread."""
    files: list[str] = field(default_factory=list)
    declarations: list[Declaration] = field(default_factory=list)
    constraints: list[Declaration] = field(default_factory=list)
    labels: list[str] = field(default_factory=list)
    index_builds: list[str] = field(default_factory=list)
    indexes: list[str] = field(default_factory=list)
    find_links: list[str] = field(default_factory=list)
    local: list[Path] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)

    def declared(self) -> Declared:
        # A file that names the CPU's build beside a GPU's means it for macOS.
        build = min(self.labels or self.index_builds, key=lambda each: each == "cpu", default=None)
        lists = {name: getattr(self, name) for name in Declared.__annotations__ if name != "build"}
        return Declared(build=build, **{name: tuple(dict.fromkeys(items)) for name, items in lists.items()})

    def place(self, path: Path, line: int) -> str:
        self.files.append(name := Path(os.path.relpath(path, self.folder)).as_posix())
        return f"{name}:{line}"

    def skip(self, place: str, text: str, why: str) -> None:
        self.unread.append(f"{place}: {one_line(text, 120)} ({why})")

    def add_index(self, url: str, is_page: bool = False) -> None:
        from pip._internal.models.index import PyPI  # slow to import, and most files name no index

        note_requirement(url)
        self.note_build(url)
        # The user's own settings may put a mirror in the default index's place.
        if not _PYTORCH_INDEX.match(url) and not url.startswith(PyPI.url):
            (self.find_links if is_page else self.indexes).append(url)

    def note_build(self, url: str) -> None:
        if (found := _PYTORCH_INDEX.match(url) or _MIRROR.search(url)) and found[1]:
            self.index_builds.append(found[1])

    def add(self, text: str, place: str, marker: str = "", is_constraint: bool = False) -> None:
        """Takes a requirement, a link or a path, as pip does."""
        note_requirement(text)
        try:
            requirement = self._parsed(text.strip(), place)
            if requirement and marker:
                requirement.marker = Marker(f"({requirement.marker}) and ({marker})" if requirement.marker else marker)
        except ValueError:
            if self.is_strict:
                raise bad_line(place, text, "it is not a requirement, such as numpy==1.26.4") from None
            return self.skip(place, text, "not a requirement")
        if requirement:
            requirement.name = canonicalize_name(requirement.name)
            self.labels += _LABEL.findall(str(requirement.specifier))
            (self.constraints if is_constraint else self.declarations).append(Declaration(requirement, place))

    def _parsed(self, text: str, place: str) -> Requirement | None:
        link, _, marker = text.partition("; ")
        if is_link_or_path(link := link.strip()):
            requirement = Requirement(f"{_name_in(link)}{'; ' + marker if marker else ''}")
        else:
            requirement = Requirement(text)
            link = requirement.url or ""
        if not link:
            return requirement
        requirement.url = link
        pin = _wheel_pin(link)
        if _PYTORCH_INDEX.match(link) and pin:
            self.note_build(link)
        elif _LINK.match(link) and not link.startswith("file:"):
            return requirement
        elif (path := self._path(link, place)).is_dir():
            self.local.append(path)
            return None
        elif path.is_file():
            requirement.url = path.as_uri()
            return requirement
        elif not pin:  # as `pip freeze` lists what conda installed
            self.skip(place, text, "that path is not here")
            if is_link_or_path(text.partition("; ")[0].strip()):
                return None
        requirement.url = None
        requirement.specifier = pin.specifier if pin else SpecifierSet()
        return requirement

    def _path(self, link: str, place: str) -> Path:
        written = local_path(link) or re.sub(r"\[.*\]$", "", link).replace("\\", "/")
        beside = (self.folder / place.rpartition(":")[0]).parent / written
        # pip reads a path from where it is run, which is mostly the top.
        return Path(os.path.abspath(self.folder / written if os.path.exists(self.folder / written) else beside))


def _wheel_pin(link: str) -> Requirement | None:
    with suppress(InvalidWheelFilename):
        name, version, *_ = parse_wheel_filename(unquote(urlsplit(link).path.rpartition("/")[2]))
        return Requirement(f"{name}=={version}")
    return None


def _name_in(link: str) -> str:
    """Returns the package behind a link: its `egg`, its wheel's name, or else that of its repository."""
    if pin := _wheel_pin(link):
        return pin.name
    parts = urlsplit(link)
    path = re.split(r"@[^@]*$|/archive/|/[zt]\w\wball/", parts.path.rpartition(":")[2])[0].rstrip("/")
    last = re.sub(r"(?:-\d[\w.]*)?\.(?:git|zip|tar\.gz)$", "", path.rpartition("/")[2])
    with suppress(InvalidRequirement):
        named = Requirement(parse_qs(parts.fragment).get("egg", [last])[0])
        named.specifier = SpecifierSet()
        return str(named)
    if _LINK.match(link) and not link.startswith("file:"):
        raise ValueError(link)
    return "unnamed"  # a folder, whose name is never used
