"""The card that the simulator plays for a name: its architecture, its own name and its own memory."""

import re
import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from torchfarm.facts.gpus.architectures import ARCHITECTURES, Architecture
from torchfarm.facts.gpus.card_names import architecture_of, card_called

GIB = 2**30
_LAPTOP = re.compile(r"laptop|notebook|mobile|max.?q(?!.*workstation)", re.IGNORECASE)
_SIZE_IN_A_NAME = re.compile(r"(?<![a-z\d])([1-9]\d{0,2}) ?gi?b?(?![a-z\d])", re.IGNORECASE)


@dataclass(frozen=True)
class SimulatedCard:
    architecture: Architecture
    name: str
    memory: int
    """The memory in bytes."""
    doubt: str = ""
    """Why the owner's card may have another size."""

    @property
    def simulated_name(self) -> str:
        return f"Simulated {self.name}"


def sample_card(architecture_name: str) -> SimulatedCard:
    """Returns the card that stands for an architecture in a matrix."""
    architecture = ARCHITECTURES[architecture_name]
    return SimulatedCard(architecture, architecture.card, architecture.memory_gib * GIB)


def simulated_card(typed: str, memory: int | None = None) -> SimulatedCard:
    """Returns the card to simulate for a name. A ValueError says what is wrong.

    Its size comes from `memory`, or else from the name, as in "A100 80GB".
    """
    architecture = architecture_of(typed)
    card = card_called(typed)
    name = f"{card} Laptop" if card and _LAPTOP.search(typed) else card or architecture.card
    if memory:
        return SimulatedCard(architecture, name, memory)
    if in_the_name := _SIZE_IN_A_NAME.findall(typed):
        return SimulatedCard(architecture, name, int(in_the_name[-1]) * GIB)  # that of a MIG slice comes last
    if name not in listed_memory():
        doubt = (
            "" if name == architecture.card else f"This card's memory is not known, so it got the {architecture.card}'s"
        )
        return SimulatedCard(architecture, name, architecture.memory_gib * GIB, doubt)
    first, *others = listed_memory()[name]
    doubt = f"This card also comes with {' or '.join(map(str, others))} GiB" if others else ""
    return SimulatedCard(architecture, name, first * GIB, doubt)


@cache
def listed_memory() -> dict[str, list[int]]:
    """Maps each card's name to its memory sizes in GiB."""
    by_source = tomllib.loads(Path(__file__).with_name("memory.toml").read_text("utf-8"))
    return {card: sizes for cards in by_source.values() for card, sizes in cards.items()}
