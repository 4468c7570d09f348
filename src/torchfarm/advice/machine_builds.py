"""Which build of torch suits a machine: its system, its GPU and its driver."""

from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from torchfarm.advice.machine import NO_GPU, Card, Machine
from torchfarm.advice.machine_limits import driver_problem, glibc_problem, python_problem
from torchfarm.facts.contents.builds import Build, cuda_of_label
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.version_order import parse, version_key
from torchfarm.facts.stack import TORCH
from torchfarm.facts.systems import LINUX, WINDOWS

Objection = Literal["gpu", "driver"]

# The first with code for the RTX 50, and it runs with drivers from 2022 on.
_WIDEST_CUDA = "12.8"
# What no resolver shows, on a system where nothing is run.
_DEFECTS: dict[tuple[str | None, str], str] = {
    ("windows", "2.4.0"): "needs a DLL of Visual Studio (https://github.com/pytorch/pytorch/issues/131662)",
}
FOR_A_JETSON = (
    "Nothing is known of the builds for a Jetson. They come from NVIDIA, one for each JetPack: "
    "https://forums.developer.nvidia.com/t/pytorch-for-jetson/72048."
)


def objection(build: Build, machine: Machine) -> Objection | None:
    """Only what is known to be wrong."""
    if machine.gpu == NO_GPU:
        return None
    if gpus_left_out(build, machine):
        return "gpu"
    if build.cuda and driver_problem(machine):
        return "driver"
    if machine.driver and build.runs_with(machine.driver) is False:
        return "driver"
    # From CUDA 11 on, a driver runs every release with its own major number.
    if machine.driver_cuda and build.cuda and cuda_major(build.cuda) > cuda_major(machine.driver_cuda):
        return "driver"
    return None


def gpus_left_out(build: Build, machine: Machine) -> list[Card]:
    """Those of theirs that it is known to have no code for."""
    return [card for card in machine.cards if build.serves(card.capability or "") is False]


def with_gpus_that_share_a_build(machine: Machine, contents: Contents) -> Machine:
    """Without each further GPU that no build for this machine serves together with those before it."""
    if not machine.other_gpus or machine.system is None:
        return machine
    builds = contents.builds(system=machine.system.name)
    builds = [build for build in builds if not python_problem(build.torch, machine)]
    narrowed = replace(machine, other_gpus=())
    for card in machine.other_gpus:
        wider = replace(narrowed, other_gpus=(*narrowed.other_gpus, card))
        if any(_is_known_to_suit(build, wider) for build in builds):
            narrowed = wider
    return narrowed


def their_build(machine: Machine, contents: Contents) -> Build | None:
    """With no label, the default index's. One that is not recorded is known by its label alone."""
    if not machine.torch or not machine.system:
        return None
    system = machine.system.name
    if not machine.build:
        return contents.build(machine.torch, system)
    if recorded := contents.build(f"{machine.torch}+{machine.build}", system):
        return recorded
    if machine.build == "cpu" and machine.os == "macos":
        return None
    cuda = cuda_of_label(machine.build)
    return Build(machine.torch, system, machine.build, cuda, architectures=None, method="documented")


def build_for(torch: str, machine: Machine, needs_gpu: bool = False, *, contents: Contents) -> Build | None:
    """The best of that release's builds. None if no recorded one will do, or if the unrecorded default one may."""
    if machine.system is None:
        return None
    builds = contents.builds(torch, machine.system.name)
    machine = with_gpus_that_share_a_build(machine, contents)
    theirs = their_build(machine, contents) if torch == machine.torch else None
    if theirs and is_suitable(theirs, machine, needs_gpu):
        return theirs
    if _default_may_do(builds, machine) and not theirs:
        return None
    suitable = [build for build in builds if _is_known_to_suit(build, machine, needs_gpu)]
    usual = contents.build(torch, LINUX.name)
    best = min(suitable, key=lambda build: preference(build, machine, usual), default=None)
    if best and theirs and best.is_default:
        # pip takes `torch==2.8.0` as met by an installed 2.8.0+cpu. The same build has a label on PyTorch's index.
        return replace(best, index=best.label)
    return best


def is_ruled_out(torch: str, machine: Machine, needs_gpu: bool = False, *, contents: Contents) -> bool:
    """Its builds for that system are recorded, and none will do. Or none can, whatever is recorded."""
    if glibc_problem(TORCH, torch, machine) or driver_problem(machine):
        return True
    machine = with_gpus_that_share_a_build(machine, contents)
    builds = contents.builds(torch, (machine.system or LINUX).name)
    if not builds or _default_may_do(builds, machine):
        return False
    return build_for(torch, machine, needs_gpu, contents=contents) is None


def default_build_starts(torch: str, machine: Machine, contents: Contents) -> bool:
    """Whether nothing but its kernels may speak against Linux's default build: not their driver, nor their glibc."""
    if glibc_problem(TORCH, torch, machine) or driver_problem(machine):
        return False
    any_gpu = replace(machine, gpu=None)
    if default := contents.build(torch, LINUX.name):
        return objection(default, any_gpu) is None
    builds = contents.builds(torch, LINUX.name)
    return not builds or _default_may_do(builds, any_gpu)


def _is_known_to_suit(build: Build, machine: Machine, needs_gpu: bool = False) -> bool:
    if glibc_problem(TORCH, build.torch, machine, build.index):
        return False
    return is_suitable(build, machine, needs_gpu) and all(map(build.serves, machine.capabilities))


def _default_may_do(builds: list[Build], machine: Machine) -> bool:
    """Linux's default build is recorded only once it has been measured. It is always one of upstream's CUDA builds."""
    if machine.system != LINUX or any(build.is_default for build in builds):
        return False
    with_cuda = [build for build in builds if build.cuda]
    if not with_cuda:
        return not machine.knows_driver
    return not any(objection(build, machine) for build in with_cuda)


def nearest_torch(machine: Machine, contents: Contents, working: Collection[str] = ()) -> Build | None:
    """Their own release if it has a build for their GPU and driver, else the nearest, at best one of the `working`."""
    releases = {build.torch for build in contents.builds()}
    nearest_first = by_nearness(releases, machine.torch, working)
    nearest_first.sort(key=lambda release: python_problem(release, machine) is not None)
    for release in nearest_first:
        if known_defect(release, machine):
            continue
        if build := build_for(release, machine, needs_gpu=True, contents=contents):
            return build
    return None


def by_nearness(releases: set[str], theirs: str | None, working: Collection[str] = ()) -> list[str]:
    """Theirs, the `working`, then the rest: each from theirs upwards, then downwards. With none, newest first."""
    start = parse(theirs or "")
    above, below = [], []
    for release in sorted(releases, key=version_key):
        version = parse(release)
        if start and version and version >= start:
            above.append(release)
        else:
            below.append(release)
    below.reverse()
    return sorted(above + below, key=lambda release: (release != theirs, release not in working))


def known_defect(torch: str, machine: Machine) -> str | None:
    return _DEFECTS.get((machine.os, torch))


def is_suitable(build: Build, machine: Machine, needs_gpu: bool = False) -> bool:
    if is_foreign(build.index):
        return not machine.capability
    if build.cuda is None and wants_cuda(machine, needs_gpu):
        return False
    return objection(build, machine) is None


def wants_cuda(machine: Machine, needs_gpu: bool = False) -> bool:
    """On Windows nearly everybody does, and the default index has no CUDA build to fall back on."""
    if machine.gpu == NO_GPU or machine.os == "macos":
        return False
    if needs_gpu or machine.shows_cuda:
        return True
    return machine.system == WINDOWS and machine.build is None


def has_foreign_gpu(machine: Machine) -> bool:
    """AMD's or Intel's, for which no build is recorded."""
    if machine.gpu == NO_GPU or machine.capability:
        return False
    return is_foreign(machine.build or "") or bool(machine.gpu and machine.gpu.is_of_another_maker)


def is_foreign(label: str) -> bool:
    """A build for AMD's or Intel's GPUs."""
    return label.startswith(("rocm", "xpu"))


def cuda_major(cuda: str) -> int:
    return int(cuda.partition(".")[0])


def preference(build: Build, machine: Machine, usual: Build | None) -> tuple[object, ...]:
    """A sort key, best first.

    `usual` is the default index's build for Linux: the one that ran, and the one that xformers is built for.
    """
    adds_cuda = machine.build == "cpu" and build.cuda is not None
    may_outgrow_their_driver = not machine.knows_driver and _has_a_later_cuda(build, machine)
    needs_another_index = not build.is_default
    cuda = _as_number(build.cuda)
    usual_cuda = _as_number(usual.cuda if usual else _WIDEST_CUDA)
    return adds_cuda, may_outgrow_their_driver, needs_another_index, abs(cuda - usual_cuda), -cuda


def _has_a_later_cuda(build: Build, machine: Machine) -> bool:
    """Than their own build, by the major number."""
    theirs = cuda_of_label(machine.build or "")
    if not build.cuda or not theirs:
        return False
    return cuda_major(build.cuda) > cuda_major(theirs)


def _as_number(cuda: str | None) -> int:
    """1208 for 12.8, and 0 for none."""
    major, _, minor = (cuda or "0.0").partition(".")
    return int(major) * 100 + int(minor)
