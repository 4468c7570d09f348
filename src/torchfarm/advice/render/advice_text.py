"""Prints a plan and its command, for `diagnose`, `recommend` and `check` alike."""

from collections.abc import Sequence

from torchfarm.advice.planner.planner import Plan
from torchfarm.advice.render import library_words, plan_words
from torchfarm.advice.render.wrapping import field, line, paragraph
from torchfarm.advice.systems import Advice


def show_commands(advice: Sequence[Advice]) -> None:
    """Prints the commands, under each system's name where there are several, then the changes and notes."""
    line()
    for each in advice:
        if len(advice) > 1:
            line(f"On {each.plan.machine.system_title}:")
        for text in each.command.lines:
            line(f"  {text}")
    line()
    if changes := plan_words.changes(advice[0].plan):
        paragraph(f"Changes: {', '.join(changes)}.")
    for note in plan_words.notes(advice[0].plan):
        paragraph(note)


def show_evidence(plan: Plan) -> None:
    if evidence := plan.stack.evidence:
        field("Result", plan_words.result(plan, with_causes=True))
        field("Evidence", *map(plan_words.ran_in_words, evidence.runs))
    field("Libraries", *library_words.evidence(plan))
    field("Reasons", *(f"{change.because}." for change in plan.changes.values() if change.because))
    field("Limits", *plan_words.limits(plan))


def show_not_looked_up(packages: Sequence[str]) -> None:
    if packages:
        paragraph(f"Not looked up, for want of a package index: {', '.join(packages)}.")
