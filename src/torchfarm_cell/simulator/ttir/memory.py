"""Loads, stores and atomics, each checked against what the kernel may touch."""

from __future__ import annotations

from typing import Callable

from .arithmetic import applied, chosen
from .datatypes import BOOL, Element, Type
from .errors import Unsupported
from .parsing import Operation
from .scope import Scope, Translate
from .writing import Value, Writer, uniform

# This is in the order of the numbers, from 1, by which triton 2 names them.
_UPDATES = {
    "and": "arith.andi",
    "or": "arith.ori",
    "xor": "arith.xori",
    "add": "arith.addi",
    "fadd": "arith.addf",
    "max": "arith.maxsi",
    "min": "arith.minsi",
    "umax": "arith.maxui",
    "umin": "arith.minui",
    "exch": "",
}


def load(writer: Writer, pointers: Value, mask: Value | None = None, other: Value | None = None) -> Value:
    result = writer.buffer(Type(_pointee(pointers), pointers.shape))
    # triton clears the registers of a masked load that has no `other`.
    masked = [(result, other or uniform(result.type, "0"))] if mask else []
    writer.fill(_addressing(writer, pointers, mask), *masked)
    writer.write(f"TRY(ttir_load(launch, b->addresses, {result.type.lanes}, {result.element.size}, {result.place}));")
    return result if result.shape else writer.copy(result)


def store(writer: Writer, pointers: Value, value: Value, mask: Value | None = None) -> None:
    size = _pointee(pointers).size
    source = value if value.place and value.shape else writer.buffer(value.type)
    writer.fill(_addressing(writer, pointers, mask), *([] if source is value else [(source, value)]))
    writer.write(f"TRY(ttir_store(launch, b->addresses, {value.type.lanes}, {size}, {source.place}));")


def _pointee(pointers: Value) -> Element:
    pointee = pointers.element.pointee
    if not pointee or pointee == BOOL:
        raise Unsupported("an access through a pointer to single bits")
    return pointee


def _addressing(writer: Writer, pointers: Value, mask: Value | None) -> tuple[Value, Value]:
    active = chosen(mask, pointers, uniform(pointers.type, "INACTIVE")) if mask else pointers
    return writer.addresses(pointers.type), active


def _atomically(
    scope: Scope, operation: Operation, mask: Value | None, update: Callable[..., Value], *operands: Value
) -> list[Value]:
    """Replaces each lane in memory by `update` of it and of the operands' lanes, and returns what was there."""
    operation.take_word("relaxed", "acquire", "release", "acq_rel")
    operation.take_word("gpu", "cta", "sys")
    writer, pointers = scope.writer, scope[operation.operands[0]]
    lane = Type(_pointee(pointers))
    addresses, active = _addressing(writer, pointers, mask)
    before = writer.variable(Type(lane.element, pointers.shape))
    writer.fill((addresses, active), (before, uniform(before.type, "0")))
    writer.write(f"TRY(ttir_check(launch, b->addresses, {pointers.type.lanes}, {lane.element.size}));")
    with writer.each_lane(pointers.shape) as index, writer.braces(f"if ({addresses.at(index)} != INACTIVE)"):
        target = f"(*({lane.element.held_as} *){addresses.at(index)})"
        after = update(uniform(lane, target), *(uniform(lane, operand.at(index)) for operand in operands))
        writer.write(f"{before.at(index)} = {target};")
        writer.write(f"{target} = {after.scalar};")
        writer.write(f"launch->changes += {lane.element.bits_of(target)} != {lane.element.bits_of(before.at(index))};")
    return [before]


def _load(scope: Scope, operation: Operation) -> list[Value]:
    if operation.take_numbers("boundaryCheck") or operation.take("padding"):
        raise Unsupported("a load with a boundary check")
    return [load(scope.writer, *scope.operands(operation))]


def _store(scope: Scope, operation: Operation) -> list[Value]:
    if operation.take_numbers("boundaryCheck"):
        raise Unsupported("a store with a boundary check")
    store(scope.writer, *scope.operands(operation))
    return []


def _read_modify_write(scope: Scope, operation: Operation) -> list[Value]:
    _, value, *mask = scope.operands(operation)
    kind = operation.take_word(*_UPDATES) or list(_UPDATES)[int(operation.take("atomic_rmw_op")) - 1]
    if value.element.is_float and kind not in ("fadd", "exch"):
        raise Unsupported(f"an atomic {kind} of {value.element.name}")

    def update(old: Value, given: Value) -> Value:
        return given if kind == "exch" else applied(_UPDATES[kind], [old, given], old.element)

    return _atomically(scope, operation, mask[0] if mask else None, update, value)


def _compare_and_swap(scope: Scope, operation: Operation) -> list[Value]:
    def update(old: Value, expected: Value, given: Value) -> Value:
        same = f"{old.element.bits_of(old.scalar)} == {old.element.bits_of(expected.scalar)}"
        return chosen(uniform(Type(BOOL), same), given, old)

    _, expected, given = scope.operands(operation)
    return _atomically(scope, operation, None, update, expected, given)


KINDS: dict[str, Translate] = {
    "tt.load": _load,
    "tt.store": _store,
    "tt.atomic_rmw": _read_modify_write,
    "tt.atomic_cas": _compare_and_swap,
}
