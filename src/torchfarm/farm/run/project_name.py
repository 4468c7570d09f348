"""The name under which a report speaks of the user's project."""

from collections.abc import Sequence
from pathlib import Path

from torchfarm.facts.locks import Lock
from torchfarm.farm.matrix.records import Matrix
from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.support import bundled


def has_own_suites(matrix: Matrix) -> bool:
    return not all(folder.is_relative_to(bundled.SUITES) for folder in matrix.suites)


def project_name(matrix: Matrix, locks: Sequence[Lock]) -> tuple[str | None, bool]:
    """Returns the project's name, or None if only built-in suites run, and whether that is more than a guess."""
    if not has_own_suites(matrix):
        return None, True
    declared = _declared_name(matrix.folder)
    return declared or _built_name(locks) or matrix.folder.name, bool(declared or locks)


def _declared_name(folder: Path) -> str | None:
    settings = project_settings(folder)
    for table in (settings.get("project"), settings.get("tool", {}).get("poetry")):
        if isinstance(table, dict) and isinstance(table.get("name"), str):
            return str(table["name"])
    return None


def _built_name(locks: Sequence[Lock]) -> str | None:
    """Finds the project's name in the locks, since a setup.py tells it only to a build."""
    local = {pin.path: pin.name for lock in locks for pin in lock.pins if pin.path}
    return local.popitem()[1] if len(local) == 1 else local.get(".")
