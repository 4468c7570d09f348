"""Why a cell did not run, as a record. The sentence beside it is for people, and no code reads it."""

from datetime import date
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel

from torchfarm.facts.systems import SYSTEMS

Stage = Literal["resolve", "install", "test"]


class Kind(StrEnum):
    NOT_ON_INDEX = "not-on-index"
    NO_RELEASE = "no-release"
    NOT_YET_RELEASED = "not-yet-released"
    NO_WHEEL = "no-wheel"
    CONFLICT = "conflict"
    BUILD_FAILED = "build-failed"
    INSTALL_FAILED = "install-failed"
    SHADOWED = "shadowed"
    FARM_ERROR = "farm-error"
    UNKNOWN = "unknown"


class Reason(BaseModel, extra="allow"):
    stage: Stage = "resolve"
    kind: str
    """A `Kind`, or one that a later release added."""
    package: str | None = None
    version: str | None = None
    python: str | None = None
    as_of: date | None = None
    needs: str | None = None
    """In a conflict, the requirement of `package` that cannot be met."""
    system: str | None = None
    """The system that lacks a wheel, unless that is Linux. Without `python`, it lacks one for every Python."""

    @property
    def brief(self) -> str:
        """The reason in a few words, or an empty string where only the installer's message can tell."""
        release = " ".join(filter(None, [self.package, self.version]))
        match self.kind:
            case Kind.NOT_ON_INDEX:
                return f"{self.package} is not on the package index"
            case Kind.NO_RELEASE:
                return f"{self.package} has no release {self.version or 'that fits'}"
            case Kind.NOT_YET_RELEASED:
                return f"{release} was not yet released on {self.as_of}"
            case Kind.NO_WHEEL if self.system:
                title = SYSTEMS[self.system].title if self.system in SYSTEMS else self.system
                python = f" with Python {self.python}" if self.python else ""
                return f"{release} has no wheel for {title}{python}"
            case Kind.NO_WHEEL:
                return f"{release} has no wheel for Python {self.python}"
            case Kind.CONFLICT if self.needs:
                return f"{release} needs {self.needs}"
            case Kind.BUILD_FAILED if release:
                return f"{release} fails to build"
        return ""
