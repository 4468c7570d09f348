"""The nearest working combination where one failure was tried and did not happen."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.version import Version

from torchfarm.advice.install_command import Command, command_for_offer
from torchfarm.advice.machine_builds import has_foreign_gpu
from torchfarm.advice.machine_fit import candidates_on
from torchfarm.advice.matches import Sources, sightings
from torchfarm.advice.python_patches import failing_patches
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.nearest import Candidate, Offer, candidates, nearest
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import ABSENT, parse, same, version_key
from torchfarm.facts.stack import IMPORTED_DIRECTLY, TORCH, XFORMERS
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class WayOut:
    offer: Offer
    assumed: dict[str, str]
    """Versions that the text lacks, taken from a cell where the failure reproduced, to have something to be near."""
    absent_on: list[Answer] = field(default_factory=list)
    reproduced_on: list[Answer] = field(default_factory=list)
    """Other targets, on which the offered combination still has the failure."""
    command: Command = field(default_factory=Command)


def choose_way_out(suite: str, versions: Mapping[str, str], target: Target | None, sources: Sources) -> WayOut | None:
    index = sources.index
    knowledge = index.suites.get(suite) or Knowledge(title=suite)
    seen_anywhere = sightings(suite, index)
    if _missing_packages(knowledge, seen_anywhere):
        return None
    seen = sightings(suite, index, target) or seen_anywhere
    assumed = _assumed_versions(knowledge, versions, seen)
    presumed_start = {**assumed, **versions}
    suspects = {target} if target else _suspected_targets(knowledge, presumed_start, seen)
    # Whoever has the failure has these, even if the text gives no version of them.
    kept = knowledge.requires
    installable = _installable(candidates(index, target), kept, sources)
    # pip leaves them on their patch of Python, so only what ran on a failing patch shows a cure.
    if patches := failing_patches(suite, seen_anywhere, index):
        installable = [candidate for candidate in installable if candidate.answer.version("python") in patches]
    cures = _cures(suite, suspects, installable)
    if not cures:
        return None

    # Someone who shows no xformers, with a failure that needs none, is not sent to install it.
    best = nearest(cures, {XFORMERS: ABSENT, **presumed_start})[0].candidate
    # The changes are counted from what the text gives, and from nothing assumed.
    offer = nearest([best], versions)[0]
    if offer.in_place:  # it has just failed with these very versions
        return None
    answers = [answer for answer in best.combination.answers.values() if target in (None, answer.target)]
    return WayOut(
        offer,
        assumed,
        absent_on=[answer for answer in answers if answer.shows(suite) is False],
        reproduced_on=[answer for answer in answers if answer.shows(suite)],
        command=command_for_offer(offer, sources.machine, index, sources.contents, kept),
    )


def why_versions_are_no_cure(suite: str, index: Index) -> str | None:
    """A sentence, where the results show that something else decides the failure."""
    knowledge = index.suites.get(suite) or Knowledge(title=suite)
    seen = sightings(suite, index)
    if missing := _missing_packages(knowledge, seen):
        return f"It was seen only without {' and '.join(missing)}, so follow the remedy before you change any version."
    if patches := failing_patches(suite, seen, index):
        pythons = " and ".join(sorted(patches, key=version_key))
        return (
            f"It was seen on Python {pythons}, and not on another patch release with the same packages. "
            "pip cannot change your Python: make a new environment with another one."
        )
    return None


def _missing_packages(knowledge: Knowledge, seen: list[Answer]) -> list[str]:
    """What the calling code needs and every sighting lacked. A torch from before that need is a poor cure."""
    if knowledge.kind != "usage" or not seen:
        return []
    always_there = {"python", *IMPORTED_DIRECTLY, *knowledge.requires}
    optional = [name for name in knowledge.packages if name not in always_there]
    return [name for name in optional if not any(name in answer.cell.installed for answer in seen)]


def _assumed_versions(knowledge: Knowledge, versions: Mapping[str, str], seen: list[Answer]) -> dict[str, str]:
    """For a text that gives no torch: those of the sighting that is most like it, and then the newest."""
    if not seen or TORCH in versions:
        return {}

    def likeness(answer: Answer) -> tuple[int, Version]:
        torch = parse(answer.cell.installed.get(TORCH, "")) or Version("0")
        return _agreeing(versions, answer), torch

    installed = max(seen, key=likeness).cell.installed
    names = [TORCH, XFORMERS] if XFORMERS in knowledge.packages else [TORCH]
    return {name: installed[name] for name in names if name in installed and name not in versions}


def _suspected_targets(knowledge: Knowledge, versions: Mapping[str, str], seen: list[Answer]) -> set[Target] | None:
    """Where the person may be, or None for anywhere. What a GPU has shown is not cured by its absence on a CPU."""
    if not seen or not knowledge.device_matters:
        return None
    on_gpus = [answer for answer in seen if answer.target.is_gpu]
    telling = on_gpus or seen
    most = max(_agreeing(versions, answer) for answer in telling)
    return {answer.target for answer in telling if _agreeing(versions, answer) == most}


def _installable(among: list[Candidate], kept: list[str], sources: Sources) -> list[Candidate]:
    """Every cell installed on Linux, with a driver that was new enough."""
    machine = sources.machine
    has_limits = machine.knows_driver or machine.has_an_old_glibc or machine.other_gpus or has_foreign_gpu(machine)
    if machine.system == LINUX and not has_limits:
        return among
    fitting = {fit.combination.id for fit in candidates_on(sources.index, machine, kept, contents=sources.contents)}
    return [candidate for candidate in among if candidate.combination.id in fitting]


def _cures(suite: str, suspects: set[Target] | None, among: list[Candidate]) -> list[Candidate]:
    """Those that work without the failure on the most suspects, each with the answer that shows it best."""
    by_reach: dict[int, list[Candidate]] = {}
    for candidate in among:
        cured = _cured_on(suite, suspects, candidate)
        if not cured:
            continue
        reach = len(cured) if suspects else 1
        best = min(cured, key=lambda answer: (USABLE.index(answer.verdict), answer.method != "real"))
        by_reach.setdefault(reach, []).append(replace(candidate, answer=best))
    return by_reach[max(by_reach)] if by_reach else []


def _cured_on(suite: str, suspects: set[Target] | None, candidate: Candidate) -> list[Answer]:
    cured = []
    for answer in candidate.combination.answers.values():
        is_suspect = suspects is None or answer.target in suspects
        if is_suspect and answer.verdict in USABLE and answer.shows(suite) is False:
            cured.append(answer)
    return cured


def _agreeing(versions: Mapping[str, str], answer: Answer) -> int:
    """How many of the versions its cell has."""
    installed = answer.cell.installed
    return sum(same(name, version, installed.get(name, ABSENT)) for name, version in versions.items())
