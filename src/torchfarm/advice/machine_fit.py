"""The combinations that suit one machine, each cut down to the packages that its owner has."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property

from torchfarm.advice.companions import by_number, lacks_wheel, packages_on
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_builds import (
    build_for,
    default_build_starts,
    has_foreign_gpu,
    is_ruled_out,
    known_defect,
    wants_cuda,
)
from torchfarm.advice.machine_limits import driver_problem, glibc_problem
from torchfarm.advice.supporting_packages import SupportingPackages
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.nearest import Candidate, candidates, newness
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.targets import CPU, Method, Target
from torchfarm.facts.results.tested_install import DECIDING, against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, USABLE
from torchfarm.facts.results.version_order import ABSENT, public, same
from torchfarm.facts.stack import RELEASED_WITH_TORCH, SUPPORTING, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX, System


@dataclass(frozen=True)
class FittedCandidate(Candidate):
    """Its `answer` has the packages that the reader would end up with, so that it ranks by what they must change."""

    ran: Answer
    """On Linux, with the reader's Python: on their target where it ran there, else on the CPU."""
    pins: dict[str, str]
    """What the command has to name."""
    build: Build | None
    """None where nothing is recorded of that release's builds."""
    on_gpus: list[Answer]
    """One for each GPU, from this combination or else from the same releases with another Python."""
    method: Method | None
    """The weakest by which it is known to suit the machine. None where it was not resolved for that system."""


def candidates_on(
    index: Index, machine: Machine, kept: Collection[str] = (), *, contents: Contents
) -> list[FittedCandidate]:
    """Newest first, but what is only documented comes last. `kept` are packages to treat as the reader's own."""
    if machine.system is None or has_foreign_gpu(machine) or driver_problem(machine):
        return []
    fitter = Fitter(index, machine, kept, contents)
    fits = fitter.fits()
    if not fits and machine.has(XFORMERS) and XFORMERS not in kept:
        fits = replace(fitter, drops_xformers=True).fits()

    resolved = [fit for fit in fits if fit.method]
    fits = resolved or fits
    # Only Linux on x86-64 can count on CUDA in the default index's torch.
    if machine.system != LINUX and wants_cuda(machine):
        with_a_build = [fit for fit in fits if fit.build]
        fits = with_a_build or fits

    newest_first = list(dict.fromkeys(map(_torch_and_xformers, fits)))

    def rank(fit: FittedCandidate) -> tuple[bool, int, bool]:
        age = newest_first.index(_torch_and_xformers(fit))
        ran_on_another_target = machine.target not in (None, fit.ran.target)
        return fit.method == "documented", age, ran_on_another_target

    return sorted(fits, key=rank)


def working_torches(index: Index, machine: Machine, contents: Contents) -> set[str]:
    """The releases with the fewest faults on their target, with their Python and, if they have it, xformers."""
    by_faults: dict[int, set[str]] = {}
    for fit in candidates_on(index, machine, contents=contents):
        installed = fit.answer.cell.installed
        if fit.awkward or fit.fails_on_every_gpu or TORCH not in installed:
            continue
        if machine.python and not same("python", machine.python, installed.get("python", "")):
            continue
        loses_xformers = machine.has(XFORMERS) and XFORMERS not in installed
        if loses_xformers and machine.os != "macos":
            continue
        by_faults.setdefault(_count_faults(fit, machine.target), set()).add(installed[TORCH])
    if not by_faults:
        return set()
    return by_faults[min(by_faults)]


def is_installed_whole(cell: ResolvedCell) -> bool:
    """Pins alone do not give it, so it is offered only as it ran."""
    locked = cell.lock.pins if cell.lock else ()
    is_direct = any(pin.path or pin.url for pin in locked)
    removes = any(value == ABSENT and name != XFORMERS for name, value in cell.requested.items())
    is_labelled = "+" in cell.installed.get(TORCH, "")
    return against_metadata(cell) or bool(source_builds(cell)) or is_direct or removes or is_labelled


@dataclass(frozen=True)
class Fitter:
    """Turns a `Candidate` into a `FittedCandidate` for one machine, or turns it down."""

    index: Index
    machine: Machine
    kept: Collection[str]
    """Packages to treat as the reader's own."""
    contents: Contents
    drops_xformers: bool = False
    """The last resort, where nothing suits with it."""
    _builds: dict[str, Build | None] = field(default_factory=dict)

    def fits(self) -> list[FittedCandidate]:
        """Newest first."""
        target = self.machine.target
        among = candidates(self.index, target)
        if target and target.is_gpu:
            among += candidates(self.index, CPU)
        by_id: dict[str, FittedCandidate] = {}
        for candidate in among:
            if candidate.combination.id in by_id:
                continue
            if fit := self._fit(candidate):
                by_id[candidate.combination.id] = fit
        return sorted(by_id.values(), key=_newness_as_it_ran, reverse=True)

    def build(self, torch: str) -> Build | None:
        if torch not in self._builds:
            self._builds[torch] = build_for(torch, self.machine, contents=self.contents)
        return self._builds[torch]

    def pins(self, candidate: Candidate) -> dict[str, str] | None:
        """None if it cannot be installed on that system with all that the reader has."""
        cell = candidate.combination.sample.cell
        available = self._packages_on_their_system(candidate)
        torch = available.get(TORCH, "")
        if not available or known_defect(torch, self.machine):
            return None
        pins = {}
        for name in [*cell.requested, *DECIDING, *self.kept]:
            if name in available and name != "python":
                pins[name] = available[name]
        for name in RELEASED_WITH_TORCH:
            if not self.machine.has(name) and name not in self.kept:
                continue
            if name in cell.installed and name not in available:
                return None
            if name not in available and lacks_wheel(name, torch, cell.installed.get("python"), self.machine):
                return None
            if release := available.get(name) or by_number(name, public(torch)):
                pins[name] = release
        return {name: version for name, version in pins.items() if self._is_needed(name, version, cell)}

    def on_gpus(self, candidate: Candidate, has_xformers: bool) -> list[Answer]:
        """One for each GPU: its own, or else the best of other combinations with the same torch and triton."""
        cell = candidate.answer.cell
        best: dict[Target, Answer] = {}
        for answer in self._gpu_answers.get(_torch_and_triton(cell), ()):
            if _speaks_for(answer, cell, has_xformers):
                rival = best.get(answer.target, answer)
                best[answer.target] = min(rival, answer, key=_badness)
        loses_xformers = XFORMERS in cell.installed and not has_xformers
        for target, answer in candidate.combination.answers.items():
            if not _ran_on_a_gpu(answer):
                continue
            may_be_the_fault_of_xformers = loses_xformers and answer.verdict != "works"
            if target not in best or not may_be_the_fault_of_xformers:
                best[target] = answer
        return sorted(best.values(), key=lambda answer: answer.target.order)

    def _fit(self, candidate: Candidate) -> FittedCandidate | None:
        ran = candidate.answer
        torch = public(ran.cell.installed.get(TORCH, ""))
        pins = self.pins(candidate)
        build = self.build(torch)
        if pins is None or (build is None and self._has_no_build(torch, ran)):
            return None
        if any(glibc_problem(name, version, self.machine) for name, version in pins.items()):
            return None
        if not self._result_carries_over(ran, pins, build):
            return None

        packages = self._xformers_left_in_place(ran.cell, build) | pins
        has_xformers = XFORMERS in packages
        on_gpus = self.on_gpus(candidate, has_xformers)
        method = self._method_on_their_target(ran, on_gpus, build, has_xformers)
        if method is None or self._fails_on_another_of_their_gpus(on_gpus, build):
            return None

        awkward = candidate.awkward
        # Where torch has to move anyway, it moves to what was measured.
        if method == "documented" and torch != self.machine.torch:
            awkward += 1
        gpu_verdicts = {answer.verdict for answer in on_gpus}
        return FittedCandidate(
            answer=self._their_answer(ran, packages, on_gpus),
            combination=candidate.combination,
            awkward=awkward,
            fails_on_every_gpu=self.machine.target is None and gpu_verdicts == {"broken"},
            ran=ran,
            pins=pins,
            build=build,
            on_gpus=on_gpus,
            method=self._method_on_their_system(method, candidate),
        )

    def _has_no_build(self, torch: str, ran: Answer) -> bool:
        """A run on the reader's own GPU outranks what is recorded about the kernels of the build that ran."""
        machine = self.machine
        if machine.system == LINUX and ran.on_gpu and ran.target == machine.target and not machine.other_gpus:
            return not default_build_starts(torch, machine, self.contents)
        return is_ruled_out(torch, machine, contents=self.contents)

    def _fails_on_another_of_their_gpus(self, on_gpus: list[Answer], build: Build | None) -> bool:
        """Although the build that ran has code for it."""
        default = self.contents.build(build.torch, LINUX.name) if build else None
        for card in self.machine.other_gpus:
            there = _answer_on(card.target, on_gpus)
            if there and there.verdict == "broken" and default and default.serves(card.capability or ""):
                return True
        return False

    def _result_carries_over(self, ran: Answer, pins: dict[str, str], build: Build | None) -> bool:
        """Whether what ran says anything of the packages and the build that the reader would get."""
        loses_xformers = XFORMERS in ran.cell.installed and XFORMERS not in pins
        if is_installed_whole(ran.cell):
            return self._system == LINUX and not loses_xformers and not self._needs_another_build(build)
        return ran.verdict == "works" or not loses_xformers

    def _needs_another_build(self, build: Build | None) -> bool:
        if build is None or build.is_default:
            return False
        return bool(self.machine.capability) or self.machine.knows_driver

    def _xformers_left_in_place(self, cell: ResolvedCell, build: Build | None) -> dict[str, str]:
        """Some releases of xformers have a wheel for Windows only on PyTorch's index. Who has one may keep it."""
        machine = self.machine
        keeps_torch = build is not None and build.index == machine.build and build.torch == machine.torch
        theirs = public(machine.packages.get(XFORMERS, ""))
        if machine.os == "windows" and keeps_torch and cell.installed.get(XFORMERS) == theirs:
            return {XFORMERS: theirs}
        return {}

    def _method_on_their_target(
        self, ran: Answer, on_gpus: list[Answer], build: Build | None, has_xformers: bool
    ) -> Method | None:
        """None if nothing says that it suits that target."""
        target = self.machine.target
        if target is None or target == ran.target:
            return ran.method
        there = _answer_on(target, on_gpus)
        if there and there.verdict in USABLE:
            return there.method

        capability = self.machine.capability
        # No document says which GPUs a build of xformers serves.
        if has_xformers or not build or not capability or not build.serves(capability):
            return None
        if there is None:
            could_have_run = target.name in ARCHITECTURES and target not in self.index.targets
            return None if could_have_run else "documented"
        # It failed there with the default build. That says nothing of this one, if the default had no code for it.
        default = self.contents.build(build.torch, LINUX.name)
        if default and default.serves(capability) is False:
            return "documented"
        return None

    def _method_on_their_system(self, on_linux: Method, candidate: Candidate) -> Method | None:
        if packages_on(candidate.combination, self._system) is None:
            return None
        if self._system != LINUX and on_linux != "documented":
            return "resolved"
        return on_linux

    def _their_answer(self, ran: Answer, packages: dict[str, str], on_gpus: list[Answer]) -> Answer:
        answer = ran
        if not is_installed_whole(ran.cell):
            answer = replace(answer, cell=self._their_cell(ran.cell, packages))
        there = _answer_on(self.machine.target, on_gpus)
        if there and there.verdict == "works-with-anyattn":
            answer = replace(answer, verdict=there.verdict, faults=there.faults)
        return answer

    def _their_cell(self, cell: ResolvedCell, packages: dict[str, str]) -> ResolvedCell:
        """With what the reader would have, once these packages are installed."""
        machine = self.machine
        if not machine.packages and machine.system == LINUX:
            installed = cell.installed | packages
        else:
            left_alone = {name: machine.packages[name] for name in SUPPORTING if machine.has(name)}
            installed = {"python": cell.installed.get("python", "")} | left_alone | packages
        requested = {name: value for name, value in cell.requested.items() if name in installed or value == ABSENT}
        return cell.model_copy(update={"installed": installed, "requested": requested})

    def _packages_on_their_system(self, candidate: Candidate) -> dict[str, str]:
        """Where it was not resolved for that system, those of Linux but for triton."""
        resolved = packages_on(candidate.combination, self._system)
        if resolved is not None:
            return resolved
        on_linux = candidate.combination.sample.cell.installed
        return {name: version for name, version in on_linux.items() if name != TRITON}

    def _is_needed(self, name: str, version: str, cell: ResolvedCell) -> bool:
        """Whoever shows no packages gets all that the cell named."""
        if name == XFORMERS and self.drops_xformers:
            return False
        shows_no_packages = self.machine.packages.keys() <= {"python"}
        if name in self.kept or shows_no_packages:
            return True
        if name == XFORMERS and self.machine.os == "macos":  # it has no kernels there, so nothing moves for it
            return version == self.machine.packages.get(name)
        if name in SUPPORTING:
            return self._supporting.must_pin(name, version, cell)
        if name in (XFORMERS, TRITON, *RELEASED_WITH_TORCH):
            return self.machine.has(name)
        return True

    @property
    def _system(self) -> System:
        return self.machine.system or LINUX

    @cached_property
    def _supporting(self) -> SupportingPackages:
        return SupportingPackages(self.index, self.machine)

    @cached_property
    def _gpu_answers(self) -> dict[tuple[str | None, str | None], list[Answer]]:
        """By the releases of torch and triton."""
        found: dict[tuple[str | None, str | None], list[Answer]] = {}
        for answer in self.index.standing():
            if _ran_on_a_gpu(answer) and not is_installed_whole(answer.cell):
                found.setdefault(_torch_and_triton(answer.cell), []).append(answer)
        return found


def _speaks_for(answer: Answer, cell: ResolvedCell, has_xformers: bool) -> bool:
    """Whether an answer with that cell's torch and triton also holds for a reader with, or without, its xformers."""
    if has_xformers:
        return answer.cell.installed.get(XFORMERS) == cell.installed.get(XFORMERS)
    return answer.verdict == "works" or XFORMERS not in answer.cell.installed


def _count_faults(fit: FittedCandidate, target: Target | None) -> int:
    if fit.answer.verdict == "works":
        return 0
    there = _answer_on(target, fit.on_gpus) or fit.ran
    return max(1, len(there.faults))


def _answer_on(target: Target | None, answers: list[Answer]) -> Answer | None:
    for answer in answers:
        if answer.target == target:
            return answer
    return None


def _ran_on_a_gpu(answer: Answer) -> bool:
    return answer.on_gpu and answer.verdict != "not-run"


def _torch_and_triton(cell: ResolvedCell) -> tuple[str | None, str | None]:
    return cell.installed.get(TORCH), cell.installed.get(TRITON)


def _torch_and_xformers(fit: FittedCandidate) -> tuple[str | None, str | None]:
    installed = fit.ran.cell.installed
    return installed.get(TORCH), installed.get(XFORMERS)


def _newness_as_it_ran(fit: FittedCandidate) -> tuple[object, ...]:
    return newness(replace(fit, answer=fit.ran))


def _badness(answer: Answer) -> int:
    return list(LABELS).index(answer.verdict)
