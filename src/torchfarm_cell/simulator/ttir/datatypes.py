"""The types of ttir, and how C holds them."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from typing import NamedTuple

from .errors import Unsupported


class Element(NamedTuple):
    """The type of one lane. C holds integers and pointers unsigned, and floats of under 32 bits as their bits."""

    name: str
    bits: int
    held_as: str
    is_float: bool = False
    pointee: Element | None = None
    window: Type | None = None
    """The block that a block pointer or a tensor descriptor reaches."""

    @property
    def size(self) -> int:
        return max(self.bits // 8, 1)

    @property
    def is_narrow_float(self) -> bool:
        return self.is_float and self.bits < 32

    def number(self, held: str, signed: bool = False) -> str:
        """Returns the C expression for the number that a lane stands for."""
        if self.is_narrow_float:
            return f"from_{self.name}({held})"
        if self.is_float or not signed:
            return held
        return f"(-(i32){held})" if self.bits == 1 else f"((i{self.bits}){held})"

    def bits_of(self, held: str) -> str:
        return f"as_u{self.bits}({held})" if self.is_float and not self.is_narrow_float else held

    def holding(self, number: str) -> str:
        """Returns the C expression for the lane that holds a number, rounded or wrapped around."""
        if self.is_narrow_float:
            return f"to_{self.name}({number})"
        return f"((u32)({number}) & 1)" if self.bits == 1 else f"(({self.held_as})({number}))"


# A mask is as wide as the numbers beside it, which keeps vectorised loops short.
BOOL = Element("i1", 1, "u32")
I32 = Element("i32", 32, "u32")
I64 = Element("i64", 64, "u64")
F32 = Element("f32", 32, "f32", is_float=True)
F64 = Element("f64", 64, "f64", is_float=True)
_E4M3 = Element("e4m3", 8, "u8", is_float=True)
_ELEMENTS = {
    "i1": BOOL,
    "i8": Element("i8", 8, "u8"),
    "i16": Element("i16", 16, "u16"),
    "i32": I32,
    "i64": I64,
    "index": I64,
    "f8E5M2": Element("e5m2", 8, "u8", is_float=True),
    "f8E4M3FN": _E4M3,
    # Up to 3.1, triton gives NVIDIA's format this name.
    "f8E4M3FNUZ": _E4M3,
    "f16": Element("f16", 16, "u16", is_float=True),
    "bf16": Element("bf16", 16, "u16", is_float=True),
    "f32": F32,
    "f64": F64,
}
_WINDOW = re.compile(r"!tt\.(?:ptr|tensordesc)<(?:tensor<)?((?:\d+x)+)[su]?(\w+)>?(?:, 1)?>")


class Type(NamedTuple):
    """A block of lanes, or with no dimensions a scalar."""

    element: Element
    shape: tuple[int, ...] = ()

    @property
    def lanes(self) -> int:
        return math.prod(self.shape)


def pointer_to(pointee: Element) -> Element:
    return Element("pointer", 64, "u64", pointee=pointee)


@lru_cache(maxsize=None)
def parse_type(text: str) -> Type:
    if reached := _WINDOW.fullmatch(text):
        window = parse_type(f"tensor<{reached[1]}{reached[2]}>")
        return Type(I64._replace(name="window", window=window), (2 + 3 * len(window.shape),))
    if block := re.fullmatch(r"tensor<((?:\d+x)*)(.+)>", text):
        shape = tuple(int(size) for size in block[1].split("x")[:-1])
        if any(size & (size - 1) for size in shape):
            raise Unsupported(f"the type {text}, whose sizes are not all powers of 2")
        return Type(_parse_element(block[2]), shape)
    return Type(_parse_element(text))


def _parse_element(text: str) -> Element:
    if pointer := re.fullmatch(r"!tt\.ptr<(.+?)(?:, 1)?>", text):
        return pointer_to(_parse_element(pointer[1]))
    if text not in _ELEMENTS:
        raise Unsupported(f"the type {text}")
    return _ELEMENTS[text]
