"""Prints the failures that were measured at a person's versions."""

from torchfarm.advice.measured import Measured
from torchfarm.advice.render.plan_words import listing
from torchfarm.advice.render.wrapping import bullet, field, heading
from torchfarm.facts.results.answer import places
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import Check, Results

_MESSAGE_SHOWN = 240


def show_failures(failures: list[Measured], results: Results) -> None:
    """Prints faults of the environment in full, and the rest in a line each."""
    pitfalls = [each for each in failures if _is_a_pitfall(each, results)]
    conditional = [each for each in failures if each not in pitfalls and each.is_conditional]
    certain = [each for each in failures if each not in pitfalls and not each.is_conditional]
    if certain:
        heading("These failures were measured at these versions, or at the ones named.")
    for measured in certain:
        _show_in_full(measured, results.suites.get(measured.suite))
    if conditional:
        heading("These failures were measured only with other packages that you may not have.")
    for measured in conditional:
        _show_in_a_line(measured, results.suites.get(measured.suite))
    if pitfalls:
        heading("These fail at or near these versions, but only if your code makes such a call. --json says where.")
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


def what_happened(check: Check) -> str:
    text = f"{check.test} {check.outcome}"
    if check.stand_in:
        text += f" (stand-in: {check.stand_in})"
    message = (check.message or "").strip().partition("\n")[0]
    if len(message) > _MESSAGE_SHOWN:
        message = f"{message[:_MESSAGE_SHOWN]}..."
    return f"{text}: {message}" if message else text
