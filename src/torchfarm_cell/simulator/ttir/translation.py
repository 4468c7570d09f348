"""Translates a module of ttir into the C of one program of its grid."""

from __future__ import annotations

from . import arithmetic, control, memory, reductions, shapes, surroundings, windows
from .datatypes import BOOL, parse_type
from .errors import Unsupported
from .parsing import parameters_in, parse
from .scope import Scope
from .writing import Value, Writer, uniform

_KINDS = {
    name: translate
    for module in (arithmetic, control, memory, reductions, shapes, surroundings, windows)
    for name, translate in module.KINDS.items()
}


def translated(ttir: str) -> str:
    try:
        return _translated(ttir)
    except (LookupError, ValueError) as error:
        raise Unsupported(f"ttir in a form that is not known ({error!r})") from error


def _translated(ttir: str) -> str:
    functions = {function.symbol: function for function in parse(ttir)}
    (kernel,) = (function for function in functions.values() if "private" not in function.words)
    writer = Writer()
    arguments = [_argument(writer, number, type_) for number, (_, type_) in enumerate(parameters_in(kernel.head))]
    control.call(Scope(writer, _KINDS, functions, kernel), kernel, arguments)
    return writer.source()


def _argument(writer: Writer, number: int, text: str) -> Value:
    type_ = parse_type(text)
    if type_.shape:
        raise Unsupported(f"a parameter of the type {text}")
    passed_as = "u8" if type_.element == BOOL else type_.element.held_as
    return writer.copy(uniform(type_, f"*({passed_as} *)launch->arguments[{number}]"))
