"""Splits a lock into image layers, the heaviest and least changeable first, so that cells share them."""

import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Literal

from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.stack import TORCH, TRITON, XFORMERS
from torchfarm.support.files import digest

PACKAGES = "lib/python3/site-packages"
"""Where every layer has its packages, so that a wheel for any Python serves them all. Each Python links to it."""

# The engine holds a layer two or three times over while it adds it.
_MOST_BYTES = 1_500_000_000
_PYTHON_BYTES = 220_000_000
_COMPILER_BYTES = 300_000_000
_ABOVE_ALL_LAYERS = 1000

_Kind = Literal["python", "heavy", "compiler", "light"]


@dataclass(frozen=True)
class Layer:
    kind: _Kind
    pins: tuple[Pin, ...]
    size: int
    tag: str


def layers_of(lock: Lock, base: str, compiler: bool, compiler_first: bool = False) -> list[Layer]:
    """Splits a lock into layers.

    A compiler that every cell has goes first. One that a build alone needs goes above what cells share.
    """
    layers: list[Layer] = []

    def add(kind: _Kind, pins: list[Pin], size: int = 0) -> None:
        size += sum(pin.size for pin in pins)
        below = layers[-1].tag if layers else base
        # Without hashes, one pin may stand for a different wheel on each Python.
        is_for_one_python = kind == "python" or not all(pin.hashes for pin in pins)
        contents = [PACKAGES, lock.python if is_for_one_python else "", *(pin.key for pin in pins)]
        # Engines disagree on how they count a layer, so its place and its size go in its tag.
        tag = f"layer{len(layers)}-{size // 1000}kB-{digest(below, kind, contents)}"
        layers.append(Layer(kind, tuple(pins), size, tag))

    tiers: defaultdict[str, list[Pin]] = defaultdict(list)
    for pin in lock.pins:
        tiers[_tier(pin)].append(pin)

    if compiler_first:
        add("compiler", [], _COMPILER_BYTES)
    for pins in _split_by_size(tiers["cuda"]):
        add("heavy", pins)
    add("python", [], _PYTHON_BYTES)
    if tiers[TORCH]:
        add("heavy", tiers[TORCH])
    if compiler and not compiler_first:
        add("compiler", [], _COMPILER_BYTES)
    for pins in [tiers["rest"], tiers[TRITON], tiers[XFORMERS], tiers["own"]]:
        if pins:
            add("light", pins)
    return layers


def cell_tag(lock: Lock, base: str, compiler: bool) -> str:
    return f"cell-{lock.digest}-{digest(base, compiler)[:8]}"


def place_and_size(tag: str) -> tuple[int, int]:
    """Reads a layer's position and size from its tag. A cell's tag is only a second name, and has no size."""
    found = re.match(r"layer(\d+)-(\d+)kB-", tag)
    if not found:
        return _ABOVE_ALL_LAYERS, 0
    return int(found[1]), int(found[2]) * 1000


def _tier(pin: Pin) -> str:
    if pin.name == XFORMERS:
        return XFORMERS
    if pin.source or pin.path:
        return "own"
    if pin.name.startswith("nvidia-"):
        return "cuda"
    if pin.name in (TORCH, TRITON):
        return pin.name
    return "rest"


def _split_by_size(pins: list[Pin]) -> list[list[Pin]]:
    groups: list[list[Pin]] = []
    for pin in pins:
        if not groups or sum(each.size for each in [*groups[-1], pin]) > _MOST_BYTES:
            groups.append([])
        groups[-1].append(pin)
    return groups
