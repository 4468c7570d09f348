"""What a lookup is given, and what it gives back."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.log import Entry
from torchfarm.advice.sources import Sources
from torchfarm.facts.results.version_order import version_key

NO_ENTRY = Entry("text", (0, 0), "", "")

SlowCures = Callable[[], list[Constraints]]
"""Asks the package index for further cures. It is called only where the others would change much."""


@dataclass(frozen=True)
class ErrorContext:
    machine: Machine
    sources: Sources
    groups: Mapping[str, str] = field(default_factory=dict)
    """The named groups of the pattern that matched."""
    entry: Entry = NO_ENTRY
    lines: str = ""
    """The log around the error."""

    @property
    def surroundings(self) -> str:
        return self.lines.replace("\n", " ")


@dataclass(frozen=True)
class Explanation:
    case: str | None = None
    """A key of the rulebook's `cases`. None keeps the rule's own words."""
    values: Mapping[str, str] = field(default_factory=dict)
    """The values for the texts' {placeholders}."""
    facts: tuple[str, ...] = ()
    """Keys of the rulebook's `facts`. The first says best how the cause is known."""
    remedy: str | None = None
    """The fact that stands for {remedy}."""
    cures: tuple[Constraints, ...] | None = None
    """The cures, of which any one will do. None keeps those of the case or the rule."""
    slow_cures: tuple[SlowCures, ...] = ()


def runs(chosen: Collection[str], among: Iterable[str]) -> str:
    """Words the chosen releases, with neighbours joined, as in "1.12.1 to 2.3.1, 2.6.0"."""
    parts = []
    in_order = sorted({*among, *chosen}, key=version_key)
    for is_chosen, neighbours in groupby(in_order, key=set(chosen).__contains__):
        if is_chosen:
            first, *rest = neighbours
            parts.append(f"{first} to {rest[-1]}" if rest else first)
    return ", ".join(parts)
