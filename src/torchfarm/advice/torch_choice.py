"""Which release of torch a cure moves to, or stays at."""

from collections.abc import Iterator, Mapping

from torchfarm.advice.companions import allows, in_step, installs
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_builds import by_nearness, has_foreign_gpu, is_ruled_out, known_defect
from torchfarm.advice.machine_fit import working_torches
from torchfarm.advice.machine_limits import python_problem
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.version_order import ABSENT, is_release, public
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH
from torchfarm.facts.systems import LINUX


def choose_torch(
    pins: Mapping[str, str], machine: Machine, index: Index, needs_gpu: bool, contents: Contents
) -> str | None:
    """The nearest that is theirs, or that resolves and keeps their companions. None if no release would do."""
    losing_one, never_resolved = [], []
    for torch in _suitable_releases(pins, machine, index, needs_gpu, contents):
        if torch == machine.torch:
            return torch
        resolves = installs(torch, machine.python, machine.system or LINUX, index)
        if resolves is None:
            never_resolved.append(torch)
        elif resolves:
            theirs = filter(machine.has, BUILT_FOR_TORCH)
            if all(in_step(name, torch, machine, index) for name in theirs):
                return torch
            losing_one.append(torch)
    second_best = losing_one + never_resolved
    return second_best[0] if second_best else None


def _suitable_releases(
    pins: Mapping[str, str], machine: Machine, index: Index, needs_gpu: bool, contents: Contents
) -> Iterator[str]:
    """Those that meet the pins and have a build for the machine, nearest first."""
    asked = pins.get(TORCH)
    releases = {torch for torch in _known_releases(asked, machine, index, contents) if allows(asked, torch)}
    wants_the_newest = asked == ""
    start = None if wants_the_newest else machine.torch
    # That is slow to find out, and of no use where there is no choice.
    working = working_torches(index, machine, contents) if len(releases) > 1 else set()
    for torch in by_nearness(releases, start, working):
        if python_problem(torch, machine) or not _has_companions(torch, pins, machine, index):
            continue
        if known_defect(torch, machine) and torch != start:
            continue
        keeps_their_build = torch == machine.torch and machine.build
        if has_foreign_gpu(machine) and not keeps_their_build:
            continue
        if not is_ruled_out(torch, machine, needs_gpu, contents=contents):
            yield torch


def _known_releases(asked: str | None, machine: Machine, index: Index, contents: Contents) -> set[str]:
    system = machine.system or LINUX
    known = {build.torch for build in contents.builds(system=system.name)}
    for answer in index.standing():
        known.add(public(answer.cell.installed.get(TORCH, "")))
    known.add(machine.torch or "")
    known.add(public(asked or ""))
    return {torch for torch in known if is_release(torch)}


def _has_companions(torch: str, pins: Mapping[str, str], machine: Machine, index: Index) -> bool:
    """Where torch itself is not asked for, it follows the companions that are."""
    for name in BUILT_FOR_TORCH:
        asked = pins.get(name, ABSENT)
        if asked == ABSENT or (is_release(asked) and TORCH in pins):
            continue
        if in_step(name, torch, machine, index, asked) is None:
            return False
    return True
