"""Joins the outlines of one release's files into the words of its modules, classes and functions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from torchfarm.facts.libraries.api import BASE, EXISTS, FOREIGN_BASE, OPEN, PARTLY_OPEN, PERHAPS, UNREAD
from torchfarm.farm.libraries.distributions import Distribution
from torchfarm.farm.libraries.outline import Outline, outline_of

_MODULE_FILE = re.compile(r"((?:[A-Za-z_]\w*/)*\w+)(?:\.(pyi?)|(?:\.[\w-]+)?\.(?:so|pyd))")
_LEFT_UNREAD = re.compile(r"^(docs?|examples?|benchmarks?|scripts|setup)\b|/(tests?|_vendor|vendored)/|^tests?/")
# Hugging Face's libraries define each class a second time, as a stand-in that takes any argument.
_STAND_INS = re.compile(r"/dummy_\w+_objects\.py")
_DEFINITION = re.compile(rb"(?:class|def) +(\w+)")
_ANY_NAME = frozenset({OPEN})

Row = tuple[str, frozenset[str]]


@dataclass
class Readings:
    """What was read of a package's files, by their checksums. Most files stay the same from one release to the next."""

    outlines: dict[tuple[int, int], Outline | None] = field(default_factory=dict)
    defined: dict[tuple[int, int], frozenset[bytes]] = field(default_factory=dict)


@dataclass
class _Module:
    source: str | None = None
    stub: str | None = None
    is_compiled: bool = False
    is_package: bool = False
    is_unread: bool = False

    @property
    def paths(self) -> list[str]:
        return [path for path in (self.source, self.stub) if path]


class ReleaseApi:
    """Fetches and parses only the files that a question needs."""

    def __init__(self, distribution: Distribution, readings: Readings) -> None:
        self.distribution = distribution
        self._readings = readings
        self._modules = _modules_of(distribution.checksums)
        self._names: dict[str, frozenset[str]] = {}

    def top_level(self) -> list[str]:
        """Lists its top-level modules, the largest first."""
        sizes = Counter(name.partition(".")[0] for name, module in self._modules.items() if not module.is_unread)
        return [name for name, _ in sizes.most_common()]

    def words(self, owner: str) -> set[str]:
        """Returns the words of an owner, which is named as in facts/libraries/api.py."""
        if owner.startswith("m:"):
            return set(self._module_words(owner[2:]))
        cls, _, method = owner[2:].partition(".")
        words = set[str]()
        for its_owner, its_words in self._definitions(self._defining(method if cls == "*" else cls)):
            if its_owner == owner or (cls == "*" and its_owner.endswith(f".{method}")):
                words |= its_words
        return words

    def submodules(self, name: str) -> list[str]:
        return [child.rpartition(".")[2] for child in self._modules if child.rpartition(".")[0] == name]

    def definitions(self, skip: str | None = None) -> Iterator[Row]:
        """Yields each class and function, some more than once, but none from a path that matches `skip`."""
        return self._definitions([path for path in self._paths() if not (skip and re.search(skip, path))])

    def modules(self, skip: str | None = None) -> Iterator[Row]:
        """Yields each module. The names of one whose path matches `skip` are left unknown."""
        self._load([path for module in self._modules.values() for path in module.paths])
        for name in self._modules:
            is_skipped = skip and re.search(skip, name.replace(".", "/"))
            yield f"m:{name}", _ANY_NAME | {EXISTS} if is_skipped else self._module_words(name)

    def import_path(self, entries: Iterable[str]) -> tuple[set[str], list[Outline]]:
        """Returns what importing these modules always takes from other packages, and the files that it runs."""
        foreign, run, seen, waiting = set(), [], set(), list(entries)
        while waiting:
            name = waiting.pop()
            if name in seen or name not in self._modules:
                continue
            seen.add(name)
            waiting.append(name.rpartition(".")[0])
            if outline := self._outline(self._modules[name].source):
                run.append(outline)
                for written, imported in outline.imports:
                    source = self._absolute(written, name)
                    if self._owns(source):
                        waiting += [source, f"{source}.{imported}"]
                    else:
                        foreign.add(f"{source}:{imported}" if imported else source)
        return foreign, run

    def _paths(self) -> list[str]:
        return [path for module in self._modules.values() for path in module.paths if not _STAND_INS.search(path)]

    def _defining(self, name: str) -> list[str]:
        checksums, defined = self.distribution.checksums, self._readings.defined
        paths = self._paths()
        unseen = [path for path in paths if checksums[path] not in defined]
        for path, content in zip(unseen, self.distribution.read(unseen), strict=True):
            defined[checksums[path]] = frozenset(_DEFINITION.findall(content))
        return [path for path in paths if name.encode() in defined[checksums[path]]]

    def _definitions(self, paths: list[str]) -> Iterator[Row]:
        self._load(paths)
        for outline in filter(None, map(self._outline, paths)):
            yield from outline.owners
            for cls, bases in outline.bases.items():
                if bases:
                    yield f"c:{cls}", frozenset(map(self._base_word, bases))

    def _base_word(self, base: str) -> str:
        is_own = base.startswith(".") or "." not in base or self._owns(base)
        return BASE + base.rpartition(".")[2] if is_own else FOREIGN_BASE + base

    def _owns(self, dotted: str) -> bool:
        """Tells whether a module is this release's. A namespace package, such as `google`, is shared with others."""
        first = ".".join(dotted.split(".")[:2])
        top = self._modules.get(first.partition(".")[0])
        return top is not None and (bool(top.paths) or top.is_compiled or first in self._modules)

    def _module_words(self, name: str) -> frozenset[str]:
        if name not in self._modules:
            return frozenset()
        module = self._modules[name]
        return self._names_of(name) | ({EXISTS, UNREAD} if module.is_unread or module.is_compiled else {EXISTS})

    def _names_of(self, name: str) -> frozenset[str]:
        if name not in self._names:
            self._names[name] = frozenset()  # star imports may go in a circle
            self._names[name] = frozenset(self._read_names(name, self._modules[name]))
        return self._names[name]

    def _read_names(self, name: str, module: _Module) -> set[str]:
        source, stub = self._outline(module.source), self._outline(module.stub)
        if source:
            names = self._bound(name, source)
        else:
            names = {OPEN} if module.source or module.is_compiled or module.is_unread else set()
        if stub:
            declared = self._bound(name, stub)
            if declared - {"__all__"}:  # a stub with a `__getattr__` says that it is not whole, and brings OPEN back
                names = declared | (names - {OPEN, PARTLY_OPEN})
        return names

    def _bound(self, name: str, outline: Outline) -> set[str]:
        names, stars = set(outline.names), list(outline.stars)
        perhaps = {PERHAPS + each for each in (outline.perhaps or names) - names}
        if outline.served is not None:
            names |= outline.served | (outline.exported or set())
            if self._modules[name].is_package and outline.has_typed_part:
                names |= outline.typed_names
                stars += [star for star in outline.typed_stars if self._owns(self._absolute(star, name))]
            elif not outline.exported:
                names |= {PARTLY_OPEN, *perhaps} if outline.served and not outline.forwards else {OPEN}
        elif outline.perhaps is not None:
            names |= {PARTLY_OPEN, *perhaps, *(outline.exported or ())}
        sources = [self._absolute(star, name) for star in stars]
        self._load([path for source in sources if source in self._modules for path in self._modules[source].paths])
        return names.union(*map(self._starred, sources))

    def _starred(self, name: str) -> Iterable[str]:
        """Returns what `from name import *` binds."""
        if name not in self._modules:
            # A lazy package's imports for type checkers are never run, and may name a module that is gone.
            return () if self._owns(name) else _ANY_NAME
        module = self._modules[name]
        outline = self._outline(module.source) or self._outline(module.stub)
        exported = outline.exported if outline else None
        if outline and exported is not None and not outline.exports_more:
            return exported | {PARTLY_OPEN} if outline.exports_unseen else exported
        public = {word for word in self._names_of(name) if not word.startswith("_")} | (exported or set())
        return public - {OPEN} | {PARTLY_OPEN} if module.is_compiled and OPEN in public else public

    def _absolute(self, written: str, importer: str) -> str:
        rest = written.lstrip(".")
        if rest == written:
            return written
        parts = importer.split(".")
        up = len(written) - len(rest) - self._modules[importer].is_package
        return ".".join(filter(None, [*parts[: len(parts) - up], rest]))

    def _outline(self, path: str | None) -> Outline | None:
        if path is None:
            return None
        self._load([path])
        return self._readings.outlines[self.distribution.checksums[path]]

    def _load(self, paths: list[str]) -> None:
        checksums, outlines = self.distribution.checksums, self._readings.outlines
        if unseen := [path for path in paths if checksums[path] not in outlines]:
            for path, content in zip(unseen, self.distribution.read(unseen), strict=True):
                if checksums[path] not in outlines:
                    outlines[checksums[path]] = outline_of(content)


def _modules_of(paths: Iterable[str]) -> dict[str, _Module]:
    modules: dict[str, _Module] = {}
    for path in paths:
        if not (found := _MODULE_FILE.fullmatch(path)):
            continue
        stem, kind = found.groups()
        skipped = _LEFT_UNREAD.search(path)
        name = (path[: skipped.end()].rstrip("/") if skipped else stem.removesuffix("/__init__")).replace("/", ".")
        module = modules.setdefault(name, _Module())
        if skipped:
            module.is_unread = True
        elif kind == "py":
            module.source = path
        elif kind == "pyi":
            module.stub = path
        else:
            module.is_compiled = True
        module.is_package |= stem.endswith("/__init__")
        while (name := name.rpartition(".")[0]) and name not in modules:
            modules[name] = _Module(is_package=True)
    return modules
