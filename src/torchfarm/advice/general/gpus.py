"""The builds of torch that serve a GPU and run with a driver."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

from torchfarm.advice.general.clue import Clue, Ruling, runs
from torchfarm.advice.general.distributions import name_of
from torchfarm.advice.machine import EXTENSIONS, NO_GPU
from torchfarm.advice.machine_builds import (
    gpus_left_out,
    has_foreign_gpu,
    nearest_torch,
    objection,
    their_build,
    with_gpus_that_share_a_build,
)
from torchfarm.advice.machine_fit import working_torches
from torchfarm.advice.machine_limits import needed_driver
from torchfarm.facts.contents.builds import DEFAULT_INDEX, Build
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH

TORCH_COMPLAINS = re.compile(
    r"is not compatible with the current PyTorch|PyTorch no longer supports this GPU"
    r"|capability supported by this version of PyTorch|this version of PyTorch was built for"
)
BRING_KERNELS = (*BUILT_FOR_TORCH, *EXTENSIONS, "bitsandbytes", "spconv", "cupy")
_NEWEST_GPU = "12.0"
_OLDEST_GPU = "6.1"
AMPERE = 8.0
_INDEXES_SHOWN = 4
_VALUE_NEEDED_BY_FACT = {
    "their-build": "their_cuda",
    "driver-supports": "driver_cuda",
    "driver-needed": "needed_driver",
}


def no_kernels(clue: Clue) -> Ruling | None:
    machine = clue.machine
    if extension := _extension_without_kernels(clue):
        return Ruling("kernels-of-extension", {"extension": extension})
    if machine.is_jetson:
        return Ruling("not-for-this-jetson")
    if machine.capability is None:
        return _for_an_unknown_gpu(clue)
    theirs = their_build(machine, clue.contents)
    left_out = gpus_left_out(theirs, machine) if theirs else []
    card = (left_out or machine.cards)[0]
    capability = card.capability or ""
    values = _about_the_machine(replace(clue, machine=replace(machine, gpu=card)))
    facts = _facts_that_are_known(values, "their-build")
    if theirs and theirs.serves(capability) and not TORCH_COMPLAINS.search(clue.surroundings):
        return Ruling("kernels-of-some-extension", values, facts)
    values["serving"] = _builds_that(lambda build: build.serves(capability), clue)
    if values["serving"]:
        facts += ("builds-for-gpu",)
    if card not in with_gpus_that_share_a_build(machine, clue.contents).cards:
        return Ruling("kernels-not-for-both", values | {"other_gpu": machine.cards[0].name}, facts)
    moved = _move(Ruling("kernels-elsewhere", values, facts), clue)
    return moved or Ruling("kernels-nowhere", values, facts)


def flash_attn_on_a_new_gpu(clue: Clue) -> Ruling | None:
    capability = clue.machine.capability
    return Ruling() if capability and float(capability) >= AMPERE else None


def old_driver(clue: Clue) -> Ruling | None:
    machine = clue.machine
    if machine.is_jetson:
        return Ruling("not-for-this-jetson")

    def runs_with_their_driver(build: Build) -> bool:
        return build.cuda is not None and objection(build, machine) is None

    values = _about_the_machine(clue)
    facts = _facts_that_are_known(values, "driver-supports", "their-build", "driver-needed")
    if not (machine.driver or machine.driver_cuda):
        return Ruling(None, values, facts)
    theirs = their_build(machine, clue.contents)
    if theirs and runs_with_their_driver(theirs):  # then some other package has raised this
        return Ruling(None, values, facts)
    if running := _builds_that(runs_with_their_driver, clue):
        values["running"] = running
        facts += ("builds-for-driver",)
    moved = _move(Ruling("driver-older-build", values, facts), clue)
    return moved or Ruling(None, values, facts)


def no_cuda(clue: Clue) -> Ruling | None:
    machine = clue.machine
    if machine.os == "macos":
        return Ruling("cuda-on-a-mac")
    if machine.gpu and has_foreign_gpu(machine) and not (machine.build or "").startswith("rocm"):
        return Ruling("cuda-without-nvidia", {"gpu": machine.gpu.name})
    if machine.build != "cpu":
        return None
    if machine.is_jetson:
        return Ruling("not-for-this-jetson")
    # collect_env reports no GPU wherever nvidia-smi is not on the path.
    if machine.gpu == NO_GPU:
        return Ruling("cpu-build-no-gpu")
    return _move(Ruling("cpu-build-replace"), clue)


def _extension_without_kernels(clue: Clue) -> str | None:
    if TORCH_COMPLAINS.search(clue.surroundings):
        return None
    theirs = their_build(clue.machine, clue.contents)
    if theirs and gpus_left_out(theirs, clue.machine):
        return None
    for frame in reversed(clue.passage.frames):
        # An extension's operator is called through these.
        if frame.package == TORCH and frame.file in ("_ops.py", "function.py"):
            continue
        name = name_of(frame)
        return name if name in BRING_KERNELS else None
    return None


def _for_an_unknown_gpu(clue: Clue) -> Ruling | None:
    builds = _builds_of_their_system(clue)
    for_new = [build for build in builds if build.serves(_NEWEST_GPU)]
    for_old = [build for build in builds if build.serves(_OLDEST_GPU)]
    if not for_new or not for_old:
        return None
    values = {
        "first_torch": for_new[0].torch,
        "first_cuda": for_new[0].cuda or "",
        "last_torch": for_old[-1].torch,
        "last_cuda": for_old[-1].cuda or "",
    }
    return Ruling(None, values, ("gpu-unknown",))


def _builds_of_their_system(clue: Clue) -> list[Build]:
    system = clue.machine.system
    return clue.contents.builds(system=system.name) if system else []


def _move(ruling: Ruling, clue: Clue) -> Ruling | None:
    """To the nearest build that suits the machine."""
    working = working_torches(clue.index, clue.machine, clue.contents) if clue.index else set()
    build = nearest_torch(clue.machine, clue.contents, working)
    if build is None or build.cuda is None:
        return None
    values = {"release": build.torch, "cuda": build.cuda, "index": build.index_url or "the default index"}
    return replace(ruling, values={**ruling.values, **values}, wanted={TORCH: build.torch}, needs_gpu=True)


def _builds_that(suits: Callable[[Build], bool | None], clue: Clue) -> str:
    """As in "2.7.0 to 2.9.1 from cu128; 2.8.0 to 2.9.1 from the default index". Those with the most releases."""
    builds = _builds_of_their_system(clue)
    by_index: dict[str, set[str]] = {}
    for build in filter(suits, builds):
        by_index.setdefault(build.index, set()).add(build.torch)
    fullest = sorted(by_index, key=lambda index: len(by_index[index]))[-_INDEXES_SHOWN:]
    parts = []
    for index in sorted(fullest):
        on_that_index = [build.torch for build in builds if build.index == index]
        title = "the default index" if index == DEFAULT_INDEX else index
        parts.append(f"{runs(by_index[index], on_that_index)} from {title}")
    return "; ".join(parts)


def _about_the_machine(clue: Clue) -> dict[str, str]:
    """Only what is known."""
    machine = clue.machine
    values = {
        "system": machine.system_title,
        "capability": machine.capability,
        "driver_cuda": machine.driver_cuda,
        "torch": machine.packages.get(TORCH),
    }
    if machine.gpu:
        values["gpu"] = machine.gpu.name
    if machine.target:
        values["architecture"] = machine.target.name
    if theirs := their_build(machine, clue.contents):
        values["their_cuda"] = theirs.cuda
        values["needed_driver"] = needed_driver(theirs, machine)
    return {name: value for name, value in values.items() if value is not None}


def _facts_that_are_known(values: Mapping[str, str], *facts: str) -> tuple[str, ...]:
    return tuple(fact for fact in facts if _VALUE_NEEDED_BY_FACT[fact] in values)
