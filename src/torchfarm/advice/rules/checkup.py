"""What the versions and the machine show by themselves, with no error to go by."""

import re
from collections.abc import Iterator

from torchfarm.advice.constraints import Constraints, reinstall
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.builds import objection, their_build
from torchfarm.advice.planner.packages import follows_torch
from torchfarm.advice.planner.planner import with_ports
from torchfarm.advice.planner.releases import Limit, Releases, releases_for
from torchfarm.advice.rules import gpus
from torchfarm.advice.rules.lookup import ErrorContext, Explanation
from torchfarm.advice.rules.problems import Problem, by_rule
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.results.library_searches import places_in_words
from torchfarm.facts.results.version_order import is_release, simplified
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH, TORCHAUDIO

_LABEL = re.compile(r"cu\d{3}|cpu|rocm[\d.]*\d|xpu")


def check_build(machine: Machine, sources: Sources) -> list[Problem]:
    """Checks the user's torch against their GPU and driver."""
    build = their_build(machine, sources.contents)
    # Without a label, it is taken for the default index's only on Linux, or where an interpreter was asked.
    is_build_known = machine.build or machine.os == "linux" or machine.lists_all
    if build is None or machine.os == "macos" or not is_build_known:
        return []
    if machine.build == "cpu" and machine.capability:
        rule, lookup = "cpu-build", gpus.no_cuda
    elif build.cuda and objection(build, machine) == "gpu":
        rule, lookup = "gpu-not-in-build", gpus.no_kernels
    elif objection(build, machine) == "driver":
        rule, lookup = "driver-too-old", gpus.old_driver
    else:
        return []
    explanation = lookup(ErrorContext(machine, sources))
    evidence = f"torch {machine.packages[TORCH]} on {machine.description}"
    return [by_rule(rule, explanation, {}, (evidence,))] if explanation else []


def check_packages(machine: Machine, sources: Sources) -> list[Problem]:
    """Checks the requirements of each package that the catalog knows, or that is compiled against torch."""
    machine = with_ports(machine)
    releases = releases_for(machine, machine.python, sources)
    problems: dict[tuple[str, str], Problem] = {}
    for limit in _broken_limits(releases, their_build(machine, sources.contents)):
        problems.setdefault((limit.asker, limit.package), _conflict(limit, releases))
    for name in RELEASED_WITH_TORCH:
        if (name, TORCH) not in problems and (mixed := _mixed_build(name, releases, sources)):
            problems[name, TORCH] = mixed
    return sorted(problems.values(), key=lambda problem: TORCH not in problem.packages)


def _broken_limits(releases: Releases, build: Build | None) -> Iterator[Limit]:
    """Yields the unmet requirements of shipped libraries and extensions. Other packages often run despite theirs."""
    machine = releases.machine
    for name in machine.packages:
        version = machine.release_of(name)
        is_shipped = releases.catalog.is_shipped(name)
        if not version or not (is_shipped or (name in machine.extensions and name in machine.requirements)):
            continue
        for limit in releases.limits(name, version, build):
            theirs = machine.release_of(limit.package)
            matters = limit.package == TORCH or (is_shipped and releases.catalog.is_shipped(limit.package))
            if theirs and matters and not limit.allows(theirs):
                yield limit


def _conflict(limit: Limit, releases: Releases) -> Problem:
    installed = releases.machine.packages[limit.package]
    values = {
        "package": limit.asker,
        "version": limit.version,
        "needed": limit.package,
        "range": simplified(limit.allowed),
        "installed": installed,
    }
    case = "companion-left-behind" if limit.package == TORCH and follows_torch(limit.asker) else "versions-conflict"
    facts: tuple[str, ...] = ("limit-declared" if limit.is_declared else "limit-implied",)
    if limit.failure:
        case, facts = "seen-to-fail", ("job-failed",)
        places = places_in_words(limit.failure.targets)
        values |= {"failure": limit.failure.message, "torch": limit.failure.torch, "places": places}
    elif limit.package == TORCH and releases.libraries.passed(limit.asker, limit.version, installed):
        case = "meant-for-another"
    explanation = Explanation(case, values, facts, cures=(Constraints(checked=frozenset([limit.asker])),))
    evidence = f"{limit.asker} {limit.version} beside {limit.package} {installed}"
    return by_rule("installed-conflict", explanation, {}, (evidence,), packages=(limit.asker, limit.package))


def _mixed_build(name: str, releases: Releases, sources: Sources) -> Problem | None:
    """Finds a torchvision or torchaudio that is built for other hardware or another CUDA than their torch."""
    machine = releases.machine
    build = their_build(machine, sources.contents)
    release, _, own_label = machine.packages.get(name, "").partition("+")
    # A list may leave torch's label out and keep the other's, so then torch's build is not known.
    if build is None or not is_release(release) or (own_label and not machine.build):
        return None
    on_torch = [limit for limit in releases.limits(name, release) if limit.package == TORCH]
    # One without a label may be conda's. But installers put the default build of one that pins no torch beside any.
    is_unpinned = not any(limit.is_declared for limit in on_torch) and (machine.os or build.cuda)
    default = sources.contents.build(release, build.system) if is_unpinned else None
    label = own_label or (default.label if default else "")
    is_for_one_torch = any(not limit.allows("99") for limit in on_torch)
    are_both_known = _LABEL.fullmatch(label) and _LABEL.fullmatch(build.label)
    if not are_both_known or _go_together(name, label, build, is_for_one_torch):
        return None
    values = {"package": name, "label": label, "torch_label": build.label}
    facts = () if own_label else ("build-presumed",)
    explanation = Explanation(None, values, facts, cures=(reinstall(name),))
    evidence = f"{name} {machine.packages[name]} beside torch {machine.packages[TORCH]}"
    return by_rule("mixed-builds", explanation, {}, (evidence,), packages=(name, TORCH))


def _go_together(name: str, label: str, torch: Build, is_for_one_torch: bool) -> bool:
    if label == torch.label:
        return True
    if label == "cpu":  # torchaudio hardly has kernels for a GPU, and torchvision's are its detection operators
        return name == TORCHAUDIO
    if not label.startswith("cu") or not torch.label.startswith("cu"):
        return label.startswith("rocm") and torch.label.startswith("rocm")
    compares_the_minor = name == TORCHAUDIO and is_for_one_torch
    return label[:-1] == torch.label[:-1] and not compares_the_minor
