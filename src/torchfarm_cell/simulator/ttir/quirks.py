"""Where the same ttir means different numbers, depending on the triton that wrote it or on the card."""

from __future__ import annotations

import re

from .errors import Unsupported


def definitions(ttir: str, ptx: str) -> str:
    """Returns the C that makes the helpers of lanes.h act as this compilation does. The ptx may be empty."""
    macros = []
    # Only triton 2.2 and 2.3 spell out a pointer's address space, and they lower maximumf as if it were maxnumf.
    if re.search(r"!tt\.ptr<\w+, 1>", ttir):
        macros += [f"{end}_or_nan{width} {end}_number{width}" for end in ("max", "min") for width in (32, 64)]
    # Before sm_89, older tritons add half a unit to a float16 and drop its low byte, which does not saturate.
    if "0x00800080" in ptx:
        macros.append("to_e5m2(x) ((u8)((toward_zero_f16(x) + 0x80) >> 8))")
    if ptx and "e4m3x2" not in ptx and re.search(r"tt\.fp_to_fp.*f8E4M3", ttir):
        raise Unsupported("a conversion of float8 e4m3 that the card does not do itself")
    return "".join(f"#define {macro}\n" for macro in macros)
