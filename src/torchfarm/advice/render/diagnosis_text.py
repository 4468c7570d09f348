"""What `diagnose` prints for a person: the cause, the command, and how we know. `--details` adds the evidence."""

from collections.abc import Sequence

from torchfarm.advice.diagnosis import Diagnosis
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.matching import SignatureMatch
from torchfarm.advice.render import plan_words
from torchfarm.advice.render.advice_text import show_commands, show_evidence, show_not_looked_up
from torchfarm.advice.render.measured_text import show_failures
from torchfarm.advice.render.wrapping import bullet, field, heading, line, paragraph
from torchfarm.advice.rules.problems import Problem
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.records import Results

_OTHERS_SHOWN = 3
_BASES = {
    "not-run": "Its suite has a test, but these results do not show the failure.",
    "reported": "It is known from its report alone, and was not reproduced.",
    "general": "It is recognised by its message alone.",
}


def show_diagnosis(diagnosis: Diagnosis, results: Results, details: bool = False) -> None:
    errors = diagnosis.errors
    problems = errors.faults or diagnosis.cured
    if errors.unexplained:
        _show_unexplained(diagnosis, results)
    elif problems:
        _show_answer(problems, diagnosis)
    elif diagnosis.examination:
        _show_checks(diagnosis, details)
    elif errors.problems:
        harmless = errors.problems[0].knowledge
        paragraph(f"Harmless: {harmless.title}")
        paragraph(f"{harmless.cause} {harmless.remedy}")
        paragraph("Nothing else in the text is a known failure.")
    else:
        _show_versions(diagnosis, details)
    if errors.cut_off:
        paragraph("The last traceback is cut off before its error, which may be another one. Paste it to its end.")
    for other in diagnosis.other_environments:
        paragraph(f"The text also has another environment, which this answer is not about: {plan_words.listing(other)}")
    if details or errors.unexplained or not diagnosis.advice:
        show_not_looked_up(diagnosis.not_looked_up)
    if details:
        _show_details(diagnosis, results)


def _show_answer(problems: list[Problem], diagnosis: Diagnosis) -> None:
    first, *others = problems
    knowledge = first.knowledge
    paragraph(knowledge.title)
    paragraph(knowledge.cause)
    # The remedy of a fault in the calling code is more than a change of versions.
    if first not in diagnosis.cured or (first.rule is None and knowledge.kind == "usage"):
        heading(knowledge.remedy)
    if diagnosis.reason:
        paragraph(diagnosis.reason)
    # Any other error in a log may be long past, and any other conflict is most often the same one.
    for problem in [each for each in others if each in diagnosis.cured][:_OTHERS_SHOWN]:
        paragraph(f"Also: {problem.knowledge.title}.")
    if diagnosis.examination and diagnosis.examination.unexplained:
        paragraph(f"Also, in a way that is not known: {diagnosis.examination.unexplained}")
    if diagnosis.advice:
        show_commands(diagnosis.advice)
    else:
        line()
    paragraph(f"How we know: {_how_we_know(first, diagnosis)} --details has more.")


def _how_we_know(problem: Problem, diagnosis: Diagnosis) -> str:
    if problem.seen_on:
        basis = f"It was reproduced on {places(_most_telling(problem.seen_on, diagnosis.machine))}."
    else:
        basis = problem.facts[0] if problem.facts else _BASES[problem.basis]
    if not diagnosis.advice:
        return basis
    if diagnosis.advice[0].plan.stack.evidence:
        return f"{basis} After the command: {plan_words.results(diagnosis.advice)}."
    return f"{basis} The command was not run."


def _most_telling(seen_on: list[Answer], machine: Machine) -> list[Answer]:
    """Picks the runs to cite: on the user's system, and there on a CPU, since that needs no particular GPU."""
    seen_on = [answer for answer in seen_on if answer.cell.host.system == machine.system] or seen_on
    on_cpus = [answer for answer in seen_on if not answer.target.is_gpu]
    return on_cpus or [answer for answer in seen_on if answer.target == machine.target] or seen_on


def _show_unexplained(diagnosis: Diagnosis, results: Results) -> None:
    """Prints the error that no known failure explains, and only then the hints and near matches."""
    errors = diagnosis.errors
    undecided = [doubt for doubt in errors.doubts if doubt.fit == "undecided"]
    if errors.cut_off and errors.last and errors.unexplained == errors.last.headline:
        paragraph("The text does not show the error.")
    else:
        paragraph("The text cannot decide which failure this is:" if undecided else "No known failure fits this error:")
        paragraph(errors.unexplained or "", "  ", "  ")
    for hint in errors.hints:
        heading(f"In general: {hint.knowledge.cause} {hint.knowledge.remedy}")
    if errors.faults:
        heading("These may have led to that error, or may have nothing to do with it:")
    for problem in errors.faults[:_OTHERS_SHOWN]:
        bullet(f"{problem.knowledge.title}. {problem.knowledge.remedy}")
    if undecided:
        heading("This message fits the following failures, but what would confirm one is missing:")
        _show_doubts(undecided, results, "Paste")
    elif errors.doubts:
        heading("These failures have the same message, but this traceback does not show their marks:")
        _show_doubts(errors.doubts, results, "If it was cut short, paste")
    if not diagnosis.examination:
        heading("`torchfarm diagnose --python EXE` examines the environment itself.")


def _show_doubts(doubts: Sequence[SignatureMatch], results: Results, request: str) -> None:
    for doubt in doubts:
        bullet(results.suites[doubt.suite].title)
    for ask in dict.fromkeys(results.suites[doubt.suite].ask or "the whole traceback" for doubt in doubts):
        paragraph(f"{request} {ask.rstrip('.')}.")


def _show_checks(diagnosis: Diagnosis, details: bool) -> None:
    assert diagnosis.examination is not None
    checked = diagnosis.examination.checked
    paragraph(f"No fault was found. {len(checked)} checks passed{':' if details else ', which --details lists.'}")
    for check in checked if details else ():
        bullet(check)
    for gap in diagnosis.examination.unchecked:
        paragraph(f"Not checked: {gap}")
    paragraph("`torchfarm check --python EXE` runs the suites in that environment, in minutes.")


def _show_versions(diagnosis: Diagnosis, details: bool) -> None:
    if not diagnosis.environment.keys() - {"python"}:
        paragraph("The text has no known error and no package versions. Paste the whole traceback, or `pip freeze`.")
        return
    paragraph("The text has no error, and its versions show no conflict.")
    for cell in diagnosis.not_installable:
        paragraph(f"The farm could not install {cell.id}: {cell.reason}")
    if seen := plan_words.at_these_versions(diagnosis.at_these_versions, diagnosis.nearest_run, diagnosis.machine):
        paragraph(f"Measured with these versions: {seen}.")
    if extensions := ", ".join(diagnosis.machine.extensions):
        paragraph(f"Not measured: {extensions}. Each must be built for this torch, which --python EXE checks.")
    if diagnosis.measured and not details:
        paragraph(f"--details lists the failures that some code meets at or near them: {len(diagnosis.measured)}.")
    elif not diagnosis.measured:
        paragraph("No failure was measured at these versions, which may be untested: see `torchfarm recommend`.")


def _show_details(diagnosis: Diagnosis, results: Results) -> None:
    machine = diagnosis.machine
    line()
    field("Read", plan_words.listing(diagnosis.environment), machine.description)
    for problem in diagnosis.errors.problems:
        knowledge = problem.knowledge
        heading(f"{'' if problem.is_a_fault else 'Harmless: '}{knowledge.title} [{problem.id}]")
        field("Evidence", *problem.evidence)
        field("Cause", knowledge.cause, *problem.facts)
        field("Remedy", knowledge.remedy)
        field("Report", knowledge.source)
        field("Seen on", places(problem.seen_on))
    for advice in diagnosis.advice:
        heading(f"After the command, on {advice.plan.machine.system_title}:")
        known = {name: version for name, version in advice.plan.versions.items() if version}
        field("Versions", plan_words.listing(known))
        field("Assumed", plan_words.listing(advice.plan.constraints.assumed))
        show_evidence(advice.plan)
    show_failures(diagnosis.measured, results)
