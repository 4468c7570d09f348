"""What is known of an offer on the reader's machine, and by which method."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from torchfarm.advice.evidence import caveats, listing, verdicts
from torchfarm.advice.install_command import Command
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_fit import FittedCandidate
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.targets import Method
from torchfarm.facts.results.verdict import USABLE, Verdict
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import RELEASED_WITH_TORCH, SUPPORTING
from torchfarm.facts.systems import LINUX


def ran(offer: Offer) -> Answer:
    """With all the packages that were installed, on Linux."""
    return offer.candidate.ran if isinstance(offer.candidate, FittedCandidate) else offer.answer


def method(offer: Offer) -> Method | None:
    return offer.candidate.method if isinstance(offer.candidate, FittedCandidate) else offer.answer.method


def verdict(offer: Offer) -> Verdict:
    """On the reader's own system and target."""
    return offer.verdict if method(offer) in ("real", "simulated") else "not-run"


def answers(offer: Offer, machine: Machine) -> list[Answer]:
    """Those that bear on the reader. With no GPU named, every target on which it was tried has its say."""
    if machine.target is None:
        own = offer.candidate.combination.answers
        on_gpus = {answer.target: answer for answer in _on_gpus(offer)}
        return sorted((own | on_gpus).values(), key=lambda answer: answer.target.order)
    usable = [answer for answer in _on_their_gpu(offer, machine) if answer.verdict in USABLE]
    return list(dict.fromkeys([ran(offer), *usable]))


def results(offer: Offer, machine: Machine, command: Command, with_causes: bool = True) -> Iterator[str]:
    """The first is about their machine."""
    seen = verdicts(answers(offer, machine), with_causes)
    is_linux = machine.system == LINUX
    if not is_linux:
        state = "installs, not run," if method(offer) else "not resolved and not run"
        yield f"{state} on {machine.system_title}"
    if method(offer) == "documented" and machine.target:
        yield f"not run on {machine.target.name}, for which this build of torch has code"

    has_another_build = command.build is not None and command.build.index_url is not None
    if not is_linux:
        yield f"on Linux: {'; '.join(seen)}"
    elif has_another_build:
        yield f"with the default build: {'; '.join(seen)}"
    else:
        yield from seen


def limits(offer: Offer, machine: Machine, start: Mapping[str, str]) -> Iterator[str]:
    of_other_cells = [answer for answer in answers(offer, machine) if answer.cell.id != ran(offer).cell.id]
    if of_other_cells:
        names = ", ".join(dict.fromkeys(answer.cell.id for answer in of_other_cells))
        yield f"The GPU's result is that of the same releases in {names}."
    yield from caveats(_as_it_ran(offer, of_other_cells), start, os=machine.os)
    if others := _left_as_they_are(offer, machine):
        yield f"It ran with {listing(others)}. The command leaves yours as they are."


def _as_it_ran(offer: Offer, of_other_cells: list[Answer]) -> Offer:
    """The offer with the packages that were really installed, and with the answers that other cells gave on GPUs."""
    cell = ran(offer).cell
    added_since = offer.cell.installed.keys() - cell.installed.keys()
    untested = offer.untested + [name for name in RELEASED_WITH_TORCH if name in added_since]
    combination = offer.candidate.combination
    on_gpus = {answer.target: answer for answer in of_other_cells}
    candidate = replace(
        offer.candidate,
        answer=replace(offer.answer, cell=cell),
        combination=replace(combination, answers=combination.answers | on_gpus),
    )
    return replace(offer, candidate=candidate, untested=untested)


def _left_as_they_are(offer: Offer, machine: Machine) -> dict[str, str]:
    found = {}
    for name in SUPPORTING:
        tested = ran(offer).cell.installed.get(name)
        theirs = machine.packages.get(name)
        if tested and theirs and series(tested) != series(theirs) and name not in offer.changes:
            found[name] = tested
    return found


def _on_gpus(offer: Offer) -> list[Answer]:
    return offer.candidate.on_gpus if isinstance(offer.candidate, FittedCandidate) else []


def _on_their_gpu(offer: Offer, machine: Machine) -> list[Answer]:
    if method(offer) == "documented":
        return []
    targets = {machine.target, *(card.target for card in machine.other_gpus)}
    return [answer for answer in _on_gpus(offer) if answer.target in targets]
