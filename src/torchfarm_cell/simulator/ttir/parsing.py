"""Reads the text of ttir into operations, loosely enough for the spellings of every triton since 2.0."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, replace
from typing import Iterator

from .datatypes import Type, parse_type
from .errors import Unsupported

_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
_STRING = re.compile(r'"((?:[^"\\]|\\.)*)"')
_START = re.compile(r'(?:(%[^=]*) = )?("\d+"|[\w.]+)(.*)')
_DICTIONARY = re.compile(r"<\{([^{}]*)\}>|(?:attributes )?\{([^{}]*)\}")
_SETTING = re.compile(r"(?<![%\w])(\w+) = (\w+)")
_WORD = re.compile(r"(?<![\w@^.\"-])[a-zA-Z_]\w*(?:<[^>]*>)?")


@dataclass
class Block:
    label: str = ""
    parameters: list[tuple[str, str]] = field(default_factory=list)
    operations: list[Operation] = field(default_factory=list)


@dataclass
class Operation:
    """One operation. Whoever translates it removes the attributes and words that it heeds, so that none is missed."""

    name: str
    results: list[str]
    operands: list[str]
    head: str
    """The text before the types, without attributes."""
    signature: str
    attributes: dict[str, str]
    words: list[str]
    strings: list[str]
    regions: list[list[Block]]

    @property
    def result_types(self) -> list[Type]:
        text = split(split(self.signature, "->")[-1], " to ")[-1]
        if text.startswith("("):
            text = text[1:-1]
        return [parse_type(part) for part in split(text, ",") if part]

    @property
    def result_type(self) -> Type:
        return self.result_types[-1]

    @property
    def symbol(self) -> str:
        """The name of the function that it defines or calls."""
        plain = re.search(r"@([\w$.-]+)", self.head)
        return plain[1] if plain else self.strings[0]

    @property
    def successors(self) -> list[tuple[str, list[str]]]:
        """The blocks that it branches to, each with the values that it passes."""
        return [(label, _VALUE.findall(passed)) for label, passed in re.findall(r"(\^\w+)(\([^)]*\))?", self.head)]

    def unread(self) -> Operation:
        """Returns a copy to take from, since a function is translated once for each call."""
        return replace(self, attributes=dict(self.attributes), words=list(self.words))

    def take(self, attribute: str, default: str = "") -> str:
        return self.attributes.pop(attribute, default)

    def take_numbers(self, attribute: str) -> list[int]:
        return [int(number) for number in re.findall(r"(?<!\w)-?\d+", self.take(attribute))]

    def take_word(self, *choices: str) -> str:
        """Removes and returns the first word that is one of the choices, or returns an empty string."""
        word = next((word for word in self.words if word in choices), "")
        if word:
            self.words.remove(word)
        return word


def parse(text: str) -> list[Operation]:
    """Returns the functions of a module."""
    strings: list[str] = []

    def set_aside(string: re.Match[str]) -> str:
        strings.append(_unescaped(string[1]))
        return f'"{len(strings) - 1}"'

    lines = (_without_locations(_STRING.sub(set_aside, line).split("//")[0]).strip() for line in text.splitlines())
    (top,), _ = _region((line for line in lines if line and not line.startswith("#")), strings)
    if [operation.name for operation in top.operations] != ["module"] or not top.operations[0].regions:
        raise Unsupported("ttir that is not one module")
    return top.operations[0].regions[0][0].operations


def split(text: str, separator: str) -> list[str]:
    """Splits at the separators that no bracket encloses."""
    parts, depth, start = [], 0, 0
    for mark in re.finditer(re.escape(separator) + r"|->|[][()<>]", text):
        if mark[0] == separator and not depth:
            parts.append(text[start : mark.start()].strip())
            start = mark.end()
        depth += (mark[0] in ("(", "[", "<")) - (mark[0] in (")", "]", ">"))
    return [*parts, text[start:].strip()]


def parameters_in(header: str) -> list[tuple[str, str]]:
    """Returns the names and types in the header of a function or a block."""
    declared = re.search(r"\(([^()]*)\)", header)
    pairs = [part.partition(": ") for part in split(declared[1], ",") if part] if declared else []
    return [(name, type_) for name, _, type_ in pairs]


def walk(blocks: list[Block]) -> Iterator[Operation]:
    for block in blocks:
        for operation in block.operations:
            yield operation
            for region in operation.regions:
                yield from walk(region)


def _region(lines: Iterator[str], strings: list[str]) -> tuple[list[Block], str]:
    """Returns the blocks up to a closing brace, and the rest of that brace's line."""
    blocks = [Block()]
    for line in lines:
        if line.startswith("}"):
            return blocks, line[1:]
        if line.startswith("^"):
            if not blocks[-1].operations:
                blocks.pop()
            blocks.append(Block(re.split(r"[(:]", line)[0], parameters_in(line)))
        else:
            blocks[-1].operations.append(_operation(line, lines, strings))
    return blocks, ""


def _operation(line: str, lines: Iterator[str], strings: list[str]) -> Operation:
    start = _START.fullmatch(line)
    if not start:
        raise Unsupported(f"the line of ttir {line!r}")
    defined, name, text = start.groups()
    regions = []
    while text.endswith("{"):
        blocks, rest = _region(lines, strings)
        regions.append(blocks)
        text = text[:-1] + re.sub(r"^ (else|do) ", " ", rest)

    attributes = {}
    for dictionary in _DICTIONARY.finditer(text):
        for entry in filter(None, split(dictionary[1] or dictionary[2] or "", ",")):
            key, _, value = entry.partition(" = ")
            attributes[key] = strings[int(value[1:-1])] if value.startswith('"') else split(value or "true", " : ")[0]
    text = _DICTIONARY.sub("", text)
    head, *signatures = split(text, " : ")
    head, *returned = split(head, "->")
    attributes.update(_SETTING.findall(head))
    return Operation(
        name=strings[int(name[1:-1])] if name.startswith('"') else name,
        results=_results(defined or ""),
        operands=_VALUE.findall(text),
        head=head,
        signature=(returned or signatures or [""])[-1],
        attributes=attributes,
        words=_WORD.findall(_VALUE.sub("", _SETTING.sub("", head))),
        strings=[strings[int(index)] for index in _STRING.findall(head)],
        regions=regions,
    )


def _results(defined: str) -> list[str]:
    names = []
    for name, count in re.findall(r"(%[^:, ]+)(?::(\d+))?", defined):
        names += [f"{name}#{index}" for index in range(int(count))] if count else [name]
    return names


def _without_locations(line: str) -> str:
    while (start := line.find(" loc(")) >= 0:
        depth, end = 1, start + len(" loc(")
        while depth and end < len(line):
            depth += (line[end] == "(") - (line[end] == ")")
            end += 1
        line = line[:start] + line[end:]
    return line


def _unescaped(string: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return escape[2] or bytes.fromhex(escape[1].decode())

    return re.sub(rb"\\(?:([0-9A-F]{2})|(.))", byte, string.encode()).decode(errors="replace")
