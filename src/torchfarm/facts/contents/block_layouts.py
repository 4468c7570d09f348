"""How the sorted rows of one block of a table are written as text, before that is compressed."""

from collections.abc import Callable, Mapping
from os.path import commonprefix
from typing import NamedTuple

_NONE_SHARED = ord(" ")
_MOST_SHARED = ord("~") - _NONE_SHARED


class Layout(NamedTuple):
    write: Callable[[Mapping[str, int]], str]
    read: Callable[[str], dict[str, int]]


def _write_lines(rows: Mapping[str, int]) -> str:
    return "".join(f"{key}\t{mask:x}\n" for key, mask in rows.items())


def _read_lines(text: str) -> dict[str, int]:
    rows = {}
    for line in text.splitlines():
        key, _, mask = line.partition("\t")
        rows[key] = int(mask, 16)
    return rows


def _write_columns(rows: Mapping[str, int]) -> str:
    heads, tails, previous = [], [], ""
    for key in rows:
        head, space, tail = key.partition(" ")
        shared = min(len(commonprefix([previous, head])), _MOST_SHARED)  # noqa: RUF071 (these are no paths)
        heads.append(chr(_NONE_SHARED + shared) + head[shared:] + space)
        tails.append(tail)
        previous = head
    return "\n".join([*heads, *tails, *(f"{mask:x}" for mask in rows.values())])


def _read_columns(text: str) -> dict[str, int]:
    lines = text.split("\n")
    count = len(lines) // 3
    rows, head = {}, ""
    for shortened, tail, mask in zip(lines[:count], lines[count:-count], lines[-count:], strict=True):
        head = head[: ord(shortened[0]) - _NONE_SHARED] + shortened[1:]
        rows[head + tail] = int(mask, 16)
    return rows


LINES = Layout(_write_lines, _read_lines)
"""The layout with a key, a tab and its mask in hexadecimal on each line. The site's scripts read this one too."""
COLUMNS = Layout(_write_columns, _read_columns)
"""The keys' first words come first, then their other words, then the masks, which compresses a ninth better.

A first word begins with a character that counts the letters that it shares with the one before it.
"""
