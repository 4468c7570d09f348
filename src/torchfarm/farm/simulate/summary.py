"""What `simulate` says when its command has ended."""

from collections.abc import Iterator

from torchfarm.facts.gpus.simulated_card import SimulatedCard
from torchfarm.farm.simulate.simulation import Findings
from torchfarm.support.text import counted, printable
from torchfarm.support.units import show_gpu_memory
from torchfarm_cell.simulator.wording import in_words

_MOST_LISTED = 5


def summary(card: SimulatedCard, findings: Findings, code: int) -> str:
    return "\n".join(map(printable, _lines(card, findings, code)))


def _lines(card: SimulatedCard, findings: Findings, code: int) -> Iterator[str]:
    if skipped := findings.skipped_tests:
        yield f"torchfarm: skipped {counted(len(skipped), 'test')} that only a real GPU can answer:"
        yield from _listed(skipped[:_MOST_LISTED], len(skipped))
    if notes := list(dict.fromkeys(findings.notes)):
        meaning = "Its failure may be the simulator's" if code else "Its exit code 0 is no pass"
        yield f"torchfarm: the program went beyond the simulator, and needs a real GPU. {meaning}:"
        yield from _listed([in_words(note) for note in notes[:_MOST_LISTED]], len(notes))

    heading = f"torchfarm: simulated {card.name} ({card.architecture.name})"
    use = f"peak GPU memory {show_gpu_memory(findings.peak_memory)} of {show_gpu_memory(card.memory)}"
    remark = "Values came from the CPU." if findings.peak_memory else "The program put nothing on the GPU."
    doubt = f" {card.doubt}: --gpu-memory sets the size." if card.doubt else ""
    yield f"{heading}, {use}. {remark}{doubt}"


def _listed(first: list[str], total: int) -> Iterator[str]:
    yield from (f"  {line}" for line in first)
    if total > len(first):
        yield f"  and {total - len(first)} more"
