"""What `torchfarm check` says at its end about the person's own environment."""

from dataclasses import dataclass, replace

from torchfarm.advice.constraints import RECOMMENDED, Constraints
from torchfarm.advice.machine.record import NO_GPU, Card, Machine
from torchfarm.advice.planner.command import command_for
from torchfarm.advice.planner.planner import plans
from torchfarm.advice.render.advice_text import show_commands
from torchfarm.advice.render.measured_text import what_happened
from torchfarm.advice.render.plan_words import combination, headline, result, verdicts
from torchfarm.advice.render.wrapping import bullet, field, heading, paragraph
from torchfarm.advice.sources import Sources
from torchfarm.advice.systems import Advice
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.index import Index, index_of
from torchfarm.facts.results.records import CellResult, Check, Results

_CHECKS_SHOWN = 4


@dataclass(frozen=True)
class _SharedCause:
    """One cause, on every target that has it."""

    suite: str
    is_known: bool
    answers: list[Answer]
    checks: list[Check]


def advise(cell: CellResult, own: Results, machine: Machine, sources: Sources) -> None:
    """Prints the verdicts, their causes and the advice, for every target on which `own` has this cell."""
    suites = sources.results.suites | own.suites
    on_other_targets = [each for each in own.cells if each.plan_key == cell.plan_key and each.key != cell.key]
    own_index = index_of(Results(cells=[cell, *on_other_targets], suites=suites))
    answers = list(own_index.standing())
    failing = [answer for answer in answers if answer.verdict in ("broken", "works-with-anyattn")]
    causes = _shared_causes(failing)

    _show_verdicts(cell, answers)
    for cause in causes:
        _show_cause(cause, own_index)
    _show_pitfalls(answers, own_index)
    _show_advice(failing, machine, sources)


def _show_verdicts(cell: CellResult, answers: list[Answer]) -> None:
    scope = ", in the selected suites alone" if cell.some_tests else ""
    heading(f"Your environment ({combination(cell)}){scope}: {'; '.join(verdicts(answers, with_causes=False))}.")
    field("Reason", *dict.fromkeys(answer.reason for answer in answers))
    if gaps := ", ".join(dict.fromkeys(gap for answer in answers for gap in answer.gaps)):
        field("Gaps", f"The simulator lacks {gaps}, so the checks that call it gave no answer.")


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
        field("Cause", knowledge.cause)
        field("Remedy", knowledge.remedy)
        field("Report", knowledge.source)


def _show_pitfalls(answers: list[Answer], index: Index) -> None:
    pitfalls: dict[str, list[Answer]] = {}
    for answer in answers:
        for suite in answer.reproduced:
            if suite in index.suites and index.suites[suite].kind == "usage":
                pitfalls.setdefault(suite, []).append(answer)
    if pitfalls:
        heading("These fail here, but only if your code makes such a call. `torchfarm diagnose` gives each remedy.")
    for suite, seen in pitfalls.items():
        where = f", on {places(seen)}" if len(seen) < len(answers) else ""
        bullet(f"{index.suites[suite].title} [{suite}]{where}")


def _show_advice(failing: list[Answer], machine: Machine, sources: Sources) -> None:
    """Prints a command for the failing targets. Those that share a command share its text."""
    by_command: dict[str, tuple[Advice, list[Answer]]] = {}
    for answer in failing:
        if advice := _advice_for(answer, machine, sources):
            by_command.setdefault(advice.command.text, (advice, []))[1].append(answer)
        else:
            heading(f"The published results hold no other combination that was seen to work on {places([answer])}.")
    for advice, answers in by_command.values():
        heading(f"Recommended for {places(answers)}: {headline(advice.plan)}")
        show_commands([advice])
        paragraph(f"How we know: {result(advice.plan) if advice.plan.stack.evidence else 'its fixes passed just now'}.")


def _advice_for(answer: Answer, machine: Machine, sources: Sources) -> Advice | None:
    gpu = answer.result.gpu if answer.result else None
    machine = replace(machine, gpu=Card(answer.target.name, gpu.capability) if gpu else NO_GPU, other_gpus=())
    # The same versions have just failed here, whatever they did on the farm.
    found = next((each for each in plans(machine, RECOMMENDED, sources) if each.changes), None)
    if answer.verdict == "works-with-anyattn" and (found is None or found.stack.needs_anyattn):
        found = next(plans(machine, Constraints(anyattn=frozenset()), sources), None)
    return Advice(found, command_for(found)) if found else None
