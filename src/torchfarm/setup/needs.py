"""What a repository needs, by its declarations and by its source. None of its code runs."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchfarm.advice.constraints import PYTHON
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.releases import allows, markers_for
from torchfarm.advice.repository.survey import Import, Repository
from torchfarm.advice.rules.modules import STAND_INS
from torchfarm.advice.sources import Sources
from torchfarm.facts.modules import distribution_of
from torchfarm.facts.packages import extensions, successor
from torchfarm.facts.stack import OF_TORCHS_BUILD, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX
from torchfarm.setup.recipe import Recipe
from torchfarm.support.grouping import grouped

NOT_IMPORTED = "The code does not import it."
_OF_THE_INSTALLER = ("pip", "wheel")


@dataclass(frozen=True)
class Needs:
    recipe: Recipe
    python: SpecifierSet
    imports: tuple[Import, ...]
    """The imports that the command cannot do without, or with no command those of the repository's library."""
    other_imports: tuple[Import, ...]
    """The imports of the code that the command does not reach."""
    optional_attention: tuple[str, ...]
    """xformers and flash-attn, where the code goes on without them. Much of it fails later, at the call."""
    build: str | None
    has_extensions: bool = False
    """Whether the repository has C++ or CUDA of its own."""
    unread: tuple[str, ...] = ()
    """The lines and files that were passed over, each with why."""

    @property
    def uses_triton(self) -> bool:
        """Tells whether the code cannot do without triton or torch.compile. A frozen list names triton either way."""
        paths = (f"{each.module}.{name}." for each in self.imports for name in each.names or [""])
        return any(path.startswith((f"{TRITON}.", f"{TORCH}.compile.")) for path in paths)

    def allows_python(self, series: str) -> bool:
        """Tells whether the repository allows a series of Python. A pin of one patch stands for its series."""
        is_pinned_to_it = any(each.operator == "==" and each.version.startswith(f"{series}.") for each in self.python)
        return is_pinned_to_it or any(allows(self.python, f"{series}.{patch}") for patch in (0, 99))


def needs_of(
    repository: Repository, command: Sequence[str], day: datetime.date, machine: Machine, python: str, sources: Sources
) -> Needs:
    """Works out what a repository needs, with its markers evaluated for `python`."""
    declared = repository.declared
    wanted = declared.on(markers_for((machine.system or LINUX).name, python))
    pythons = wanted.pop(PYTHON).requirement.specifier if PYTHON in wanted else SpecifierSet()
    imports = repository.reached_from(command) or repository.imports
    needed = tuple(each for each in imports if not each.is_optional)
    requirements = {
        name: each.requirement
        for name, each in wanted.items()
        if name not in (repository.name, *_OF_THE_INSTALLER) and not name.startswith(OF_TORCHS_BUILD)
    }
    limits = tuple(each.requirement for each in declared.constraints if each.requirement.name != PYTHON)
    recipe = Recipe(day, requirements, limits, indexes=declared.indexes, find_links=declared.find_links)
    for package in dict.fromkeys(filter(None, (package_for(each.module, sources) for each in needed))):
        if not any(_is_a_variant(package, name) for name in requirements):
            recipe = recipe.adding(Requirement(package))
    reached = set(needed)
    users_of = grouped((*needed, *repository.imports), lambda each: package_for(each.module, sources))
    for name in list(recipe.requirements):
        users = users_of.get(name, [])
        recipe = _with_special_handling(recipe, name, users, not reached.isdisjoint(users), sources)
    others = tuple(each for each in repository.imports if not each.is_optional and each not in reached)
    optional = {package_for(each.module, sources) for each in imports if each.is_optional}
    attention = tuple(name for name in STAND_INS if name in optional and name not in recipe.requirements)
    return Needs(
        recipe, pythons, needed, others, attention, declared.build, bool(repository.compiled_projects), declared.unread
    )


def package_for(module: str, sources: Sources) -> str | None:
    """Names the package for an import, where one is well known. Any other name may be a stranger's on an index."""
    top = module.partition(".")[0]
    if (by_name := canonicalize_name(top)) in extensions():
        return by_name
    return distribution_of(module) or next(iter(sources.catalog.packages_importing_as(top)), None)


def cost_of_leaving_out(users: Sequence[Import]) -> str:
    needing = [each for each in users if not each.is_optional]
    if needing:
        return f"{needing[0].place} cannot be imported without it."
    return f"The code treats it as optional, as in {users[0].place}." if users else NOT_IMPORTED


def _is_a_variant(package: str, declared: str) -> bool:
    """Tells whether a declared package is a variant of another, as opencv-python-headless is of opencv-python."""
    words, its_words = package.split("-"), declared.split("-")
    return words[0] == its_words[0] and set(words) <= set(its_words) and package not in extensions()


def _with_special_handling(
    recipe: Recipe, name: str, users: Sequence[Import], is_needed: bool, sources: Sources
) -> Recipe:
    """Handles a package that `pip install NAME` would get wrong."""
    requirement = recipe.requirements[name]
    renamed, known = successor(name), extensions().get(name)
    cost = cost_of_leaving_out(users)
    if renamed and renamed.why == "name":
        correct = Requirement(f"{renamed.package}{requirement.specifier if renamed.package == TORCH else ''}")
        return recipe.leaving_out(name, f"It is published as {renamed.package}, which is installed.").adding(correct)
    if known is None or known.kind in ("torch", "kernels") or known.pins_torch or name == XFORMERS:
        return recipe
    if name in STAND_INS:
        options = STAND_INS[name].anyattn or ()
        return recipe.leaving_out(name, "It has to be compiled for each torch. anyattn stands in.").with_anyattn(
            *options
        )
    is_a_strangers = not known.on_index and not requirement.url
    if is_a_strangers and not is_needed and (known.kind != "python" or not users):
        why = f"The index's package of that name is not the one meant, which comes from {known.repository}."
        return recipe.leaving_out(name, f"{why} {cost}")
    if is_a_strangers:
        requirement = Requirement(f"{name} @ git+{known.repository}")
    in_time = (
        [each for each in sources.catalog.releases(name) if each.date and each.date <= recipe.date]
        if not requirement.url
        else []
    )
    if known.kind == "python" or (in_time and in_time[-1].wheels):
        return replace(recipe, requirements={**recipe.requirements, name: requirement})
    if not is_needed:
        return recipe.leaving_out(name, f"It has to be compiled for each torch. {cost}")
    return recipe.building_last(requirement)
