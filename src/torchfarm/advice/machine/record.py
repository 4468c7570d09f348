"""The user's machine. A field is None if nothing gave its value."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from torchfarm.facts.gpus.architectures import architecture_name
from torchfarm.facts.gpus.card_names import capability_of, maker_of
from torchfarm.facts.gpus.cards import JETSONS
from torchfarm.facts.packages import extensions, suppliers
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.version_order import ABSENT, public, series, version_key
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH
from torchfarm.facts.systems import LINUX, LINUX_ARM, MACOS, WINDOWS, System

OperatingSystem = Literal["linux", "windows", "macos"]
Processor = Literal["x86_64", "arm64"]

OS_OF_PLATFORM: dict[str, OperatingSystem] = {"linux": "linux", "win32": "windows", "darwin": "macos"}
"""The operating system for each value of `sys.platform`."""
# With this one, every recorded wheel installs.
_AMPLE_GLIBC = "2.28"


@dataclass(frozen=True)
class Card:
    name: str
    """The name as it was given: "NVIDIA GeForce RTX 5090", or "sm_120"."""
    capability: str | None = None
    """The compute capability, as in "12.0". None for another maker's card, or one that is not known."""

    @property
    def maker(self) -> str | None:
        return "nvidia" if self.capability else maker_of(self.name)

    @property
    def target(self) -> Target:
        if self.capability:
            return Target(architecture_name(self.capability))
        return CPU if self == NO_GPU else Target(self.name)

    @property
    def title(self) -> str:
        if self == NO_GPU:
            return "no GPU"
        if self.name == self.target.name:
            return self.target.full_title
        return f"{self.name} ({self.target.name})"


NO_GPU = Card("none")


def card_named(name: str) -> Card:
    """Returns the card of a name. One that is neither NVIDIA's nor another maker's raises ValueError."""
    try:
        return Card(name, capability_of(name))
    except ValueError:
        if maker_of(name) in (None, "nvidia"):
            raise
        return Card(name)


def is_an_extension(package: str) -> bool:
    known = extensions().get(package)
    is_a_companion = package in BUILT_FOR_TORCH or any(package == supplier.package for supplier in suppliers())
    return known is not None and known.kind == "extension" and not is_a_companion


def one_of_each_kind(cards: Iterable[Card]) -> list[Card]:
    """Returns the first card of each of NVIDIA's architectures, newest first."""
    by_capability: dict[str, Card] = {}
    for card in cards:
        if card.capability:
            by_capability.setdefault(card.capability, card)
    return [by_capability[capability] for capability in sorted(by_capability, key=version_key, reverse=True)]


@dataclass(frozen=True)
class Machine:
    os: OperatingSystem | None = None
    processor: Processor | None = None
    glibc: str | None = None
    macos: str | None = None
    is_tegra: bool = False
    """Whether its kernel or its GPU is that of a Jetson."""
    gpu: Card | None = None
    """The main GPU, or `NO_GPU` where it is known to have none."""
    other_gpus: tuple[Card, ...] = ()
    """One card of each further architecture, beside `gpu`."""
    driver: str | None = None
    """The version of NVIDIA's driver, as in "470.199.02"."""
    driver_cuda: str | None = None
    """The newest CUDA that the driver supports, as in "11.4", where nvidia-smi or torch's error says so."""
    build: str | None = None
    """Which build their torch is, as its index names it: "cu121", "cpu", "rocm6.1"."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """Versions by name, with "python". "" is for one that is there in an unknown version."""
    lists_all: bool = False
    """Whether `packages` comes from a list of all that is installed, so that what it leaves out is absent."""
    extensions: tuple[str, ...] = ()
    """The installed packages that are compiled against one torch, beside torch's own companions."""
    requirements: Mapping[str, list[str]] = field(default_factory=dict)
    """What each package's own metadata requires, where an interpreter was asked."""
    modules: Mapping[str, str] = field(default_factory=dict)
    """The package that has each top-level module, where an interpreter was asked."""
    not_from_an_index: frozenset[str] = frozenset()
    """Packages that came from a folder or a link. An index may have a stranger's under the same name."""
    interpreter: str = "python"
    has_pip: bool = True

    @cached_property
    def system(self) -> System | None:
        """The system to resolve for, by default Linux. None for an Intel Mac, Windows on Arm, or a Jetson."""
        if self.is_jetson:
            return None
        if self.os in ("linux", None):
            return LINUX_ARM if self.processor == "arm64" else LINUX
        if self.os == "windows" and self.processor != "arm64":
            return WINDOWS
        if self.os == "macos" and self.processor != "x86_64":
            return MACOS
        return None

    @property
    def system_title(self) -> str:
        if self.system:
            return self.system.title
        if self.is_jetson:
            return "Linux on a Jetson"
        return "macOS on Intel" if self.os == "macos" else "Windows on Arm"

    @property
    def maker(self) -> str | None:
        """The maker of its GPU: by the card, or else by torch's build or the driver."""
        if self.gpu and (self.gpu == NO_GPU or self.gpu.maker):
            return self.gpu.maker
        label = self.build or ""
        if label.startswith(("rocm", "xpu")):
            return "amd" if label.startswith("rocm") else "intel"
        return "nvidia" if self.knows_driver or label.startswith("cu") else None

    @cached_property
    def target(self) -> Target | None:
        """The CPU or the GPU whose results count. No Mac has CUDA."""
        if self.gpu:
            return self.gpu.target
        return CPU if self.os == "macos" else None

    @property
    def capability(self) -> str | None:
        return self.gpu.capability if self.gpu else None

    @property
    def cards(self) -> tuple[Card, ...]:
        """The machine's NVIDIA cards."""
        return tuple(card for card in (self.gpu, *self.other_gpus) if card and card.capability)

    @property
    def is_jetson(self) -> bool:
        """Whether the machine is a Jetson that upstream's builds do not serve."""
        return self.capability in JETSONS if self.capability else self.is_tegra

    @property
    def is_portable(self) -> bool:
        """Whether the program brings its Python with it, as ComfyUI for Windows does. No other can take its place."""
        return "python_embed" in self.interpreter.lower()

    @property
    def knows_driver(self) -> bool:
        return bool(self.driver or self.driver_cuda)

    @property
    def python(self) -> str | None:
        return self.packages.get("python") or None

    @cached_property
    def torch(self) -> str | None:
        return self.release_of(TORCH)

    @property
    def description(self) -> str:
        system = self.system_title.replace("macOS", f"macOS {self.macos}") if self.macos else self.system_title
        parts = [system] if self.os or self.is_jetson else []
        if self.glibc and version_key(self.glibc) < version_key(_AMPLE_GLIBC):
            parts.append(f"glibc {self.glibc}")
        if self.python:
            parts.append(f"Python {series(self.python)}")
        if self.gpu:
            parts.append(" and ".join(card.title for card in (self.gpu, *self.other_gpus)))
        if self.driver:
            parts.append(f"driver {self.driver}")
        elif self.driver_cuda:
            parts.append(f"a driver for CUDA {self.driver_cuda}")
        return ", ".join(parts)

    def has(self, package: str) -> bool:
        return self.packages.get(package, ABSENT) != ABSENT

    def release_of(self, package: str) -> str | None:
        """Returns a package's version without its build's label, or None if it is absent or not known."""
        return public(self.packages[package]) or None if self.has(package) else None
