"""Which packages the table is laid out by."""

from dataclasses import dataclass

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import STACK, TORCH, XFORMERS


@dataclass(frozen=True)
class Axes:
    packages: list[str]
    """Every package that tells cells apart, Python aside. The first runs down the grid and the second across."""

    @property
    def down(self) -> str:
        return self.packages[0] if self.packages else "python"

    def heading(self, answer: Answer) -> str:
        """Returns the line of the grid that a cell is in."""
        version = answer.version(self.down)
        return series(version) if self.down in (TORCH, "python") else version

    def is_special(self, answer: Answer) -> bool:
        """Tells whether a cell is forced or has further pins, and so is not what the grid's two packages would give."""
        return answer.cell.force or bool(self.further_pins(answer))

    def further_pins(self, answer: Answer) -> list[str]:
        return [name for name in self.packages[2:] if answer.cell.requested.get(name, "auto") != "auto"]


def axes_of(answers: list[Answer], requested_only: bool = False) -> Axes:
    requested = dict.fromkeys(name for answer in answers for name in answer.cell.requested if name != "python")
    present = set(requested)
    if not requested_only:
        present.update(name for answer in answers for name in answer.cell.installed)
    packages = [name for name in STACK if name in present]
    packages += [name for name in requested if name not in STACK]
    if TORCH in requested and XFORMERS in requested:
        return Axes(packages)

    def rank(name: str) -> tuple[bool, bool]:
        """Puts first what the matrix requests and varies, which matters more than what happens to be installed."""
        versions = {answer.version(name) for answer in answers}
        return name not in requested, len(versions) == 1

    return Axes(sorted(packages, key=rank))
