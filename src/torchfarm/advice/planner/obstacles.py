"""Says why no environment meets some constraints, by finding which limit of the machine is in the way."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchfarm.advice.constraints import PYTHON, Constraints
from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.planner.builds import card_newer_than_driver, needed_driver
from torchfarm.advice.planner.compiling import built_on_triton
from torchfarm.advice.planner.planner import Plan, Value, depends_on_unknown_torch, lacks_triton, plan, with_ports
from torchfarm.advice.planner.releases import Limit, Releases, releases_for
from torchfarm.advice.sources import Sources
from torchfarm.facts.packages import port_of
from torchfarm.facts.results.answer import places
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import TORCH, TRITON, XFORMERS, is_triton

FOR_A_JETSON = (
    "Nothing is known of the builds for a Jetson. They come from NVIDIA, one for each JetPack: "
    "https://forums.developer.nvidia.com/t/pytorch-for-jetson/72048."
)


def obstacle(machine: Machine, constraints: Constraints, sources: Sources) -> str | None:
    """Says in a sentence or two which limit of the machine is in the way, or returns None if none is."""
    if depends_on_unknown_torch(with_ports(machine), constraints):
        return "The command depends on your torch. Add the output of `pip freeze`, or give --python EXE."
    if machine.is_jetson:
        return FOR_A_JETSON
    if machine.system is None:
        return f"Nothing was run or resolved for {machine.system_title}, and no other system speaks for it."
    if card := card_newer_than_driver(machine):
        driver = needed_driver(None, machine)
        return f"The {card.title} needs a newer driver than yours: {driver} or later. Update it first."
    if lacks_triton(machine, constraints):
        return f"triton has no wheel for {machine.system_title}."
    if XFORMERS in constraints.required and machine.os == "macos":
        return "xformers has no kernels for a Mac. anyattn can stand in for its attention."
    if machine.knows_driver and (found := plan(replace(machine, driver=None, driver_cuda=None), constraints, sources)):
        driver = needed_driver(found.build, machine)
        return f"That takes a build of torch that needs driver {driver} or later. Update yours first."
    system = f"glibc {machine.glibc}" if machine.glibc else f"macOS {machine.macos}" if machine.macos else None
    if system and (found := plan(replace(machine, glibc=None, macos=None), constraints, sources)):
        wheels = f"torch {found.versions[TORCH]}" if found.replaces_torch else "those releases"
        return f"The wheels of {wheels} need a newer system than your {system}. Use one, or a container."
    if words := failing_triton(machine, constraints, sources):
        return words
    if machine.gpu and TORCH in constraints.required:
        without_gpu = replace(machine, gpu=NO_GPU, other_gpus=())
        if plan(without_gpu, constraints, sources):
            wanted, where = constraints.required[TORCH], f"{machine.gpu.title} on {machine.system_title}"
            return f"No recorded build of torch{wanted} is known to work with the {where}."
    return None


def unsuited_library(machine: Machine, constraints: Constraints, sources: Sources) -> str | None:
    """Names the library that alone is in the way of a plan, and what it asks that the rest cannot give."""
    newest: dict[str, str] = {}
    for name, allowed in {**constraints.wished, **constraints.required}.items():
        if name not in (TORCH, TRITON) and sources.catalog.is_shipped(name):
            newest.update(
                (name, str(each.version)) for each in sources.catalog.releases(name) if each.version in allowed
            )
    releases = releases_for(machine, machine.python, sources)
    # Leaving out a library that is not at fault costs a search of every stack, so the likeliest go first.
    for name in sorted(newest, key=lambda name: _lacking_a_wheel(name, newest[name], releases) is None):
        required, wished = _without(name, constraints.required), _without(name, constraints.wished)
        others = replace(constraints, required=required, wished=wished, uses_triton=False)
        found = plan(replace(machine, packages=_without(name, machine.packages)), others, sources)
        if found and TORCH in found.versions and (words := " ".join(_against(name, newest[name], found))):
            return words
    return None


def _without(name: str, by_name: Mapping[str, Value]) -> dict[str, Value]:
    return {each: value for each, value in by_name.items() if each != name}


def _against(library: str, version: str, beside: Plan) -> Iterator[str]:
    stack, evidence = beside.stack.versions, beside.releases.libraries
    torch = beside.versions[TORCH]
    releases = beside.releases
    if not releases.installs(library, version) and (beside.machine.python or PYTHON in beside.constraints.required):
        yield f"{library} {version} has no wheel for Python {releases.python} on {beside.machine.system_title}."
    elif lacks := _lacking_a_wheel(library, version, releases):
        port = port_of(lacks.package, releases.platform.system)
        yield f"{lacks}, which has no wheel there." + (f" An installer does not take {port} for it." if port else "")
    limits = (each for each in releases.limits(library, version) if each.package in stack)
    if broken := next((each for each in limits if not each.allows(stack[each.package])), None):
        has_passed = evidence.passed(library, version, torch)
        yield f"{broken}, though one small job with it passed on torch {series(torch)}." if has_passed else f"{broken}."
    search = evidence.search(library, torch)
    if search and (none_works := evidence.without_a_release(search)):
        yield none_works


def _lacking_a_wheel(library: str, version: str, releases: Releases) -> Limit | None:
    """Finds a requirement of the release that no wheel meets."""
    declared = (each for each in releases.limits(library, version) if each.is_declared)
    listed = (each for each in declared if releases.catalog.is_shipped(each.package))
    return next((each for each in listed if not releases.newest(each.package, each.allowed, None)), None)


def failing_triton(machine: Machine, constraints: Constraints, sources: Sources) -> str | None:
    """Names the failing triton, if that is all that keeps the machine's GPU from a plan."""
    if not constraints.uses_triton or machine.gpu is None:
        return None
    found = plan(machine, replace(constraints, uses_triton=False), sources)
    evidence = found.stack.evidence if found else None
    if not found or not evidence:
        return None
    results = (evidence.compiling(each, found.triton) for each in (*(card.target for card in machine.cards), CPU))
    failed = next((each for each in results if each.verdict == "broken"), None)
    if failed is None:
        return None
    failure = f"fails on {places([failed.seen_in])} ({failed.brief})"
    if askers := built_on_triton(constraints, sources.catalog):
        libraries = [f" {name} is built on triton." for name in askers if not is_triton(name)]
        return f"triton {found.triton} {failure}.{''.join(libraries)}"
    return (
        f"The triton of torch {found.versions.get(TORCH)} {failure}. "
        "If you use neither triton nor torch.compile, add --keep triton==none."
    )
