"""Writes commands that mean the same in sh, cmd.exe and PowerShell."""

import re
import shlex
import sys
from collections.abc import Iterable

from torchfarm.support.errors import BadInput

_PLAIN = re.compile(r"[\w.+=:/-]+", re.ASCII)
_PLAIN_ON_WINDOWS = re.compile(r"[\w.+=:/\\-]+")
# None of these means anything between double quotes, in any of the three.
_QUOTABLE = re.compile(r"(?:[\w.+=:/<>~,*\[\] ()@#'-]|!=)+")
_QUOTABLE_ON_WINDOWS = re.compile(r'[^"$`%\x00-\x1f]+')


def command_line(words: Iterable[str], os: str | None) -> str:
    """Joins words into a command, quoted for that system's shells."""
    return " ".join(_quoted(word, os == "windows") for word in words)


def _quoted(word: str, on_windows: bool) -> str:
    if (_PLAIN_ON_WINDOWS if on_windows else _PLAIN).fullmatch(word):
        return word
    if (_QUOTABLE_ON_WINDOWS if on_windows else _QUOTABLE).fullmatch(word):
        return f'"{word}"'
    if on_windows:
        raise BadInput(f"{word!r} cannot be quoted for both cmd.exe and PowerShell. Rename it.")
    return shlex.quote(word)


def in_sequence(commands: Iterable[str], os: str | None) -> str:
    """Joins commands with `&&`, or else as lines, since Windows PowerShell has no `&&`, and cmd.exe no `;`."""
    return (" && " if os in ("linux", "macos") else "\n").join(commands)


def for_the_cell_shell(words: Iterable[str]) -> str:
    """Quotes any text, such as a test's name, for bash, or on Windows for cmd.exe alone."""
    return " ".join(map(_quoted_for_cmd if sys.platform == "win32" else shlex.quote, words))


def _quoted_for_cmd(word: str) -> str:
    """Quotes a word for cmd.exe, which needs quotes doubled, and expands a %NAME% even between quotes."""
    if _PLAIN_ON_WINDOWS.fullmatch(word):
        return word
    pieces = [re.sub(r'(\\+)(?="|$)', r"\1\1", piece).replace('"', '""') for piece in word.split("%")]
    return "^%".join(f'"{piece}"' for piece in pieces)
