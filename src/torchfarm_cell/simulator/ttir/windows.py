"""Block pointers and tensor descriptors, which the compiler leaves in ttir on some cards and in some tritons.

Either is a window on a strided tensor. It is held as a block of numbers, so that loops and calls can carry it: the
tensor's address, whether lanes outside it are NaN, and then its sizes, its strides and the window's offsets.
"""

from __future__ import annotations

from typing import Sequence

from .datatypes import BOOL, Type, parse_type, pointer_to
from .parsing import Operation, split
from .scope import Scope, Translate
from .writing import CHEAP, Index, Value, uniform

NAN_PADDING = "2"
_SIZES, _STRIDES, _OFFSETS = range(3)


def lanes_of(window: Value, checked: Sequence[int], moved: Sequence[Value] = ()) -> tuple[Value, Value]:
    """Returns the pointers to a window's lanes, and the mask of those that are inside the `checked` axes."""
    block = window.element.window
    assert block
    shifts = [shift.signed for shift in moved] or ["0"] * len(block.shape)

    def place(index: Index, axis: int) -> str:
        return f"({_field(window, _OFFSETS, axis)} + {shifts[axis]} + {index[axis]})"

    def pointer(index: Index) -> str:
        steps = " + ".join(f"{place(index, axis)} * {_field(window, _STRIDES, axis)}" for axis in range(len(index)))
        return f"({window.at(['0'])} + ({steps}) * {block.element.size})"

    def inside(index: Index) -> str:
        # A negative place is a very large one, since these numbers are unsigned.
        return "(1" + "".join(f" & ({place(index, axis)} < {_field(window, _SIZES, axis)})" for axis in checked) + ")"

    return Value(Type(pointer_to(block.element), block.shape), pointer, CHEAP), Value(
        Type(BOOL, block.shape), inside, CHEAP
    )


def padding(window: Value, is_nan: str) -> Value:
    block = window.element.window
    assert block
    return uniform(block, block.element.holding(f"{is_nan} ? NAN : 0" if block.element.is_float else "0"))


def own_padding(window: Value) -> Value:
    return padding(window, window.at(["1"]))


def _field(window: Value, group: int, axis: int) -> str:
    assert window.element.window
    return window.at([str(2 + group * len(window.element.window.shape) + axis)])


def _make(scope: Scope, operation: Operation) -> list[Value]:
    # The order is only a hint, since the strides say the same.
    operation.take("order")
    written = split(operation.signature, ",")[-1]
    window = scope.writer.buffer(parse_type(written if written.startswith("!") else "!tt.tensordesc" + written))
    base, *numbers = scope.operands(operation)
    fields = [base.scalar, str(int(operation.take("padding") == NAN_PADDING)), *(each.signed for each in numbers)]
    for number in range(window.type.lanes):
        scope.writer.write(f"{window.at([str(number)])} = {fields[number] if number < len(fields) else 0};")
    return [window]


def _advance(scope: Scope, operation: Operation) -> list[Value]:
    window, *shifts = scope.operands(operation)
    moved = scope.writer.copy(window)
    for axis, shift in enumerate(shifts):
        scope.writer.write(f"{_field(moved, _OFFSETS, axis)} += {shift.signed};")
    return [moved]


KINDS: dict[str, Translate] = {"tt.make_tensor_ptr": _make, "tt.make_tensor_descriptor": _make, "tt.advance": _advance}
