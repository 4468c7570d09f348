"""Where a verdict holds, and how it is known."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Literal, get_args

from torchfarm.facts.gpus.architectures import ARCHITECTURES, architecture_name
from torchfarm.facts.gpus.card_names import architecture_of
from torchfarm.facts.results.records import CellResult

Method = Literal["real", "wine", "simulated", "resolved", "documented"]
"""It ran on real hardware, under Wine or on a simulated GPU; it was only resolved; upstream's documents say so."""

METHODS: tuple[Method, ...] = get_args(Method)
"""The methods, strongest first."""
BY_RUNNING: tuple[Method, ...] = ("real", "wine", "simulated")


@dataclass(frozen=True)
class Target:
    name: str
    """`cpu`, an architecture such as `sm_86`, or the name of a card whose architecture is not known."""

    @property
    def is_gpu(self) -> bool:
        return self.name != "cpu"

    @property
    def title(self) -> str:
        return self.name if self.is_gpu else "CPU"

    @property
    def cards(self) -> str:
        """The names that its owners know, if the farm knows them."""
        known = ARCHITECTURES.get(self.name)
        return known.cards if known else ""

    @property
    def needs_arm(self) -> bool:
        return self.name in ARCHITECTURES and ARCHITECTURES[self.name].needs_arm

    @property
    def full_title(self) -> str:
        return f"{self.title} ({self.cards})" if self.cards else self.title

    @property
    def order(self) -> tuple[int, int, str]:
        """A sort key: the CPU, then architectures from old to new, then other cards."""
        if not self.is_gpu:
            return 0, 0, self.name
        if numbered := re.fullmatch(r"sm_(\d{1,9})", self.name):
            return 1, int(numbered[1]), ""
        return 2, 0, self.name


CPU = Target("cpu")


def target_of(cell: CellResult) -> Target:
    if cell.gpu and cell.gpu.capability:
        return Target(architecture_name(cell.gpu.capability))
    if cell.gpu:
        return _target_of_card(cell.gpu.name)
    return Target(cell.device)


def method_of(cell: CellResult) -> Method:
    if cell.is_refused:
        return "resolved"
    if cell.device == "simulated":
        return "simulated"
    return "wine" if cell.host.is_wine else "real"


@cache
def _target_of_card(name: str) -> Target:
    try:
        return Target(architecture_of(name.removeprefix("Simulated ")).name)
    except ValueError:
        return Target(name)
