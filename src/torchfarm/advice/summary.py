"""What `torchfarm check` says at its end about the person's own environment."""

from dataclasses import dataclass

from torchfarm.advice.as_text import show_getting_anyattn, show_knowledge, show_offer, what_happened
from torchfarm.advice.evidence import combination, verdicts
from torchfarm.advice.known import packages_of_interest
from torchfarm.advice.recommendation_text import show_anyattn
from torchfarm.advice.reported_versions import inventory
from torchfarm.advice.wrapping import bullet, field, heading
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.index import Index, index_of
from torchfarm.facts.results.nearest import Offer, candidates, nearest
from torchfarm.facts.results.records import CellResult, Check, Results

_CHECKS_SHOWN = 4


@dataclass(frozen=True)
class _SharedCause:
    """One cause, on every target that has it."""

    suite: str
    is_known: bool
    answers: list[Answer]
    checks: list[Check]


def advise(cell: CellResult, own: Results, published: Results) -> None:
    """Speaks for every target on which `own` has this cell."""
    suites = published.suites | own.suites
    on_other_targets = [each for each in own.cells if each.id == cell.id and each.key != cell.key]
    own_index = index_of(Results(cells=[cell, *on_other_targets], suites=suites))
    index = index_of(published.model_copy(update={"suites": suites}))
    answers = list(own_index.standing())
    failing = [answer for answer in answers if answer.verdict in ("broken", "works-with-anyattn")]
    covered = [answer for answer in answers if answer.verdict == "works-with-anyattn"]
    causes = _shared_causes(failing)

    _show_verdicts(cell, answers)
    for cause in causes:
        _show_cause(cause, index)
    _show_pitfalls(answers, index)
    if covered:
        remedy = "install anyattn and run your code as `python -m anyattn script.py`"
        heading(f"To keep these versions on {places(covered)}, {remedy}.")
    start = inventory(cell.installed, packages_of_interest(published))
    offered = _show_nearest(failing, start, index)
    if covered:
        show_anyattn()
    else:
        show_getting_anyattn([cause.suite for cause in causes], offered, suites)


def _show_verdicts(cell: CellResult, answers: list[Answer]) -> None:
    heading(f"Your environment ({combination(cell)}): {'; '.join(verdicts(answers, with_causes=False))}.")
    field("Reason", *dict.fromkeys(answer.reason for answer in answers))
    gaps = []
    for answer in answers:
        gaps += answer.gaps
    if gaps:
        field(
            "Gaps", f"The simulator lacks {', '.join(dict.fromkeys(gaps))}, so the checks that call it gave no answer."
        )


def _shared_causes(failing: list[Answer]) -> list[_SharedCause]:
    causes: dict[tuple[str, bool], _SharedCause] = {}
    for answer in failing:
        for cause in answer.causes:
            shared = causes.setdefault((cause.suite, cause.is_known), _SharedCause(cause.suite, cause.is_known, [], []))
            shared.answers.append(answer)
            shared.checks.extend(cause.checks)
    return list(causes.values())


def _show_cause(cause: _SharedCause, index: Index) -> None:
    # A suite's cause explains its known error, and not a crash or a failed fix in its folder.
    knowledge = index.suites.get(cause.suite) if cause.is_known else None
    if knowledge:
        heading(f"{knowledge.title} [{cause.suite}]")
    else:
        heading(f"Checks of {cause.suite} did not pass")
    field("On", places(cause.answers))
    seen = list(dict.fromkeys(map(what_happened, cause.checks)))
    if len(seen) > _CHECKS_SHOWN:
        seen = [*seen[:_CHECKS_SHOWN], f"and {len(seen) - _CHECKS_SHOWN} more"]
    field("Seen", *seen)
    if knowledge:
        show_knowledge(knowledge)


def _show_pitfalls(answers: list[Answer], index: Index) -> None:
    pitfalls: dict[str, list[Answer]] = {}
    for answer in answers:
        for suite in answer.reproduced:
            if suite in index.suites and index.suites[suite].kind == "usage":
                pitfalls.setdefault(suite, []).append(answer)
    if pitfalls:
        heading("These fail here only in code that does them. `torchfarm diagnose` gives the remedy for each error.")
    for suite, seen in pitfalls.items():
        where = f", on {places(seen)}" if len(seen) < len(answers) else ""
        bullet(f"{index.suites[suite].title} [{suite}]{where}")


def _show_nearest(failing: list[Answer], start: dict[str, str], index: Index) -> list[Offer]:
    """Targets that share their nearest combination share its text. Returns what it offered."""
    offered = []
    unhelped = []
    for answer in failing:
        if offer := _better(answer, start, index):
            offered.append(offer)
        else:
            unhelped.append(answer.target.full_title)

    by_cell: dict[str, list[Offer]] = {}
    for offer in offered:
        by_cell.setdefault(offer.cell.id, []).append(offer)
    for group in by_cell.values():
        show_offer("Nearest combination seen to work", group[0], start, answers=[offer.answer for offer in group])
    if unhelped:
        heading(f"The published results hold no other combination that was seen to work on: {', '.join(unhelped)}.")
    return offered


def _better(answer: Answer, start: dict[str, str], index: Index) -> Offer | None:
    for offer in nearest(candidates(index, answer.target), start):
        # The same versions have just failed here, whatever they did on the farm.
        if offer.changes and (offer.verdict == "works" or answer.verdict == "broken"):
            return offer
    return None
