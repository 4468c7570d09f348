"""Which packages the table is laid out by, and the order of their versions."""

from dataclasses import dataclass

from packaging.version import InvalidVersion, Version

from torchfarm.report.rows import ABSENT, Row

_STACK = ("torch", "xformers", "triton")


@dataclass(frozen=True)
class Axes:
    packages: list[str]
    """Every package that tells cells apart, Python aside. The first runs down the grid and the second across."""

    @property
    def down(self) -> str:
        return self.packages[0] if self.packages else "python"

    def heading(self, row: Row) -> str:
        """The line of the grid that a cell is in."""
        version = row.version(self.down)
        return series(version) if self.down in ("torch", "python") else version

    def is_special(self, row: Row) -> bool:
        """Forced, or with a pin beyond the grid's two packages: not what installing those two would give."""
        return row.cell.force or any(row.cell.requested.get(name, "auto") != "auto" for name in self.packages[2:])


def axes_of(rows: list[Row]) -> Axes:
    requested = dict.fromkeys(name for row in rows for name in row.cell.requested if name != "python")
    stack = [name for name in _STACK if name in requested or any(name in row.cell.installed for row in rows)]
    others = [name for name in requested if name not in stack]
    variety = {name: len({row.version(name) for row in rows}) for name in [*stack, *others]}
    if "torch" in requested and "xformers" in requested:
        return Axes([*stack, *others])
    # In someone's own matrix, what they vary matters more than what happens to be installed.
    return Axes(sorted(variety, key=lambda name: (name not in requested, variety[name] == 1)))


def series(version: str) -> str:
    return ".".join(version.split(".")[:2])


def version_key(version: str) -> tuple[int, Version, str]:
    """Absent first, then releases from old to new, then words such as `latest`."""
    try:
        return 1, Version(version), version
    except InvalidVersion:
        return 0 if version in (ABSENT, "") else 2, Version("0"), version
