"""The functions of NVIDIA's libdevice, as formulas in C. Their integer operands arrive signed."""

from __future__ import annotations

from .errors import Unsupported

_IN_LIBM = {
    "({0})": """
        acos acosh asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp10 exp2 expm1 fabs floor j0 j1 lgamma log
        log10 log1p log2 logb nearbyint rint round sin sinh sqrt tan tanh tgamma trunc y0 y1
    """,
    "({0}, {1})": "atan2 copysign fdim fmod hypot ldexp nextafter pow remainder scalbn",
    "({0}, {1}, {2})": "fma",
}
# Each of these also has a float32 form, whose name ends in f.
_IN_BOTH_PRECISIONS = {
    **{name: name + "{f}" + operands for operands, names in _IN_LIBM.items() for name in names.split()},
    **{
        name: f"ttir_{name}({{0}})"
        for name in ("cospi", "cyl_bessel_i0", "cyl_bessel_i1", "erfcinv", "erfcx", "erfinv", "ilogb", "sinpi")
    },
    "fmax": "max_number{w}({0}, {1})",
    "fmin": "min_number{w}({0}, {1})",
    "llrint": "saturated{w}_i64(rint{f}({0}))",
    "llround": "saturated{w}_i64(round{f}({0}))",
    "norm3d": "hypot(hypot({0}, {1}), {2})",
    "norm4d": "hypot(hypot({0}, {1}), hypot({2}, {3}))",
    "normcdf": "erfc({0} * -M_SQRT1_2) / 2",
    "normcdfinv": "-M_SQRT2 * ttir_erfcinv(2.0 * {0})",
    "powi": "pow({0}, {1})",
    "rcbrt": "1 / cbrt({0})",
    "rhypot": "1 / hypot({0}, {1})",
    "rnorm3d": "1 / hypot(hypot({0}, {1}), {2})",
    "rnorm4d": "1 / hypot(hypot({0}, {1}), hypot({2}, {3}))",
    "rsqrt": "1 / sqrt{f}({0})",
}
_ROUNDINGS = {"rn": "rint", "rz": "trunc", "rd": "floor", "ru": "ceil"}
_INTEGERS = {"int": "i32", "uint": "u32", "ll": "i64", "ull": "u64"}
_OPERATORS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}
_FORMULAS = {
    **{name + suffix: formula for name, formula in _IN_BOTH_PRECISIONS.items() for suffix in ("", "f")},
    **{f"fast_{name}f": _IN_BOTH_PRECISIONS[name] for name in ("cos", "exp", "exp10", "log", "log10", "log2", "sin")},
    **{f"{kind}{name}_rn": f"{{0}} {symbol} {{1}}" for kind in "fd" for name, symbol in _OPERATORS.items()},
    **{
        f"{source}2{name}_{mode}": f"saturated{{w}}_{integer}({function}{{f}}({{0}}))"
        for source in ("float", "double")
        for name, integer in _INTEGERS.items()
        for mode, function in _ROUNDINGS.items()
    },
    **{f"{name}2{to}_rn": f"({integer}){{0}}" for name, integer in _INTEGERS.items() for to in ("float", "double")},
    **dict.fromkeys(["abs", "llabs"], "magnitude{w}({0})"),
    **dict.fromkeys(["min", "llmin"], "min_i{w}({0}, {1})"),
    **dict.fromkeys(["max", "llmax"], "max_i{w}({0}, {1})"),
    **dict.fromkeys(["umin", "ullmin"], "min_u{w}({0}, {1})"),
    **dict.fromkeys(["umax", "ullmax"], "max_u{w}({0}, {1})"),
    **dict.fromkeys(["mulhi", "mul64hi"], "high_product_i{w}({0}, {1})"),
    **dict.fromkeys(["umulhi", "umul64hi"], "high_product_u{w}({0}, {1})"),
    **dict.fromkeys(["popc", "popcll"], "__builtin_popcountll((u{w}){0})"),
    **dict.fromkeys(["ffs", "ffsll"], "__builtin_ffsll({0})"),
    **dict.fromkeys(["clz", "clzll"], "ttir_leading_zeros((u{w}){0}, {w})"),
    **dict.fromkeys(["brev", "brevll"], "ttir_reversed_bits({0}, {w})"),
    **dict.fromkeys(["isnanf", "isnand"], "!!__builtin_isnan({0})"),
    **dict.fromkeys(["isinff", "isinfd"], "!!__builtin_isinf({0})"),
    **dict.fromkeys(["finitef", "isfinited"], "!!__builtin_isfinite({0})"),
    **dict.fromkeys(["signbitf", "signbitd"], "as_u{w}({0}) >> ({w} - 1)"),
    **dict.fromkeys(["float_as_int", "float_as_uint", "double_as_longlong"], "as_u{w}({0})"),
    **dict.fromkeys(["int_as_float", "uint_as_float", "longlong_as_double"], "as_f{w}({0})"),
    **dict.fromkeys(["fmaf_rn", "fma_rn"], "fma{f}({0}, {1}, {2})"),
    **dict.fromkeys(["frcp_rn", "drcp_rn"], "1 / {0}"),
    **dict.fromkeys(["fsqrt_rn", "dsqrt_rn"], "sqrt{f}({0})"),
    "double2float_rn": "{0}",
    "double2hiint": "as_u64({0}) >> 32",
    "double2loint": "as_u64({0})",
    "fast_fdividef": "{0} / {1}",
    "fast_powf": "exp2f({1} * log2f({0}))",
    "fast_tanf": "tanf({0})",
    "fast_tanhf": "tanhf({0})",
    "frsqrt_rn": "1 / sqrt({0})",
    "hadd": "((i64){0} + {1}) >> 1",
    "hiloint2double": "as_f64((u64){0} << 32 | (u32){1})",
    "rhadd": "((i64){0} + {1} + 1) >> 1",
    "saturatef": "min_number32(max_number32({0}, 0), 1)",
}


def formula(symbol: str) -> str:
    if not symbol.startswith("__nv_") or symbol[len("__nv_") :] not in _FORMULAS:
        raise Unsupported(f"the external function {symbol}")
    return _FORMULAS[symbol[len("__nv_") :]]
