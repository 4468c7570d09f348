"""The Pythons and the releases of torch that a project allows."""

from dataclasses import dataclass

from packaging.requirements import Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchfarm.facts.locks import applies_to
from torchfarm.facts.stack import NUMPY, TORCH
from torchfarm.farm.init.declared import Declared
from torchfarm.farm.init.needs import Needs
from torchfarm.farm.matrix.values import LATE_PATCH, LATER_PYTHONS, PYTHONS, series_of
from torchfarm.support.errors import BadInput

# More packages have wheels for it than for any other.
USUAL_PYTHON = Version("3.12")
USUAL_OLDEST_TORCH = Version("2.5")
_PATCHES_OF_A_PYTHON = range(30)
_MINORS_OF_NUMPY_1 = range(16, 27)


@dataclass(frozen=True)
class Allowed:
    pythons: list[Version]
    """The allowed Pythons that a cell can have, the nearest to the usual one first."""
    torch: SpecifierSet
    numpy: SpecifierSet

    @property
    def torch_floor(self) -> Version | None:
        floors = [clause.version for clause in self.torch if clause.operator in (">=", ">", "~=", "==")]
        return max((Version(floor.removesuffix(".*")) for floor in floors), default=None)

    @property
    def is_torch_capped(self) -> bool:
        return any(clause.operator not in (">=", ">", "!=") for clause in self.torch)

    @property
    def is_torch_pinned(self) -> bool:
        return any(clause.operator in ("==", "===") and "*" not in clause.version for clause in self.torch)

    @property
    def has_numpy_1(self) -> bool:
        return any(allows_late_patches(self.numpy, Version(f"1.{minor}")) for minor in _MINORS_OF_NUMPY_1)


def allowed_by(declared: Declared, needs: Needs) -> Allowed:
    pythons = _pythons(declared.python)
    python = pythons[0] if pythons else USUAL_PYTHON
    requirements = [*needs.requirements, *needs.constraints]
    torch = _bounds(TORCH, requirements, python)
    if not torch and TORCH in declared.extras:  # where torch is one backend among several
        torch = _bounds(TORCH, declared.expanded(declared.extras[TORCH]), python)
    numpy = _bounds(NUMPY, requirements, python)
    return Allowed(pythons, torch, numpy)


def allows_late_patches(bounds: SpecifierSet, version: Version) -> bool:
    """Whether the bounds are open at the top of the version's series."""
    return f"{series_of(version)}.{LATE_PATCH}" in bounds


def _pythons(requires: str) -> list[Version]:
    try:
        bounds = SpecifierSet(requires)
    except InvalidSpecifier:
        raise BadInput(f"the project requires Python '{requires}', which is not a version range. Mend it.") from None
    whole = [python for python in PYTHONS if allows_late_patches(bounds, python)]
    partly = [python for python in PYTHONS if _allows_some_patch(bounds, python)]
    later = [python for python in LATER_PYTHONS if allows_late_patches(bounds, python)]
    pythons = whole or partly or later[:1]
    return sorted(pythons, key=lambda python: abs(python.minor - USUAL_PYTHON.minor))


def _allows_some_patch(bounds: SpecifierSet, python: Version) -> bool:
    return any(f"{python}.{patch}" in bounds for patch in _PATCHES_OF_A_PYTHON)


def _bounds(name: str, requirements: list[Requirement], python: Version) -> SpecifierSet:
    bounds = SpecifierSet()
    for requirement in requirements:
        if applies_to(requirement, str(python)) and canonicalize_name(requirement.name) == name:
            bounds &= requirement.specifier
    return bounds
