"""The operations that make blocks and move their lanes about."""

from __future__ import annotations

from .datatypes import Type
from .parsing import Operation
from .scope import Scope, Translate
from .writing import Index, Value, in_buffer, replaced, uniform


def _range(scope: Scope, operation: Operation) -> list[Value]:
    start = operation.take("start")
    operation.take("end")
    return [Value(operation.result_type, lambda index: f"((u32)({start} + {index[0]}))")]


def _splat(scope: Scope, operation: Operation) -> list[Value]:
    return [uniform(operation.result_type, scope.operands(operation)[0].scalar)]


def _unsplat(scope: Scope, operation: Operation) -> list[Value]:
    (value,) = scope.operands(operation)
    return [scope.writer.copy(uniform(Type(value.element), value.at(["0"] * len(value.shape))))]


def _expand(scope: Scope, operation: Operation) -> list[Value]:
    (value,), axis = scope.operands(operation), int(operation.take("axis"))
    return [value._replace(type=operation.result_type, at=lambda index: value.at([*index[:axis], *index[axis + 1 :]]))]


def _broadcast(scope: Scope, operation: Operation) -> list[Value]:
    value = scope.writer.reusable(*scope.operands(operation))

    def at(index: Index) -> str:
        return value.at([place if size > 1 else "0" for place, size in zip(index, value.shape)])

    return [Value(operation.result_type, at, value.cost)]


def _reshape(scope: Scope, operation: Operation) -> list[Value]:
    operation.take_word("allow_reorder")
    operation.take_word("efficient_layout")
    (value,), type_ = scope.operands(operation), operation.result_type
    if value.type.lanes == 1:
        return [scope.writer.copy(uniform(type_, value.at(["0"] * len(value.shape))))]
    return [in_buffer(type_, scope.writer.stored(value).place)]


def _transpose(scope: Scope, operation: Operation) -> list[Value]:
    (value,), order = scope.operands(operation), operation.take_numbers("order") or [1, 0]

    def at(index: Index) -> str:
        return value.at([index[order.index(axis)] for axis in range(len(order))])

    return [Value(Type(value.element, tuple(value.shape[axis] for axis in order)), at, value.cost)]


def _concatenate(scope: Scope, operation: Operation) -> list[Value]:
    first, second = scope.operands(operation)
    result = scope.writer.buffer(operation.result_type)
    scope.writer.fill((in_buffer(first.type, result.place), first))
    scope.writer.fill((in_buffer(second.type, f"({result.place} + {first.type.lanes})"), second))
    return [result]


def _join(scope: Scope, operation: Operation) -> list[Value]:
    first, second = scope.operands(operation)
    result = scope.writer.buffer(Type(first.element, (*first.shape, 2)))
    scope.writer.fill((_half(result, "0"), first), (_half(result, "1"), second))
    return [result]


def _split(scope: Scope, operation: Operation) -> list[Value]:
    (value,) = scope.operands(operation)
    return [_half(value, "0"), _half(value, "1")]


def _half(value: Value, which: str) -> Value:
    return Value(Type(value.element, value.shape[:-1]), lambda index: value.at([*index, which]), value.cost + 1)


def _gather(scope: Scope, operation: Operation) -> list[Value]:
    writer, axis = scope.writer, int(operation.take("axis"))
    source, places = map(writer.reusable, scope.operands(operation))
    result = writer.buffer(operation.result_type)
    with writer.each_lane(result.shape) as index:
        writer.fail_if(f"{places.at(index)} >= {source.shape[axis]}", "UNSUPPORTED", "tl.gather from outside its block")
        writer.write(f"{result.at(index)} = {source.at(replaced(index, axis, places.at(index)))};")
    return [result]


KINDS: dict[str, Translate] = {
    "tt.make_range": _range,
    "tt.splat": _splat,
    "tt.unsplat": _unsplat,
    "tt.expand_dims": _expand,
    "tt.broadcast": _broadcast,
    "tt.reshape": _reshape,
    "tt.view": _reshape,
    "tt.trans": _transpose,
    "tt.cat": _concatenate,
    "tt.join": _join,
    "tt.split": _split,
    "tt.gather": _gather,
}
