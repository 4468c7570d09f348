"""Has the planner choose the stack for a repository, and writes its plans into the recipe."""

import datetime
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchfarm.advice.constraints import ANY, PYTHON, Constraints, require
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.command import labelled
from torchfarm.advice.planner.obstacles import obstacle
from torchfarm.advice.planner.packages import follows_torch
from torchfarm.advice.planner.planner import Plan, cheapest, plans
from torchfarm.advice.planner.releases import exact_version, releases_for
from torchfarm.advice.planner.stacks import AMPLE_SHARE
from torchfarm.advice.repository.survey import Import
from torchfarm.advice.rules.checkup import check_build, check_packages
from torchfarm.advice.rules.ranges import is_in, presence_of, spans, supplied_by_anyattn
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.builds import index_url
from torchfarm.facts.libraries.features import Module, Name
from torchfarm.facts.libraries.releases import Platform
from torchfarm.facts.results.version_order import public, version_key
from torchfarm.facts.stack import TORCH, TORCH_FAMILY, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX
from torchfarm.setup.locking import Lock
from torchfarm.setup.needs import NOT_IMPORTED, Needs, package_for
from torchfarm.setup.recipe import Recipe
from torchfarm.support.errors import TorchfarmError

_OLDEST_PYTHON = "3.8"
_PYTHON_IS_COMMON_AFTER = datetime.timedelta(days=365)


class NoPlan(TorchfarmError):
    exit_code = 1


def pythons_of_the_time(day: datetime.date, machine: Machine, sources: Sources) -> list[str]:
    """Lists every series, from the newest that compiled libraries had served for a year, to the least likely."""
    catalog, system = sources.catalog, (machine.system or LINUX).name
    earlier = day - _PYTHON_IS_COMMON_AFTER
    releases = [each for name in catalog.shipped for each in catalog.releases(name)[-1:] if each.is_compiled]
    then = [
        next((r for r in reversed(catalog.releases(each.package)) if r.date and r.date <= earlier), None)
        for each in releases
    ]
    compiled = [release for release in then if release and release.pythons(system)]
    series = sorted(
        (each for each in catalog.pythons(system) if version_key(each) >= version_key(_OLDEST_PYTHON)), key=version_key
    )
    served = [
        each
        for each in series
        if sum(r.has_wheel(Platform(system, each)) for r in compiled) >= AMPLE_SHARE * len(compiled)
    ]
    place = series.index(served[-1]) if served else 0
    return sorted(series, key=lambda each: (series.index(each) > place, abs(series.index(each) - place)))


def planned(needs: Needs, machine: Machine, sources: Sources, can_use: Callable[[str], bool]) -> Recipe:
    """Chooses the Python and the stack. `can_use` tells whether an index of PyTorch's is within reach."""
    recipe = needs.recipe
    pythons = _pythons_in_order(needs, machine, sources)
    if not uses_torch(recipe, sources):
        return replace(recipe, python=pythons[0])
    ranges = {name: allowed for name, allowed in recipe.ranges.items() if _is_of_the_stack(name, sources)}
    pins = {name: _released(name, pin, sources) for name, each in ranges.items() if (pin := exact_version(each))}
    ranges |= {name: SpecifierSet(f"=={pin}") for name, pin in pins.items()}
    build = needs.build if needs.build and can_use(index_url(needs.build)) else None
    machine = replace(machine, packages=pins, build=build if TORCH in pins else None)
    constraints = Constraints(wished={TORCH: ANY, **ranges}, as_of=recipe.date, build=build, verified=True)
    constraints &= Constraints(uses_triton=needs.uses_triton)
    without_xformers = constraints & Constraints(absent=frozenset([XFORMERS]))

    def usable(constraints: Constraints, python: str | None = None) -> Iterator[Plan]:
        on_it = replace(machine, packages={**pins, PYTHON: python} if python else pins)
        for plan in plans(on_it, constraints, sources):
            if not plan.build or not plan.build.index_url or can_use(plan.build.index_url):
                yield plan

    # No Python and no xformers is worth another torch.
    first = next(usable(without_xformers), None)
    if first is None:
        raise NoPlan(obstacle(machine, constraints, sources) or f"no torch is known to work on {machine.description}.")
    # The planner gives up on pins after some stacks, and may not have come to those of the repository's Python.
    if first.overridden:
        first = min(first, next(usable(without_xformers, pythons[0]), first), key=lambda each: len(each.overridden))
    torch = first.versions[TORCH]
    near = Constraints(assumed={TORCH: torch})
    for python in pythons:
        for each in (constraints, without_xformers) if XFORMERS in ranges else (without_xformers,):
            plan = next(usable(each & near, python), None)
            # anyattn alone is better than anyattn beside an xformers that fails.
            if plan and (plan.stack.python, plan.versions[TORCH]) == (python, torch) and not plan.stack.needs_anyattn:
                return _first_recipe(plan, needs, machine, sources)
    return _first_recipe(first, needs, machine, sources)


def mended_by_the_catalog(needs: Needs, lock: Lock, machine: Machine, sources: Sources) -> Recipe:
    """Moves a library that lacks what the source takes from it, or what another takes without saying so."""
    recipe = lock.recipe
    versions = {name: public(version) for name, version in lock.versions.items()}
    machine = replace(machine, packages={**versions, PYTHON: recipe.python}, lists_all=True)
    # What the command does not reach is worth a module from anyattn, and no other release of a library.
    elsewhere = (each for each in _features(needs.other_imports, sources) if supplied_by_anyattn(each[1]))
    for package, path, feature in dict.fromkeys([*_features(needs.imports, sources), *elsewhere]):
        if package not in versions or is_in(versions[package], presence := presence_of(package, feature, sources)):
            continue
        if supplied_by_anyattn(path):
            recipe = recipe.with_anyattn("--fix-torch")
        elif presence.has and is_in(versions[package], presence) is False and not _is_of_the_stack(package, sources):
            cures = [require(package, span) for span in spans(presence)]
            recipe = _with_small_plan(recipe, cheapest(machine, cures, sources), f"The code takes {path} from it.")
    # Reading can be wrong about a conflict, so the repository's own pins stand until a run fails.
    held = {
        name: SpecifierSet(f"=={versions[name]}")
        for name in versions
        if name in recipe.choices or exact_version(recipe.ranges.get(name, ANY))
    }
    for problem in check_packages(machine, sources):
        cures = [cure & Constraints(required=held) for cure in problem.cures]
        recipe = _with_small_plan(recipe, cheapest(machine, cures, sources), f"{problem.knowledge.title}.")
    return recipe


def _released(package: str, pin: str, sources: Sources) -> str:
    """Gives the next release in place of one that was withdrawn, of which the catalog knows nothing."""
    versions = [str(each.version) for each in sources.catalog.releases(package)]
    if any(map(SpecifierSet(f"=={pin}").contains, versions)):
        return pin
    return next((each for each in versions if version_key(each) > version_key(pin)), pin)


def _with_small_plan(recipe: Recipe, plan: Plan | None, reason: str) -> Recipe:
    is_small = plan is not None and not plan.replaces_torch and not plan.is_new_environment
    return with_plan(recipe, plan, reason) if plan and is_small else recipe


def _is_of_the_stack(package: str, sources: Sources) -> bool:
    return package in (TORCH, TRITON) or (follows_torch(package) and sources.catalog.is_shipped(package))


def _pythons_in_order(needs: Needs, machine: Machine, sources: Sources) -> list[str]:
    """Puts first what the repository asks for, then what its pins have wheels for, then those of its time."""
    pins = {name: pin for name, allowed in needs.recipe.ranges.items() if (pin := exact_version(allowed))}

    def doubts(python: str) -> tuple[bool, int]:
        releases = releases_for(machine, python, sources)
        shipped = [name for name in pins if sources.catalog.is_shipped(name)]
        return not needs.allows_python(python), sum(not releases.installs(name, pins[name]) for name in shipped)

    return sorted(pythons_of_the_time(needs.recipe.date, machine, sources), key=doubts)


def uses_torch(recipe: Recipe, sources: Sources) -> bool:
    catalog = sources.catalog
    newest = [
        release for name in recipe.requirements if catalog.is_shipped(name) for release in catalog.releases(name)[-1:]
    ]
    required = {
        each.name
        for release in newest
        for each in (*catalog.requirements(release).declared, *catalog.requirements(release).implied)
    }
    return bool(recipe.built_last or recipe.anyattn is not None) or TORCH in (*recipe.requirements, *required)


def with_plan(recipe: Recipe, plan: Plan, reason: str) -> Recipe:
    """Takes over what a plan changes. `reason` is for the changes that no other package's requirement explains."""
    for name in plan.removed:
        recipe = recipe.leaving_out(name, reason)
    for name, version in plan.versions.items():
        is_of_the_stack = plan.replaces_torch and name in plan.stack.versions
        if name not in plan.solution.moved and not is_of_the_stack:
            continue
        because = plan.solution.moved.get(name)
        is_new = not plan.machine.has(name) and name in plan.constraints.required
        if is_new:
            recipe = recipe.adding(Requirement(name))
        # One that nothing limits is left to uv, which knows what every other package asks of it.
        is_free = not because and not plan.constraints.required.get(name) and not plan.machine.has(name)
        if version and (not is_free or name in TORCH_FAMILY or name in plan.stack.versions or follows_torch(name)):
            recipe = recipe.choosing(name, f"=={labelled(name, plan)}", f"{because}." if because else reason)
    for name, link in plan.constraints.links.items():
        recipe = recipe.adding(Requirement(f"{name} @ {link}"))
    if plan.anyattn is not None:
        recipe = recipe.with_anyattn(*plan.anyattn)
    if plan.is_new_environment or not recipe.python:
        recipe = replace(recipe, python=plan.stack.python or recipe.python)
    if plan.replaces_torch:
        ran = plan.stack.evidence.ran.cell.installed if plan.stack.evidence else {}
        of_its_build = {name: None for name in ran if name.startswith(("nvidia-", "cuda-", TRITON))}
        recipe = replace(recipe, build=plan.build, later={**recipe.later, **of_its_build})
    return replace(recipe, find_links=(*recipe.find_links, *sorted(plan.constraints.find_links)))


def _first_recipe(plan: Plan, needs: Needs, machine: Machine, sources: Sources) -> Recipe:
    recipe = needs.recipe.adding(Requirement(TORCH))
    wished = needs.recipe.requirements
    if XFORMERS in wished and XFORMERS not in plan.stack.versions:
        there = f" on {machine.gpu.title}" if machine.gpu else ""
        why = f"No release is known to work with torch {plan.versions[TORCH]}{there}. anyattn stands in."
        recipe = recipe.leaving_out(XFORMERS, why).with_anyattn()
    faults = check_build(replace(machine, build=machine.build or _default_label(machine, sources)), sources)
    with_triton = ", with its triton," if needs.uses_triton else ""
    reason = (
        f"{faults[0].knowledge.title}.".replace("This build of torch", f"torch {machine.torch}")
        if faults
        else f"It is the nearest that is known to work{with_triton} on {machine.description}."
    )
    # Everything is installed anew, whatever the planner took for present.
    plan = replace(plan, replaces_torch=True, constraints=replace(plan.constraints, absent=frozenset()))
    recipe = with_plan(replace(recipe, python=plan.stack.python or ""), plan, reason)
    follows = f"It has to match torch {plan.versions[TORCH]}."
    imported = {package_for(each.module, sources) for each in needs.imports}
    for name, choice in recipe.choices.items():
        if _is_discontinued(name, plan, machine) and name not in imported:
            recipe = recipe.leaving_out(name, f"No release goes with torch {plan.versions[TORCH]}. {NOT_IMPORTED}")
        elif name != TORCH and follows_torch(name) and plan.versions[TORCH] != machine.torch:
            recipe = recipe.choosing(name, choice.allowed, follows)
    for name in filter(plan.versions.get, (*TORCH_FAMILY, XFORMERS)):
        if name not in recipe.choices:
            recipe = recipe.choosing(name, f"=={labelled(name, plan)}", reason if name == TORCH else follows)
    return recipe


def _is_discontinued(package: str, plan: Plan, pinned: Machine) -> bool:
    """Tells whether a package went back as torch went forward, to a release from before it was tied to one torch."""
    theirs, torch = pinned.release_of(package), pinned.torch
    if not (theirs and torch and follows_torch(package) and package in plan.versions):
        return False
    went_back = version_key(plan.versions[package]) < version_key(theirs)
    return went_back and version_key(plan.versions[TORCH]) > version_key(torch)


def _default_label(machine: Machine, sources: Sources) -> str | None:
    build = sources.contents.build(machine.torch, machine.system.name) if machine.torch and machine.system else None
    return build.label if build else None


def _features(imports: Iterable[Import], sources: Sources) -> Iterator[tuple[str, str, Module | Name]]:
    """Yields what the source takes from each library in the catalog: the package, the dotted path and the feature."""
    for each in imports:
        package = package_for(each.module, sources)
        if package and sources.catalog.is_shipped(package):
            yield package, each.module, Module(each.module)
            for name in (name.partition(".")[0] for name in each.names if name != "*"):
                yield package, f"{each.module}.{name}", Name(each.module, name)
