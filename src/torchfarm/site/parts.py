"""How the site and table.md show the parts of a stack."""

from typing import Any

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.knowledge import Part
from torchfarm.facts.results.parts import PACKAGE_OF, pins_triton
from torchfarm.facts.stack import TORCH, XFORMERS
from torchfarm.support.text import printable

_IN_ORDER: tuple[Part, ...] = ("compile", "xformers")


def marked_parts(index: Index) -> list[Part]:
    """Lists the parts that get a mark beside torch's. A project's tests have no parts."""
    installed = {name for answer in index.all_entries for name in answer.cell.installed}
    return (
        [] if index.project or TORCH not in installed else [each for each in _IN_ORDER if PACKAGE_OF[each] in installed]
    )


def as_asked(answer: Answer, index: Index) -> Answer:
    """Judges a cell by what it asked for: torch, its xformers, and a triton of its own choice."""
    is_asked: dict[Part, bool] = {"xformers": XFORMERS in answer.cell.installed, "compile": pins_triton(answer.cell)}
    if TORCH not in answer.cell.installed or answer.status == "missing":
        return answer
    return index.parts_for(answer).answer(answer, [part for part in is_asked if is_asked[part]])


def with_every_part(answer: Answer, index: Index) -> Answer:
    return index.parts_for(answer).answer(answer, _IN_ORDER)


def parts_data(answer: Answer, index: Index, marked: list[Part]) -> dict[str, dict[str, Any]]:
    """Returns each part's verdict for the page. `seenIn` is the address of another cell's run that showed it."""
    data: dict[str, dict[str, Any]] = {}
    parts: list[Part] = ["torch", *marked] if marked and answer.status == "ran" else []
    for part in parts:
        result = index.parts_for(answer).result(answer, part)
        data[part] = {"verdict": result.verdict, "brief": printable(result.brief)}
        if result.seen_in.cell.id != answer.cell.id:
            data[part]["seenIn"] = result.seen_in.address
    return data
