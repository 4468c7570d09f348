"""All that decides an environment. Each attempt makes a changed copy, so that a step is undone by dropping it."""

import datetime
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from torchfarm.advice.planner.releases import without_label
from torchfarm.facts.contents.builds import Build


@dataclass(frozen=True)
class Choice:
    """A range that takes the place of whatever the repository or another package asks for."""

    allowed: str
    reason: str


@dataclass(frozen=True)
class Recipe:
    date: datetime.date
    """The day whose releases to take for whatever nothing pins."""
    requirements: Mapping[str, Requirement]
    """What the repository declares, and what it imports without declaring."""
    limits: tuple[Requirement, ...] = ()
    """The repository's constraints, which ask for no package."""
    python: str = ""
    why_this_python: str = "The chosen releases have no wheels for that."
    """The reason to give if the repository asks for another Python."""
    build: Build | None = None
    choices: Mapping[str, Choice] = field(default_factory=dict)
    later: Mapping[str, datetime.date | None] = field(default_factory=dict)
    """Packages that may come from a later day, or with None from any."""
    wheels_only: frozenset[str] = frozenset()
    built_last: Mapping[str, Requirement] = field(default_factory=dict)
    """Extensions, which are compiled against the installed torch."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The packages that are left out, each with why, and what that costs."""
    anyattn: frozenset[str] | None = None
    """The options with which to turn anyattn on, or None to do without it."""
    builds_itself: bool = False
    """Whether the repository's build writes modules that its code imports, such as version.py."""
    indexes: tuple[str, ...] = ()
    find_links: tuple[str, ...] = ()

    @property
    def ranges(self) -> dict[str, SpecifierSet]:
        """Gives the repository's own range for each package from an index, without a build's label."""
        return {name: without_label(each.specifier) for name, each in self.requirements.items() if not each.url}

    def adding(self, requirement: Requirement) -> "Recipe":
        return replace(self, requirements={requirement.name: requirement, **self.requirements})

    def choosing(self, package: str, allowed: str, reason: str) -> "Recipe":
        """Returns the recipe with a range chosen for a package. An exact version may be of any day."""
        later = {**self.later, package: None} if allowed.startswith("==") else self.later
        return replace(self, choices={**self.choices, package: Choice(allowed, reason)}, later=later)

    def leaving_out(self, package: str, why: str) -> "Recipe":
        return replace(
            self,
            requirements={name: each for name, each in self.requirements.items() if name != package},
            choices={name: each for name, each in self.choices.items() if name != package},
            built_last={name: each for name, each in self.built_last.items() if name != package},
            left_out={**self.left_out, package: why},
        )

    def building_last(self, requirement: Requirement) -> "Recipe":
        rest = {name: each for name, each in self.requirements.items() if name != requirement.name}
        return replace(self, requirements=rest, built_last={**self.built_last, requirement.name: requirement})

    def with_anyattn(self, *options: str) -> "Recipe":
        return replace(self, anyattn=(self.anyattn or frozenset()).union(options))
