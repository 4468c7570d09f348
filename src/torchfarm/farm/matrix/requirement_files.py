"""What the requirements files among a block's `packages` ask for. uv gets their lines from here, never the files."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from torchfarm.support.requirement_files import Line, bad_line, local_path, read_requirements

_FILE = re.compile(r"(?P<option>-[rc]) (?P<url>file:.+)")


@dataclass(frozen=True)
class FileIndexes:
    default: str | None = None
    extra: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()
    no_index: bool = False


def lines_of_files(packages: Iterable[str]) -> list[Line]:
    lines = []
    for entry in packages:
        if (found := _FILE.fullmatch(entry)) and (path := local_path(found["url"])):
            lines += read_requirements(path, is_constraint=found["option"] == "-c")
    return lines


def inlined(packages: Iterable[str]) -> tuple[list[str], list[str]]:
    """Returns the requirements and the constraints, with each file's lines in its place, less those about indexes."""
    requirements: list[str] = []
    constraints: list[str] = []
    for entry in packages:
        if not _FILE.fullmatch(entry):
            requirements.append(entry)
        for line in lines_of_files([entry]):
            if not index_options(line):
                (constraints if line.is_constraint else requirements).append(line.text)
    return requirements, constraints


def indexes_in(packages: Iterable[str]) -> FileIndexes:
    found: dict[str, tuple[str, ...]] = {}
    for line in lines_of_files(packages):
        for option, *address in index_options(line):
            found[option] = (*found.get(option, ()), *address)
    default = found.get("--index-url", [None])[-1]
    return FileIndexes(
        default, found.get("--extra-index-url", ()), found.get("--find-links", ()), "--no-index" in found
    )


def index_options(line: Line) -> list[tuple[str, ...]]:
    """Returns each option that says where packages come from, with its whole address."""
    options = line.options
    if not all("://" in written or (line.path.parent / written).exists() for written in options.find_links):
        raise bad_line(line.place, line.text, "there is no such folder")
    named = [("--index-url", options.index_url)]
    named += [("--extra-index-url", written) for written in options.extra_index_urls]
    named += [("--find-links", written) for written in options.find_links]
    found: list[tuple[str, ...]] = [(option, _address(written, line)) for option, written in named if written]
    return [*found, ("--no-index",)] if options.no_index else found


def _address(written: str, line: Line) -> str:
    return written if "://" in written else (line.path.parent / written).resolve().as_uri()
