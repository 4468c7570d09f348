"""The operations that compute each lane from the same lane of their operands."""

from __future__ import annotations

import re
import struct
from functools import partial
from typing import Sequence

from . import libdevice
from .datatypes import BOOL, F32, Element, Type
from .errors import Unsupported
from .parsing import Operation
from .scope import Scope, Translate
from .writing import CHEAP, Index, Value, uniform

# In these formulas {f} is libm's suffix for the operands' precision, and {w} the width that C computes them in.
_UNSIGNED_OR_FLOAT = {
    "arith.addf": "{0} + {1}",
    "arith.subf": "{0} - {1}",
    "arith.mulf": "{0} * {1}",
    "arith.divf": "{0} / {1}",
    "arith.negf": "-{0}",
    "arith.remf": "fmod{f}({0}, {1})",
    "arith.maxf": "max_number{w}({0}, {1})",
    "arith.minf": "min_number{w}({0}, {1})",
    "arith.maxnumf": "max_number{w}({0}, {1})",
    "arith.minnumf": "min_number{w}({0}, {1})",
    "arith.maximumf": "max_or_nan{w}({0}, {1})",
    "arith.minimumf": "min_or_nan{w}({0}, {1})",
    "arith.addi": "{0} + {1}",
    "arith.subi": "{0} - {1}",
    "arith.muli": "{0} * {1}",
    "arith.andi": "{0} & {1}",
    "arith.ori": "{0} | {1}",
    "arith.xori": "{0} ^ {1}",
    "arith.divui": "quotient_u{w}({0}, {1})",
    "arith.remui": "remainder_u{w}({0}, {1})",
    "arith.maxui": "max_u{w}({0}, {1})",
    "arith.minui": "min_u{w}({0}, {1})",
    "arith.shli": "shift_left{w}({0}, {1})",
    "arith.shrui": "shift_right_u{w}({0}, {1})",
    "arith.extui": "{0}",
    "arith.trunci": "{0}",
    "math.absf": "fabs{f}({0})",
    "math.fma": "fma{f}({0}, {1}, {2})",
    "math.rsqrt": "1 / sqrt{f}({0})",
    "tt.precise_sqrt": "sqrt{f}({0})",
    "tt.approx_divf": "{0} / {1}",
    "tt.precise_divf": "{0} / {1}",
    "tt.mulhiui": "high_product_u{w}({0}, {1})",
    "tt.ptr_to_int": "{0}",
    "tt.int_to_ptr": "{0}",
    **{
        f"math.{name}": name + "{f}({0})"
        for name in ("ceil", "cos", "erf", "exp", "exp2", "floor", "log", "log2", "sin", "sqrt", "tanh")
    },
}
_SIGNED = {
    "arith.divsi": "quotient_i{w}({0}, {1})",
    "arith.remsi": "remainder_i{w}({0}, {1})",
    "arith.maxsi": "max_i{w}({0}, {1})",
    "arith.minsi": "min_i{w}({0}, {1})",
    "arith.shrsi": "shift_right_i{w}({0}, {1})",
    "arith.extsi": "{0}",
    "arith.index_cast": "{0}",
    "math.absi": "magnitude{w}({0})",
}
_INTEGER_PREDICATES = {
    "eq": "{0} == {1}",
    "ne": "{0} != {1}",
    **{
        sign + name: f"{{0}} {symbol} {{1}}"
        for sign in "su"
        for name, symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">="}.items()
    },
}
_FLOAT_PREDICATES = {
    "oeq": "{0} == {1}",
    "ogt": "{0} > {1}",
    "oge": "{0} >= {1}",
    "olt": "{0} < {1}",
    "ole": "{0} <= {1}",
    "one": "__builtin_islessgreater({0}, {1})",
    "ord": "!__builtin_isunordered({0}, {1})",
    "ueq": "!__builtin_islessgreater({0}, {1})",
    "ugt": "!({0} <= {1})",
    "uge": "!({0} < {1})",
    "ult": "!({0} >= {1})",
    "ule": "!({0} > {1})",
    "une": "{0} != {1}",
    "uno": "__builtin_isunordered({0}, {1})",
}
_CLAMPS = {
    "none": "min_number{w}(max_number{w}({0}, {1}), {2})",
    "all": "min_or_nan{w}(max_or_nan{w}({0}, {1}), {2})",
}
# One instruction on float32 lanes, whose exact result stands in for its approximation.
_INSTRUCTIONS = {
    "tanh.approx.f32 $0, $1;": "tanhf({0})",
    "ex2.approx.f32 $0, $1;": "exp2f({0})",
    "ex2.approx.ftz.f32 $0, $1;": "flushed(exp2f({0}))",
    "lg2.approx.f32 $0, $1;": "log2f({0})",
    "lg2.approx.ftz.f32 $0, $1;": "log2f(flushed({0}))",
    "rcp.approx.ftz.f32 $0, $1;": "flushed(1 / flushed({0}))",
    "div.full.f32 $0, $1, $2;": "{0} / {1}",
    "cvt.rna.tf32.f32 $0, $1;": "rounded_to_tf32({0})",
}


def lanewise(formula: str, operands: Sequence[Value], element: Element, signed: bool = False) -> Value:
    """Returns the value whose lanes are a formula of the numbers in the operands' lanes."""
    wide = operands[0].element.bits == 64

    def at(index: Index) -> str:
        numbers = [operand.element.number(operand.at(index), signed) for operand in operands]
        return element.holding(formula.format(*numbers, f="" if wide else "f", w=64 if wide else 32))

    dear = "(" in formula or element.is_narrow_float or operands[0].element.is_narrow_float
    cost = sum(operand.cost for operand in operands) + (CHEAP + 1 if dear else 1)
    return Value(Type(element, operands[0].shape), at, cost)


def applied(name: str, operands: Sequence[Value], element: Element) -> Value:
    """Returns the result of one of the plain operations of ttir."""
    return lanewise(_SIGNED.get(name) or _UNSIGNED_OR_FLOAT[name], operands, element, signed=name in _SIGNED)


def converted(value: Value, element: Element, signed: bool = True) -> Value:
    """Returns the numbers of a value in another type, rounded once to the nearest."""
    if value.element == element:
        return value
    twice = element.is_narrow_float and value.element.bits >= 32 and value.element != F32
    return lanewise("rounded_to_odd({0})" if twice else "{0}", [value], element, signed)


def chosen(condition: Value, yes: Value, no: Value) -> Value:
    def at(index: Index) -> str:
        return f"choose_{yes.element.held_as}({condition.at(index)}, {yes.at(index)}, {no.at(index)})"

    return Value(yes.type, at, condition.cost + yes.cost + no.cost + 1)


def _plain(scope: Scope, operation: Operation) -> list[Value]:
    return [applied(operation.name, scope.operands(operation), operation.result_type.element)]


def _constant(scope: Scope, operation: Operation) -> list[Value]:
    operation.words.clear()
    type_ = operation.result_type if operation.signature else Type(BOOL)
    element = type_.element
    literal = re.sub(r"dense<(.*)>", r"\1", operation.head)
    literal = {"true": "1", "false": "0"}.get(literal, literal)
    if not re.fullmatch(r"0x[0-9A-F]+|-?\d[\d.eE+-]*", literal):
        raise Unsupported(f"the constant {operation.head[:40]}")
    if not element.is_float:
        return [uniform(type_, element.holding(f"{int(literal, 0) % 2**element.bits}u"))]
    if literal.startswith("0x"):
        held = f"(({element.held_as}){literal})" if element.is_narrow_float else f"as_f{element.bits}({literal})"
    elif element.name == "f16":
        held = f"((u16){struct.unpack('H', struct.pack('e', float(literal)))[0]})"
    else:
        held = element.holding(float(literal).hex())
    return [uniform(type_, held)]


def _undefined(scope: Scope, operation: Operation) -> list[Value]:
    return [uniform(operation.result_type, operation.result_type.element.holding("0"))]


def _compare(predicates: dict[str, str], scope: Scope, operation: Operation) -> list[Value]:
    predicate = operation.take_word(*predicates)
    if not predicate:
        raise Unsupported(f"{operation.name} {operation.head}")
    return [lanewise(predicates[predicate], scope.operands(operation), BOOL, signed=predicate.startswith("s"))]


def _select(scope: Scope, operation: Operation) -> list[Value]:
    return [chosen(*scope.operands(operation))]


def _clamp(scope: Scope, operation: Operation) -> list[Value]:
    operands = scope.operands(operation)
    return [lanewise(_CLAMPS[operation.take("propagateNan")], operands, operands[0].element)]


def _to_float(scope: Scope, operation: Operation) -> list[Value]:
    (value,), element = scope.operands(operation), operation.result_type.element
    rounding = operation.take("rounding", "rtne")
    if rounding == "rtne" or element.bits > value.element.bits:
        return [converted(value, element, signed=operation.name != "arith.uitofp")]
    if rounding != "rtz":
        raise Unsupported(f"the rounding mode {rounding}")

    def at(index: Index) -> str:
        return f"toward_zero_{element.name}({value.element.number(value.at(index))})"

    return [Value(operation.result_type, at, value.cost + CHEAP + 1)]


def _to_integer(sign: str, scope: Scope, operation: Operation) -> list[Value]:
    element = operation.result_type.element
    # A card saturates to no fewer than 16 bits, and then drops the high ones.
    return [lanewise(f"saturated{{w}}_{sign}{max(element.bits, 16)}({{0}})", scope.operands(operation), element)]


def _bitcast(scope: Scope, operation: Operation) -> list[Value]:
    (value,), type_ = scope.operands(operation), operation.result_type
    if value.element.bits != type_.element.bits:
        raise Unsupported(f"a bitcast from {value.element.name} to {type_.element.name}")
    if value.element.held_as == type_.element.held_as:
        return [value._replace(type=type_)]
    return [Value(type_, lambda index: f"as_{type_.element.held_as}({value.at(index)})", value.cost + 1)]


def _add_to_pointer(scope: Scope, operation: Operation) -> list[Value]:
    pointer, count = scope.operands(operation)
    assert pointer.element.pointee
    return [lanewise(f"{{0}} + (i64){{1}} * {pointer.element.pointee.size}", [pointer, count], pointer.element, True)]


def _external(scope: Scope, operation: Operation) -> list[Value]:
    formula = libdevice.formula(operation.take("symbol"))
    return [lanewise(formula, scope.operands(operation), operation.result_type.element, signed=True)]


def _assembly(scope: Scope, operation: Operation) -> list[Value]:
    instruction = re.sub(r",\s*", ", ", " ".join(operation.strings[0].strip("{} \t\n").split()))
    operands = scope.operands(operation)
    operation.take("constraints")
    pack = operation.take("packed_element")
    # Launches never overlap here, and the result of this instruction is a dummy.
    if re.fullmatch(r"griddepcontrol\.\w+; // dummy \$0", instruction):
        return _undefined(scope, operation)
    elements = {each.element for each in operands} | {each.element for each in operation.result_types}
    if instruction not in _INSTRUCTIONS or pack != "1" or elements != {F32}:
        raise Unsupported(f"the inline assembly {instruction[:80]!r}")
    return [lanewise(_INSTRUCTIONS[instruction], operands, F32)]


KINDS: dict[str, Translate] = {
    **dict.fromkeys([*_UNSIGNED_OR_FLOAT, *_SIGNED], _plain),
    **dict.fromkeys(["arith.extf", "arith.truncf", "arith.sitofp", "arith.uitofp", "tt.fp_to_fp"], _to_float),
    **dict.fromkeys(["arith.select", "select"], _select),
    **dict.fromkeys(["arith.bitcast", "tt.bitcast"], _bitcast),
    **dict.fromkeys(["ub.poison", "llvm.mlir.undef"], _undefined),
    **dict.fromkeys(
        ["tt.extern_elementwise", "tt.pure_extern_elementwise", "tt.impure_extern_elementwise", "tt.ext_elemwise"],
        _external,
    ),
    "arith.constant": _constant,
    "arith.cmpi": partial(_compare, _INTEGER_PREDICATES),
    "arith.cmpf": partial(_compare, _FLOAT_PREDICATES),
    "arith.fptosi": partial(_to_integer, "i"),
    "arith.fptoui": partial(_to_integer, "u"),
    "tt.clampf": _clamp,
    "tt.addptr": _add_to_pointer,
    "tt.elementwise_inline_asm": _assembly,
}
