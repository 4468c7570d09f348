"""The reader's machine. None means that nothing told."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from torchfarm.facts.gpus.architectures import architecture_name
from torchfarm.facts.gpus.cards import JETSONS
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.version_order import ABSENT, public, series, version_key
from torchfarm.facts.stack import TORCH
from torchfarm.facts.systems import LINUX, LINUX_ARM, MACOS, WINDOWS, System

OperatingSystem = Literal["linux", "windows", "macos"]
Processor = Literal["x86_64", "arm64"]

# With this one, every recorded wheel installs.
_AMPLE_GLIBC = "2.28"
_OTHER_MAKER = re.compile(r"\b(?:amd|radeon|instinct|intel\S* arc)\b", re.IGNORECASE)


@dataclass(frozen=True)
class Card:
    name: str
    """As it was given: "NVIDIA GeForce RTX 5090", or "sm_120"."""
    capability: str | None = None
    """As in "12.0", whether or not it can be simulated. None for another maker's card, or one that is not known."""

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

    @property
    def is_of_another_maker(self) -> bool:
        return self.capability is None and _OTHER_MAKER.search(self.name) is not None


NO_GPU = Card("none")


def one_of_each_kind(cards: Iterable[Card]) -> list[Card]:
    """The first of each of NVIDIA's architectures, newest first."""
    by_capability: dict[str, Card] = {}
    for card in cards:
        if card.capability:
            by_capability.setdefault(card.capability, card)
    return [by_capability[capability] for capability in sorted(by_capability, key=version_key, reverse=True)]


EXTENSIONS = (
    *("flash-attn", "flash-attn-3", "flashinfer-python", "sageattention", "natten", "mamba-ssm", "causal-conv1d"),
    *("vllm", "sgl-kernel", "deepspeed", "apex", "transformer-engine-torch", "auto-gptq", "autoawq-kernels"),
    *("exllamav2", "nunchaku", "torchao", "torchcodec", "torchtext", "fbgemm-gpu", "torch-tensorrt", "torch-xla"),
    *("mmcv", "mmcv-full", "detectron2", "pytorch3d", "kaolin", "gsplat", "tinycudann", "k2", "dgl"),
    *("torch-scatter", "torch-sparse", "torch-cluster", "torch-spline-conv", "pyg-lib"),
)
"""Compiled against one torch. A paste gives only names; an interpreter is also asked which have compiled files."""


@dataclass(frozen=True)
class Machine:
    os: OperatingSystem | None = None
    processor: Processor | None = None
    gpu: Card | None = None
    """`NO_GPU` where it is known to have none."""
    driver: str | None = None
    """NVIDIA's, as in "470.199.02"."""
    driver_cuda: str | None = None
    """The newest CUDA that the driver supports, as in "11.4", where nvidia-smi or torch's error says so."""
    build: str | None = None
    """Which build their torch is, as its index names it: "cu121", "cpu", "rocm6.1"."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """Versions by name, with "python". `ABSENT` for one that it is known to lack; "" for one of unknown version."""
    lists_all: bool = False
    """`packages` comes from a list of all that is installed, so what it leaves out is absent."""
    extensions: tuple[str, ...] = ()
    """Those of its packages that are compiled against one torch, beside torch's own companions."""
    other_gpus: tuple[Card, ...] = ()
    """Beside `gpu`, one of each further architecture."""
    glibc: str | None = None
    is_tegra: bool = False
    """Its kernel or its GPU is that of a Jetson."""

    @property
    def system(self) -> System | None:
        """Linux where nothing told. None where nothing is resolved: an Intel Mac, Windows on Arm, or a Jetson."""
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
    def target(self) -> Target | None:
        """The CPU or the GPU whose results count. No Mac has CUDA."""
        if self.gpu:
            return self.gpu.target
        return CPU if self.os == "macos" else None

    @property
    def system_title(self) -> str:
        if self.system:
            return self.system.title
        if self.is_jetson:
            return "Linux on a Jetson"
        return "macOS on Intel" if self.os == "macos" else "Windows on Arm"

    @property
    def capability(self) -> str | None:
        return self.gpu.capability if self.gpu else None

    @property
    def cards(self) -> tuple[Card, ...]:
        """Each of NVIDIA's."""
        return tuple(card for card in (self.gpu, *self.other_gpus) if card and card.capability)

    @property
    def capabilities(self) -> list[str]:
        return [card.capability for card in self.cards if card.capability]

    @property
    def is_jetson(self) -> bool:
        """One that upstream's builds are not made for."""
        return self.capability in JETSONS if self.capability else self.is_tegra

    @property
    def has_an_old_glibc(self) -> bool:
        return self.glibc is not None and version_key(self.glibc) < version_key(_AMPLE_GLIBC)

    @property
    def knows_driver(self) -> bool:
        return bool(self.driver or self.driver_cuda)

    @property
    def shows_cuda(self) -> bool:
        has_a_cuda_build = (self.build or "").startswith("cu")
        return bool(self.capability) or self.knows_driver or has_a_cuda_build

    @property
    def python(self) -> str | None:
        return self.packages.get("python")

    @property
    def torch(self) -> str | None:
        """Their release, without its label."""
        if not self.has(TORCH):
            return None
        return public(self.packages[TORCH]) or None

    @property
    def description(self) -> str:
        parts = [self.system_title if self.os or self.is_jetson else "Linux (assumed)"]
        if self.has_an_old_glibc:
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
