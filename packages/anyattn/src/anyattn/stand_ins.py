"""Modules that take the place of xformers' attention modules when the real ones cannot be had."""

from __future__ import annotations

from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from types import ModuleType
from typing import Any

import torch

from . import masks, xformers_api

# The release whose interface anyattn follows, for programs that compare versions.
VERSION = "0.0.28+anyattn"

FUNCTIONS = {
    "memory_efficient_attention": xformers_api.memory_efficient_attention,
    "memory_efficient_attention_forward": xformers_api.memory_efficient_attention_forward,
}
_MASKS = {
    name: item
    for name, item in vars(masks).items()
    if isinstance(item, type) and issubclass(item, masks.AttentionBias) and not name.startswith("_")
}


class AnyOperator:
    """What a program gets when it names one of xformers' operators. Passing it as `op` changes nothing."""

    NAME = "anyattn"
    SUPPORTED_DTYPES = frozenset({torch.float16, torch.bfloat16, torch.float32})

    @classmethod
    def is_available(cls) -> bool:
        return True

    @classmethod
    def supports(cls, inputs: object) -> bool:
        return True


_ATTENTION_NAMES = {
    **FUNCTIONS,
    **_MASKS,
    "AttentionMask": masks.AttentionBias,
    "AttentionOp": tuple,
    "AttentionOpBase": AnyOperator,
    **{
        f"MemoryEfficientAttention{kind}Op": (AnyOperator, AnyOperator)
        for kind in ("", "Cutlass", "CutlassFwdFlashBw", "FlashAttention", "TritonFwdFlashBw", "Ck", "SplitKCk")
    },
}
OPS_NAMES = {**_ATTENTION_NAMES, "unbind": xformers_api.unbind}


def fill(module: ModuleType, names: dict[str, Any], reason: str) -> ModuleType:
    """Make `module` a package that offers `names`, and that says why it has nothing else."""

    def missing(name: str) -> Any:
        raise AttributeError(f"{module.__name__}.{name} is not in anyattn, which stands in for xformers here: {reason}")

    vars(module).update(names, __path__=[], __getattr__=missing, _anyattn_reason=reason)
    return module


def attention_modules(reason: str) -> list[ModuleType]:
    """`xformers.ops.fmha` and its children, parents first."""
    operators = {"FwOp": AnyOperator, "BwOp": AnyOperator}
    contents: dict[str, dict[str, Any]] = {
        "": _ATTENTION_NAMES,
        ".attn_bias": _MASKS,
        ".cutlass": operators,
        ".flash": operators,
    }
    return [
        fill(module_from_spec(ModuleSpec(f"xformers.ops.fmha{child}", None, is_package=True)), names, reason)
        for child, names in contents.items()
    ]
