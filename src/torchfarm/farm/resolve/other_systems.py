"""Resolves the versions that a cell got on Linux for another system."""

import re
from contextlib import suppress
from dataclasses import replace

from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.findings import Unresolvable
from torchfarm.facts.locks import Lock, SystemLock
from torchfarm.facts.reason import Kind, Reason
from torchfarm.facts.stack import STACK, TORCH
from torchfarm.facts.systems import System
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.resolve import lock_cache
from torchfarm.farm.resolve.package_index import IndexRefused, PackageIndex
from torchfarm.farm.resolve.question import Question
from torchfarm.farm.resolve.resolver import Resolver

_NAMED_REQUIREMENT = re.compile(r"([A-Za-z0-9][\w.-]*)\s*(?:$|[\[(<>=!~;])")


def question_for(resolver: Resolver, cell: Cell, lock: Lock | None, is_forced: bool, system: System) -> Question | None:
    """Returns the question that resolves a cell for another system, or None where no resolver can tell.

    That is so if the cell names no versions, or its project has to be compiled there. Without a lock the cell was
    refused on Linux, which says nothing about the other system.

    Without a lock the cell was refused on Linux, which says nothing about the other system.
    """
    cell = cell.without_source_builds()
    if lock is None:
        try:
            return Question(cell, resolver.pins(cell), cell.block.force, system=system)
        except Unresolvable:
            return None
    if any(pin.source and pin.path for pin in lock.pins):
        return None
    return _question_following(lock, cell, is_forced, system)


def _question_following(lock: Lock, cell: Cell, is_forced: bool, system: System) -> Question:
    """Asks for a lock's versions: firmly for the stack and what the cell names, and where possible for the rest."""
    from_index = {pin.name: pin.version for pin in lock.pins if not pin.path and not pin.url}
    # Another system's build of a release has another label, or none.
    public = {name: Version(version).public for name, version in from_index.items()}
    pins = {name: public[name] for name in cell.values if name in public}
    named = _named_in_packages(cell)
    constraints = [f"{name}=={public[name]}" for name in public if name in named or _is_of_torchs_family(name)]
    return Question(cell, pins, is_forced, tuple(constraints), system=system, preferred=from_index)


def _is_of_torchs_family(name: str | None) -> bool:
    return name is not None and (name in STACK or name.startswith(TORCH))


def _with_named_packages_free(question: Question) -> Question:
    """Frees the packages outside the torch family from their Linux versions, within what the matrix asks.

    On Windows alone, for example, torchvision 0.19.0 needs numpy 1.
    """
    constraints = [line for line in question.constraints if _is_of_torchs_family(_name_in(line))]
    return replace(question, constraints=tuple(constraints))


def resolve_on_system(resolver: Resolver, question: Question, lock: Lock | None) -> SystemLock:
    """Resolves for another system, or reuses an answer whose pages are unchanged.

    Raises FarmError if the index fails.
    """
    block = question.cell.block
    index = resolver.workspace.index(block)
    on_linux = lock.versions if lock else {}
    if block.has_files_or_links and lock is None:  # nothing would show that those have changed
        return _resolve(resolver, question, on_linux, index)
    entry = lock_cache.path_for(resolver.workspace.home.locks, index, question.cache_key, lock and lock.digest)
    if cached := lock_cache.read_if_current(entry, SystemLock, index):
        return cached
    found = _resolve(resolver, question, on_linux, index)
    lock_cache.keep(entry, found, {*question.consulted, *question.pins}, index)
    return found


def _resolve(resolver: Resolver, question: Question, on_linux: dict[str, str], index: PackageIndex) -> SystemLock:
    """Leaves out what has no wheel there, a package at a time, until the rest resolves."""
    left_out: list[Reason] = []
    while True:
        try:
            _refuse_missing_wheels(question, index)
            versions = resolver.solve(question)
            break
        except Unresolvable as refusal:
            why = refusal.why
            looser = _with_named_packages_free(question)
            if why and why.kind == Kind.CONFLICT and looser != question:
                question = looser
                continue
            if not on_linux or why is None or not _can_do_without(question, why):
                return SystemLock(status="refused", reason=str(refusal), why=why)
            left_out.append(why)
            question = _without(question, str(why.package))
    return SystemLock(
        status="installs",
        without=[name for name in on_linux if name not in versions],
        changed={name: version for name, version in versions.items() if on_linux.get(name) != version},
        left_out=left_out,
    )


def _refuse_missing_wheels(question: Question, index: PackageIndex) -> None:
    """Refuses a pin without a wheel from the index's pages, so that the commonest refusal takes no call of uv."""
    with suppress(IndexRefused):
        for why in question.missing_files(index):
            if why.kind == Kind.NO_WHEEL:
                raise Unresolvable(why.brief, why=why)


def _can_do_without(question: Question, why: Reason) -> bool:
    """Tells whether to go on without a package that has no wheel, such as xformers on a Mac, but never torch."""
    if why.kind != Kind.NO_WHEEL or why.package == TORCH:
        return False
    return why.package in question.cell.values or why.package in _named_in_packages(question.cell)


def _without(question: Question, name: str) -> Question:
    """Stops asking for a package without excluding it, so another package that needs it still fails to resolve."""
    cell = question.cell
    lines = [line for line in cell.block.packages if _name_in(line) != name]
    values = {axis: value for axis, value in cell.values.items() if axis != name}
    pins = {pinned: version for pinned, version in question.pins.items() if pinned != name}
    smaller = replace(cell.with_packages(lines), values=values)
    return replace(question, cell=smaller, pins=pins)


def _named_in_packages(cell: Cell) -> set[str]:
    names = map(_name_in, cell.block.packages)
    return {name for name in names if name}


def _name_in(line: str) -> str | None:
    found = _NAMED_REQUIREMENT.match(line)
    return canonicalize_name(found[1]) if found else None
