"""The table at the end of a run: a line for each cell, and a column for each target of each system."""

import textwrap
from collections.abc import Iterable, Iterator, Mapping

from rich.console import Console
from rich.text import Text

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.verdict import LABELS, SYMBOLS, USABLE, Verdict
from torchfarm.site.captions import caveats, counts_by_target, legend, mark, totals
from torchfarm.site.columns import Column, cell_ids, columns_of
from torchfarm.site.parts import as_asked
from torchfarm.site.table_notes import Note, alarms, commonest_causes, details_of, in_brief
from torchfarm.site.untested import untested_in_words
from torchfarm.support.text import one_line

_STYLES: dict[Verdict, str] = {
    "works": "green",
    "works-with-anyattn": "yellow",
    "broken": "red",
    "not-installable": "magenta",
    "not-run": "dim",
}
_ASCII_SYMBOLS: dict[Verdict, str] = {
    "works": "+",
    "works-with-anyattn": "~",
    "broken": "x",
    "not-installable": "/",
    "not-run": "?",
}
_ONLY_TRITON_FAILS = "t"
_MARK_WIDTH = len("(✓) ")
_GAP = 2
_SHORTEST_REMARK = 16
_NARROWEST_NOTE = 24
_MOST_CELLS_LISTED = 50


def print_table(index: Index, details: bool = False) -> None:
    """Sums up a long table in a few lines, unless `details` are asked for."""
    console = Console(highlight=False)
    if len(cell_ids(index)) > _MOST_CELLS_LISTED and not details:
        lines = list(_wrapped(in_brief(index), console.width))
    else:
        table = _Table(index, console.width, SYMBOLS if console.encoding.startswith("utf") else _ASCII_SYMBOLS)
        lines = [*table.lines(), *_ending(index, table, details)]
    text = Text("\n").join(lines)
    # Replacing keeps the length, so the styles stay in place.
    text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
    console.print(text, soft_wrap=True)


class _Table:
    def __init__(self, index: Index, width: int, symbols: Mapping[Verdict, str]) -> None:
        self.index = index
        self.width = width
        self.symbols = symbols
        self.columns = columns_of(index)
        self.titles: dict[Column, str] = {}
        """The columns' titles, padded to their width. Empty where there is one target, whose verdicts are spelt out."""
        self.titles_are_short = False
        self.has_triton_marks = False
        self.counts_width = 0
        """The width of the column that counts a project's tests, where there is one target."""
        self.verdict_width = _longest(f"{SYMBOLS[name]} {LABELS[name]}" for name in index.verdicts) + _GAP
        widest_id = _longest(["cell", *cell_ids(index)]) + _GAP
        if len(self.columns) == 1:
            if longest_counts := _longest(answer.counts for answer in index.entries):
                self.counts_width = longest_counts + _GAP
            evidence_width = _longest(answer.evidence for answer in index.entries)
            beside_the_id = self.verdict_width + self.counts_width + evidence_width
        else:
            self.titles_are_short = widest_id + _total_width(_titles(self.columns)) > width
            self.titles = _titles(self.columns, without="sm_" if self.titles_are_short else "")
            beside_the_id = max(_total_width(self.titles), self.verdict_width)
        self.id_width = max(len("cell") + _GAP, min(widest_id, width - beside_the_id))

    def lines(self) -> Iterator[Text]:
        yield from self._header()
        for cell in cell_ids(self.index):
            answers = {column: answer for column in self.columns if (answer := column.answer(cell))}
            name = one_line(cell)
            if len(name) + _GAP > self.id_width:
                # An id is copied into commands, so it is never cut or folded.
                yield Text(name, "bold")
                name = ""
            line = Text()
            line.append(name.ljust(self.id_width), "bold")
            if self.titles and not self._is_refused_by_the_first_alone(answers):
                self._add_marks(line, answers)
            else:
                self._add_verdict(line, answers[self.columns[0]])
            line.rstrip()
            yield line
            if self.titles:
                counts = counts_by_target({column.title: answer for column, answer in answers.items()})
                yield from _wrapped([Note(words, indent=_GAP) for words in counts], self.width)

    def _is_refused_by_the_first_alone(self, answers: Mapping[Column, Answer]) -> bool:
        """Tells whether a cell's only answers are refusals on the first system, whose columns can spell that out."""
        return all(column.index is self.index and answer.is_refused for column, answer in answers.items())

    def _header(self) -> Iterator[Text]:
        if self.titles_are_short and self.index.gpus:
            first = self.columns[0]
            cpu_width = 0 if first.target.is_gpu else len(self.titles[first])
            yield Text(" " * (self.id_width + cpu_width) + "GPU, sm_", "bold")
        header = "cell".ljust(self.id_width)
        if self.titles:
            header += "".join(self.titles.values())
        else:
            header += "result".ljust(self.verdict_width) + self._counts_column("tests") + "evidence"
        header = header.rstrip()
        yield Text(header, "bold")
        yield Text("-" * len(header), "dim")

    def _counts_column(self, words: str) -> str:
        if not self.counts_width:
            return ""
        return words.ljust(self.counts_width)

    def _add_verdict(self, line: Text, answer: Answer) -> None:
        """Appends one answer to a line, spelt out."""
        label = f"{self.symbols[answer.verdict]} {LABELS[answer.verdict]}"
        line.append(label.ljust(self.verdict_width), _STYLES[answer.verdict])
        if answer.evidence:
            line.append(self._counts_column(answer.counts))
            line.append(f"{one_line(answer.evidence)}  ")
        room = self.width - len(line)
        if room >= _SHORTEST_REMARK:
            line.append(one_line(answer.brief, room), "dim")

    def _add_marks(self, line: Text, answers: Mapping[Column, Answer]) -> None:
        """Appends a mark under each target, then as many of the causes as fit."""
        for column, title in self.titles.items():
            answer = answers.get(column)
            shown, style = (mark(answer, self.symbols), _STYLES[answer.verdict]) if answer else (".", "dim")
            if answer and _only_triton_fails(answer, column.index):
                shown, style = mark(answer, {"broken": _ONLY_TRITON_FAILS}), "yellow"
                self.has_triton_marks = True
            line.append(_centred(shown, len(title)), style)
        line.append(" ")
        line.append(_causes_that_fit(answers.values(), self.width - len(line)), "dim")


def _only_triton_fails(answer: Answer, index: Index) -> bool:
    return answer.verdict == "broken" and as_asked(answer, index).verdict in USABLE


def _longest(texts: Iterable[str]) -> int:
    return max(map(len, texts), default=0)


def _total_width(titles: Mapping[Column, str]) -> int:
    return sum(map(len, titles.values()))


def _titles(columns: list[Column], without: str = "") -> dict[Column, str]:
    return {column: _centred(one_line(column.title).removeprefix(without), _MARK_WIDTH) for column in columns}


def _centred(text: str, column_width: int) -> str:
    """Centres a text in a column, which ends in a space even where the text is too long for it."""
    return f"{text:^{column_width - 1}} "


def _causes_that_fit(answers: Iterable[Answer], room: int) -> str:
    """Joins as many causes as fit, those of what is broken first."""
    failing = [answer for answer in answers if answer.verdict in ("broken", "works-with-anyattn")]
    failing.sort(key=lambda answer: answer.verdict != "broken")
    briefs = list(dict.fromkeys(one_line(answer.brief) for answer in failing))
    while briefs and len("; ".join(briefs)) > room:
        briefs.pop()
    return "; ".join(briefs)


def _ending(index: Index, table: _Table, details: bool) -> Iterator[Text]:
    notes = []
    if table.titles:
        notes.append(Note(f"{legend(index, table.symbols)} A dot: not tried there.", "dim"))
        if table.has_triton_marks:
            notes.append(Note(f"{_ONLY_TRITON_FAILS}: broken only for triton's kernels or torch.compile.", "dim"))
        notes += commonest_causes(index, table.symbols)
    listed = list(details_of(index)) if details else list(alarms(index))
    if listed:
        notes += [Note(""), *listed]
    total = totals(index)
    if index.project:
        total = f"{index.project}, {total}"
    notes += [Note(""), Note(total, "bold")]
    closing = list(caveats(index))
    if only_reported := untested_in_words(index.suites):
        closing.append(only_reported)
    if not details and index.combinations:
        closing.append("--details says what each cell showed.")
    if closing:
        notes.append(Note(" ".join(closing), "dim"))
    yield from _wrapped(notes, table.width)


def _wrapped(notes: Iterable[Note], width: int) -> Iterator[Text]:
    for note in notes:
        indent = " " * note.indent
        if note.is_verbatim:
            yield Text(indent + note.text, note.style)
            continue
        hanging_indent = indent + "  " if indent else ""
        lines = textwrap.wrap(
            one_line(note.text),
            max(width, _NARROWEST_NOTE),
            initial_indent=indent,
            subsequent_indent=hanging_indent,
            break_on_hyphens=False,
            break_long_words=False,
        )
        for line in lines or [""]:
            yield Text(line, note.style)
