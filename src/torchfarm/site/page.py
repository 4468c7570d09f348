"""index.html: one file that holds its styles, its script and its data, all but the blocks that it loads on demand."""

import base64
import hashlib
import json
from pathlib import Path
from string import Template
from typing import Any
from urllib.parse import urlencode

from torchfarm.facts.results.answer import Answer, newest_date
from torchfarm.facts.results.index import Index
from torchfarm.site.axes import Axes
from torchfarm.site.captions import by_evidence, caveats
from torchfarm.site.markup import element
from torchfarm.site.parts import as_asked, with_every_part
from torchfarm.site.untested import untested_in_words
from torchfarm.support.grouping import grouped
from torchfarm.support.text import counted, one_line, printable

_ASSETS = Path(__file__).parent / "assets"
_NOTES_LIMIT = 200
_STYLES = ("base", "verdicts", "parts", "gpus", "grid", "overview", "cell", "pages", "builds", "libraries")
# In this order: each uses only those before it, apart from calls made after the page has started.
_SCRIPTS = (
    "dom",
    "data",
    "details",
    "route",
    "gpus",
    "systems",
    "parts",
    "widgets",
    "builds",
    "tile",
    "grid",
    "overview",
    "table",
    "cell",
    "answer",
    "picker",
    "failures",
    "tests",
    "contents",
    "names",
    "libraries",
    "matching",
    "search",
    "changes",
    "simulation",
    "main",
)


def page_html(index: Index, axes: Axes, data: dict[str, Any]) -> str:
    question = _question_about(index.project, axes) if index.project else _question(axes)
    limits = [*caveats(index), untested_in_words(index.suites)]
    script = page_script()
    script_digest = hashlib.sha256(script.encode()).digest()
    return Template(_asset("page.html")).substitute(
        title=element("title", f"{question} · torchfarm"),
        brand=element("a", index.project or "torchfarm", class_="brand", href="#"),
        heading=element("h1", question),
        tests_heading=element("th", "Tests", scope="col", class_="tests") if index.project else "",
        scope=_scope(index),
        caveat="".join(element("p", words, class_="caveat") for words in limits if words),
        rows="\n".join(_table_row(answer, index) for answer in index.all_entries),
        style="\n".join(_asset(f"css/{name}.css") for name in _STYLES),
        script=script,
        script_hash=base64.b64encode(script_digest).decode(),
        # With no "<" in it, the data cannot end its script element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


def page_script() -> str:
    """Joins the scripts into one block, so that the files share their names and none becomes a global."""
    sources = "\n".join(_asset(f"js/{name}.js") for name in _SCRIPTS)
    return '"use strict";\n{\n' + sources + "}\n"


def _asset(name: str) -> str:
    return (_ASSETS / name).read_text(encoding="utf-8")


def _question(axes: Axes) -> str:
    if not axes.packages:
        return "Which Pythons work?"
    names = axes.packages[:3]
    if len(names) == 1:
        names = ["Python", *names]
    return f"Which {_listed(names)} work together?"


def _question_about(project: str, axes: Axes) -> str:
    if not axes.packages:
        return f"Which Pythons does {project} work with?"
    names = ["Python", *axes.packages[:3]]
    return f"Which {_listed(names)} does {project} work with?"


def _listed(names: list[str]) -> str:
    *first, last = names
    return ", ".join(first) + f" and {last}"


def _scope(index: Index) -> str:
    words = _tested(index) + "."
    if elsewhere := [count for other in index.others for count in _tested_elsewhere(other)]:
        words += f" Also {', '.join(elsewhere)}."
    if date := newest_date(index.all_entries):
        words += f" Last measured on <time>{date:%Y-%m-%d}</time>."
    return words


def _tested_elsewhere(index: Index) -> list[str]:
    ran = grouped((answer for answer in index.standing() if answer.status == "ran"), lambda answer: answer.cell.host)
    return [f"{len({answer.cell.id for answer in ran[host]}):,}{host.under}" for host in sorted(ran)]


def _tested(index: Index) -> str:
    tested: set[str] = set()
    on_gpus = []
    for evidence, answers in by_evidence(index).items():
        cells = {answer.cell.id for answer in answers if answer.status == "ran"}
        tested |= cells
        if cells and answers[0].target.is_gpu:
            on_gpus.append(f"{len(cells):,} on a {evidence}")

    words = f"{len(tested):,} of {counted(len(index.combinations), 'combination')} installed and tested"
    words += index.host.under
    if tested and index.has_gpus:
        words += ", " + (" and ".join(on_gpus) or "none of them on a GPU")
    return words


def _table_row(answer: Answer, index: Index) -> str:
    fragment = urlencode({"cell": printable(answer.address)})
    link = element("a", answer.cell.id, href=f"#{fragment}")
    shown, whole = as_asked(answer, index), with_every_part(answer, index)
    label = shown.label if shown.verdict == whole.verdict else f"{shown.label}; with triton: {whole.label}"
    pill = element("span", label, class_=f"pill {shown.verdict} {answer.method or ''}")
    evidence = answer.evidence
    if not evidence:
        evidence = (answer.target.title if answer.target.is_gpu else "") + answer.cell.host.under
    date = f"{answer.date:%Y-%m-%d}" if answer.date else ""
    notes = answer.reason or "; ".join(cause.brief for cause in whole.causes)

    columns = [element("th", "", [link], scope="row"), element("td", "", [pill])]
    if index.project:
        columns.append(element("td", answer.counts))
    columns += [element("td", evidence), element("td", date), element("td", one_line(notes, _NOTES_LIMIT))]
    return element("tr", "", columns)
