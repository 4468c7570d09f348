"""Reads uv.lock, poetry.lock, pylock.toml and Pipfile.lock, without what only development needs."""

import json
import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any
from urllib.parse import parse_qs, urlsplit

from packaging.utils import canonicalize_name

from torchfarm.advice.repository.declarations import Collector, Source
from torchfarm.advice.repository.project_files import add_pipenv_tables, link_of, parse_toml
from torchfarm.support.errors import BadInput
from torchfarm.support.yaml import as_list

Table = dict[str, Any]
Node = tuple[int, str]
"""A package's position in the lock, and one of its extras or nothing."""
_MOST_WAYS = 50
"""The most paths to a package that are tracked. Paths multiply, so one with more counts as always needed."""


def read_toml_lock(source: Source, into: Collector) -> None:
    lock = parse_toml(source)
    packages = lock.get("package") or lock.get("packages") or []
    if python := lock.get("requires-python"):
        into.add(f"python{python}", into.place(source.path, source.line_of("requires-python")))
    is_poetry = "metadata" in lock or any("files" in each or "python-versions" in each for each in packages)
    entries = _poetry_entries if is_poetry else _standard_entries if "packages" in lock else _uv_entries
    lines = [number for number, line in enumerate(source.text.split("\n"), 2) if re.match(r" *\[\[packages?\]\]", line)]
    for position, origin, marker in entries(packages):
        package, link = packages[position], link_of(origin)
        place = into.place(source.path, lines[position] if lines else 1)
        into.add(f"{package['name']} @ {link}" if link else f"{package['name']}=={package['version']}", place, marker)
        if origin.get("index"):
            into.add_index(origin["index"])
        if canonicalize_name(package["name"]) == "torch":
            for wheel in package.get("wheels", []):
                into.note_build(wheel.get("url", ""))


def _standard_entries(packages: list[Table]) -> Iterator[tuple[int, Table, str]]:
    for position, package in enumerate(packages):
        origin = package.get("directory") or package.get("archive") or {"index": package.get("index")}
        if vcs := package.get("vcs"):
            origin = {"git": vcs["url"], "rev": vcs["commit-id"], "subdirectory": vcs.get("subdirectory")}
        yield position, origin, package.get("marker", "")


def _uv_entries(packages: list[Table]) -> Iterator[tuple[int, Table, str]]:
    positions = _positions(packages)

    def edges(node: Node) -> Iterator[tuple[Node, str]]:
        package, extra = packages[node[0]], node[1]
        for edge in (
            package.get("optional-dependencies", {}).get(extra, []) if extra else package.get("dependencies", [])
        ):
            for position in positions[edge["name"]]:
                if all(edge[key] == packages[position].get(key) for key in ("version", "source") if key in edge):
                    yield from (((position, each), edge.get("marker", "")) for each in ["", *edge.get("extra", [])])

    sources = [package.get("source", {}) for package in packages]
    roots = [position for position, each in enumerate(sources) if "editable" in each or "virtual" in each]
    tops = [position for position in roots if "." in sources[position].values()]
    for position, needed in _conditions(tops or roots or range(len(packages)), edges).items():
        source = sources[position]
        origin = source | {"index": source.get("registry")}
        if folder := source.get("editable") or source.get("directory"):
            origin = {"path": folder}
        elif "git" in source:
            parts = urlsplit(source["git"])
            origin = {key: values[0] for key, values in parse_qs(parts.query).items()}
            origin |= {"git": parts._replace(query="", fragment="").geturl(), "rev": parts.fragment}
        if "virtual" not in source:
            markers = (needed, _either(packages[position].get("resolution-markers", [])))
            yield position, origin, _all(markers)


def _poetry_entries(packages: list[Table]) -> Iterator[tuple[int, Table, str]]:
    positions = _positions(packages)

    def edges(node: Node) -> Iterator[tuple[Node, str]]:
        for name, entries in packages[node[0]].get("dependencies", {}).items():
            for entry in as_list(entries):
                marker = entry.get("markers", "") if isinstance(entry, dict) else ""
                for position in positions[canonicalize_name(name)]:
                    yield (position, ""), "" if "extra" in marker else marker

    # Before Poetry 2, only a dependency had markers, and the package that it leads to had none.
    required = {position for each in range(len(packages)) for (position, _), _ in edges((each, ""))}
    conditions = _conditions(set(range(len(packages))) - required, edges)
    for position, package in enumerate(packages):
        if package.get("optional") or "main" not in package.get("groups", [package.get("category", "main")]):
            continue
        marker = package.get("markers", "" if "groups" in package else conditions.get(position, ""))
        source = package.get("source", {})
        key = {"git": "git", "url": "url", "directory": "path", "file": "path"}.get(source.get("type"), "index")
        origin = {
            key: source.get("url"),
            "rev": source.get("resolved_reference"),
            "subdirectory": source.get("subdirectory"),
        }
        yield position, origin, marker.get("main", "") if isinstance(marker, dict) else marker


def _positions(packages: list[Table]) -> dict[str, list[int]]:
    positions: dict[str, list[int]] = defaultdict(list)
    for position, package in enumerate(packages):
        positions[canonicalize_name(package["name"])].append(position)
    return positions


def _conditions(roots: Iterable[int], edges: Callable[[Node], Iterable[tuple[Node, str]]]) -> dict[int, str]:
    """Returns the marker of each package that the roots need: all markers hold on one of the ways to it."""
    ways: defaultdict[Node, list[frozenset[str]]] = defaultdict(list)
    waiting = deque(((root, ""), frozenset[str]()) for root in roots)
    while waiting:
        node, way = waiting.popleft()
        if len(ways[node]) >= _MOST_WAYS:
            way = frozenset()
        if not any(known <= way for known in ways[node]):
            ways[node] = [known for known in ways[node] if not way <= known] + [way]
            waiting += [(other, way | {marker} - {""}) for other, marker in edges(node)]
    return {
        position: _either([_all(way) for way in found])
        for (position, extra), found in sorted(ways.items())
        if not extra
    }


def _all(markers: Iterable[str]) -> str:
    return " and ".join(f"({each})" for each in sorted(markers) if each)


def _either(markers: Iterable[str]) -> str:
    return "" if "" in markers else " or ".join(f"({each})" for each in sorted(markers))


def read_pipfile_lock(source: Source, into: Collector) -> None:
    try:
        lock = json.loads(source.text)
    except json.JSONDecodeError as error:
        raise BadInput(f"{source.path}:{error.lineno}: broken JSON: {error.msg}. Mend it.") from None
    meta = lock.get("_meta", {})
    add_pipenv_tables(lock.get("default", {}), meta.get("sources", []), meta.get("requires", {}), source, into)
