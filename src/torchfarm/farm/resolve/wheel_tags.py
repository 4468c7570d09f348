"""Which wheels a Python on a system accepts."""

from functools import cache

from packaging import tags
from packaging.version import Version

from torchfarm.facts.systems import GLIBC_MINOR, LINUX, LINUX_ARM, MACOS, MACOS_RELEASE, WINDOWS, System
from torchfarm.support.system import IS_LINUX

_of_cells: System | None = None


def system_of_cells() -> System | None:
    """Returns the system that cells are resolved for, or None for this machine's own."""
    return _of_cells


def resolve_for_linux() -> None:
    """Has cells resolved for Linux, whatever system this is. Call it before any resolving."""
    global _of_cells
    _of_cells = None if IS_LINUX else LINUX


@cache
def platforms(system: System | None = None) -> tuple[str, ...]:
    system = system or system_of_cells()
    if system is None:
        return tuple(tags.platform_tags())
    if system == WINDOWS:
        return ("win_amd64",)
    if system == MACOS:
        return tuple(tags.mac_platforms((MACOS_RELEASE, 0), "arm64"))
    names = [f"manylinux_2_{minor}" for minor in range(5, GLIBC_MINOR + 1)]
    names += ["manylinux1", "manylinux2010", "manylinux2014", "linux"]
    processor = "aarch64" if system == LINUX_ARM else "x86_64"
    return tuple(f"{name}_{processor}" for name in names)


@cache
def accepted_tags(python: str, system: System | None = None) -> frozenset[tags.Tag]:
    version = Version(python).release[:2]
    interpreter = f"cp{version[0]}{version[1]}"
    compiled = tags.cpython_tags(version, [interpreter], platforms(system))
    plain = tags.compatible_tags(version, interpreter, platforms(system))
    return frozenset([*compiled, *plain])
