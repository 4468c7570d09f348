"""What a program learns from its launch and tells to the outside: its place in the grid, assertions and prints."""

from __future__ import annotations

from functools import partial

from .datatypes import I32, Type
from .parsing import Operation
from .scope import Scope, Translate
from .writing import Index, Value, quoted, uniform


def _of_grid(member: str, scope: Scope, operation: Operation) -> list[Value]:
    axis = operation.take("axis") or "xyz".index(operation.take_word("x", "y", "z"))
    return [scope.writer.copy(uniform(Type(I32), f"launch->{member}[{axis}]"))]


def _assert(scope: Scope, operation: Operation) -> list[Value]:
    (condition,) = scope.operands(operation)
    holds = scope.writer.copy(uniform(Type(I32), "1")).scalar
    with scope.writer.each_lane(condition.shape) as index:
        scope.writer.write(f"{holds} &= {condition.at(index)} != 0;")
    scope.writer.fail_if(f"!{holds}", "ASSERTION", operation.strings[0])
    return []


def _print(scope: Scope, operation: Operation) -> list[Value]:
    writer, operands = scope.writer, scope.operands(operation)
    prefix = operation.take("prefix") or operation.strings[0]
    in_hex = operation.take("hex") == "true"
    signs = operation.take_numbers("isSigned") or [1] * len(operands)

    def line(index: Index, label: str, pattern: str, *printed: str) -> None:
        place = f" idx ({', '.join(['%d'] * len(index))})" if operands else ""
        arguments = ", ".join([quoted(f"{place}%s{pattern}\n"), *index, quoted(label), *printed])
        writer.write(f"ttir_print(launch, {arguments});")

    if not operands:
        line((), prefix, "")
    for number, (value, signed) in enumerate(zip(operands, signs)):
        element, label = value.element, prefix + (f"(operand {number}) " if len(operands) > 1 else "")
        with writer.each_lane(value.shape) as index:
            held = value.at(index)
            if in_hex or element.pointee:
                line(index, label, f"0x%0{element.size * 2}llx", f"(u64){element.bits_of(held)}")
            elif element.is_float:
                line(index, label, "%f", element.number(held))
            elif signed and element.bits > 1:
                line(index, label, "%lld", f"(i64){element.number(held, signed=True)}")
            else:
                line(index, label, "%llu", f"(u64){held}")
    return []


def _nothing(scope: Scope, operation: Operation) -> list[Value]:
    """Leaves out a barrier or a promise to the optimiser, since all the lanes of a program move in step."""
    operation.words.clear()
    operation.take("op_bundle_sizes")
    return []


KINDS: dict[str, Translate] = {
    "tt.get_program_id": partial(_of_grid, "program"),
    "tt.get_num_programs": partial(_of_grid, "grid"),
    "tt.assert": _assert,
    **dict.fromkeys(["tt.print", "tt.printf"], _print),
    **dict.fromkeys(["gpu.barrier", "ttg.barrier", "ttg.local_barrier", "llvm.intr.assume"], _nothing),
    **dict.fromkeys(["tt.grid_dependency_wait", "tt.grid_dependency_launch_dependents"], _nothing),
}
