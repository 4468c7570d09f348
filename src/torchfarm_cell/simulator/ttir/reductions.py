"""The operations that combine many lanes: reductions, scans, histograms and matrix products."""

from __future__ import annotations

import math
from typing import Sequence

from .arithmetic import applied, chosen, converted, lanewise
from .datatypes import BOOL, F32, F64, I32, Type
from .errors import Unsupported
from .parsing import Operation
from .scope import Scope, Translate
from .writing import Value, uniform

# triton 2.0 has no regions, and names a reduction by a number: a plain one, or one that finds the place of the best.
_NUMBERED = {
    "1": "arith.addi",
    "2": "arith.addf",
    "3": "arith.minsi",
    "4": "arith.maxsi",
    "5": "arith.minui",
    "6": "arith.maxui",
    "11": "arith.minf",
    "12": "arith.maxf",
    "15": "arith.xori",
}
_NUMBERED_SEARCHES = {
    "7": ("<", True),
    "8": (">", True),
    "9": ("<", False),
    "10": (">", False),
    "13": ("<", False),
    "14": (">", False),
}


def _reduce(scope: Scope, operation: Operation) -> list[Value]:
    """Folds the axis in halves, so that rounding errors grow with the logarithm of its length, as on a card."""
    writer, axis = scope.writer, int(operation.take("axis"))
    blocks = [writer.copy(operand) for operand in scope.operands(operation)]
    shape = blocks[0].shape
    if operation.attributes.get("redOp") in _NUMBERED_SEARCHES:
        blocks.append(writer.copy(Value(Type(I32, shape), lambda index: index[axis])))
    outer, inner = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    row, half = shape[axis] * inner, writer.name("half")
    with writer.braces(f"for (int {half} = {row // 2}; {half} >= {inner}; {half} /= 2)"), writer.counting(outer) as at:
        writer.write("#pragma GCC ivdep")
        with writer.counting(half) as lane:
            first = f"{at} * {row} + {lane}"
            _combine(scope, operation, blocks, first, f"{first} + {half}", into=first)

    def first_along_axis(block: Value) -> Value:
        type_ = Type(block.element, (*shape[:axis], *shape[axis + 1 :]))
        return Value(type_, lambda index: block.at([*index[:axis], "0", *index[axis:]]), cost=1)

    return [first_along_axis(block) for block in blocks[-len(operation.results) :]]


def _scan(scope: Scope, operation: Operation) -> list[Value]:
    """Joins ever longer runs, each of whose second half takes in the last lane of its first half."""
    writer, axis = scope.writer, int(operation.take("axis"))
    blocks = [writer.copy(operand) for operand in scope.operands(operation)]
    shape = blocks[0].shape
    outer, length, inner = math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])
    mirror = length - 1 if operation.take("reverse") == "true" else 0
    half = writer.name("half")
    doubling = f"for (int {half} = 1; {half} < {length}; {half} *= 2)"
    with writer.braces(doubling), writer.each_lane([outer, length // 2, inner]) as (row, pair, column):
        middle = f"({pair} & -{half}) * 2 + {half}"
        earlier, later = (
            f"({row} * {length} + (({place}) ^ {mirror})) * {inner} + {column}"
            for place in (f"{middle} - 1", f"{middle} + ({pair} & ({half} - 1))")
        )
        _combine(scope, operation, blocks, earlier, later, into=later)
    return blocks


def _combine(scope: Scope, operation: Operation, blocks: Sequence[Value], first: str, second: str, into: str) -> None:
    writer = scope.writer
    lanes = [
        writer.copy(uniform(Type(block.element), f"{block.place}[{place}]"))
        for place in (first, second)
        for block in blocks
    ]
    results = (
        scope.enter(operation.regions[0], lanes) if operation.regions else _numbered(operation.take("redOp"), lanes)
    )
    results = [writer.stored(result) for result in results]
    for block, result in zip(blocks, results):
        writer.write(f"{block.place}[{into}] = {result.scalar};")


def _numbered(number: str, lanes: Sequence[Value]) -> list[Value]:
    if number in _NUMBERED:
        return [applied(_NUMBERED[number], lanes, lanes[0].element)]
    (better, signed), (first, first_place, second, second_place) = _NUMBERED_SEARCHES[number], lanes
    wins = lanewise(
        f"{{0}} {better} {{1}} || {{0}} == {{1}} && {{2}} < {{3}}",
        [first, second, first_place, second_place],
        BOOL,
        signed,
    )
    return [chosen(wins, first, second), chosen(wins, first_place, second_place)]


def _histogram(scope: Scope, operation: Operation) -> list[Value]:
    writer, (value, *mask) = scope.writer, scope.operands(operation)
    counts = writer.copy(uniform(operation.result_type, "0"))
    with writer.each_lane(value.shape) as index, writer.braces(f"if ({mask[0].at(index) if mask else 1})"):
        # Some tritons drop such a value, and others count it in another bin.
        writer.fail_if(f"{value.at(index)} >= {counts.type.lanes}", "UNSUPPORTED", "tl.histogram of a value in no bin")
        writer.write(f"{counts.at([value.at(index)])}++;")
    return [counts]


def _dot(scope: Scope, operation: Operation) -> list[Value]:
    writer, (left, right, addend) = scope.writer, scope.operands(operation)
    if "true" in (operation.take("transA"), operation.take("transB")):
        raise Unsupported("tl.dot with trans_a or trans_b")
    if left.element.is_float != addend.element.is_float:
        raise Unsupported(f"tl.dot of {left.element.name} into {addend.element.name}")
    wide = I32 if not addend.element.is_float else F64 if addend.element == F64 else F32
    factors = ", ".join(writer.stored(converted(factor, wide)).place for factor in (left, right))
    total = writer.copy(converted(addend, wide))
    *batch, rows, columns = total.shape
    sizes = f"{math.prod(batch)}, {rows}, {columns}, {left.shape[-1]}"
    writer.write(f"ttir_dot_{wide.held_as}({total.place}, {factors}, {sizes});")
    return [converted(total, addend.element)]


KINDS: dict[str, Translate] = {"tt.reduce": _reduce, "tt.scan": _scan, "tt.histogram": _histogram, "tt.dot": _dot}
