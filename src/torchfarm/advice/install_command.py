"""The install command for the reader's machine, for `diagnose` and `recommend` alike."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from torchfarm.advice import command_notes
from torchfarm.advice.companions import in_step, installs, on_index_of, to_add
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_builds import FOR_A_JETSON, build_for, cuda_major, has_foreign_gpu, their_build
from torchfarm.advice.machine_fit import FittedCandidate, Fitter, is_installed_whole
from torchfarm.advice.machine_limits import driver_problem, glibc_problem, python_problem
from torchfarm.advice.pip_lines import as_one_command, lines_for, pip_line, requirement
from torchfarm.advice.supporting_packages import SupportingPackages
from torchfarm.advice.torch_choice import choose_torch
from torchfarm.advice.wrapping import field as show_field
from torchfarm.advice.wrapping import heading, line
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.tested_install import (
    install_command,
)
from torchfarm.facts.results.version_order import ABSENT, is_release, public, series
from torchfarm.facts.stack import BUILT_FOR_TORCH, RELEASED_WITH_TORCH, SUPPORTING, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX

_NEVER_MOVE_TORCH = (*SUPPORTING, TRITON, "pip")
_FOR_ANOTHER_MAKERS_GPU = (
    "Only builds for NVIDIA's GPUs are recorded, and one of those would not run on yours. "
    "Take torch and its family from one index for your GPU: https://pytorch.org/get-started/locally/."
)


@dataclass(frozen=True)
class Command:
    lines: list[str] = field(default_factory=list)
    packages: dict[str, str] = field(default_factory=dict)
    """What it names: a release, a range, "" for the newest, or `ABSENT`."""
    build: Build | None = None
    notes: list[str] = field(default_factory=list)
    refusal: str | None = None
    """Why there is no command."""
    os: str | None = None

    @property
    def text(self) -> str:
        return as_one_command(self.lines, self.os)


def command_for(
    wanted: Mapping[str, str],
    machine: Machine,
    index: Index,
    needs_gpu: bool = False,
    *,
    contents: Contents,
) -> Command:
    """`wanted` is only what the cure changes: a release, a range, "" for the newest, or `ABSENT`."""
    if python := wanted.get("python"):
        machine = replace(machine, packages={**machine.packages, "python": python})
    pins = {name: value for name, value in wanted.items() if name != "python"}
    if machine.is_jetson and any(_is_wanted(name, pins) for name in (TORCH, TRITON, *BUILT_FOR_TORCH)):
        return Command(refusal=FOR_A_JETSON)
    if machine.system != LINUX and _is_wanted(TRITON, pins):
        del pins[TRITON]
        if not pins:
            return Command(refusal=f"triton has no wheel for {machine.system_title}.")
    if not any(_is_wanted(name, pins) for name in (TORCH, *BUILT_FOR_TORCH)):
        return _beside_their_torch(pins, machine)
    if machine.system is None:
        return Command(refusal=f"No build of torch is recorded for {machine.system_title}.")
    torch = choose_torch(pins, machine, index, needs_gpu, contents)
    if torch is None:
        obstacle = _obstacle(pins, machine, index, needs_gpu, contents)
        return Command(refusal=obstacle or _why_no_torch(pins, machine))

    build = build_for(torch, machine, needs_gpu, contents=contents)
    replaces_torch = _replaces_torch(torch, build, machine, contents)
    pins, notes = _in_step_with(torch, pins, machine, index, replaces_torch)
    if torch != machine.torch:
        for name, limit in SupportingPackages(index, machine).limits_beside(torch).items():
            pins.setdefault(name, limit)
    companions = {name: in_step(name, torch, machine, index) for name in RELEASED_WITH_TORCH}
    command = _command(pins, build, machine, contents, companions)
    notes += command_notes.about_xformers_on_their_gpu(machine, pins, index)
    notes.append(_how_it_is_known(torch, machine, index))
    return replace(command, notes=command.notes + notes)


def command_for_offer(
    offer: Offer, machine: Machine, index: Index, contents: Contents, kept: Collection[str] = ()
) -> Command:
    """`kept` are packages to treat as the reader's own."""
    candidate = offer.candidate
    if isinstance(candidate, FittedCandidate):
        cell = candidate.ran.cell
        pins = candidate.pins
        build = candidate.build
    else:
        fitter = Fitter(index, machine, kept, contents)
        cell = candidate.combination.sample.cell
        pins = fitter.pins(candidate) or {}
        build = fitter.build(public(cell.installed.get(TORCH, "")))

    if machine.is_jetson:
        return Command(refusal=FOR_A_JETSON)
    if not _is_installable(cell, pins, machine):
        return Command(refusal=f"{cell.id} is not known to install on {machine.system_title}.")
    if has_foreign_gpu(machine):
        return Command(refusal=_FOR_ANOTHER_MAKERS_GPU)
    companions = {name: to_add(name, candidate.combination, machine) for name in RELEASED_WITH_TORCH}
    starts_afresh = machine.system == LINUX and not machine.packages
    gets_the_default_build = build is None or build.is_default
    if is_installed_whole(cell) or (starts_afresh and gets_the_default_build):
        return _as_it_ran(cell, pins, machine, contents, companions)
    removed = {name: ABSENT for name, (_, then) in offer.changes.items() if then == ABSENT}
    return _command(pins | removed, build, machine, contents, companions)


def show_command(command: Command, title: str = "In your environment:") -> None:
    if command.refusal:
        heading(command.refusal)
        return
    heading(title)
    for text in command.text.splitlines():
        line(f"  {text}")
    if command.notes:
        line()
    show_field("Note", *command.notes)


def _is_wanted(name: str, pins: Mapping[str, str]) -> bool:
    return pins.get(name, ABSENT) != ABSENT


def _beside_their_torch(pins: dict[str, str], machine: Machine) -> Command:
    """Unless it is named, pip may replace their torch by the default index's newest."""
    may_move_torch = any(_is_wanted(name, pins) for name in pins.keys() - _NEVER_MOVE_TORCH)
    if may_move_torch and TORCH not in pins and machine.torch and is_release(machine.torch):
        pins = pins | {TORCH: machine.torch}
    return Command(lines_for(pins), pins, os=machine.os)


def _is_installable(cell: ResolvedCell, pins: Mapping[str, str], machine: Machine) -> bool:
    if is_installed_whole(cell):
        return machine.system == LINUX
    return machine.system is not None and bool(pins)


def _as_it_ran(
    cell: ResolvedCell, pins: dict[str, str], machine: Machine, contents: Contents, companions: Mapping[str, str | None]
) -> Command:
    lines = [install_command(cell)]
    if untested := [f"{name}=={version}" for name, version in pins.items() if name not in cell.installed]:
        lines.append(pip_line(["install", "--no-deps", *untested]))
    torch = cell.installed.get(TORCH)
    build = contents.build(torch, LINUX.name) if torch else None
    # The tested command names these whether or not the reader has them.
    named = pins | {name: cell.installed[name] for name in RELEASED_WITH_TORCH if name in cell.installed}
    return replace(_command(named, build, machine, contents, companions), lines=lines)


def _obstacle(
    pins: Mapping[str, str], machine: Machine, index: Index, needs_gpu: bool, contents: Contents
) -> str | None:
    """Where it is their driver, their Python or their glibc that leaves no torch."""
    if problem := driver_problem(machine):
        return problem
    without_python = {name: version for name, version in machine.packages.items() if name != "python"}
    unhindered = replace(machine, packages=without_python, glibc=None)
    torch = choose_torch(pins, unhindered, index, needs_gpu, contents)
    if torch is None:
        return None
    if problem := glibc_problem(TORCH, torch, machine):
        return f"{problem} Use a newer system or a container."
    if problem := python_problem(torch, machine):
        return f"{problem} Make a new environment: `torchfarm recommend` gives its Python and its command."
    return None


def _why_no_torch(pins: Mapping[str, str], machine: Machine) -> str:
    if has_foreign_gpu(machine):
        return _FOR_ANOTHER_MAKERS_GPU
    asked = [requirement(name, value) for name, value in pins.items() if value != ABSENT]
    return f"No recorded build of torch gives {' with '.join(asked)} on this machine: {machine.description}."


def _in_step_with(
    torch: str, pins: Mapping[str, str], machine: Machine, index: Index, replaces_torch: bool
) -> tuple[dict[str, str], list[str]]:
    """The pins with that torch and the companions that go with it, and a note on each companion that has to go."""
    found = {TORCH: torch}
    notes = []
    for name in BUILT_FOR_TORCH:
        asked = pins.get(name)
        if asked is not None and (asked == ABSENT or is_release(asked)):
            found[name] = asked
            continue
        must_follow = replaces_torch and machine.has(name)
        if asked is None and not must_follow:
            continue
        if release := in_step(name, torch, machine, index, asked):
            found[name] = release
        elif asked is not None or torch != machine.torch:  # beside another build of their release, theirs may stay
            found[name] = ABSENT
            notes.append(f"It removes {name}: no release is known to install beside torch {torch} on this system.")
    for name, value in pins.items():
        found.setdefault(name, value)
    return found, notes


def _how_it_is_known(torch: str, machine: Machine, index: Index) -> str:
    where = machine.system_title
    if machine.python:
        where += f" with Python {series(machine.python)}"
    if installs(torch, machine.python, machine.system or LINUX, index):
        return f"The default index's torch {torch} resolves for {where}. This command itself was not run."
    return f"This command was neither run nor resolved for {where}."


def _command(
    pins: dict[str, str],
    build: Build | None,
    machine: Machine,
    contents: Contents,
    companions: Mapping[str, str | None],
) -> Command:
    """`companions` are the torchvision and torchaudio that would go with it, where one installs."""
    torch = public(pins.get(TORCH, ""))
    if not torch:
        return Command(lines_for(pins), pins, os=machine.os)
    url = build.index_url if build else None
    if url and _is_wanted(TRITON, pins):  # that build brings its own, or none
        pins = {name: value for name, value in pins.items() if name != TRITON}
    notes = list(command_notes.about_the_build(build, torch, machine))
    notes += command_notes.about_stand_ins(pins, build)
    pins = {name: on_index_of(name, value, build) for name, value in pins.items()}
    lines = lines_for(pins, build)
    if url and _is_wanted(XFORMERS, pins) and _is_of_another_cuda(build, machine, contents):
        # Its releases have one version on both indexes, so pip would keep the one that is there.
        xformers = requirement(XFORMERS, pins[XFORMERS])
        lines.append(pip_line(["install", "--force-reinstall", "--no-deps", xformers, "--index-url", url]))
        notes.append("xformers must come from that index too, which was not checked. If it is not there, uninstall it.")
    if _replaces_torch(torch, build, machine, contents):
        notes += command_notes.about_extensions(machine, torch, pins)
        notes += command_notes.about_unseen_companions(machine, companions, pins, build)
    return Command(lines, pins, build, notes, os=machine.os)


def _replaces_torch(torch: str, build: Build | None, machine: Machine, contents: Contents) -> bool:
    if torch != machine.torch:
        return True
    return build is not None and build != their_build(machine, contents)


def _is_of_another_cuda(build: Build | None, machine: Machine, contents: Contents) -> bool:
    """Than the default index's torch, against which its xformers is built. If that is not recorded, than theirs."""
    if build is None or not build.cuda:
        return False
    usual = contents.build(build.torch, LINUX.name) or their_build(machine, contents)
    if usual is None or not usual.cuda:
        return False
    return cuda_major(build.cuda) != cuda_major(usual.cuda)
