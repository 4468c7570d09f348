"""The C of one program while it is written: its values, its buffers and its loops over lanes."""

from __future__ import annotations

import itertools
import math
from contextlib import ExitStack, contextmanager
from typing import Callable, Iterator, NamedTuple, Sequence

from .datatypes import Element, Type

Index = Sequence[str]

# An expression of more operations than this is computed once into a buffer, not again at each use.
CHEAP = 4


class Value(NamedTuple):
    """A scalar or a block. A block stays an expression of its index where it can, so that operations share a loop."""

    type: Type
    at: Callable[[Index], str]
    cost: int = 0
    place: str = ""
    """The variable, or the buffer in row-major order, that holds it if any does."""

    @property
    def element(self) -> Element:
        return self.type.element

    @property
    def shape(self) -> tuple[int, ...]:
        return self.type.shape

    @property
    def scalar(self) -> str:
        return self.at(())

    @property
    def signed(self) -> str:
        return self.element.number(self.scalar, signed=True)


def uniform(type_: Type, expression: str) -> Value:
    return Value(type_, lambda _: expression)


def in_buffer(type_: Type, buffer: str) -> Value:
    return Value(type_, lambda index: f"{buffer}[{offset(type_.shape, index)}]", place=buffer)


def offset(shape: Sequence[int], index: Index) -> str:
    terms = [f"({at}) * {math.prod(shape[axis + 1 :])}" for axis, at in enumerate(index) if shape[axis] > 1]
    return " + ".join(terms) or "0"


def replaced(index: Index, axis: int, at: str) -> Index:
    return [*index[:axis], at, *index[axis + 1 :]]


def quoted(text: str) -> str:
    return (
        '"'
        + "".join(chr(byte) if chr(byte).isalnum() and byte < 128 else f"\\{byte:03o}" for byte in text.encode())
        + '"'
    )


class Writer:
    """Collects the statements of a program. Its buffers are members of one struct on the heap, whatever their size."""

    def __init__(self) -> None:
        self._statements: list[str] = []
        self._buffers: list[str] = []
        self._numbers = itertools.count()
        self._most_addresses = 1

    def source(self) -> str:
        return "\n".join(
            [
                "struct buffers {",
                f"u64 addresses[{self._most_addresses}];",
                *self._buffers,
                "};",
                "const u64 buffers_size = sizeof(struct buffers);",
                "int program(struct launch *launch, struct buffers *restrict b) {",
                *self._statements,
                "return FINISHED;",
                "}",
            ]
        )

    def name(self, prefix: str) -> str:
        return f"{prefix}_{next(self._numbers)}"

    def write(self, statement: str) -> None:
        self._statements.append(statement)

    def fail_if(self, condition: str, outcome: str, message: str) -> None:
        self.write(f"if ({condition}) return launch->message = {quoted(message)}, {outcome};")

    @contextmanager
    def braces(self, header: str = "") -> Iterator[None]:
        self.write(header + " {")
        yield
        self.write("}")

    @contextmanager
    def counting(self, end: int | str) -> Iterator[str]:
        if end == 1:
            yield "0"
            return
        counter = self.name("i")
        with self.braces(f"for (int {counter} = 0; {counter} < {end}; {counter}++)"):
            yield counter

    @contextmanager
    def each_lane(self, shape: Sequence[int | str]) -> Iterator[Index]:
        with ExitStack() as loops:
            yield [loops.enter_context(self.counting(size)) for size in shape]

    def buffer(self, type_: Type) -> Value:
        name = self.name("t")
        self._buffers.append(f"{type_.element.held_as} {name}[{type_.lanes}] __attribute__((aligned(64)));")
        return in_buffer(type_, f"b->{name}")

    def addresses(self, type_: Type) -> Value:
        """Returns the buffer that all loads and stores share for their addresses."""
        self._most_addresses = max(self._most_addresses, type_.lanes)
        return in_buffer(type_, "b->addresses")

    def variable(self, type_: Type) -> Value:
        if type_.shape:
            return self.buffer(type_)
        name = self.name("v")
        self.write(f"{type_.element.held_as} {name};")
        return Value(type_, lambda _: name, place=name)

    def fill(self, *pairs: tuple[Value, Value]) -> None:
        """Computes each second value into the first, in one loop."""
        with self.each_lane(pairs[0][0].shape) as index:
            for target, source in pairs:
                self.write(f"{target.at(index)} = {source.at(index)};")

    def copy(self, value: Value) -> Value:
        target = self.variable(value.type)
        self._set(target, value)
        return target

    def stored(self, value: Value) -> Value:
        return value if value.place else self.copy(value)

    def reusable(self, value: Value) -> Value:
        return self.copy(value) if value.cost > CHEAP else value

    def assign(self, targets: Sequence[Value], sources: Sequence[Value]) -> None:
        """Sets variables all at once, so that a source may depend on any of the targets."""
        places = {target.place for target in targets}
        staged = [
            (target, self.copy(source) if source.place in places else self.stored(source))
            for target, source in zip(targets, sources)
            if target.place != source.place
        ]
        for target, source in staged:
            self._set(target, source)

    def _set(self, target: Value, source: Value) -> None:
        if target.shape and source.place:
            self.write(f"ttir_copy({target.place}, {source.place}, sizeof {target.place});")
        else:
            self.fill((target, source))
