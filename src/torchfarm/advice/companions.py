"""The releases of torchvision, torchaudio and xformers that go with a torch, and what installs on a system."""

from packaging.specifiers import SpecifierSet

from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_limits import glibc_problem
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import published
from torchfarm.facts.results.index import Combination, Index
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import covers, is_release, parse, public, same, series, version_key
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH, TORCH_FAMILY, TORCHAUDIO, TORCHVISION
from torchfarm.facts.systems import LINUX, LINUX_ARM, System

# By torch's major number, how far torchvision's minor is ahead: 0.9 goes with 1.8, and 0.16 with 2.1.
_TORCHVISION_LEAD = {1: 1, 2: 15}
_OUT_OF_STEP = {
    (TORCHVISION, "2.0.0"): "0.15.1",
    (TORCHVISION, "2.0.1"): "0.15.2",
    (TORCHAUDIO, "2.0.0"): "2.0.1",
    (TORCHAUDIO, "2.0.1"): "2.0.2",
}
# These are built on torch's stable interface, and serve every torch from this one on.
_OLDEST_TORCH_SERVED = {
    (TORCHAUDIO, "2.11.0"): "2.11.0",
    (TORCHAUDIO, "2.11.1"): "2.13.0",
    (TORCHVISION, "0.29.1"): "2.14.0",
    (TORCHVISION, "0.29.2"): "2.14.0",
}
# torchaudio 2.11.0 refuses a torch with another minor version of CUDA, and the default index's has moved on.
LATEST = {TORCHAUDIO: "2.11.1", TORCHVISION: "0.29.2"}
# They are built for the CUDA of this torch. An index that ended before it is known to have only the earlier ones.
_TORCH_OF_THE_LATEST = "2.15.0"
_BEFORE_THE_LATEST = {TORCHAUDIO: "2.11.0", TORCHVISION: "0.29.1"}
# torch came to these Pythons a release before torchvision and torchaudio did.
_FIRST_TORCH_WITH_COMPANIONS = {"3.11": "2.0.0", "3.13": "2.6.0"}


def packages_on(combination: Combination, system: System) -> dict[str, str] | None:
    """All that it gets there. Empty if it does not install, and None if that is not known."""
    if system == LINUX:
        if combination.refusal:
            return {}
        return combination.sample.cell.installed or None
    answer = combination.on_system(system)
    return None if answer.state == "not-resolved" else answer.packages


def installs(torch: str, python: str | None, system: System, index: Index) -> bool | None:
    """Whether that release has a wheel for that system and Python. None if no cell asked."""
    is_refused = False
    for combination in index.combinations.values():
        sample = combination.sample
        if public(sample.version(TORCH)) != torch:
            continue
        if python and not same("python", python, sample.version("python")):
            continue
        if packages_on(combination, system):
            return True
        why = sample.why if system == LINUX else combination.on_system(system).why
        if python and why and why.package == TORCH:
            is_refused = True
    return False if is_refused else None


def in_step(name: str, torch: str, machine: Machine, index: Index, asked: str | None = None) -> str | None:
    """The release that was installed beside that torch, and at best worked. Else the one with its number."""
    if lacks_wheel(name, torch, machine.python, machine):
        return None
    releases = _installed_beside(name, torch, machine, index)
    numbered = by_number(name, torch)
    if not releases and numbered:
        releases = [numbered]
    for release in releases:
        if allows(asked, release) and not glibc_problem(name, release, machine):
            return release
    return None


def to_add(name: str, combination: Combination, machine: Machine) -> str | None:
    """The torchvision or torchaudio for that combination on their system. None if none is known to install there."""
    installed = combination.sample.cell.installed
    torch = public(installed.get(TORCH, ""))
    there = packages_on(combination, machine.system or LINUX)
    if there is None:
        there = installed
    if name in installed or name in there:
        release = there.get(name)
    elif lacks_wheel(name, torch, installed.get("python"), machine):
        release = None
    else:
        release = by_number(name, torch)
    if release is None or glibc_problem(name, release, machine):
        return None
    return release


def lacks_wheel(name: str, torch: str, python: str | None, machine: Machine) -> bool:
    """Whether the torchvision or torchaudio for that torch has none for that Python. What they have needs no wheel."""
    if name not in RELEASED_WITH_TORCH or python is None:
        return False
    first = _FIRST_TORCH_WITH_COMPANIONS.get(series(python))
    if first is None or version_key(torch) >= version_key(first):
        return False
    is_their_python = same("python", machine.python or "", python)
    is_their_release = public(machine.packages.get(name, "")) == by_number(name, public(torch))
    return not (is_their_python and is_their_release)


def allows(asked: str | None, release: str) -> bool:
    """`asked` is a release, a series or a range, if anything."""
    if not asked:
        return True
    if asked[0].isdigit():
        return covers(public(asked), release)
    return SpecifierSet(asked).contains(release, prereleases=True)


def by_number(name: str, torch: str) -> str | None:
    """Upstream numbered torchvision and torchaudio after torch, until one release could serve all later torches."""
    version = parse(torch)
    if version is None or len(version.release) != 3 or version.is_prerelease or version.release < (1, 8):
        return None
    if (name, torch) in _OUT_OF_STEP:
        return _OUT_OF_STEP[name, torch]
    major, minor, patch = version.release
    if name == TORCHVISION and major in _TORCHVISION_LEAD:
        numbered = f"0.{minor + _TORCHVISION_LEAD[major]}.{patch}"
        return min(numbered, LATEST[name], key=version_key)
    if name == TORCHAUDIO and major == 1:
        return f"0.{minor}.{patch}"
    if name == TORCHAUDIO:
        for release in (LATEST[name], _BEFORE_THE_LATEST[name]):
            if _serves_later_torches(name, release, torch):
                return release
        return torch
    return None


def is_made_for(name: str, release: str, torch: str) -> bool:
    """By their numbers. The two builds must still agree on CUDA."""
    return by_number(name, torch) == release or _serves_later_torches(name, release, torch)


def on_index_of(name: str, release: str, build: Build | None) -> str:
    """That release, or the one that stands in for it where that build's index is not known to have it."""
    if build is None or build.is_default or not _is_missing_from_the_index(name, release, build):
        return release
    index_ended_before_it = version_key(build.torch) < version_key(_TORCH_OF_THE_LATEST)
    return _BEFORE_THE_LATEST[name] if index_ended_before_it else release


def with_label(name: str, release: str, build: Build | None) -> str:
    """As that build's index names it, such as 0.23.0+cu128."""
    if build is None or build.is_default or name not in TORCH_FAMILY or not is_release(release):
        return release
    release = on_index_of(name, release, build)
    if name != TORCH and build.system == LINUX_ARM.name:  # only torch's own wheels have one there
        return release
    if _is_missing_from_the_index(name, release, build):  # the index came after it
        return release
    return f"{public(release)}+{build.index}"


def _serves_later_torches(name: str, release: str, torch: str) -> bool:
    oldest = _OLDEST_TORCH_SERVED.get((name, release))
    return oldest is not None and version_key(torch) >= version_key(oldest)


def _is_missing_from_the_index(name: str, release: str, build: Build) -> bool:
    if release != LATEST.get(name):
        return False
    return published().build(f"{_TORCH_OF_THE_LATEST}+{build.index}", build.system) is None


def _installed_beside(name: str, torch: str, machine: Machine, index: Index) -> list[str]:
    """The releases of that package, best first."""
    ranked = []
    for combination in index.combinations.values():
        cell = combination.sample.cell
        if public(cell.installed.get(TORCH, "")) != torch or against_metadata(cell) or source_builds(cell):
            continue
        packages = packages_on(combination, machine.system or LINUX)
        if packages is None:
            packages = cell.installed
        release = packages.get(name)
        if release is None:
            continue
        verdict = combination.on(machine.target or CPU).verdict
        has_their_python = bool(machine.python and same("python", machine.python, cell.installed.get("python", "")))
        # Some cells mismatch them on purpose, and only the CPU's verdict shows that.
        is_in_step = is_made_for(name, public(release), torch)
        merit = is_in_step, verdict != "broken", has_their_python, verdict in USABLE, version_key(release)
        ranked.append((merit, public(release)))
    ranked.sort(reverse=True)
    return [release for _, release in ranked]
