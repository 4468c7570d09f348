"""The table in Markdown, for a README or a CI job's summary."""

from collections.abc import Iterable

from torchfarm.facts.results.answer import Answer, newest_date, places
from torchfarm.facts.results.index import Combination, Index
from torchfarm.facts.results.tested_install import against_metadata, install_command
from torchfarm.facts.results.version_order import series
from torchfarm.facts.systems import System
from torchfarm.site.axes import Axes
from torchfarm.site.best import best_lines, newest_usable
from torchfarm.site.captions import caveats, counts_by_target, legend, mark, totals
from torchfarm.site.columns import Column, cell_ids, columns_of
from torchfarm.site.failures import Failure, failing, flaky, output_and_rerun
from torchfarm.site.markdown_syntax import code_block, escaped, paragraphs, table
from torchfarm.site.other_systems import SYSTEM_MARKS, SYSTEMS_CAVEAT, in_brief, systems_legend
from torchfarm.site.overview import overview
from torchfarm.site.parts import as_asked
from torchfarm.site.untested import untested_in_words
from torchfarm.support.grouping import grouped
from torchfarm.support.text import one_line

_NOTES_LIMIT = 400
_MESSAGE_LIMIT = 220
_MOST_FAILURES = 20
_OUTPUT_LINES = 10


def markdown_report(index: Index, axes: Axes) -> str:
    if index.project:
        sections = [
            f"## Compatibility of {escaped(index.project)}\n",
            headline_section(index, axes),
            _installing(index, axes),
            _every_cell(index),
            _on_other_systems(index),
            _failures("Failures", failing(index), index),
            _failures("Flaky tests", flaky(index), index),
        ]
    else:
        sections = ["## Compatibility\n", headline_section(index, axes), _every_cell(index), _on_other_systems(index)]
    return paragraphs(sections)


def headline_section(index: Index, axes: Axes) -> str:
    """Writes the totals and a line for each torch series: across the GPUs, or the best combination on one target."""
    date = newest_date(index.all_entries)
    as_of = f", as of {date:%Y-%m-%d}" if date else ""
    headline = _across_targets(index, axes) if len(columns_of(index)) > 1 else _best(index, axes)
    blocks = [totals(index, as_of) + "\n", headline]
    limits = [" ".join(caveats(index)), untested_in_words(index.suites)]
    blocks += [f"{escaped(words)}\n" for words in limits if words]
    return paragraphs(blocks)


def _across_targets(index: Index, axes: Axes) -> str:
    systems = index.systems
    header = [*axes.packages[:2], "Python"]
    own = [column for column in columns_of(index) if column.index is index]
    header += [column.target.full_title if column.target.is_gpu else column.title for column in own]
    header += [system.title for system in systems]

    footnotes: dict[str, int] = {}
    leading = [line.combination for line in overview(index, axes) if line.leads]
    lines = []
    for combination in leading:
        line = _versions(combination.sample, axes)
        line += [_mark_with_footnote(combination.on(target), index, footnotes) for target in index.targets]
        line += [_mark_on_system(combination, system, index, footnotes) for system in systems]
        lines.append(line)

    blocks = [table(header, lines)]
    if footnotes:
        blocks.append(f"{legend(index)} A number gives the cause:\n")
        blocks.append("".join(f"{number}. {escaped(cause)}\n" for cause, number in footnotes.items()))
    else:
        blocks.append(f"{legend(index)}\n")
    if index.resolved_systems:
        blocks.append(f"{systems_legend()} {SYSTEMS_CAVEAT}\n")
    return paragraphs(blocks)


def _mark_on_system(combination: Combination, system: System, index: Index, footnotes: dict[str, int]) -> str:
    if run := index.counterpart(combination, system):
        return _mark_with_footnote(run.summary, index, footnotes) + _without(combination, run, system)
    return SYSTEM_MARKS[combination.on_system(system).state]


def _without(combination: Combination, run: Combination, system: System) -> str:
    there = combination.on_system(system)
    return f" {in_brief(there)}" if there.lacking and run.summary.status == "ran" else ""


def _mark_with_footnote(whole: Answer, index: Index, footnotes: dict[str, int]) -> str:
    """Returns a mark with its cause's number, and adds a new cause to `footnotes`.

    Beside a torch that works, the cause is why torch.compile does not.
    """
    answer, compiling = as_asked(whole, index), index.parts_for(whole).result(whole, "compile")
    cause = answer.brief if answer.causes else ""
    if answer.verdict == "works" and compiling.verdict in ("broken", "refused"):
        cause = f"torch works, but not torch.compile or triton: {compiling.brief}"
    if not cause or answer.verdict == "not-run":
        return f"{mark(answer)} {answer.counts}".rstrip()
    number = footnotes.setdefault(cause, len(footnotes) + 1)
    return f"{mark(answer)} {number}" + (f" ({answer.counts})" if answer.counts else "")


def _versions(sample: Answer, axes: Axes) -> list[str]:
    """Returns a line's columns for the grid's two packages and for Python."""
    versions = [sample.version(name) for name in axes.packages[:2]]
    remarks = [f"{name} {sample.version(name)}" for name in axes.further_pins(sample)]
    if against_metadata(sample.cell):
        remarks.append("forced")
    if versions and remarks:
        versions[-1] += f" ({', '.join(remarks)})"
    return [*versions, series(sample.version("python"))]


def _best(index: Index, axes: Axes) -> str:
    lines = best_lines(list(index.standing()), axes)
    if not lines or (index.project and not axes.packages):
        return ""
    header = [name for name in lines[0] if any(line[name] for line in lines)]
    caption = f"The best result for each {axes.down}, and the Pythons on which it ran."
    if len({line["Evidence"] for line in lines}) == 1:
        header.remove("Evidence")
        caption += f" Evidence for every line: {lines[0]['Evidence']}."
    if "Notes" in header:
        caption += " A note holds for at least one Python."
    shown = [[line[name] for name in header] for line in lines]
    return f"{escaped(caption)}\n\n{table(header, shown)}"


def _installing(index: Index, axes: Axes) -> str:
    """Writes the command for the newest combination that works as shipped, for a project's users."""
    best = next(iter(newest_usable(index, axes, None)), None)
    if best is None or best.verdict != "works" or best.is_selection:
        return ""
    python = series(best.version("python"))
    command = one_line(install_command(best.cell, index.project, index.project_source))
    caption = f"The newest combination that works on {places([best])}, for a new Python {python} environment:"
    return f"{escaped(caption)}\n\n{code_block([command])}"


def _every_cell(index: Index) -> str:
    if len(columns_of(index)) > 1:
        cells = _cells_by_target(index)
    elif index.project:
        cells = _cells_of_a_project(index)
    else:
        cells = _cells_on_one_target(index)
    return f"### Every cell\n\n{cells}"


def _cells_on_one_target(index: Index) -> str:
    lines = [[answer.cell.id, answer.label, answer.evidence, _notes(answer)] for answer in index.standing()]
    return table(["Cell", "Result", "Evidence", "Notes"], lines)


def _notes(answer: Answer) -> str:
    lists = {
        "failed": [check.full_name for check in answer.unexpected_faults],
        "flaky": [check.full_name for check in answer.flaky],
        "reproduced": answer.reproduced,
        "the simulator lacks": answer.gaps,
    }
    notes = [answer.reason] if answer.reason else []
    notes += [f"{title}: {', '.join(names)}" for title, names in lists.items() if names]
    return one_line("; ".join(notes), _NOTES_LIMIT)


def _cells_of_a_project(index: Index) -> str:
    lines = []
    for answer in index.standing():
        notes = one_line(answer.reason or answer.brief, _NOTES_LIMIT)
        lines.append([answer.cell.id, answer.label, answer.counts, answer.evidence, notes])
    return table(["Cell", "Result", "Tests", "Evidence", "Notes"], lines)


def _cells_by_target(index: Index) -> str:
    columns = columns_of(index)
    header = ["Cell", *(column.title for column in columns)]
    if index.project:
        header.append("Tests")
    header.append("Notes")

    lines = []
    for cell in cell_ids(index):
        answers = {column.title: answer for column in columns if (answer := column.answer(cell))}
        line = [cell, *(_mark_in(column, cell) for column in columns)]
        if index.project:
            line.append("; ".join(counts_by_target(answers)))
        line.append(_notes_by_target(answers.values()))
        lines.append(line)
    return table(header, lines)


def _mark_in(column: Column, cell: str) -> str:
    """Returns a cell's mark in a column, which is empty on a system for which the cell was not meant."""
    combination = column.index.combinations.get(cell)
    return mark(combination.on(column.target)) if combination else ""


def _notes_by_target(answers: Iterable[Answer]) -> str:
    distinct = dict.fromkeys(answers)
    notes = [f"{each.cell.host.under}: {each.reason}".removeprefix(": ") for each in distinct if each.is_refused]
    groups = grouped((each for each in distinct if each.brief and not each.is_refused), lambda answer: answer.brief)
    notes += [f"on {places(alike)}: {brief.removesuffix('.')}" for brief, alike in groups.items()]
    return one_line("; ".join(notes), _NOTES_LIMIT)


def _on_other_systems(index: Index) -> str:
    systems = index.resolved_systems
    if not systems:
        return ""
    titles = [system.title for system in systems]
    lines = []
    for combination in index.combinations.values():
        labels = [_label_on_system(combination, system, index) for system in systems]
        lines.append([combination.id, *labels])
    return paragraphs(["### On other systems\n", f"{SYSTEMS_CAVEAT}\n", table(["Cell", *titles], lines)])


def _label_on_system(combination: Combination, system: System, index: Index) -> str:
    if run := index.counterpart(combination, system):
        return run.summary.label + run.summary.cell.host.under + _without(combination, run, system)
    return combination.on_system(system).label


def _failures(title: str, failures: list[Failure], index: Index) -> str:
    if not failures:
        return ""
    blocks = [f"### {title}\n"]
    for failure in failures[:_MOST_FAILURES]:
        blocks.append(escaped(failure.in_words(_MESSAGE_LIMIT, index)) + "\n")
        blocks.append(code_block(output_and_rerun(failure.check, _OUTPUT_LINES)))
    if hidden := failures[_MOST_FAILURES:]:
        blocks.append(f"And {len(hidden):,} more: see the report.\n")
    return paragraphs(blocks)
