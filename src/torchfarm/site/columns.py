"""The columns of a table in text: one for each target of each system."""

from dataclasses import dataclass

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.targets import Target
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True, eq=False)
class Column:
    index: Index
    target: Target
    title: str

    def answer(self, cell: str) -> Answer | None:
        """Returns a cell's answer in this column, or None where it was not meant to run."""
        combination = self.index.combinations.get(cell)
        return (combination.refusal or combination.answers.get(self.target)) if combination else None


def columns_of(index: Index) -> list[Column]:
    return [Column(each, target, _title(each, target, index)) for each in index.each_system for target in each.targets]


def cell_ids(index: Index) -> list[str]:
    """Lists the ids of the cells of every system, each once."""
    return list(dict.fromkeys(cell for each in index.each_system for cell in each.combinations))


def _title(index: Index, target: Target, first: Index) -> str:
    if index.system == LINUX and (index.gpus or not first.others):
        return target.title
    return f"{index.host.word} {target.title}" if index.gpus else index.host.word
