"""What `diagnose` and `check` print for a person."""

from collections.abc import Iterable, Mapping, Sequence

from torchfarm.advice.diagnosis import Diagnosis
from torchfarm.advice.evidence import caveats, combination, evidence, listing, verdicts
from torchfarm.advice.install_command import show_command
from torchfarm.advice.matches import Match
from torchfarm.advice.matching import Finding
from torchfarm.advice.measured import Measured
from torchfarm.advice.recommendation_text import show_anyattn
from torchfarm.advice.wrapping import bullet, field, heading, line, paragraph
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.records import Check, Results
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.tested_install import install_command
from torchfarm.facts.results.version_order import ABSENT, series

_MESSAGE_SHOWN = 240
_BASES = {
    "not-run": "Its suite has a test, but these results do not show the failure: no version is claimed for it.",
    "reported": "Not reproduced: it is known from its report alone.",
}


def show_diagnosis(diagnosis: Diagnosis, results: Results) -> None:
    _show_outcome(diagnosis)
    _show_what_was_read(diagnosis)
    _show_matches(diagnosis)
    _show_doubts(diagnosis, results)
    if diagnosis.was_examined:
        _show_checks(diagnosis)
    elif diagnosis.faults and not diagnosis.unexplained:
        _show_way_out(diagnosis)
    elif not diagnosis.has_an_error and not diagnosis.matches:
        _show_measured(diagnosis, results)
    if diagnosis.cut_off:
        heading("The last traceback is cut off before its error, which may be another one. Paste it to its end.")
    if not diagnosis.found_something and not diagnosis.was_examined:
        heading("`torchfarm diagnose --python EXE` examines the environment itself, in seconds.")
    _show_anyattn_if_advised(diagnosis, results)


def _show_outcome(diagnosis: Diagnosis) -> None:
    """What is not known is said before anything else."""
    if not diagnosis.unexplained:
        return
    if diagnosis.having("undecided"):
        paragraph("The text cannot decide which failure this is:")
    else:
        paragraph("No known failure fits this error:")
    paragraph(diagnosis.unexplained, "  ", "  ")
    for hint in diagnosis.hints:
        heading(f"In general: {hint.cause} {hint.knowledge.remedy}")
    line()


def _show_what_was_read(diagnosis: Diagnosis) -> None:
    machine = diagnosis.machine
    label = "Installed" if machine.lists_all else "Versions in the text"
    versions = {name: version for name, version in diagnosis.environment.items() if version != ABSENT}
    paragraph(f"{label}: {listing(versions) or 'none'}")
    for other in diagnosis.other_environments:
        paragraph(f"It also has another environment, which this answer is not about: {listing(other)}")
    if machine.os or machine.gpu or machine.driver:
        paragraph(f"Answering for: {machine.description}")
    elif diagnosis.target:
        paragraph(f"Answering for: {diagnosis.target.full_title}")


def _show_matches(diagnosis: Diagnosis) -> None:
    if diagnosis.unexplained and diagnosis.faults:
        heading("The text also shows the following. It may have led to that error, or may have nothing to do with it.")
    for match in diagnosis.faults:
        _show_match(match)
        if match.command and (match is diagnosis.faults[0] or match.hit is None):
            show_command(match.command)
    harmless = [match for match in diagnosis.matches if match.knowledge.harmless]
    for match in harmless:
        if diagnosis.has_an_error:
            heading(f"A harmless warning, and not the cause: {match.knowledge.title} [{match.id}]")
        else:
            _show_match(match, "Harmless: ")
    if diagnosis.matches and not (diagnosis.has_an_error or diagnosis.faults or diagnosis.was_examined):
        heading("Nothing else in the text is a known failure.")


def _show_match(match: Match, prefix: str = "") -> None:
    heading(f"{prefix}{match.knowledge.title} [{match.id}]")
    field("Evidence", *match.evidence)
    field("Cause", match.knowledge.cause, *match.facts)
    field("Remedy", match.knowledge.remedy)
    field("Report", match.knowledge.source)
    field("Seen on", places(match.seen_on))
    field("Basis", _BASES.get(match.basis))


def _show_doubts(diagnosis: Diagnosis, results: Results) -> None:
    if undecided := diagnosis.having("undecided"):
        heading("This message fits the following failures, but what would confirm one is missing:")
        _show_candidates(undecided, results, "Paste")
        paragraph("If the text has all that already, no known failure fits it.")
    if look_alikes := diagnosis.having("look-alike"):
        heading("These failures have the same message, but this traceback does not show their marks:")
        _show_candidates(look_alikes, results, "If it was cut short, paste")


def _show_candidates(findings: Sequence[Finding], results: Results, request: str) -> None:
    for finding in findings:
        bullet(f"{results.suites[finding.suite].title} [{finding.suite}]")
    messages = [finding.evidence[0] for finding in findings]
    field("Message", *dict.fromkeys(messages))
    asks = [results.suites[finding.suite].ask or "the whole traceback" for finding in findings]
    for ask in dict.fromkeys(asks):
        paragraph(f"{request} {ask.rstrip('.')}.")


def _show_checks(diagnosis: Diagnosis) -> None:
    if diagnosis.has_an_error:
        return
    heading("No fault was found. Checked:")
    for check in diagnosis.checked:
        bullet(check)
    for gap in diagnosis.unchecked:
        paragraph(f"Not checked: {gap}")
    heading("`torchfarm check --python EXE` runs the suites in that environment, in minutes.")


def _show_way_out(diagnosis: Diagnosis) -> None:
    best = diagnosis.faults[0]
    if not best.needs_a_way_out:
        return
    if diagnosis.reason:
        heading(diagnosis.reason)
        return
    way_out = diagnosis.way_out
    if way_out is None:
        _show_that_nothing_cures(best, diagnosis.target)
        return
    if way_out.assumed:
        heading(
            f"The text gives no torch version. The farm saw this failure with {listing(way_out.assumed)}, "
            "so what follows is nearest to that. Add the output of `pip freeze` to start from your own."
        )
    offer = way_out.offer
    title = f"Nearest combination seen without it on {places(way_out.absent_on)}"
    if way_out.reproduced_on:
        title += f" (it remains on {places(way_out.reproduced_on)})"
    heading(f"{title}: {combination(offer.cell)}")
    field("Changes", ", ".join(_changes(offer)))
    field("Evidence", evidence(offer.answer))
    field("Limits", *verdicts(_where_broken(offer, diagnosis.target)), *caveats(offer, diagnosis.environment))
    if "python" in diagnosis.environment and "python" not in offer.changes:
        show_command(way_out.command, "In your environment:")
    else:
        show_command(way_out.command, f"With Python {_python_of(offer)}:")


def _show_that_nothing_cures(match: Match, target: Target | None) -> None:
    if not match.seen_on:
        return
    if target:
        heading(f"No working combination was seen without it on {target.full_title}.")
    elif match.knowledge.device_matters and any(answer.on_gpu for answer in match.seen_on):
        heading("No working combination was seen without it on those GPUs. A CPU's result says nothing about them.")


def _where_broken(offer: Offer, target: Target | None) -> list[Answer]:
    """With no target named, every target on which it was tried has its say."""
    answers = [offer.answer] if target else offer.candidate.combination.answers.values()
    return [answer for answer in answers if answer.verdict == "broken"]


def _changes(offer: Offer) -> list[str]:
    return [f"{name} {now} -> {then}" for name, (now, then) in offer.changes.items()]


def _python_of(offer: Offer) -> str:
    return series(offer.cell.installed.get("python", "3"))


def _show_measured(diagnosis: Diagnosis, results: Results) -> None:
    for cell in diagnosis.not_installable:
        heading(f"The farm could not install {cell.id}: {cell.reason}")
    if diagnosis.at_these_versions:
        heading(f"Measured with these versions: {'; '.join(verdicts(diagnosis.at_these_versions))}.")
    if extensions := ", ".join(diagnosis.machine.extensions):
        heading(f"Not measured: {extensions}. Each must be built for this torch, and can break the rest if it is not.")
        paragraph("`torchfarm diagnose --python EXE` checks that.")
    if diagnosis.measured:
        _show_failures(diagnosis.measured, results)
    elif diagnosis.environment.keys() - {"python"}:
        there = f" on {diagnosis.target.full_title}" if diagnosis.target else ""
        advice = "see `torchfarm recommend --from FILE`"
        heading(f"No failure was measured at these versions{there}, which may be untested: {advice}.")
    else:
        heading("The text has no known error and no package versions. Paste the whole traceback, or `pip freeze`.")


def _show_failures(failures: list[Measured], results: Results) -> None:
    """Faults of the environment in full, and the rest in a line each."""
    certain, conditional, pitfalls = [], [], []
    for measured in failures:
        if _is_a_pitfall(measured, results):
            pitfalls.append(measured)
        elif measured.is_conditional:
            conditional.append(measured)
        else:
            certain.append(measured)

    if certain:
        heading("These failures were measured at these versions, or at the ones named.")
    for measured in certain:
        _show_in_full(measured, results.suites.get(measured.suite))
    if conditional:
        heading("These failures were measured only with other packages that you may not have.")
    for measured in conditional:
        _show_in_a_line(measured, results.suites.get(measured.suite))
    if pitfalls:
        heading("These fail at or near these versions, but only in code that does them. --json says where.")
    for measured in pitfalls:
        bullet(f"{results.suites[measured.suite].title} [{measured.suite}]")


def _is_a_pitfall(measured: Measured, results: Results) -> bool:
    return measured.suite in results.suites and results.suites[measured.suite].kind == "usage"


def _show_in_full(measured: Measured, knowledge: Knowledge | None) -> None:
    heading(_title_of(measured, knowledge))
    field("Fails on", places(measured.failed))
    field("Not on", places(measured.absent_on))
    failed = len(measured.failed)
    nearest = measured.failed[0]
    extent = (
        f"In {failed} of {failed + measured.passed_in} results with {listing(measured.agrees)}. "
        f"The nearest is {nearest.cell.id} on {places([nearest])}{_what_is_not_given(measured)}."
    )
    if measured.differs:
        extent += f" Unlike yours, it has {listing(measured.differs)}."
    field("Measured", extent, what_happened(measured.check))
    if knowledge:
        field("Remedy", knowledge.remedy)


def _show_in_a_line(measured: Measured, knowledge: Knowledge | None) -> None:
    text = f"{_title_of(measured, knowledge)}, on {places(measured.failed)}"
    other_releases = {name: version for name, version in measured.differs.items() if name in measured.agrees}
    if other_releases:
        text += f", at {listing(other_releases)}"
    bullet(text + _what_is_not_given(measured))


def _title_of(measured: Measured, knowledge: Knowledge | None) -> str:
    if knowledge and knowledge.signatures:
        return f"{knowledge.title} [{measured.suite}]"
    return f"{measured.suite}::{measured.check.test} fails"


def _what_is_not_given(measured: Measured) -> str:
    return f", with {listing(measured.unknown)}, which the text does not give" if measured.unknown else ""


def _show_anyattn_if_advised(diagnosis: Diagnosis, results: Results) -> None:
    if diagnosis.matches:
        advised = [match.id for match in diagnosis.matches]
    else:
        advised = [each.suite for each in diagnosis.measured if not _is_a_pitfall(each, results)]
    offers = [diagnosis.way_out.offer] if diagnosis.way_out else []
    known = results.suites | {match.id: match.knowledge for match in diagnosis.matches}
    show_getting_anyattn(advised, offers, known)


# `check` prints these too.


def show_getting_anyattn(advised: Iterable[str], offers: Iterable[Offer], suites: Mapping[str, Knowledge]) -> None:
    """Once, at the end, if the remedy of an advised suite or an offer relies on it."""
    is_a_remedy = any("anyattn" in suites[name].remedy for name in advised if name in suites)
    if is_a_remedy or any(offer.verdict != "works" for offer in offers):
        show_anyattn()


def show_knowledge(knowledge: Knowledge) -> None:
    field("Cause", knowledge.cause)
    field("Remedy", knowledge.remedy)
    field("Report", knowledge.source)


def what_happened(check: Check) -> str:
    text = f"{check.test} {check.outcome}"
    if check.stand_in:
        text += f" (stand-in: {check.stand_in})"
    message = (check.message or "").strip().partition("\n")[0]
    if len(message) > _MESSAGE_SHOWN:
        message = f"{message[:_MESSAGE_SHOWN]}..."
    return f"{text}: {message}" if message else text


def show_offer(title: str, offer: Offer, start: Mapping[str, str], answers: Sequence[Answer]) -> None:
    """`answers` are those of the offered combination, one for each target that was asked about."""
    heading(f"{title}: {combination(offer.cell)}")
    field("Result", *verdicts(answers))
    changes = _changes(offer)
    if start:
        changes += [f"{name} added" for name in offer.added]
    if changes:
        field("Changes", ", ".join(changes))
    elif offer.in_place:
        field("Changes", "None: these are your versions.")
    field("Evidence", evidence(offer.answer))
    field("Limits", *caveats(offer, start))
    heading(f"In a new venv of Python {_python_of(offer)}:")
    line(f"  {install_command(offer.cell)}")
