"""What the versions and the machine show by themselves, with no error to go by."""

from dataclasses import replace

from torchfarm.advice.companions import is_made_for
from torchfarm.advice.general import gpus
from torchfarm.advice.general.clue import ANY_RELEASE, Clue, Ruling
from torchfarm.advice.machine_builds import objection, their_build
from torchfarm.advice.matches import Match, Sources, by_rule
from torchfarm.advice.mixed_builds import mixed_build
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.version_order import is_release, public, series, version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, RELEASED_WITH_TORCH, TORCH, TORCHAUDIO, TORCHVISION, XFORMERS

# By a suite's or a rule's name, the package whose build it may be about.
_BLAME_THE_BUILD = {
    "torchvision-cuda-build": TORCHVISION,
    "torchvision-without-cuda": TORCHVISION,
    "torchaudio-cuda-build": TORCHAUDIO,
}
_BLAME_THE_RELEASE = {"torchvision-mismatch": TORCHVISION, "torchaudio-mismatch": TORCHAUDIO}


def check_up(sources: Sources) -> list[Match]:
    return [*check_build(sources), *_check_companions(sources)]


def with_mixed_builds(matches: list[Match], sources: Sources) -> list[Match]:
    """A package of another build than torch fails in the same words as one of another release."""
    return [_with_mixed_build(match, sources) for match in matches]


def _with_mixed_build(match: Match, sources: Sources) -> Match:
    package = _BLAME_THE_BUILD.get(match.id) or _BLAME_THE_RELEASE.get(match.id)
    mixed = mixed_build(package, sources) if package else None
    if mixed is None:
        return match
    if match.id in _BLAME_THE_BUILD:
        return replace(match, command=mixed.command or match.command)
    return replace(mixed, evidence=(*match.evidence, *mixed.evidence), hit=match.hit, symptoms=match.symptoms)


def check_build(sources: Sources) -> list[Match]:
    """Their torch against their GPU and driver."""
    machine = sources.machine
    build = their_build(machine, sources.contents)
    # Without a label, it is taken for the default index's only on Linux, or where an interpreter was asked.
    is_build_known = machine.build or machine.os == "linux" or machine.lists_all
    if build is None or machine.os == "macos" or not is_build_known:
        return []
    clue = Clue(machine, sources.contents, index=sources.index)
    ruling: Ruling | None
    if machine.build == "cpu":
        rule = "cpu-build"
        ruling = gpus.no_cuda(clue) if machine.capability else None
    elif build.cuda and objection(build, machine) == "gpu":
        rule = "gpu-not-in-build"
        ruling = gpus.no_kernels(clue)
    elif objection(build, machine) == "driver":
        rule = "driver-too-old"
        ruling = gpus.old_driver(clue)
    else:
        return []
    if not ruling:
        return []
    evidence = f"torch {machine.packages[TORCH]} on {machine.description}"
    return [by_rule(rule, ruling, {}, (evidence,), sources)]


def _check_companions(sources: Sources) -> list[Match]:
    found = []
    for name in BUILT_FOR_TORCH:
        match = _left_behind(name, sources)
        if match is None and name in RELEASED_WITH_TORCH:
            match = mixed_build(name, sources)
        if match:
            found.append(match)
    return found


def _left_behind(name: str, sources: Sources) -> Match | None:
    torch = sources.machine.torch
    release = public(sources.machine.packages.get(name, ""))
    if not torch or not is_release(torch) or not is_release(release) or not sources.contents.builds(torch):
        return None
    made_for = _torches_for(name, release, sources)
    if not made_for or series(torch) in map(series, made_for):
        return None
    values = {"package": name, "version": release, "installed": torch, "range": _as_range(made_for)}
    ruling = Ruling("companion-left-behind", values, wanted={TORCH: torch, name: ANY_RELEASE})
    evidence = f"{name} {release} beside torch {torch}"
    return by_rule("installed-conflict", ruling, {}, (evidence,), sources)


def _as_range(torches: list[str]) -> str:
    first, last = torches[0], torches[-1]
    if series(first) == series(last):
        return f"=={last}"
    return f">={first}"


def _torches_for(name: str, release: str, sources: Sources) -> list[str]:
    """The releases of torch that this one is made for. Empty where that is not known."""
    if name == XFORMERS:
        return _pinned_by_xformers(release, sources.index)
    releases = dict.fromkeys(build.torch for build in sources.contents.builds())
    return [torch for torch in releases if is_made_for(name, release, torch)]


def _pinned_by_xformers(release: str, index: Index) -> list[str]:
    """Empty for one that allows a range of torch, which is seen beside several series, or beside the newest."""
    every_torch, beside_it = [], []
    for combination in index.combinations.values():
        cell = combination.sample.cell
        torch = public(cell.installed.get(TORCH, ""))
        every_torch.append(torch)
        if cell.installed.get(XFORMERS) == release and not against_metadata(cell) and not source_builds(cell):
            beside_it.append(torch)
    is_one_series = len({series(torch) for torch in beside_it}) == 1
    if not is_one_series or not _chose_its_torch(release, index):
        return []
    newest = max(every_torch, key=version_key)
    return [] if newest in beside_it else beside_it


def _chose_its_torch(xformers: str, index: Index) -> bool:
    """Whether a cell left the choice of torch to that release."""
    for answer in index.standing():
        if answer.cell.requested.get(TORCH) == "auto" and answer.version(XFORMERS) == xformers:
            return True
    return False
