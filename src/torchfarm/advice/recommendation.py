"""The answer of `recommend`: what was seen to work, or else why nothing was and what comes nearest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from torchfarm.advice.companions import packages_on
from torchfarm.advice.install_command import Command, command_for_offer
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_builds import (
    FOR_A_JETSON,
    gpus_left_out,
    has_foreign_gpu,
    is_ruled_out,
    known_defect,
    objection,
    their_build,
    wants_cuda,
)
from torchfarm.advice.machine_fit import FittedCandidate, candidates_on, is_installed_whole
from torchfarm.advice.machine_limits import driver_problem, glibc_problem, needed_driver
from torchfarm.advice.measured import answers_at
from torchfarm.advice.pins import Keep, broken_pins
from torchfarm.advice.python_patches import fails_on_their_patch
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents, published
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.index import Combination, Index, index_of
from torchfarm.facts.results.nearest import Offer, nearest
from torchfarm.facts.results.records import ResolvedCell, Results
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.verdict import USABLE, Verdict
from torchfarm.facts.results.version_order import ABSENT, public, version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, TRITON
from torchfarm.facts.systems import LINUX
from torchfarm.support.errors import suggestion

MOST_OFFERS = 5
_MOST_TRIED = 3


@dataclass(frozen=True)
class Recommendation:
    keeps: Sequence[Keep]
    start: dict[str, str]
    offers: list[Offer]
    reason: str | None = None
    """Why there is no offer."""
    nearest: list[Offer] = field(default_factory=list)
    """Working combinations that give up a pin: given where there is no offer, or none that works without anyattn."""
    at_start: list[Answer] = field(default_factory=list)
    """The results of the cells that ran with the starting versions."""
    target: Target | None = None
    machine: Machine = field(default_factory=Machine)
    problem: str | None = None
    """What is wrong with their present build of torch, on their machine."""
    commands: dict[str, Command] = field(default_factory=dict)
    """By the id of an offer's cell."""

    @property
    def seen_at_start(self) -> list[Verdict]:
        return list(dict.fromkeys(answer.verdict for answer in self.at_start))


def recommend(
    results: Results,
    versions: Mapping[str, str],
    keeps: Sequence[Keep],
    machine: Machine,
    contents: Contents | None = None,
) -> Recommendation:
    index = index_of(results)
    contents = contents or published()
    pinned = {keep.name: keep.wanted for keep in keeps if not keep.is_range}
    if label := pinned.get(TORCH, "").partition("+")[2]:
        machine = replace(machine, build=label)
    start = _on_their_system({**pinned, **versions}, machine)

    kept = [keep.name for keep in keeps if keep.wanted != ABSENT and keep.name != "python"]
    fits = candidates_on(index, machine, kept, contents=contents)
    offers = _honouring_the_pins(fits, start, keeps, machine)
    alternatives = _giving_up_a_pin(fits, start | pinned, keeps, offers)

    theirs = their_build(machine, contents)

    def with_every_change(offer: Offer) -> Offer:
        offer = _with_its_build(offer, machine, theirs)
        return _with_its_python(offer, start, index)

    return Recommendation(
        keeps,
        start,
        offers=[with_every_change(offer) for offer in offers],
        reason=None if offers else _why_no_offer(index, keeps, machine, contents),
        nearest=[with_every_change(offer) for offer in alternatives],
        at_start=answers_at(start, index, machine.target) if machine.system == LINUX else [],
        target=machine.target,
        machine=machine,
        problem=_problem(theirs, machine) if theirs else None,
        commands={offer.cell.id: command_for_offer(offer, machine, index, contents) for offer in offers + alternatives},
    )


def _honouring_the_pins(
    fits: list[FittedCandidate], start: Mapping[str, str], keeps: Sequence[Keep], machine: Machine
) -> list[Offer]:
    allowed = [fit for fit in fits if not broken_pins(fit.answer.cell, keeps)]
    offers = nearest(allowed, start)
    if machine.has("python"):
        offers = _one_python_each(offers)
    return offers[:MOST_OFFERS]


def _giving_up_a_pin(
    fits: list[FittedCandidate], start: Mapping[str, str], keeps: Sequence[Keep], offers: list[Offer]
) -> list[Offer]:
    """Only those that do better than the offers, and the fewer pins they give up the sooner."""
    if offers and offers[0].verdict == "works":
        return []
    alternatives = [offer for offer in nearest(fits, start) if broken_pins(offer.cell, keeps)]
    if offers:
        alternatives = [offer for offer in alternatives if offer.verdict == "works"]
    alternatives.sort(key=lambda offer: len(broken_pins(offer.cell, keeps)))
    return alternatives[:MOST_OFFERS]


def _on_their_system(versions: dict[str, str], machine: Machine) -> dict[str, str]:
    """A triton off Linux is somebody's port, which is left alone. So is what has no known version."""
    known = {name: version for name, version in versions.items() if version}
    if machine.system != LINUX:
        known.pop(TRITON, None)
    for name in BUILT_FOR_TORCH:
        if machine.has(name) and machine.packages[name]:
            known.setdefault(name, machine.packages[name])
    return known


def _one_python_each(offers: list[Offer]) -> list[Offer]:
    """The same releases on a further Python are no second choice."""
    distinct: dict[tuple[str | None, ...], Offer] = {}
    for offer in offers:
        releases = tuple(offer.cell.installed.get(name) for name in (TORCH, *BUILT_FOR_TORCH, TRITON))
        distinct.setdefault(releases, offer)
    return list(distinct.values())


def _with_its_build(offer: Offer, machine: Machine, theirs: Build | None) -> Offer:
    """Another build of their own release ranks as no change, being the smallest cure. It still is one."""
    fit = offer.candidate
    if not isinstance(fit, FittedCandidate) or fit.build is None or is_installed_whole(fit.ran.cell):
        return offer
    if machine.torch is None or fit.build == theirs:
        return offer
    if fit.build.is_default and (theirs is None or TORCH in offer.changes):
        return offer
    now = f"{machine.torch}+{machine.build}" if machine.build else machine.torch
    then = f"{fit.build.torch}+{fit.build.label}"
    return replace(offer, changes=offer.changes | {TORCH: (now, then)}, in_place=False)


def _with_its_python(offer: Offer, start: Mapping[str, str], index: Index) -> Offer:
    """Another patch of their Python is no change, unless theirs was seen to break these releases."""
    theirs = start.get("python", "")
    if "python" in offer.changes or not fails_on_their_patch(offer.cell, theirs, index):
        return offer
    change = {"python": (theirs, offer.cell.installed["python"])}
    return replace(offer, changes=change | offer.changes, in_place=False)


def _problem(build: Build, machine: Machine) -> str | None:
    whose = f"Your torch {build.torch}" if machine.build else f"The default index's torch {build.torch}"
    how = "read from its wheel" if build.method == "measured" else "by upstream's documents"
    if defect := known_defect(build.torch, machine):
        return f"torch {build.torch} on {machine.system_title} {defect}."
    match objection(build, machine):
        case "gpu" if build.cuda is None:
            return f"{whose} is built without CUDA, so it cannot use your GPU."
        case "gpu":
            left_out = " or ".join(card.target.name for card in gpus_left_out(build, machine))
            return f"{whose}, for CUDA {build.cuda}, has no code for {left_out} ({how})."
        case "driver":
            oldest = needed_driver(build, machine)
            needed = f"driver {oldest} or later" if oldest else "a newer driver"
            return f"{whose}, for CUDA {build.cuda}, needs {needed} (by NVIDIA's documents). Updating yours cures that."
    return None


def _why_no_offer(index: Index, keeps: Sequence[Keep], machine: Machine, contents: Contents) -> str:
    cells = [answer.cell for answer in index.entries if answer.result]
    if not cells:
        return "There are no measured results. Give some with --results, or measure them with `torchfarm run`."
    if machine.is_jetson:
        return FOR_A_JETSON
    if problem := driver_problem(machine):
        return problem
    if machine.system is None:
        return f"Nothing was run or resolved for {machine.system_title}, and no other system speaks for it."
    if has_foreign_gpu(machine):
        return (
            "Nothing was measured on a GPU of AMD's or Intel's, and a build for NVIDIA's would not use it. "
            "Take torch and its family from one index for your GPU: https://pytorch.org/get-started/locally/."
        )
    if machine.target and machine.target not in index.targets:
        return (
            f"Nothing was measured on {machine.target.full_title}, and no other target speaks for it. "
            "`torchfarm check` tests your own."
        )
    if not keeps:
        return f"No measured combination was seen to work{_on_their_machine(machine)}.{_about_the_driver(machine)}"
    return (
        _about_an_unknown_package(keeps, cells)
        or _about_unrecorded_builds(index, keeps, machine, contents)
        or _about_the_pins(index, keeps, machine, contents)
    )


def _on_their_machine(machine: Machine) -> str:
    """The end of a clause, with as much of the machine as narrows the choice."""
    if machine.system != LINUX or machine.knows_driver or machine.other_gpus or machine.has_an_old_glibc:
        without_python = replace(machine, packages={})
        return f" on {without_python.description}"
    if machine.target:
        return f" on {machine.target.full_title}"
    return ""


def _about_the_driver(machine: Machine) -> str:
    if not machine.knows_driver:
        return ""
    return " The builds for this GPU may all need a newer driver: leave the driver out to see which."


def _about_an_unknown_package(keeps: Sequence[Keep], cells: list[ResolvedCell]) -> str | None:
    known: set[str] = set()
    for cell in cells:
        known.update(cell.installed, cell.requested)
    for keep in keeps:
        holds_without_it = keep.holds_in({})
        if keep.name not in known and not holds_without_it:
            return f"No measured combination has {keep.name}. {suggestion(keep.name, sorted(known))}"
    return None


def _about_unrecorded_builds(index: Index, keeps: Sequence[Keep], machine: Machine, contents: Contents) -> str | None:
    """A gap in the records, which is no proof that there is no such build."""
    system = machine.system
    if system is None or system == LINUX or not wants_cuda(machine):
        return None
    torches = set()
    for combination in index.combinations.values():
        cell = combination.sample.cell
        is_refused_there = packages_on(combination, system) == {}
        if TORCH in cell.installed and not is_refused_there and not broken_pins(cell, keeps):
            torches.add(public(cell.installed[TORCH]))
    builds = [build for torch in torches for build in contents.builds(torch, system.name)]
    if not torches or any(build.cuda for build in builds):
        return None
    releases = " or ".join(sorted(torches, key=version_key))
    return (
        f"No CUDA build of torch {releases} is recorded for {system.title}, so it is not known whether there is one. "
        "See https://pytorch.org/get-started/locally/. For the CPU alone, give --gpu none."
    )


def _about_the_pins(index: Index, keeps: Sequence[Keep], machine: Machine, contents: Contents) -> str:
    tried: dict[str, str] = {}
    for answer in sorted(index.standing(machine.target), key=_how_far_from_working):
        cell = answer.cell
        if answer.status not in ("error", "missing") and not broken_pins(cell, keeps):
            tried.setdefault(cell.id, _why_not_offered(answer, index.combinations[cell.id], machine, contents))
    pins = ", ".join(map(str, keeps))
    there = _on_their_machine(machine)
    if not tried:
        advice = "It may work: `torchfarm check` tests an environment that you have."
        return f"Nothing was measured with {pins}{there}. {advice}"
    listed = [f"{name} ({why})" for name, why in tried.items()]
    if len(listed) > _MOST_TRIED:
        listed = [*listed[:_MOST_TRIED], "..."]
    return f"Nothing with {pins} was seen to work{there}. Tried: {', '.join(listed)}."


def _how_far_from_working(answer: Answer) -> tuple[bool, bool]:
    """What keeps a working combination from the reader is the real obstacle, so it is named first."""
    return answer.verdict not in USABLE, answer.status != "ran"


def _why_not_offered(answer: Answer, combination: Combination, machine: Machine, contents: Contents) -> str:
    if machine.system and machine.system != LINUX:
        there = combination.on_system(machine.system)
        if there.reason:
            return there.reason
    if answer.reason:
        return answer.reason
    for name, version in answer.cell.installed.items():
        if problem := glibc_problem(name, version, machine):
            return problem.removesuffix(".")
    torch = public(answer.version(TORCH))
    lacks_only_a_build = answer.verdict in USABLE and is_ruled_out(torch, machine, contents=contents)
    if lacks_only_a_build or not answer.brief:
        return f"no recorded build of torch {torch} suits this machine"
    return f"on {places([answer])}: {answer.brief}"
