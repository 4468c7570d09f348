"""What `recommend` prints for a person."""

from torchfarm.advice.recommendation import Recommendation
from torchfarm.advice.render import plan_words
from torchfarm.advice.render.advice_text import show_commands, show_evidence, show_not_looked_up
from torchfarm.advice.render.wrapping import bullet, heading, paragraph
from torchfarm.advice.systems import Advice

_PROBLEMS_SHOWN = 3


def show_recommendation(answer: Recommendation, details: bool = False) -> None:
    for problem in answer.problems if details else answer.problems[:_PROBLEMS_SHOWN]:
        paragraph(f"{problem.knowledge.title}.")
    if details and answer.at_start:
        paragraph(f"Measured with these versions: {'; '.join(plan_words.verdicts(answer.at_start))}.")
    elif details and answer.machine.torch:
        paragraph("Your versions were not measured together on your system.")
    if answer.reason:
        paragraph(answer.reason)
    if answer.offers:
        _show_offer(answer, details)
    if answer.nearest and (details or not answer.offers):
        nearest = answer.nearest[0]
        given_up = ", ".join(answer.given_up_by(nearest))
        heading(f"Nearest, giving up {given_up}: {plan_words.headline(nearest.plan)}")
        show_commands([nearest])
        paragraph(f"How we know: {plan_words.result(nearest.plan)}.")
    if details and answer.offers[1:]:
        heading("Next best (--json has their commands):")
        for offer in answer.offers[1:]:
            bullet(f"{plan_words.headline(offer.plan)}: {plan_words.result(offer.plan)}")
    show_not_looked_up(answer.not_looked_up)


def _show_offer(answer: Recommendation, details: bool) -> None:
    best, machine = answer.offers[0], answer.machine
    plan = best.plan
    there = f" for {machine.description}" if machine.description else ""
    advice = _distinct([best, *answer.elsewhere])
    if machine.torch and not plan.changes and plan.anyattn is None and not answer.declared:
        paragraph(f"No change is needed{there}: {plan_words.headline(plan)}.")
        for note in plan_words.about_compiling(plan):
            paragraph(note)
    else:
        is_one_stack = all(each.plan.stack.versions == plan.stack.versions for each in advice)
        paragraph(f"Recommended{there}: {plan_words.headline(plan) if is_one_stack else f'Python {plan.stack.python}'}")
        show_commands(advice)
        _show_the_rest(answer)
    if details:
        show_evidence(plan)
    else:
        paragraph(f"How we know: {plan_words.results(advice)}. --details has more.")


def _distinct(advice: list[Advice]) -> list[Advice]:
    return advice[:1] if len({each.command.lines for each in advice}) == 1 else advice


def _show_the_rest(answer: Recommendation) -> None:
    best = answer.offers[0]
    if answer.declared is None or " -r " in best.command.text:
        return
    ranges = [name for name in best.plan.overridden if name not in best.plan.changes]
    if ranges:
        paragraph(f"It cannot keep to the file's range for {', '.join(ranges)}.")
    named = {each.requirement.name for each in answer.declared.declarations}
    if named - best.command.packages.keys() - {"python"}:
        paragraph("The command names only the packages whose versions matter here. Install the file's others too.")
