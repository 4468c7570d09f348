"""The headline table of one target: the best combination for each line of the grid, and what else was seen there."""

from collections import defaultdict
from collections.abc import Iterator

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.targets import Target
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, SYMBOLS, USABLE
from torchfarm.facts.results.version_order import ABSENT, series, version_key
from torchfarm.facts.stack import NUMPY
from torchfarm.site.axes import Axes
from torchfarm.support.grouping import grouped


def best_lines(answers: list[Answer], axes: Axes) -> list[dict[str, str]]:
    """Returns the table's lines, newest first, each by column name. A column may be empty throughout."""
    groups = grouped((answer for answer in answers if answer.status == "ran"), axes.heading)
    return [_line(groups[name], axes) for name in sorted(groups, key=version_key, reverse=True)]


def newest_usable(index: Index, axes: Axes, target: Target | None) -> list[Answer]:
    """Gives one result for each environment that was usable on the target, or on any. What works as shipped leads."""

    def merit(answer: Answer) -> tuple[object, ...]:
        on_gpus = {each.verdict for each in index.combinations[answer.cell.id].answers.values() if each.on_gpu}
        return (
            target is not None or on_gpus != {"broken"},
            -USABLE.index(answer.verdict),
            not against_metadata(answer.cell) and not source_builds(answer.cell),
            [version_key(answer.version(name)) for name in (*axes.packages, "python")],
            answer.method == "real",
            answer.on_gpu,
        )

    usable = [answer for answer in index.standing(target) if answer.verdict in USABLE and answer.cell.installed]
    alike = grouped(sorted(usable, key=merit, reverse=True), lambda answer: frozenset(answer.cell.installed.items()))
    return [answers[0] for answers in alike.values()]


def _line(answers: list[Answer], axes: Axes) -> dict[str, str]:
    packages = axes.packages[:3]
    best = max(answers, key=lambda answer: _merit(answer, packages))
    comparable = [answer for answer in answers if answer.evidence == best.evidence]
    as_good = [answer for answer in comparable if _merit(answer, packages) == _merit(best, packages)]
    plain = [answer for answer in comparable if not axes.is_special(answer)]

    line = {name: best.version(name) for name in packages}
    if NUMPY in axes.packages[3:]:
        # An old torch works only with an old numpy, so the line would mislead without it.
        majors = {_major(answer.version(NUMPY)) for answer in as_good}
        line[NUMPY] = " or ".join(sorted(majors))
    line["Python"] = _pythons(as_good)
    line["Result"] = best.label
    if against_metadata(best.cell):
        line["Result"] += " (forced)"
    line["Tests"] = " or ".join(dict.fromkeys(answer.counts for answer in as_good))
    if len(packages) > 1:
        down, across = packages[:2]
        line[f"Without {across}"] = _alone(best, plain, down, across)
    line["Evidence"] = best.evidence
    line["Notes"] = "; ".join(_notes(best, plain, packages))
    return line


def _merit(answer: Answer, packages: list[str]) -> tuple[object, ...]:
    versions = [answer.version(name) for name in packages]
    # The table is about the pair. How the first fares alone has a column of its own.
    has_both = ABSENT not in versions[:2]
    badness = list(LABELS).index(answer.verdict)
    return has_both, -badness, not against_metadata(answer.cell), [version_key(version) for version in versions]


def _alone(best: Answer, plain: list[Answer], down: str, across: str) -> str:
    """Says how the best answer's release of the first package fares without the second."""
    alone = [each for each in plain if each.version(across) == ABSENT and each.version(down) == best.version(down)]
    by_verdict = grouped(alone, lambda answer: answer.verdict)
    return "; ".join(f"{SYMBOLS[name]} on {_pythons(by_verdict[name])}" for name in SYMBOLS if name in by_verdict)


def _notes(best: Answer, plain: list[Answer], packages: list[str]) -> Iterator[str]:
    failing = dict.fromkeys(check.suite for check in best.faults if check.outcome == "reproduced")
    if failing:
        yield "fails as shipped: " + ", ".join(failing)
    if len(packages) > 1:
        down, across = packages[:2]
        yield from _other_working_pairs(best, plain, down, across)


def _other_working_pairs(best: Answer, plain: list[Answer], down: str, across: str) -> Iterator[str]:
    partners: defaultdict[str, set[str]] = defaultdict(set)
    for answer in plain:
        if answer.verdict == "works" and answer.version(across) not in (ABSENT, best.version(across)):
            partners[answer.version(down)].add(answer.version(across))
    for release in sorted(partners, key=version_key, reverse=True):
        note = "✓ " + ", ".join(sorted(partners[release], key=version_key))
        if release != best.version(down):
            note += f" with {down} {release}"
        yield note


def _major(version: str) -> str:
    if not version[:1].isdigit():
        return version
    return version.partition(".")[0] + ".x"


def _pythons(answers: list[Answer]) -> str:
    pythons = {series(answer.version("python")) for answer in answers}
    return ", ".join(sorted(pythons, key=version_key))
