"""What a result shows, and what it does not."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.records import Check, ResolvedCell
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, USABLE
from torchfarm.facts.results.version_order import parse
from torchfarm.facts.stack import STACK


def listing(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def combination(cell: ResolvedCell) -> str:
    parts = []
    for name in dict.fromkeys(["python", *STACK, *cell.requested]):
        if name in cell.installed:
            parts.append(f"{name} {cell.installed[name]}")
        elif name in cell.requested:
            parts.append(f"no {name}")
    return ", ".join(parts)


def evidence(answer: Answer) -> str:
    outcomes = Counter(check.outcome for check in answer.own_checks)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    date = f" on {answer.date:%Y-%m-%d}" if answer.date else ""
    return f"{answer.cell.id} ran on {places([answer])}{date}: {counts}."


def verdicts(answers: Iterable[Answer], with_causes: bool = True) -> list[str]:
    """Each different verdict with where it holds, as in "broken on simulated sm_120 (no kernels for this GPU)"."""
    groups: dict[tuple[str, str], list[Answer]] = {}
    for answer in sorted(answers, key=lambda answer: list(LABELS).index(answer.verdict)):
        cause = f" ({answer.brief})" if with_causes and answer.verdict == "broken" else ""
        groups.setdefault((LABELS[answer.verdict], cause), []).append(answer)
    return [f"{label} on {places(group)}{cause}" for (label, cause), group in groups.items()]


def caveats(offer: Offer, start: Mapping[str, str], *, os: str | None = None) -> Iterator[str]:
    """Says what whoever takes the offer should know."""
    on_linux = os in (None, "linux")
    yield from _remaining_failures(offer.answer)
    yield from _how_it_was_installed(offer, start, on_linux)
    if offer.untested:
        yield f"Not part of the test: {', '.join(offer.untested)}."
    if os == "macos":
        yield "Nothing ran on Apple's GPU (MPS)."
    else:
        yield from _limits_of_the_method(offer, on_linux)


def _remaining_failures(answer: Answer) -> Iterator[str]:
    # A failed probe is a symptom of a failure that reproduced, where one did.
    repros = [check for check in answer.faults if check.role == "repro"]
    if avoided := _suites_of(repros or answer.faults):
        yield f"It works only through anyattn (`python -m anyattn script.py`), which steps around: {avoided}."
    pitfalls = [check for check in answer.checks if check.outcome == "reproduced" and check not in answer.faults]
    if pitfalls:
        yield f"On {places([answer])}, calling code can still run into: {_suites_of(pitfalls)}."


def _suites_of(checks: Iterable[Check]) -> str:
    return ", ".join(dict.fromkeys(check.suite for check in checks))


def _how_it_was_installed(offer: Offer, start: Mapping[str, str], on_linux: bool) -> Iterator[str]:
    if against_metadata(offer.cell):
        yield "The packages' metadata forbids this combination, so a later pip install may undo it."
    built = source_builds(offer.cell)
    if built:
        yield f"{', '.join(built)} is built from source, which takes a compiler and minutes."
    for name, version in offer.cell.installed.items():
        label = _build_label(version)
        theirs = _build_label(start.get(name, ""))
        if label and name not in built:
            yield f"{name} {version} is on the index for {label} builds: add that with --extra-index-url."
        elif theirs and name not in offer.changes and on_linux:
            yield f"The index's default build of {name} {version} was tested, which may differ from your +{theirs}."


def _limits_of_the_method(offer: Offer, on_linux: bool) -> Iterator[str]:
    if offer.answer.on_gpu and offer.answer.method == "real":
        return
    advice = " `torchfarm check` tests it on yours." if on_linux else ""
    on_gpus = [answer for answer in offer.candidate.combination.answers.values() if answer.on_gpu]
    simulated = [answer for answer in on_gpus if answer.method == "simulated" and answer.verdict in USABLE]
    if not on_gpus:
        yield f"It ran on no GPU, and a CPU's result says nothing about one.{advice}"
    elif any(answer.has_unchecked_numbers for answer in simulated):
        yield f"The simulated GPU had no values, so shapes were checked there in the place of numbers.{advice}"
    elif simulated:
        yield f"A simulated GPU's values come from the CPU, so a fault inside a precompiled kernel is unseen.{advice}"
    if offer.answer.gaps:
        yield f"Some checks gave no answer, since the simulator lacks {', '.join(offer.answer.gaps)}."


def _build_label(version: str) -> str | None:
    parsed = parse(version)
    return parsed.local if parsed else None
