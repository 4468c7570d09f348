"""What an environment has to satisfy. Readers and rules emit these, and the planner alone meets them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Self

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from torchfarm.facts.stack import is_triton

Ranges = Mapping[str, SpecifierSet]
"""Version ranges by a package's normalised name. Python counts as a package."""

ANY = SpecifierSet()
PYTHON = "python"
ANYATTN = "anyattn"


@dataclass(frozen=True)
class Constraints:
    required: Ranges = field(default_factory=dict)
    """The packages to install, each within its range."""
    wished: Ranges = field(default_factory=dict)
    """The packages to install, each within its range unless something else forbids that."""
    extras: Mapping[str, frozenset[str]] = field(default_factory=dict)
    absent: frozenset[str] = frozenset()
    reinstalled: frozenset[str] = frozenset()
    """The packages whose installed files are wrong, whether or not their release is."""
    checked: frozenset[str] = frozenset()
    """The packages whose requirements must hold. A conflict between two other, unchanged packages is left alone."""
    free_of: frozenset[str] = frozenset()
    """The suites whose failure must have been seen not to happen, or to be avoided by anyattn."""
    targets: frozenset[str] = frozenset()
    """The targets on which those failures must be absent, if the machine's GPU is not known."""
    build: str | None = None
    """The build of torch to take wherever it suits the machine, such as cu118."""
    uses_gpu: bool = False
    """Whether torch's build must have code for the GPU, and run with the driver."""
    compiles_for_gpu: bool = False
    """Whether the build's CUDA compiler must know the GPU too."""
    uses_triton: bool = False
    """Whether to avoid a triton that was seen to fail on the GPU, unless none is known to work there."""
    verified: bool = False
    """Whether the stack must have been seen to work on the target, and all catalogued libraries' needs be met."""
    anyattn: frozenset[str] | None = None
    """The options with which to turn anyattn on, or None to do without it."""
    links: Mapping[str, str] = field(default_factory=dict)
    """Packages to install from their makers' repositories, since no index has them."""
    find_links: frozenset[str] = frozenset()
    assumed: Mapping[str, str] = field(default_factory=dict)
    """Versions to stay near, where the machine's own are not known."""
    as_of: date | None = None
    """The day whose releases to take for whatever nothing pins."""

    def __and__(self, other: Self) -> "Constraints":
        options = [each for each in (self.anyattn, other.anyattn) if each is not None]
        return Constraints(
            required=_intersection(self.required, other.required),
            wished=_intersection(self.wished, other.wished),
            extras={**self.extras, **other.extras},
            absent=self.absent | other.absent,
            reinstalled=self.reinstalled | other.reinstalled,
            checked=self.checked | other.checked,
            free_of=self.free_of | other.free_of,
            targets=self.targets | other.targets,
            build=other.build or self.build,
            uses_gpu=self.uses_gpu or other.uses_gpu,
            compiles_for_gpu=self.compiles_for_gpu or other.compiles_for_gpu,
            uses_triton=self.uses_triton or other.uses_triton,
            verified=self.verified or other.verified,
            anyattn=frozenset().union(*options) if options else None,
            links={**self.links, **other.links},
            find_links=self.find_links | other.find_links,
            assumed={**self.assumed, **other.assumed},
            as_of=self.as_of or other.as_of,
        )

    def asks_for(self, package: str) -> bool:
        return package not in self.absent and (package in self.required or package in self.wished)


RECOMMENDED = Constraints(verified=True, uses_triton=True)
"""What holds for an environment that is recommended for any use."""


def require(package: str, allowed: str | SpecifierSet = "") -> Constraints:
    name = canonicalize_name(package)
    return Constraints(required={name: SpecifierSet(str(allowed))}, uses_triton=is_triton(name))


def reinstall(package: str) -> Constraints:
    return require(package) & Constraints(reinstalled=frozenset([package]), checked=frozenset([package]))


def with_anyattn(*options: str) -> Constraints:
    return Constraints(anyattn=frozenset(options))


def parse_cure(text: str, suite: str) -> Constraints:
    """Reads one of a suite's or a rule's `cures`, such as "torch>=2.6" or "anyattn --fix-torch"."""
    cure = Constraints()
    for word in text.split():
        action, _, package = word.partition(":")
        if word == ANYATTN:
            cure &= with_anyattn()
        elif word.startswith("--"):
            cure &= with_anyattn(word)
        elif word == "measured":
            cure &= Constraints(free_of=frozenset([suite]))
        elif action == "remove":
            cure &= Constraints(absent=frozenset([package]))
        elif action == "reinstall":
            cure &= reinstall(package)
        else:
            cure &= _requirement(word)
    return cure


def _requirement(text: str) -> Constraints:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(f"'{text}' is not a package with a range") from None
    if requirement.url or requirement.marker:
        raise ValueError(f"'{text}' has more than a package and a range")
    return require(requirement.name, requirement.specifier)


def _intersection(one: Ranges, other: Ranges) -> Ranges:
    return {name: one.get(name, ANY) & other.get(name, ANY) for name in (*one, *other)}
