"""Writes Markdown in which users' text stays text."""

import re

from torchfarm.support.text import one_line

# Everything that can start emphasis, code, a link, a tag, a formula, a mention or a new column.
_SYNTAX = re.compile(r"[\\`*\[\]<>|&~$@#]|(?<![a-z])_|_(?!\d)|:(?=//)|(?<=www)\.")
_ENTITIES = {"<": "&lt;", ">": "&gt;", "&": "&amp;"}


def escaped(text: str) -> str:
    return _SYNTAX.sub(lambda match: _escaped_character(match[0]), one_line(text))


def table(header: list[str], lines: list[list[str]]) -> str:
    rule = ["---"] * len(header)
    return "".join(map(_table_line, [header, rule, *lines]))


def code_block(lines: list[str]) -> str:
    """Writes an indented code block, which nothing inside it can end."""
    return "".join(f"    {line}\n" for line in lines)


def paragraphs(blocks: list[str]) -> str:
    """Joins the blocks that are not empty with blank lines. Each must end its own last line."""
    return "\n".join(block for block in blocks if block)


def _table_line(columns: list[str]) -> str:
    return "| " + " | ".join(map(escaped, columns)) + " |\n"


def _escaped_character(character: str) -> str:
    return _ENTITIES.get(character, "\\" + character)
