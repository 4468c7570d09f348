"""The systems that an answer can be about, and those on which cells run."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from torchfarm.support.errors import suggestion

MACOS_RELEASE = 15
GLIBC_MINOR = 35
"""How new a macOS or a Linux is assumed to be: macOS 15, and the glibc 2.35 of Ubuntu 22.04."""


@dataclass(frozen=True)
class System:
    name: str
    title: str
    uv_platform: str


LINUX = System("linux", "Linux", f"x86_64-manylinux_2_{GLIBC_MINOR}")
WINDOWS = System("windows", "Windows", "x86_64-pc-windows-msvc")
MACOS = System("macos", "macOS on Arm", "aarch64-apple-darwin")
LINUX_ARM = System("linux-arm", "Linux on Arm", f"aarch64-manylinux_2_{GLIBC_MINOR}")

OTHER_SYSTEMS = {system.name: system for system in (WINDOWS, MACOS, LINUX_ARM)}
SYSTEMS = {LINUX.name: LINUX, **OTHER_SYSTEMS}

SystemName = Literal["linux", "windows", "macos"]
"""The systems on which a cell can run."""


class Host(NamedTuple):
    """What a cell ran on, apart from its device. Wine's release is left out, as that of a system is."""

    name: SystemName = "linux"
    is_wine: bool = False

    @property
    def system(self) -> System:
        return SYSTEMS[self.name]

    @property
    def title(self) -> str:
        return f"{self.system.title} under Wine" if self.is_wine else self.system.title

    @property
    def word(self) -> str:
        return "Wine" if self.is_wine else self.system.title.removesuffix(" on Arm")

    @property
    def under(self) -> str:
        """The words after the name of a cell or a device, as in "a CPU under Wine". Linux goes without saying."""
        return "" if self == ON_LINUX else f" under {self.word}"


ON_LINUX = Host()


def systems_named(name: str) -> list[str]:
    """Returns the systems that a name, `all` or `none` stands for. Any other word raises a ValueError."""
    word = name.strip().lower()
    if word == "all":
        return list(OTHER_SYSTEMS)
    if word == "none":
        return []
    if word == LINUX.name:
        raise ValueError(f"every cell is resolved for Linux, and runs there. The others: {', '.join(OTHER_SYSTEMS)}.")
    if word not in OTHER_SYSTEMS:
        raise ValueError(f"'{name}' is not a system. {suggestion(word, [*OTHER_SYSTEMS, 'all', 'none'])}")
    return [word]


def systems_in_order(names: Iterable[str]) -> tuple[str, ...]:
    """Returns each of these systems once, in the usual order."""
    wanted = set(names)
    return tuple(name for name in OTHER_SYSTEMS if name in wanted)
