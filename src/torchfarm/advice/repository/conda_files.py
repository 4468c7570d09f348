"""Reads conda's environment.yml and its exported lists, as what pip would install."""

import re
import tomllib
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchfarm.advice.repository.declarations import Collector, Source
from torchfarm.advice.repository.pip_files import read_pip_file
from torchfarm.support.requirement_files import logical_lines
from torchfarm.support.yaml import parse_yaml

_SPEC = re.compile(
    r"(?:\S+::)?(?P<name>[\w.-]+) *(?P<version>[=<>!~]* *[\d*](?:[\w.*+]|[,|] *[=<>!~]*)*)?(?:[= ]+(?P<build>\S+))?"
)
_CUDA_IN_A_BUILD = re.compile(r"cu(?:da)?(\d\d?)\.?(\d)(?!\d)")


@cache
def _names() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("conda_names.toml").read_text(encoding="utf-8"))


def read_environment(source: Source, into: Collector) -> None:
    document = parse_yaml(source.text.encode(errors="replace"), source.path)
    entries = document.data.get("dependencies") if isinstance(document.data, dict) else None
    if not isinstance(entries, list):
        raise document.error(("dependencies",), "expected a list of packages.")
    first, of_pip = len(into.declarations), []
    for number, entry in enumerate(entries):
        at = ("dependencies", number)
        if isinstance(entry, str):
            add_conda_spec(entry, into.place(source.path, document.lines[at]), into)
            continue
        lines = (entry.get("pip") or []) if isinstance(entry, dict) else None
        if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
            raise document.error(at, "expected a package, or `pip:` with a list of them.")
        count = len(into.declarations)
        for position, line in enumerate(lines):
            above = "\n" * (document.lines[(*at, "pip", position)] - 1)
            read_pip_file(Source(source.path, above + line), into)
        of_pip += [each for each in into.declarations[count:] if each.requirement.specifier]
    # pip runs last, and replaces what conda installed.
    replaced = {each.requirement.name for each in of_pip}
    into.declarations[first:] = [
        each for each in into.declarations[first:] if each in of_pip or each.requirement.name not in replaced
    ]


def read_export(source: Source, into: Collector) -> None:
    """Reads the output of `conda list --export`."""
    for number, text in logical_lines(source.text):
        add_conda_spec(text, into.place(source.path, number), into)


def add_conda_spec(text: str, place: str, into: Collector) -> None:
    spec, names = _SPEC.fullmatch(text.strip()), _names()
    if not spec:
        return into.skip(place, text, "not a plain package")
    name, version, build = spec["name"].lower(), (spec["version"] or "").replace(" ", ""), spec["build"] or ""
    if build.startswith("pypi"):  # pip installed it
        return into.add(f"{name}=={version.lstrip('=')}", place)
    package = names["renamed"].get(name, name)
    if package == "torch" and (cuda := _CUDA_IN_A_BUILD.search(build)):
        into.labels.append(f"cu{cuda[1]}{cuda[2]}")
    elif name in names["builds"]["cpu"] or (package == "torch" and "cpu" in build):
        into.labels.append("cpu")
    if name in names["builds"]["cuda"] and (cuda := re.match(r"=*(\d+)\.(\d)", version)):
        into.index_builds.append(f"cu{cuda[1]}{cuda[2]}")
    elif _is_system_package(name, build):
        into.skip(place, text, "not a Python package")
    elif name not in names["system"]["switches"]:
        try:
            limits = SpecifierSet(",".join(_as_specifier(part, package) for part in version.split(",")))
        except InvalidSpecifier:
            limits = SpecifierSet()
            into.skip(place, text, "pip has no form for that version")
        into.add(f"{package}{limits}", place)


def _is_system_package(name: str, build: str) -> bool:
    names = _names()
    if name == "python" or name in names["renamed"] or name in names["system"]["except"]:
        return False
    # The build string of a Python package names its Python, as py310h06a4308_0 does.
    is_native = bool(re.fullmatch(r"\w*h[0-9a-f]{7}_\w+|\d+", build)) and "py" not in build
    return (
        is_native or name in names["builds"]["cuda"] or any(fnmatch(name, each) for each in names["system"]["patterns"])
    )


def _as_specifier(part: str, package: str) -> str:
    """Translates a conda version into pip's specifier. To conda, `=1.11` is any 1.11."""
    version = part.lstrip("=").rstrip(".*")
    if not version[:1].isdigit():
        return version
    is_short = version.count(".") < 2 and (not part.startswith("==") or package == "python")
    return (
        f"=={version}.*"
        if is_short or part.endswith("*") or package in _names()["versions"]["longer"]
        else f"=={version}"
    )
