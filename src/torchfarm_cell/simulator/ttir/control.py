"""Loops, branches and calls."""

from __future__ import annotations

import re
from typing import Iterator, Sequence

from .datatypes import I64, Type
from .memory import WAITING
from .parsing import Operation, walk
from .scope import Scope, Translate
from .writing import Value, uniform

# A loop that has polled memory this often, with no atomic changing anything, waits for a program that is yet to run.
_PATIENCE = 1 << 18


def call(scope: Scope, function: Operation, arguments: Sequence[Value]) -> list[Value]:
    """Translates a function in place, which ends since triton allows no recursion."""
    inner = Scope(scope.writer, scope.kinds, scope.functions, function)
    inner.bind(function.operands, [scope.writer.reusable(argument) for argument in arguments])
    return inner.enter(function.regions[0], types=function.result_types)


def _callee(scope: Scope, operation: Operation) -> Operation:
    return scope.functions[operation.symbol]


def _call(scope: Scope, operation: Operation) -> list[Value]:
    return call(scope, _callee(scope, operation), scope.operands(operation))


def _for(scope: Scope, operation: Operation) -> list[Value]:
    for word in ("to", "step", "iter_args"):
        operation.take_word(word)
    writer, signed = scope.writer, not operation.take_word("unsigned")
    counter_name, *bounds = operation.operands[:4]
    start, end, step = (scope[name] for name in bounds)
    carried = [writer.copy(scope[name]) for name in operation.operands[5::2]]
    counter = writer.copy(start)
    scope.bind([counter_name, *operation.operands[4::2]], [counter, *carried])
    goes_on = f"{counter.signed} < {end.signed}" if signed else f"{counter.scalar} < {end.scalar}"
    with writer.braces(f"for (; {goes_on}; {counter.scalar} += {step.scalar})"):
        writer.assign(carried, scope.enter(operation.regions[0]))
    return carried


def _while(scope: Scope, operation: Operation) -> list[Value]:
    writer, (before, after) = scope.writer, operation.regions
    carried = [writer.copy(scope[name]) for name in operation.operands[1::2]]
    results = [writer.variable(type_) for type_ in operation.result_types]
    scope.bind(operation.operands[::2], carried)
    idle, seen = (writer.copy(uniform(Type(I64), "0")).scalar for _ in range(2))
    with writer.braces("for (;;)"):
        goes_on, *passed = scope.enter(before)
        writer.assign(results, passed)
        writer.write(f"if (!{goes_on.scalar}) break;")
        writer.assign(carried, scope.enter(after, results))
        if any(map(_polls, _reached(scope, operation))):
            writer.write(f"{idle} = {seen} == launch->changes ? {idle} + 1 : 0, {seen} = launch->changes;")
            writer.fail_if(f"{idle} > {_PATIENCE}", "UNSUPPORTED", WAITING)
    return results


def _reached(scope: Scope, operation: Operation) -> Iterator[Operation]:
    for region in operation.regions:
        for inner in walk(region):
            yield inner
            if KINDS.get(inner.name) is _call:
                yield from _reached(scope, _callee(scope, inner))


def _polls(operation: Operation) -> bool:
    cache = operation.attributes.get("cacheModifier", "") + operation.attributes.get("cachePolicy", "")
    uncached = operation.attributes.get("isVolatile") == "true" or re.search(r"\bc[gv]\b", cache)
    return bool(uncached) or operation.name.startswith("tt.atomic")


def _if(scope: Scope, operation: Operation) -> list[Value]:
    writer = scope.writer
    results = [writer.variable(type_) for type_ in operation.result_types]
    for header, region in zip([f"if ({scope.operands(operation)[0].scalar})", "else"], operation.regions):
        with writer.braces(header):
            writer.assign(results, scope.enter(region))
    return results


def _map(scope: Scope, operation: Operation) -> list[Value]:
    writer, operands, pack = scope.writer, scope.operands(operation), int(operation.take("pack"))
    sources = [writer.stored(operand) for operand in operands]
    results = [writer.buffer(type_) for type_ in operation.result_types]
    with writer.counting(sources[0].type.lanes // pack) as group:
        given, wanted = (
            [
                uniform(Type(each.element), f"{each.place}[{group} * {pack} + {at}]")
                for each in blocks
                for at in range(pack)
            ]
            for blocks in (sources, results)
        )
        writer.fill(*zip(wanted, scope.enter(operation.regions[0], given, [lane.type for lane in wanted])))
    return results


KINDS: dict[str, Translate] = {
    "scf.for": _for,
    "scf.while": _while,
    "scf.if": _if,
    "tt.map_elementwise": _map,
    **dict.fromkeys(["tt.call", "func.call", "call"], _call),
}
