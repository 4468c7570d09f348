"""The words and marks that the forms of the report share."""

from collections.abc import Iterable, Iterator, Mapping

from torchfarm.facts.results.answer import SELECTION, Answer, tally
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.verdict import LABELS, SYMBOLS, Verdict
from torchfarm.support.grouping import grouped
from torchfarm.support.text import counted

CPU_CAVEAT = (
    "A CPU run tests installing, importing and the code that runs without a GPU. "
    "It cannot prove that CUDA kernels compile, launch or give the right numbers."
)


def simulation_caveat(index: Index) -> str:
    shows = "A simulated GPU shows whether the real binaries choose, compile and launch their kernels."
    if any(answer.has_unchecked_numbers for answer in index.entries):
        return f"{shows} Here it ran checks without values, on shapes alone, so it cannot show wrong numbers or speed."
    return f"{shows} Its values come from the CPU, so it cannot show a fault inside a precompiled kernel, or speed."


def caveats(index: Index) -> Iterator[str]:
    if any(answer.is_selection for answer in index.standing()):
        yield f"A result of {SELECTION} (*) says nothing of the other tests."
    for verdict, count in tally(answer.later for answer in index.standing() if answer.later).items():
        yield f"Beside {counted(count, 'whole result')} is a later run of {SELECTION}: {LABELS[verdict]}."
    if not index.has_gpus:
        return
    ran = [answer for answer in index.entries if answer.status == "ran"]
    if any(answer.method == "simulated" for answer in ran):
        yield simulation_caveat(index)
    if any(not answer.on_gpu for answer in ran):
        yield CPU_CAVEAT


def mark(answer: Answer, symbols: Mapping[Verdict, str] = SYMBOLS) -> str:
    """Brackets tell a simulated GPU from real hardware where there is no room for words."""
    symbol = symbols[answer.verdict]
    if answer.method == "simulated":
        symbol = f"({symbol})"
    return f"{symbol}*" if answer.is_selection else symbol


def counts_by_target(answers: Iterable[Answer]) -> list[str]:
    """Gives a phrase for each different count of a project's tests, as in "sm_75, sm_86: 0 passed, 9 needs-gpu"."""
    groups = grouped((answer for answer in answers if answer.counts), lambda answer: answer.counts)
    return [f"{', '.join(answer.target.title for answer in alike)}: {counts}" for counts, alike in groups.items()]


def legend(index: Index, symbols: Mapping[Verdict, str] = SYMBOLS) -> str:
    meanings = ", ".join(f"{symbols[name]} {LABELS[name]}" for name in index.verdicts)
    return f"{meanings}. In brackets: on a simulated GPU. Without: on real hardware."


def summary(answers: Iterable[Answer]) -> str:
    parts = []
    for name, count in tally(answers).items():
        label = LABELS[name]
        if count > 1:
            label = label.replace("works", "work")
        parts.append(f"{count} {label}")
    return ", ".join(parts) or "nothing was run"


def by_evidence(index: Index) -> dict[str, list[Answer]]:
    """The standing answers, under "CPU", "simulated GPU" and "real GPU". No count may mix these."""
    groups = grouped((answer for answer in index.standing() if not answer.is_refused), _kind_of_evidence)
    return {name: groups[name] for name in ("CPU", "simulated GPU", "real GPU") if name in groups}


def _kind_of_evidence(answer: Answer) -> str:
    if not answer.target.is_gpu:
        return "CPU"
    # Only a simulated GPU is planned, so only its result can be missing.
    return "real GPU" if answer.method == "real" else "simulated GPU"


def totals(index: Index, as_of: str = "") -> str:
    cells = counted(len(index.combinations), "cell") + as_of
    if len(index.targets) == 1:
        return f"{cells}: {summary(index.standing())}."
    refused = sum(bool(combination.refusal) for combination in index.combinations.values())
    if refused:
        cells += f", {refused} not installable"
    sentences = [f"{cells}."]
    for evidence, answers in by_evidence(index).items():
        targets = {answer.target for answer in answers}
        place = "the CPU" if evidence == "CPU" else counted(len(targets), evidence)
        sentences.append(f"On {place}: {summary(answers)}.")
    return " ".join(sentences)
