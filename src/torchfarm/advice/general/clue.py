"""What a lookup is given, and what it gives back."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from torchfarm.advice.incidents import Passage
from torchfarm.advice.machine import Machine
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.version_order import version_key

NO_PASSAGE = Passage("text", (0, 0), "", "")
ANY_RELEASE = ">0"
"""For a companion: whichever goes with torch."""


@dataclass(frozen=True)
class Clue:
    machine: Machine
    contents: Contents
    groups: Mapping[str, str] = field(default_factory=dict)
    """The named groups of the pattern that matched."""
    passage: Passage = NO_PASSAGE
    lines: str = ""
    """The log around the error."""
    index: Index | None = None

    @property
    def surroundings(self) -> str:
        """`lines` on one line."""
        return self.lines.replace("\n", " ")


@dataclass(frozen=True)
class Ruling:
    case: str | None = None
    """A key of the rulebook's `cases`. None keeps the rule's own words."""
    values: Mapping[str, str] = field(default_factory=dict)
    """For the texts' {placeholders}."""
    facts: tuple[str, ...] = ()
    """Keys of the rulebook's `facts`."""
    cure: str | None = None
    """The fact that stands for {cure}."""
    wanted: Mapping[str, str] | None = None
    """What the install command has to change."""
    needs_gpu: bool = False
    presumed: Mapping[str, str] = field(default_factory=dict)
    """Versions for the command to start from, where the text gives none."""
    notes: tuple[str, ...] = ()
    """Facts to print under the command."""
    import_name: str | None = None
    """One that pip may know as another project's. A remedy that has it warns of that."""


def runs(chosen: Collection[str], among: Iterable[str]) -> str:
    """Neighbours are joined, as in "1.12.1 to 2.3.1, 2.6.0"."""
    parts = []
    in_order = sorted({*among, *chosen}, key=version_key)
    for is_chosen, neighbours in groupby(in_order, key=lambda release: release in chosen):
        if is_chosen:
            first, *rest = neighbours
            parts.append(f"{first} to {rest[-1]}" if rest else first)
    return ", ".join(parts)
