"""Writes pip's commands so that sh, cmd.exe and PowerShell all read them alike."""

import re
from collections.abc import Iterable, Mapping

from torchfarm.advice.companions import with_label
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.results.version_order import ABSENT, is_release
from torchfarm.facts.stack import TORCH, TORCH_FAMILY
from torchfarm.support.errors import BadInput

_PLAIN = re.compile(r"[\w.+=:/-]+", re.ASCII)
# None of these means anything between double quotes, in any of the three.
_QUOTABLE = re.compile(r"(?:[\w.+=:/<>~,*\[\]-]|!=)+", re.ASCII)


def lines_for(pins: Mapping[str, str], build: Build | None = None) -> list[str]:
    """A pin is a release, a series, a range, "" for the newest, or `ABSENT`."""
    lines = []
    if removed := [name for name, value in pins.items() if value == ABSENT]:
        lines.append(pip_line(["uninstall", "--yes", *removed]))
    if arguments := _install_arguments(pins, build):
        lines.append(pip_line(["install", *arguments]))
    return lines


def requirement(name: str, value: str) -> str:
    is_a_version = value[:1].isdigit()
    if not is_a_version:
        return name + value.replace(" ", "")
    if is_release(value):
        return f"{name}=={value}"
    return f"{name}=={value}.*"


def pip_line(words: Iterable[str]) -> str:
    return " ".join(["python", "-m", "pip", *map(_quoted, words)])


def as_one_command(lines: Iterable[str], os: str | None) -> str:
    """Windows PowerShell has no `&&`, and cmd.exe no `;`."""
    separator = "\n" if os == "windows" else " && "
    return separator.join(lines)


def _install_arguments(pins: Mapping[str, str], build: Build | None) -> list[str]:
    arguments = []
    if "" in pins.values():
        arguments.append("--upgrade")
    for name in sorted(pins, key=_torch_first):
        if pins[name] != ABSENT:
            arguments.append(requirement(name, with_label(name, pins[name], build)))
    # PyTorch's index is only an extra one, since it has stale copies of ordinary packages. The labels choose it.
    if build and build.index_url:
        arguments += ["--extra-index-url", build.index_url]
    return arguments


def _torch_first(name: str) -> tuple[bool, bool]:
    return name != TORCH, name not in TORCH_FAMILY


def _quoted(word: str) -> str:
    if _PLAIN.fullmatch(word):
        return word
    if not _QUOTABLE.fullmatch(word):
        raise BadInput(f"{word!r} is not a package with a version, so no command can be written for it.")
    return f'"{word}"'
