"""The words and marks that the forms of the report share."""

from collections.abc import Iterable, Iterator, Mapping

from torchfarm.facts.results.answer import SELECTION, Answer, tally
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.verdict import LABELS, SYMBOLS, Verdict
from torchfarm.support.grouping import grouped
from torchfarm.support.text import counted

_KINDS_OF_EVIDENCE = ("CPU", "simulated GPU", "real GPU")

CPU_CAVEAT = (
    "A CPU run tests installing, importing and the code that runs without a GPU. "
    "It cannot prove that CUDA kernels compile, launch or give the right numbers."
)

ARM_CAVEAT = "comes only in Arm machines. It was simulated with the builds for x86-64, and Arm's may differ."

WINE_CAVEAT = (
    "A run under Wine has Windows' own Python and wheels, on Linux. "
    "Real Windows may have other system libraries, and its result outranks Wine's."
)


def simulation_caveat(index: Index) -> str:
    shows = "A simulated GPU shows whether the real binaries choose, compile and launch their kernels."
    limit = "cannot show a fault inside a precompiled kernel, or speed."
    if any(answer.has_unchecked_numbers for answer in index.entries):
        return f"{shows} It {limit} Some checks ran on shapes alone, and say so."
    return f"{shows} Its values come from the CPU, so it {limit}"


def selection_caveats(index: Index) -> Iterator[str]:
    if any(answer.is_selection for answer in index.all_standing()):
        yield f"A result of {SELECTION} (*) says nothing of the other tests."
    for verdict, count in tally(answer.later for answer in index.all_standing() if answer.later).items():
        yield f"Beside {counted(count, 'whole result')} is a later run of {SELECTION}: {LABELS[verdict]}."


def caveats(index: Index) -> Iterator[str]:
    yield from selection_caveats(index)
    if has_wine(index):
        yield WINE_CAVEAT
    if not index.has_gpus:
        return
    ran = [answer for answer in index.all_entries if answer.status == "ran"]
    if any(answer.method == "simulated" for answer in ran):
        yield simulation_caveat(index)
    for target in dict.fromkeys(each.target for each in ran if each.method == "simulated" and each.target.needs_arm):
        yield f"The {target.cards} {ARM_CAVEAT}"
    if any(not answer.on_gpu for answer in ran):
        yield CPU_CAVEAT


def has_wine(index: Index) -> bool:
    return any(answer.method == "wine" for answer in index.all_standing())


def mark(answer: Answer, symbols: Mapping[Verdict, str] = SYMBOLS) -> str:
    """Returns a verdict's symbol. Brackets tell a simulated GPU and Wine from the real thing without words."""
    symbol = symbols[answer.verdict]
    if answer.method == "simulated":
        symbol = f"({symbol})"
    elif answer.method == "wine":
        symbol = f"[{symbol}]"
    return f"{symbol}*" if answer.is_selection else symbol


def counts_by_target(answers: Mapping[str, Answer]) -> list[str]:
    """Gives a phrase for each different count of a project's tests, as in "sm_75, sm_86: 0 passed, 9 needs-gpu"."""
    groups = grouped((title for title in answers if answers[title].counts), lambda title: answers[title].counts)
    return [f"{', '.join(titles)}: {counts}" for counts, titles in groups.items()]


def legend(index: Index, symbols: Mapping[Verdict, str] = SYMBOLS) -> str:
    meanings = ", ".join(f"{symbols[name]} {LABELS[name]}" for name in index.verdicts)
    wine = " In square brackets: under Wine." if has_wine(index) else ""
    return f"{meanings}. In brackets: on a simulated GPU.{wine} Without: on real hardware."


def summary(answers: Iterable[Answer]) -> str:
    parts = []
    for name, count in tally(answers).items():
        label = LABELS[name]
        if count > 1:
            label = label.replace("works", "work")
        parts.append(f"{count} {label}")
    return ", ".join(parts) or "nothing was run"


def by_evidence(index: Index) -> dict[str, list[Answer]]:
    """Groups one system's standing answers under names such as "simulated GPU". No count mixes these groups."""
    answers = [answer for answer in index.standing() if not answer.is_refused]
    answers.sort(key=lambda answer: (answer.cell.host, _KINDS_OF_EVIDENCE.index(_kind_of_evidence(answer))))
    return grouped(answers, lambda answer: _kind_of_evidence(answer) + answer.cell.host.under)


def _kind_of_evidence(answer: Answer) -> str:
    if not answer.target.is_gpu:
        return "CPU"
    # Only a simulated GPU is planned, so only its result can be missing.
    return "real GPU" if answer.method in ("real", "wine") else "simulated GPU"


def totals(index: Index, as_of: str = "") -> str:
    """Counts the cells and their verdicts in words, each system apart."""
    return " ".join(sentences_of_totals(index, as_of))


def sentences_of_totals(index: Index, as_of: str = "") -> Iterator[str]:
    for each in index.each_system:
        yield from _totals(each, as_of if each is index else "", bool(index.others))


def _totals(index: Index, as_of: str, is_one_of_several: bool) -> list[str]:
    under = f" under {index.host.word}" if is_one_of_several else index.host.under
    cells = counted(len(index.combinations), "cell") + under + as_of
    if len(index.targets) == 1 and len(by_evidence(index)) < 2:
        return [f"{cells}: {summary(index.standing())}."]
    refused = sum(bool(combination.refusal) for combination in index.combinations.values())
    if refused:
        cells += f", {refused} not installable"
    sentences = [f"{cells}."]
    for answers in by_evidence(index).values():
        first, targets = answers[0], {answer.target for answer in answers}
        place = counted(len(targets), _kind_of_evidence(first)) if first.target.is_gpu else "the CPU"
        place += first.cell.host.under
        sentences.append(f"On {place}: {summary(answers)}.")
    return sentences
