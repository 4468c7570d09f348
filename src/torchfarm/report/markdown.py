"""The table in Markdown, for a README or a CI job's summary."""

import re
from collections import defaultdict

from torchfarm.advice.install import against_metadata
from torchfarm.report.axes import Axes, series, version_key
from torchfarm.report.rows import ABSENT, CPU_CAVEAT, Row, newest_date, summary
from torchfarm.report.text import counted, one_line
from torchfarm.results.verdict import LABELS

# Everything that can start emphasis, code, a link, a tag, a formula, a mention or a new column.
_SYNTAX = re.compile(r"[\\`*_\[\]<>|&~$@#]|:(?=//)|(?<=www)\.")


def markdown(rows: list[Row], axes: Axes) -> str:
    cells = [[row.cell.id, row.label, row.evidence, _notes(row)] for row in rows]
    return f"## Compatibility\n\n{headline(rows, axes)}\n### Every cell\n\n" + _table(
        ["Cell", "Result", "Evidence", "Notes"], cells
    )


def headline(rows: list[Row], axes: Axes) -> str:
    """The best combination that ran, for each line of the grid."""
    groups: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        if row.cell.status == "ran":
            groups[axes.heading(row)].append(row)
    packages = axes.packages[:3]
    lines = [_best_line(groups[name], packages) for name in sorted(groups, key=version_key, reverse=True)]
    date = newest_date(rows)
    paragraphs = [f"{counted(len(rows), 'cell')}{f', as of {date:%Y-%m-%d}' if date else ''}: {summary(rows)}.\n"]
    if lines:
        paragraphs.append(f"The best result for each {_escaped(axes.down)}:\n")
        paragraphs.append(_table([*packages, "Python", "Result", "Evidence"], lines))
    if any(row.evidence and not row.on_gpu for row in rows):
        paragraphs.append(f"{CPU_CAVEAT}\n")
    return "\n".join(paragraphs)


def _best_line(rows: list[Row], packages: list[str]) -> list[str]:
    def merit(row: Row) -> tuple[object, ...]:
        versions = [row.version(name) for name in packages]
        return (
            -list(LABELS).index(row.verdict),
            not against_metadata(row.cell),
            ABSENT not in versions[:2],
            row.on_gpu,
            [version_key(version) for version in versions],
        )

    best = max(rows, key=merit)
    pythons = {
        series(row.version("python")) for row in rows if merit(row) == merit(best) and row.evidence == best.evidence
    }
    return [
        *(best.version(name) for name in packages),
        ", ".join(sorted(pythons, key=version_key)),
        best.label + (" (forced)" if against_metadata(best.cell) else ""),
        best.evidence,
    ]


def _notes(row: Row) -> str:
    failing = [f"{check.suite}::{check.test}" for check in row.faults if check.outcome not in ("reproduced", "blocked")]
    lists = [
        f"{title}: {', '.join(names)}"
        for title, names in (("failed", failing), ("reproduced", row.reproduced))
        if names
    ]
    return one_line("; ".join(filter(None, [row.reason, *lists])), 400)


def _table(header: list[str], lines: list[list[str]]) -> str:
    return "".join(f"| {' | '.join(map(_escaped, line))} |\n" for line in [header, ["---"] * len(header), *lines])


def _escaped(text: str) -> str:
    return _SYNTAX.sub(
        lambda match: {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(match[0], f"\\{match[0]}"), one_line(text)
    )
