"""The pip command that turns a new venv, of the cell's Python, into the environment that was tested."""

import re

from packaging.utils import canonicalize_name

from torchfarm.facts.contents.builds import cuda_of_label, index_url
from torchfarm.facts.locks import Pin
from torchfarm.facts.results.records import Check, Measurement, ResolvedCell
from torchfarm.facts.results.version_order import ABSENT
from torchfarm.facts.shell_words import command_line, in_sequence
from torchfarm.facts.stack import RELEASED_WITH_TORCH, SETUPTOOLS, STACK, SUPPORTING, TORCH, XFORMERS
from torchfarm.support.errors import BadInput

DECIDING = (*STACK, *SUPPORTING)
"""The packages whose versions change outcomes, whether or not the matrix names them."""

GETTING_ANYATTN = (
    "anyattn is torchfarm's fixed attention path, and needs only torch. It is not on a package index: "
    "in a checkout of torchfarm, run `python -m pip install ./packages/anyattn` with your own Python."
)

# Pinned in the command, beside what the cell asked for.
_PINNED = (*DECIDING, *RELEASED_WITH_TORCH)
_PINNED_FOR_A_PROJECT = (TORCH, *SUPPORTING)
_PIP = ("python", "-m", "pip")
_BUILD_TOOLS = (SETUPTOOLS, "wheel")
# --no-cache-dir: a wheel that pip built earlier may be for another torch.
_BUILD_FLAGS = ("--no-deps", "--no-build-isolation", "--no-cache-dir")
_SERIES = re.compile(r"\d+(\.\d+)?")
_PACKAGE_NAME = re.compile(r"[A-Za-z0-9][\w.-]*")


def install_command(cell: ResolvedCell, project: str | None = None, source: str | None = None) -> str:
    """Returns the command that installs a cell's packages, or that asks for them if it could not be installed.

    The users of a `project` do not have its checkout, so what came from a path is asked for by name,
    or from its `source`. It is empty if the cell's system has no safe way to write it.
    """
    requirements = _requirements(cell)
    pinned: tuple[str, ...] = _PINNED
    checks = cell.checks if isinstance(cell, Measurement) else []
    if project:
        requirements |= _without_paths(cell, canonicalize_name(project), source)
        pinned = _PINNED_FOR_A_PROJECT
        # A project's users need not repeat the conditions under which one of its tests was skipped.
        checks = [check for check in checks if check.outcome != "skipped"]

    if _needs_whole_lock(cell):
        install = ["install", "--no-deps"]
    else:
        install = ["install"]
        requirements = _narrowed(requirements, [*cell.requested, *pinned, *_direct(cell)])
    from_source = {name: requirements[name] for name in source_builds(cell) if name in requirements}
    from_wheels = {name: text for name, text in requirements.items() if name not in from_source}

    steps = []
    if from_wheels:
        steps.append([*install, *from_wheels.values(), *_index_of_its_build(cell)])
    if from_source:
        steps += _build_steps(from_source, from_wheels)
    if absent := _to_remove(cell, from_wheels, checks):
        steps.append(["uninstall", "--yes", *absent])
    try:
        lines = [command_line([*_PIP, *step], cell.system) for step in steps]
    except BadInput:
        return ""
    return in_sequence(lines, cell.system)


def _index_of_its_build(cell: ResolvedCell) -> list[str]:
    label = cell.installed.get(TORCH, "").partition("+")[2]
    return ["--extra-index-url", index_url(label)] if cuda_of_label(label) else []


def _narrowed(requirements: dict[str, str], names: list[str]) -> dict[str, str]:
    """Keeps the requirements of the given names, in that order. If that leaves none, it keeps them all."""
    return {name: requirements[name] for name in names if name in requirements} or requirements


def _build_steps(from_source: dict[str, str], installed: dict[str, str]) -> list[list[str]]:
    steps = []
    if tools := [tool for tool in _BUILD_TOOLS if tool not in installed]:
        steps.append(["install", *tools])
    no_binary = "--no-binary=" + ",".join(from_source)
    steps.append(["install", *_BUILD_FLAGS, no_binary, *from_source.values()])
    return steps


def source_builds(cell: ResolvedCell) -> list[str]:
    """Lists the packages that were built from source. `from_source` only allows a build, and the lock shows one."""
    if cell.lock is None:
        return cell.from_source
    built = [pin.name for pin in cell.lock.pins if pin.source and not pin.path and not pin.url]
    # Any other is a dependency of plain Python, which pip builds unasked.
    return [name for name in built if name in cell.from_source or name in cell.requested]


def against_metadata(cell: ResolvedCell) -> bool:
    """Tells whether a cell was forced in against its packages' metadata. `force` decides where nothing was resolved."""
    if cell.metadata_allows is None or not (cell.lock or cell.installed):
        return cell.force
    return not cell.metadata_allows


def _needs_whole_lock(cell: ResolvedCell) -> bool:
    """Tells whether pip's resolver, left to choose the rest today, would refuse or choose otherwise."""
    if not cell.installed and not cell.lock:
        return False
    return against_metadata(cell) or cell.as_of is not None or bool(source_builds(cell))


def _pins(cell: ResolvedCell) -> tuple[Pin, ...]:
    return cell.lock.pins if cell.lock else ()


def _requirements(cell: ResolvedCell) -> dict[str, str]:
    pins = _pins(cell)
    versions = cell.installed or {pin.name: pin.version for pin in pins}
    if versions:
        found = {name: f"{name}=={version}" for name, version in versions.items()}
    else:
        found = {name: _as_requested(name, value) for name, value in cell.requested.items() if value != ABSENT}
    # A source build may add a local label to its version, which no index has.
    found |= {pin.name: f"{pin.name}=={pin.version}" for pin in pins if pin.source}
    found |= _direct(cell)
    return {name: text for name, text in found.items() if name != "python" and _PACKAGE_NAME.fullmatch(name)}


def _direct(cell: ResolvedCell) -> dict[str, str]:
    """Returns the cell's requirements that name a path or a link."""
    found = {}
    for pin in _pins(cell):
        if pin.path:
            found[pin.name] = f"./{pin.path}"
        elif pin.url:
            found[pin.name] = f"{pin.name} @ {pin.url}"
    return found


def _without_paths(cell: ResolvedCell, project: str, source: str | None) -> dict[str, str]:
    """Returns requirements by name for what came from a path.

    A checkout's version may never be released, so is open.
    """
    found = {}
    for pin in _pins(cell):
        if not pin.path or not _PACKAGE_NAME.fullmatch(pin.name):
            continue
        if pin.name == project and source:
            found[pin.name] = f"{pin.name} @ {source}"
        elif pin.name != project and pin.path.endswith(".whl"):
            found[pin.name] = f"{pin.name}=={pin.version}"
        else:
            found[pin.name] = pin.name
    return found


def _as_requested(name: str, value: str) -> str:
    if value in ("auto", "latest"):
        return name
    if _SERIES.fullmatch(value):
        return f"{name}=={value}.*"
    return f"{name}=={value}"


def _to_remove(cell: ResolvedCell, requirements: dict[str, str], checks: list[Check]) -> list[str]:
    absent = [name for name, value in cell.requested.items() if value == ABSENT and _PACKAGE_NAME.fullmatch(name)]
    if XFORMERS in absent and requirements.keys() <= set(_PINNED):
        absent.remove(XFORMERS)  # none of these brings it
    # Before Python 3.12 a new venv holds setuptools, which could supply a module that the cell missed.
    missed_a_module = any("No module named" in (check.message or "") for check in checks)
    if missed_a_module and SETUPTOOLS not in (*cell.installed, *absent):
        absent.append(SETUPTOOLS)
    return absent
