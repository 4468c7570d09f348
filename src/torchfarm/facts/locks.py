"""A lock: names, versions and hashes, with nothing about the index they came from."""

from collections.abc import Mapping
from typing import Literal

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from pydantic import BaseModel

from torchfarm.facts.reason import Reason
from torchfarm.facts.stack import TORCH
from torchfarm.support.files import digest


class Pin(BaseModel, frozen=True):
    name: str
    version: str
    hashes: tuple[str, ...] = ()
    """sha256 of each file that fits this Python. For a local project, a digest of its wheel's contents."""
    size: int = 0
    """Bytes on disk once unpacked."""
    source: bool = False
    """Whether it is built inside the cell, against the cell's other packages."""
    path: str | None = None
    """A local project or wheel, relative to the matrix file."""
    url: str | None = None
    """A direct link that the user's requirements name, without credentials."""
    build_constraints: tuple[str, ...] = ()
    """The constraints on its build tools, if it does not come as a wheel."""

    @property
    def key(self) -> str:
        return f"{self.name}-{digest(self.version, self.hashes, self.source, self.url, *self.build_constraints)}"

    @property
    def requirement(self) -> str:
        if self.path:
            return f"./{self.path}"
        target = f"{self.name} @ {self.url}" if self.url else f"{self.name}=={self.version}"
        hashes = [f"--hash=sha256:{value}" for value in self.hashes]
        return " ".join([target, *hashes])


class Lock(BaseModel, frozen=True):
    python: str
    pins: tuple[Pin, ...]

    @property
    def digest(self) -> str:
        return digest(self.python, [pin.key for pin in self.pins])

    @property
    def versions(self) -> dict[str, str]:
        return {pin.name: pin.version for pin in self.pins}

    @property
    def build_constraints(self) -> list[str]:
        return sorted({line for pin in self.pins for line in pin.build_constraints})

    @property
    def usable_by_builds(self) -> list[str]:
        """The packages that a source build takes from the cell: torch, and all that its constraints allow."""
        usable = self.versions
        for constraint in map(Requirement, self.build_constraints):
            name = canonicalize_name(constraint.name)
            applies = applies_to(constraint, self.python)
            if applies and name in usable and name != TORCH and usable[name] not in constraint.specifier:
                del usable[name]
        return list(usable)

    def as_requirements(self) -> str:
        """A requirements file, to be installed with --no-deps."""
        lines = [f"# Python {self.python}"]
        lines += [pin.requirement for pin in self.pins]
        return "\n".join(lines) + "\n"


def applies_to(requirement: Requirement, python: str, extra: str = "") -> bool:
    """Tells whether a requirement's marker holds for a cell's Python. A series stands for its newest release."""
    major, minor, patch = [*python.split("."), "99"][:3]
    versions = {"python_version": f"{major}.{minor}", "python_full_version": f"{major}.{minor}.{patch}"}
    return requirement.marker is None or requirement.marker.evaluate(versions | {"extra": extra})


class SystemLock(BaseModel, extra="allow"):
    """What a cell's versions resolve to on another system, as a difference from its Linux lock. Nothing ran there."""

    status: Literal["installs", "refused", "error"]
    """The outcome. `error` is a failure of this machine or the index, and says nothing about the system."""
    without: list[str] = []
    """The packages of the Linux lock that this system does not get, for whatever reason."""
    changed: dict[str, str] = {}
    """The packages that only this system gets, or gets in another version."""
    left_out: list[Reason] = []
    """What the cell asked for and has no wheel there. The rest installs without it."""
    reason: str | None = None
    """Why it is refused or was not resolved, for people."""
    why: Reason | None = None

    def packages(self, on_linux: Mapping[str, str]) -> dict[str, str]:
        if self.status != "installs":
            return {}
        kept = {name: version for name, version in on_linux.items() if name not in self.without}
        return kept | self.changed
