"""Tells a repository's own modules from those of third parties, and follows imports through them."""

import os
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from packaging.utils import canonicalize_name

from torchfarm.advice.repository.declarations import Source
from torchfarm.advice.repository.import_statements import Import, PythonFile, read_python
from torchfarm.support.errors import BadInput

Parts = tuple[str, ...]
"""A path below the repository's folder, without `.py` or `__init__`."""

_NOT_SOURCE = re.compile(r"\..*|__pycache__|node_modules|site-packages")
_ASIDE = re.compile(
    r"(?:^|/)(?:(?:\w+_)?tests?|docs?|examples?|notebooks?)/|(?:^|/)(?:test_\w*|\w*_test|conftest|setup|noxfile)\.py$"
)
_NOT_LIBRARY = re.compile(r"(?:scripts?|tools?|demos?|configs?|benchmarks?|experiments?|third_?party)/|.*__main__\.py")
# Python 3.12 and 3.13 dropped others, but old code means these by their names.
_STANDARD = sys.stdlib_module_names | {"__main__", "distutils", "imp"}
_FOLDERS_OF_A_DATA_SET = 500


class SourceTree:
    def __init__(self, folder: Path, declared: Collection[str]) -> None:
        self.folder = folder
        self.files = {_parts_of(file.path): file for file in _python_files(folder)}
        self._packages = {parts for parts, file in self.files.items() if file.path.endswith("__init__.py")}
        self._known = {parts[:length] for parts in self.files for length in range(1, len(parts) + 1)}
        self._bases: defaultdict[str, list[Parts]] = defaultdict(list)
        for parts in sorted(self._known):
            self._bases[parts[-1]].append(parts[:-1])
        # A file that imports its own name, as a wandb.py may, shows that the name is another's.
        self._foreign = {canonicalize_name(name) for name in declared} | {
            canonicalize_name(parts[-1])
            for parts, file in self.files.items()
            if parts not in self._packages and any(each.module.partition(".")[0] == parts[-1] for each in file.imports)
        }
        self._used: set[Parts] = set()
        """The modules that another imports."""
        self._tops: set[Parts] = set()
        """The modules and folders that are imported as top-level names."""
        self._links = {parts: self._linked(file, parts) for parts, file in self.files.items()}
        self._own_names = {top[-1] for top in self._tops if canonicalize_name(top[-1]) not in self._foreign}

    def imports(self) -> tuple[Import, ...]:
        """Returns the third-party imports outside tests, docs and examples."""
        links = (self._links[parts] for parts, file in self.files.items() if not _ASIDE.search(file.path))
        return tuple(each for link in links for each, own in link if own is None and self._is_anothers(each))

    def _is_anothers(self, unresolved: Import) -> bool:
        """Tells whether an unresolved import is a third party's. A name that is once the repository's own always is."""
        return unresolved.module.partition(".")[0] not in self._own_names

    def roots(self) -> list[Parts]:
        above = {top[:-1] for top in self._tops & self._packages if not self._is_apart(top[:-1])}
        return sorted(above | {()} | ({("src",)} & self._known - self._tops))

    def _is_apart(self, folder: Parts) -> bool:
        path = "/".join(folder) + "/"
        is_in_a_package = any(
            folder[:length] in self._packages or folder[:length] in self._tops for length in range(1, len(folder) + 1)
        )
        return is_in_a_package or bool(_ASIDE.search(path) or _NOT_LIBRARY.match(path))

    def library_modules(self) -> Iterator[str]:
        roots = self.roots()
        for parts, file in self.files.items():
            root = max((each for each in roots if parts[: len(each)] == each), key=len)
            name, top = parts[len(root) :], parts[: len(root) + 1]
            is_importable = (
                name and all(map(str.isidentifier, name)) and (top in self.files or top in self._tops or root)
            )
            is_script = file.reads_arguments or (file.acts and parts not in self._used and parts not in self._packages)
            if is_importable and not (is_script or _ASIDE.search(file.path) or _NOT_LIBRARY.match(file.path)):
                yield ".".join(name)

    def reached_from(self, entry: Sequence[str]) -> tuple[Import, ...]:
        typed = [word for option, word in pairwise(entry) if option == "-c"]
        typed += [f"import {word}.__main__" for option, word in pairwise(entry) if option == "-m"]
        paths = [Path(os.path.normpath(self.folder / word)) for word in entry if word.endswith(".py")][:1]
        with suppress(BadInput):
            typed += [Source.of(path).text for path in paths if not path.is_relative_to(self.folder)]
        command = read_python("\n".join(typed), "the command") or PythonFile("")
        links = self._links | {
            ("",): [
                (replace(each, module=each.module.removesuffix(".__main__")), own)
                for each, own in self._linked(command, ("",), is_noted=False)
            ]
        }
        scripts = [_parts_of(Path(os.path.relpath(path, self.folder)).as_posix()) for path in paths]
        waiting = [(parts, False) for parts in [("",), *scripts]]
        reached: dict[Parts, bool] = {}
        while waiting:
            parts, is_optional = waiting.pop()
            if parts in links and (parts not in reached or reached[parts] > is_optional):
                reached[parts] = is_optional
                waiting += [
                    (other, is_optional or each.is_optional) for each, own in links[parts] for other in own or ()
                ]
        return tuple(
            replace(each, is_optional=is_optional or each.is_optional)
            for parts, is_optional in sorted(reached.items())
            for each, own in links[parts]
            if own is None and self._is_anothers(each)
        )

    def _linked(self, file: PythonFile, parts: Parts, is_noted: bool = True) -> list[tuple[Import, list[Parts] | None]]:
        """Pairs each import with the repository's modules that it runs, or with None if it is a third party's."""
        beside = parts if parts in self._packages else parts[:-1]
        links: list[tuple[Import, list[Parts] | None]] = []
        seen = set()
        for each in file.imports:
            way = tuple(filter(None, each.module.split(".")))
            dots = len(each.module) - len(each.module.lstrip("."))
            if (key := (each.module, each.names, each.is_optional)) in seen or (not dots and way[0] in _STANDARD):
                continue
            seen.add(key)
            members = [(*way, name.partition(".")[0]) for name in each.names]
            base = beside[: len(beside) - dots + 1] if dots else self._base_of(way, members, beside)
            if base is None:
                links.append((each, None))
                continue
            run = [base + path for path in [*(way[:length] for length in range(not dots, len(way) + 1)), *members]]
            links.append((each, run))
            if is_noted and not _ASIDE.search(file.path):
                self._used.update(run)
                self._tops.update([] if dots else run[:1])
        return links

    def _base_of(self, way: Parts, members: list[Parts], beside: Parts) -> Parts | None:
        """Finds the folder from which an absolute import is the repository's own. Scripts add any to `sys.path`."""
        found: list[Parts] = []
        for base in self._bases.get(way[0], ()):
            top = (*base, way[0])
            is_whole = base + way in self.files or any(base + member in self._known for member in members)
            is_whole |= len(way) > 1 and base + way[:2] in self._known
            if base in ((), ("src",)):
                found += [base] if is_whole or top in self.files else []
            elif canonicalize_name(way[0]) not in self._foreign:
                # A compiled or generated part of a package is not in the tree.
                found += [base] if is_whole or (top in self._packages and base not in self._packages) else []
        return min(
            found, key=lambda base: (base in self._packages, beside[: len(base)] != base, -len(base)), default=None
        )


def _parts_of(path: str) -> Parts:
    return tuple(path.removesuffix(".py").removesuffix("/__init__").split("/"))


def _python_files(folder: Path) -> Iterator[PythonFile]:
    for parent, folders, names in os.walk(folder):
        is_environment = parent != str(folder) and ("pyvenv.cfg" in names or "conda-meta" in folders)
        is_built = os.path.basename(parent) == "build" and "__init__.py" not in names and "lib" in folders
        if is_environment or is_built or len(folders) > _FOLDERS_OF_A_DATA_SET:
            folders.clear()
        folders[:] = sorted(name for name in folders if not _NOT_SOURCE.fullmatch(name))
        for path in (Path(parent, name) for name in sorted(names) if name.endswith(".py")):
            with suppress(BadInput):
                relative = path.relative_to(folder).as_posix()
                file = read_python(Source.of(path).text, relative) if path.is_file() else None
                # One that we cannot parse still owns its name, but is no module to import.
                yield file or PythonFile(relative, reads_arguments=True)
