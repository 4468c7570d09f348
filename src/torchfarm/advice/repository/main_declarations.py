"""Chooses the files that say what a repository needs to run, and merges them by their rank."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from torchfarm.advice.repository.declarations import Collector, Declaration, Declared, Source
from torchfarm.advice.repository.declared import read_into
from torchfarm.advice.repository.instructions import read_instructions
from torchfarm.support.errors import BadInput

_LOCKS = ("uv.lock", "poetry.lock", "pylock.toml", "Pipfile.lock")
_PROJECT_FILES = ("pyproject.toml", "setup.cfg", "setup.py", "Pipfile")
_PYTHON_FILE = ".python-version"
# Of each of these groups, one file is read.
_REQUIREMENTS = (
    "requirements.txt",
    "requirements/runtime.txt",
    "requirements/base.txt",
    "*requirement*.txt",
    "requirements/*.txt",
    "requirements.in",
)
_ENVIRONMENTS = ("environment.y*ml", "env*.y*ml", "conda*.y*ml")
_INSTRUCTIONS = (
    "INSTALL.md",
    "install.md",
    "README.*",
    "[Rr]eadme.*",
    "docs/INSTALL.md",
    "docs/install*.md",
    "Dockerfile",
    "docker/Dockerfile",
)
_FOR_DEVELOPMENT = re.compile(
    r"(?<![a-z])(?:dev(?:elop\w*)?|(?:readthe)?docs?|test\w*|lint\w*|ci|build|style|optional)(?![a-z])"
)
LOOKED_FOR = ", ".join([*_PROJECT_FILES, "requirements*.txt", "environment.yml", *_LOCKS])


def declared_in_files(folder: Path) -> Declared:
    """Merges what the repository's files declare, by their rank.

    A lock outranks all. After it come the project's settings, its requirements file, its conda environment, and last
    the settings of the projects inside it that those install.
    """
    locks, requirements, environments = (list(_found(folder, each)) for each in (_LOCKS, _REQUIREMENTS, _ENVIRONMENTS))
    merged = _read(locks[0], folder) if locks else Declared()
    locked = _names(merged) - {"python"}
    environments = [path for path in environments if "dependencies:" in Source.of(path).text]
    paths = [*_found(folder, _PROJECT_FILES), *_found(folder, [_PYTHON_FILE]), *requirements[:1], *environments[:1]]
    for path in paths:
        more = _read(path, folder)
        for project in nested_projects(more, folder):
            paths += [each for each in _found(project, _PROJECT_FILES) if each not in paths]
        # `conda env export` lists all that its author had, so beside a list of needs it only gives versions.
        is_export = path in environments and _names(merged) - {"python"} and "\nprefix:" in Source.of(path).text
        kept, limits, unread = [], list(more.constraints), list(more.unread)
        for each in (each for each in more.declarations if each.requirement.name not in locked):
            if conflict := _conflicting(each, merged):
                unread.append(f"{each.place}: {each.requirement} ({conflict.place} says {conflict.requirement})")
            elif is_export and each.requirement.name != "python":
                limits.append(each)
            else:
                kept.append(each)
        merged = _joined(
            merged, replace(more, declarations=tuple(kept), constraints=tuple(limits), unread=tuple(unread))
        )
    others = [path.relative_to(folder).as_posix() for path in [*locks, *requirements, *environments]]
    unread = [f"{name}:1: not read, as another file of its kind was" for name in others if name not in merged.files]
    modules = Source.of(folder / ".gitmodules").text if (folder / ".gitmodules").is_file() else ""
    submodules = [folder / name for name in re.findall(r"^\s*path *= *(.*\S)", modules, re.MULTILINE)]
    for path in dict.fromkeys([*nested_projects(merged, folder), *submodules]):
        if folder in path.parents and path.is_dir() and not any(path.iterdir()):
            name = path.relative_to(folder).as_posix()
            unread.append(f"{name}: is empty. Run `git submodule update --init --recursive`")
    return _joined(merged, Declared(unread=tuple(unread)))


def nested_projects(declared: Declared, folder: Path) -> list[Path]:
    """Lists the folders below this one that it asks to have installed."""
    return [path for path in declared.local if folder in path.parents]


def with_instructions(declared: Declared, folder: Path, own: Collection[str], imported: Collection[str]) -> Declared:
    """Adds what the README and the like say of each package whose version the files leave open.

    A page also names options and tools. So it asks for a package only if the code imports it, or the files ask for
    nothing. For any other it gives a constraint.
    """
    named = _names(declared)
    settled = {each.requirement.name for each in declared.declarations + declared.constraints if _is_settled(each)}
    commands = [each for path in _found(folder, _INSTRUCTIONS) for each in read_instructions(path, folder)]
    mentions = [(command, each) for command in commands for each in command.declarations]
    # The first command with a version counts.
    for command, each in sorted(mentions, key=lambda pair: not pair[1].requirement.specifier):
        name, has_version = each.requirement.name, bool(each.requirement.specifier)
        is_wanted = name in named or name in imported or name in ("python", "torch") or not named - {"python"}
        is_news = has_version or (is_wanted and name not in named) or (name == "torch" and command.build)
        if not is_news or name in settled or name in own or _conflicting(each, declared):
            continue
        settled.add(name)
        more = Declared(
            command.files, (each,), find_links=command.find_links, build=command.build if name == "torch" else None
        )
        declared = _joined(declared, more if is_wanted else Declared(command.files, constraints=(each,)))
    return declared


def _found(folder: Path, patterns: Iterable[str]) -> Iterator[Path]:
    for path in dict.fromkeys(path for pattern in patterns for path in sorted(folder.glob(pattern))):
        if path.is_file() and not _FOR_DEVELOPMENT.search(path.stem.lower()):
            yield path


def _read(path: Path, folder: Path) -> Declared:
    """Reads one file. A broken one is noted as unread, and does not end the survey."""
    into = Collector(folder, is_strict=False)
    try:
        if path.name == _PYTHON_FILE:
            _read_python_version(Source.of(path), into)
        elif not read_into(Source.of(path), into):
            into.skip(into.place(path, 1), path.name, "it holds no requirements")
    except BadInput as error:
        into.unread.append(str(error).removeprefix(str(folder)).lstrip("/\\"))
    return into.declared()


def _read_python_version(source: Source, into: Collector) -> None:
    """Reads .python-version, unless it names a pyenv environment instead of a version."""
    if found := re.search(r"^(?:cpython[-@])?(3\.\d+)", source.text, re.MULTILINE):
        into.add(f"python=={found[1]}.*", into.place(source.path, source.line_of(found[0])))


def _names(declared: Declared) -> set[str]:
    return {each.requirement.name for each in declared.declarations}


def _is_settled(declaration: Declaration) -> bool:
    """Tells whether a declaration has a link or a cap. A floor such as `torch>=1.9` names no tested release."""
    requirement = declaration.requirement
    return bool(requirement.url) or any(each.operator not in (">", ">=", "!=") for each in requirement.specifier)


def _conflicting(declaration: Declaration, declared: Declared) -> Declaration | None:
    """Finds a declaration that cannot hold together with this one."""
    one = declaration.requirement
    for each in declared.declarations:
        other = each.requirement
        is_same_case = one.name == other.name and (not one.marker or not other.marker or one.marker == other.marker)
        if is_same_case and (one.specifier & other.specifier).is_unsatisfiable():
            return each
    return None


def _joined(first: Declared, second: Declared) -> Declared:
    lists = {
        name: tuple(dict.fromkeys(items + getattr(second, name)))
        for name, items in vars(first).items()
        if name != "build"
    }
    return Declared(build=first.build or second.build, **lists)
