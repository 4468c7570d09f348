"""Which build of a release of torch suits a machine: its system, its GPUs and its driver."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import NO_GPU, Card, Machine
from torchfarm.facts.contents.builds import Build, cuda_of_label, first_support, is_at_least, oldest_glibc
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.version_order import version_key
from torchfarm.facts.systems import LINUX, WINDOWS

Objection = Literal["gpu", "driver"]


def their_build(machine: Machine, contents: Contents) -> Build | None:
    """Returns the build of the user's torch, by default the default index's. An unrecorded one has only its label."""
    if not machine.torch or not machine.system:
        return None
    system = machine.system.name
    if not machine.build or machine.os == "macos":
        return contents.build(machine.torch, system)
    by_label = Build(machine.torch, system, machine.build, cuda_of_label(machine.build), None, "documented")
    return contents.build(f"{machine.torch}+{machine.build}", system) or by_label


def objection(build: Build, machine: Machine) -> Objection | None:
    """Returns what rules the build out on the machine, its GPU or its driver, if either is known to."""
    if machine.gpu == NO_GPU:
        return None
    if gpus_left_out(build, machine):
        return "gpu"
    if not build.cuda:
        return None
    if card_newer_than_driver(machine) or (machine.driver and build.runs_with(machine.driver) is False):
        return "driver"
    # From CUDA 11 on, a driver runs every release with its own major number.
    if machine.driver_cuda and cuda_major(build.cuda) > cuda_major(machine.driver_cuda):
        return "driver"
    return None


def gpus_left_out(build: Build, machine: Machine) -> list[Card]:
    return [card for card in machine.cards if build.serves(card.capability or "") is False]


def card_newer_than_driver(machine: Machine) -> Card | None:
    """Finds a GPU that the user's driver does not know. No build helps with that."""
    for card in machine.cards:
        first = first_support(card.capability or "")
        if first and machine.driver and not is_at_least(machine.driver, first.driver):
            return card
        if first and not machine.driver and machine.driver_cuda and not is_at_least(machine.driver_cuda, first.cuda):
            return card
    return None


def needed_driver(build: Build | None, machine: Machine) -> str | None:
    """Returns the oldest driver that supports both the build and every GPU of the machine."""
    firsts = filter(None, (first_support(card.capability or "") for card in machine.cards))
    drivers = [build.oldest_driver if build else None, *(first.driver for first in firsts)]
    return max(filter(None, drivers), key=version_key, default=None)


def cuda_major(cuda: str) -> int:
    return int(cuda.partition(".")[0])


@dataclass(frozen=True)
class BuildChooser:
    whole_machine: Machine
    constraints: Constraints
    contents: Contents

    @property
    def inputs(self) -> Hashable:
        """A cache key of all that the choices depend on, beside the contents."""
        constraints = self.constraints
        return repr(self.whole_machine), constraints.build, constraints.uses_gpu, constraints.compiles_for_gpu

    @cached_property
    def machine(self) -> Machine:
        """The machine without each further GPU that no build serves together with those before it."""
        narrowed = replace(self.whole_machine, other_gpus=())
        for card in self.whole_machine.other_gpus:
            wider = replace(narrowed, other_gpus=(*narrowed.other_gpus, card))
            if any(_serves_all(build, wider) for build in self.contents.builds(system=self._system)):
                narrowed = wider
        return narrowed

    @cached_property
    def theirs(self) -> Build | None:
        return their_build(self.machine, self.contents)

    @cached_property
    def maker(self) -> str | None:
        """The maker of the GPUs to serve. On Windows nearly everybody has NVIDIA's, and needs another index."""
        machine = self.machine
        if machine.gpu == NO_GPU or machine.os == "macos":
            return None
        label = self.constraints.build or machine.build
        is_likely = self.constraints.uses_gpu or (label.startswith("cu") if label else machine.system == WINDOWS)
        return machine.maker or ("nvidia" if is_likely else None)

    def choices(self, torch: str) -> list[Build | None]:
        """Lists the builds that suit, best first. None stands for the default index's, where it is not recorded."""
        machine = self.machine
        builds = self.contents.builds(torch, self._system, any_maker=True)
        usual = self.contents.build(torch, LINUX.name)
        theirs = self.theirs if torch == machine.torch else None
        loadable = [build for build in builds if is_at_least(machine.glibc or "9", oldest_glibc(build))]
        suitable = [build for build in loadable if self.suits(build) and _serves_all(build, machine)]
        suitable.sort(key=lambda build: self._preference(build, usual))
        asked = next((build for build in suitable if build.label == self.constraints.build), None)
        if theirs and self.suits(theirs) and (asked is None or asked.label == theirs.label):
            return [theirs, *suitable]
        if theirs:
            # pip takes `torch==2.8.0` as met by an installed 2.8.0+cpu. The same build has a label on PyTorch's index.
            return [replace(build, index=build.label) for build in suitable]
        is_unrecorded = not any(build.is_default for build in builds)
        has_cuda_by_default = machine.system == LINUX and self.maker == "nvidia" and not machine.knows_driver
        may_do = is_unrecorded and not asked and (self.maker is None or has_cuda_by_default)
        if may_do and not any(objection(build, machine) for build in builds if build.cuda):
            return [None, *suitable]
        return list(suitable)

    def suits(self, build: Build) -> bool:
        if self.maker and build.maker != self.maker:
            return False
        if not self.maker and build.maker in ("amd", "intel") and build != self.theirs:
            return False
        if self.constraints.compiles_for_gpu and not compiles_for_all(build, self.machine):
            return False
        return objection(build, self.machine) is None

    @property
    def _system(self) -> str:
        return (self.whole_machine.system or LINUX).name

    def _preference(self, build: Build, usual: Build | None) -> tuple[object, ...]:
        """Returns a sort key that puts the preferred build first.

        `usual` is the default index's build for Linux: the one that ran, and the one that xformers is built for.
        """
        machine = self.machine
        their_cuda = cuda_of_label(machine.build or "")
        is_later = bool(build.cuda and their_cuda and cuda_major(build.cuda) > cuda_major(their_cuda))
        number = _as_number(build.label)
        return (
            build.label != self.constraints.build,
            machine.build == "cpu" and not self.maker and build.maker is not None,
            not compiles_for_all(build, machine),
            is_later and not machine.knows_driver,
            not build.is_default,
            abs(number - _as_number(usual.label)) if usual and build.cuda else 0,
            -number,
        )


def _serves_all(build: Build, machine: Machine) -> bool:
    return objection(build, machine) is None and all(build.serves(card.capability or "") for card in machine.cards)


def compiles_for_all(build: Build, machine: Machine) -> bool:
    return all(build.compiles_for(card.capability or "") is not False for card in machine.cards)


def _as_number(label: str) -> int:
    """Returns a label's number: 128 for cu128, 64 for rocm6.4 and for rocm6.4.1, and 0 for cpu."""
    digits = "".join(filter(str.isdigit, "".join(label.split(".")[:2])))
    return int(digits or 0)
