"""Judges which releases have a feature, from rows that list the words of each module, class and function.

An owner is `m:pkg.module`, `c:Class`, `c:Class.method`, `f:function`, `d:decorator` or `i:`. Its words are its names,
members or parameters, and the marks below. Each word has a mask, whose bit n stands for release n.
"""

import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, Protocol

from packaging.version import Version

from torchfarm.facts.contents.block_layouts import COLUMNS
from torchfarm.facts.contents.lookup import State
from torchfarm.facts.contents.table import Table, packed
from torchfarm.facts.libraries.features import Member, Module, Name, Parameter, Required

EXISTS = "."
OPEN = "*"
"""The mark of a module that may have any other name."""
PARTLY_OPEN = "~"
"""The mark of a module that gets a few more names as it runs, or from compiled code."""
UNREAD = "/"
"""The mark of a module whose submodules are not known."""
PERHAPS = "?"
"""The mark before a name that the module may get as it runs."""
BASE = "<"
FOREIGN_BASE = ">"
REQUIRED = "!"
ANY_KEYWORD = "**"
INHERITS_FIELDS = "^"
DECORATOR = "@"
IMPORTS = "i:"
"""The owner whose words are what importing the package takes from other packages: `module`, or `module:name`."""

Words = Mapping[str, int]
_ROWS_IN_A_BLOCK = 5000
_FILTER_BYTES_FOR_A_NAME = 1.5
_FILTER_PROBES = 7


class Rows(Protocol):
    @property
    def every(self) -> int:
        """The mask of the releases that were read."""

    def of(self, owner: str) -> Words:
        """Returns an owner's words. `c:*.forward` joins the methods of that name of all classes."""


class Masks(NamedTuple):
    has: int
    lacks: int


class TableRows:
    """Reads rows from a table, whose key is an owner, a space, and the words that share one mask."""

    def __init__(self, table: Table) -> None:
        self._table = table
        self.every = (1 << len(table.releases)) - 1

    def of(self, owner: str) -> Words:
        if owner.startswith("c:*"):
            ending = owner.removeprefix("c:*")
            rows: Iterable[tuple[str, int]] = (
                row for row in self._table.starting_with("c:") if row[0].partition(" ")[0].endswith(ending)
            )
        else:
            rows = self._table.starting_with(f"{owner} ")
        words: dict[str, int] = defaultdict(int)
        for key, mask in rows:
            for word in key.split(" ")[1:]:
                words[word] |= mask
        return words


def table_of_words(releases: Sequence[str], owners: Mapping[str, Words]) -> Table:
    masks: dict[str, int] = {}
    for owner, words in owners.items():
        sharing = defaultdict(list)
        for word, mask in words.items():
            sharing[mask].append(word)
        masks |= {" ".join([owner, *sorted(names)]): mask for mask, names in sharing.items() if mask}
    return packed(releases, masks, _ROWS_IN_A_BLOCK, COLUMNS)


def judge(rows: Rows, feature: Module | Name | Member | Parameter | Required) -> Masks:
    match feature:
        case Module(path):
            return _module(rows, path)
        case Name(module, name):
            return _name(rows, module, name)
        case Member(cls, name):
            has = 0
            for words, mask in _lineage(rows, _bare(cls), rows.every):
                has |= words.get(name, 0) & mask
        case Parameter(function, name):
            has = _takes(rows, _signature(rows, function), name)
        case Required(function, name):
            has = _signature(rows, function).get(REQUIRED + name, 0)
    return Masks(has, rows.every & ~has)


def states(versions: Iterable[Version], masks: Masks) -> dict[Version, State]:
    return {
        version: "has" if masks.has >> bit & 1 else "lacks" if masks.lacks >> bit & 1 else "unknown"
        for bit, version in enumerate(versions)
    }


def foreign_bases(rows: Rows, cls: str) -> list[str]:
    """Lists a class's bases from other packages, those of newer releases first."""
    masks: dict[str, int] = defaultdict(int)
    for words, mask in _lineage(rows, _bare(cls), rows.every):
        for base, its_mask in _marked(words, FOREIGN_BASE):
            masks[base] |= its_mask & mask
    return sorted((base for base in masks if masks[base]), key=lambda base: (-masks[base].bit_length(), base))


def defines(rows: Rows, name: str) -> bool:
    """Tells whether some release has a class, a function or a method of this name, which may be `Class.method`."""
    return bool(("." not in name and rows.of(f"c:{name}")) or _signature(rows, name))


def name_filter(owners: Iterable[str]) -> bytes:
    """Makes a Bloom filter of the names of classes, functions and methods, which saves opening most tables."""
    names = {owner[2:].rpartition(".")[2] for owner in owners if owner.startswith(("c:", "f:"))}
    bits = bytearray(int(len(names) * _FILTER_BYTES_FOR_A_NAME) + 1)
    for name in names:
        for byte, bit in _probes(name, bits):
            bits[byte] |= 1 << bit
    return bytes(bits)


def may_define(bits: bytes, name: str) -> bool:
    parts = _parts(name)
    return all(bits[byte] >> bit & 1 for part in parts for byte, bit in _probes(part, bits))


def _probes(name: str, bits: Collection[int]) -> Iterator[tuple[int, int]]:
    start, step = zlib.crc32(name.encode()), zlib.crc32(name[::-1].encode(), 1)
    return (divmod((start + number * step) % (len(bits) * 8), 8) for number in range(_FILTER_PROBES))


def _module(rows: Rows, path: str) -> Masks:
    has = rows.of(f"m:{path}").get(EXISTS, 0)
    hidden = 0
    while path := path.rpartition(".")[0]:
        hidden |= rows.of(f"m:{path}").get(UNREAD, 0)
    return Masks(has, rows.every & ~has & ~hidden)


def _name(rows: Rows, module: str, name: str) -> Masks:
    words = rows.of(f"m:{module}")
    as_submodule = rows.of(f"m:{module}.{name}").get(EXISTS, 0)
    has = words.get(name, 0) | as_submodule
    unsure = words.get(OPEN, 0) | words.get(PERHAPS + name, 0)
    partly_open = words.get(PARTLY_OPEN, 0)
    if not (
        has & partly_open or as_submodule
    ):  # else reading does show this name in such a module, and its absence means something
        unsure |= partly_open
    return Masks(has, (words.get(EXISTS, 0) & ~has & ~unsure) | _module(rows, module).lacks)


def _lineage(rows: Rows, cls: str, mask: int, below: tuple[str, ...] = ()) -> Iterator[tuple[Words, int]]:
    """Yields the words of the class and of each of its bases, with the releases in which it is one."""
    if mask and cls not in below:
        words = rows.of(f"c:{cls}")
        yield words, mask
        for base, its_mask in _marked(words, BASE):
            yield from _lineage(rows, base, mask & its_mask, (*below, cls))


def _signature(rows: Rows, function: str) -> Words:
    *classes, name = _parts(function)
    if classes:
        return _method(rows, classes[0], name, rows.every)
    return rows.of(f"f:{name}") or _method(rows, name, "__init__", rows.every) or rows.of(f"c:*.{name}")


def _method(rows: Rows, cls: str, name: str, mask: int, below: tuple[str, ...] = ()) -> Words:
    if not mask or cls in below:
        return {}
    words = {word: its_mask & mask for word, its_mask in rows.of(f"c:{cls}.{name}").items() if its_mask & mask}
    fields = words.get(INHERITS_FIELDS, 0)
    own = words.get(EXISTS, 0)
    declared = dict(words)
    inheriting = (mask & ~own) | fields
    for base, its_mask in _marked(rows.of(f"c:{cls}"), BASE) if inheriting else ():
        for word, inherited in _method(rows, base, name, inheriting & its_mask, (*below, cls)).items():
            # A field that is declared again may have gained a default.
            words[word] = words.get(word, 0) | (inherited & ~declared.get(word.removeprefix(REQUIRED), 0))
    return words


def _takes(rows: Rows, signature: Words, name: str) -> int:
    has = signature.get(name, 0)
    for decorator, mask in _marked(signature, DECORATOR):
        has |= rows.of(f"d:{decorator}").get(name, 0) & mask
    any_keyword = signature.get(ANY_KEYWORD, 0)
    # If no release refuses the name by itself, the error came from where its keywords are passed on.
    is_refused = signature.get(EXISTS, 0) & ~has & ~any_keyword
    return has | any_keyword if is_refused else has


def _marked(words: Words, mark: str) -> Iterator[tuple[str, int]]:
    return ((word[1:], mask) for word, mask in words.items() if word.startswith(mark))


def _parts(function: str) -> list[str]:
    """Splits a function's name into class and method.

    `__new__` counts as `__init__`, since a NamedTuple that becomes a dataclass is called the same way.
    """
    return function.rpartition("<locals>.")[2].replace("__new__", "__init__").split(".")[-2:]


def _bare(cls: str) -> str:
    return cls.rpartition(".")[2]
