"""What `recommend` prints for a person."""

import shlex
from collections.abc import Mapping

from torchfarm.advice import offers_in_words
from torchfarm.advice.evidence import combination, evidence, listing, verdicts
from torchfarm.advice.install_command import show_command
from torchfarm.advice.pins import broken_pins
from torchfarm.advice.recommendation import Recommendation
from torchfarm.advice.wrapping import field, heading, line, paragraph
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.version_order import series
from torchfarm.facts.stack import XFORMERS
from torchfarm.facts.systems import LINUX
from torchfarm.support import bundled


def show_recommendation(answer: Recommendation, results: Results) -> None:
    paragraph(_opening(answer))
    paragraph(f"Answering for: {answer.machine.description}")
    verdicts_shown = [offer.verdict for offer in answer.offers + answer.nearest[:1]]
    if answer.problem:
        paragraph(answer.problem)
    elif answer.offers and answer.offers[0].changes and answer.machine.system == LINUX:
        verdicts_shown += answer.seen_at_start
        _show_start(answer)
    if answer.reason:
        heading(answer.reason)
    if answer.offers:
        _show_offer("Recommended", answer.offers[0], answer)
    if answer.nearest:
        _show_nearest(answer)
    _show_next_best(answer)
    if answer.offers and not answer.target:
        heading("For an answer about your own GPU, add --gpu with its name.")
    if "works-with-anyattn" in verdicts_shown:
        show_anyattn()


def show_anyattn() -> None:
    heading("anyattn is not on a package index. To get it, with the Python of your own environment:")
    folder = bundled.ANYATTN.parents[1]
    # Only Windows has drives, and cmd.exe knows no single quotes.
    quoted = f'"{folder}"' if folder.drive else shlex.quote(str(folder))
    line(f"  python -m pip install {quoted}")


def _opening(answer: Recommendation) -> str:
    if answer.start:
        return f"Starting from: {listing(answer.start)}"
    if not answer.offers:
        return "No versions given."
    if XFORMERS in answer.offers[0].cell.installed:
        return "No versions given, so the newest with xformers comes first. For torch alone: --keep xformers==none"
    return "No versions given, so the newest that suits your machine comes first."


def _show_start(answer: Recommendation) -> None:
    if seen := verdicts(answer.at_start):
        paragraph(f"Measured with these versions: {'; '.join(seen)}.")
    else:
        there = " there" if answer.target else ""
        paragraph(f"These versions were not measured together{there}, so they may work: `torchfarm check` tells.")


def _show_nearest(answer: Recommendation) -> None:
    offer = answer.nearest[0]
    title = "Without anyattn" if answer.offers else "Nearest"
    given_up = ", ".join(map(str, broken_pins(offer.cell, answer.keeps)))
    _show_offer(f"{title}, giving up {given_up}", offer, answer)


def _show_offer(title: str, offer: Offer, answer: Recommendation) -> None:
    machine = answer.machine
    command = answer.commands[offer.cell.id]
    heading(f"{title}: {combination(offer.cell)}")
    field("Result", *offers_in_words.results(offer, machine, command))
    field("Changes", _changes(offer, answer.start))
    field("Evidence", evidence(offers_in_words.ran(offer)))
    field("Limits", *offers_in_words.limits(offer, machine, answer.start))
    python = series(offer.cell.installed.get("python", "3"))
    theirs = answer.start.get("python", "")
    if "python" in offer.changes and series(theirs) == python:
        show_command(command, f"In a new venv of a Python {python} other than {theirs}:")
    elif "python" in offer.changes or not machine.torch:
        show_command(command, f"In a new venv of Python {python}:")
    else:
        show_command(command, f"In your environment, or a new venv of Python {python}:")


def _changes(offer: Offer, start: Mapping[str, str]) -> str | None:
    changes = [f"{name} {now} -> {then}" for name, (now, then) in offer.changes.items()]
    if start:
        changes += [f"{name} added" for name in offer.added]
    if changes:
        return ", ".join(changes)
    return "None: these are your versions." if offer.in_place else None


def _show_next_best(answer: Recommendation) -> None:
    others = answer.offers[1:]
    if not others:
        return
    heading("Next best (--json has their commands):")
    for offer in others:
        command = answer.commands[offer.cell.id]
        seen = offers_in_words.results(offer, answer.machine, command, with_causes=False)
        paragraph(f"{combination(offer.cell)}: {'; '.join(seen)}", "  - ", "    ")
