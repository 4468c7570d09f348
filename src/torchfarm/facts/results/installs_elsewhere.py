"""Whether a combination installs on another system. That is known by resolving alone, so it is never a pass."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

from torchfarm.facts.locks import SystemLock
from torchfarm.facts.reason import Reason
from torchfarm.facts.results.records import CellResult
from torchfarm.facts.results.targets import Method
from torchfarm.facts.systems import OTHER_SYSTEMS, System

Installability = Literal["installs", "installs-in-part", "does-not-install", "not-resolved"]

NOT_ASKED = "It was not resolved for this system."


@dataclass(frozen=True)
class SystemAnswer:
    system: System
    state: Installability
    packages: dict[str, str] = field(default_factory=dict)
    """The versions of all that the combination gets there."""
    left_out: list[Reason] = field(default_factory=list)
    reason: str = ""
    """Why something is left out, why it does not install, or why that is not known."""
    why: Reason | None = None

    @property
    def method(self) -> Method | None:
        if self.state == "not-resolved":
            return None
        return "resolved"

    @property
    def installs(self) -> bool:
        """Whether the combination installs there, wholly or in part."""
        return self.state in ("installs", "installs-in-part")

    @property
    def lacking(self) -> list[str]:
        return [why.package for why in self.left_out if why.package]

    @property
    def label(self) -> str:
        if self.state == "installs":
            return "installs, not run"
        if self.state == "installs-in-part":
            return f"installs without {' and '.join(self.lacking)}, not run"
        return self.state.replace("-", " ")


def systems_of(cells: Iterable[CellResult]) -> list[System]:
    """Lists the other systems for which any of the cells was resolved, in order."""
    named = {name for cell in cells for name in cell.systems}
    return [system for system in OTHER_SYSTEMS.values() if system.name in named]


def on_system(entries: Iterable[CellResult], system: System) -> SystemAnswer:
    """Returns how one combination's entries resolve for a system. The newest finding stands, whatever Linux did."""

    def strength(cell: CellResult) -> tuple[bool, datetime]:
        return cell.systems[system.name].status != "error", cell.recency

    asked = [cell for cell in entries if system.name in cell.systems]
    if not asked:
        return SystemAnswer(system, "not-resolved", reason=NOT_ASKED)
    cell = max(asked, key=strength)
    found = cell.systems[system.name]
    if found.status == "error":
        return SystemAnswer(system, "not-resolved", reason=f"The farm's own trouble: {found.reason}", why=found.why)
    if found.status == "refused":
        return SystemAnswer(system, "does-not-install", reason=found.reason or "", why=found.why)
    packages = found.packages(_on_linux(cell))
    if not found.left_out:
        return SystemAnswer(system, "installs", packages)
    reason = "; ".join(why.brief for why in found.left_out)
    return SystemAnswer(system, "installs-in-part", packages, found.left_out, reason)


def with_earlier_systems(newer: CellResult, older: CellResult) -> CellResult:
    """Carries an older entry's resolutions for other systems into a newer one with the same versions.

    They fill in where the newer run had an error or did not ask.
    """
    if not older.systems or _on_linux(newer) != _on_linux(older):
        return newer
    systems: dict[str, SystemLock] = dict(older.systems)
    for name, found in newer.systems.items():
        if found.status != "error" or name not in systems:
            systems[name] = found
    return newer.model_copy(update={"systems": systems})


def _on_linux(cell: CellResult) -> dict[str, str]:
    if cell.lock:
        return cell.lock.versions
    return {name: version for name, version in cell.installed.items() if name != "python"}
