"""Attention that is right and fast on every torch, with or without a working xformers.

Importing it patches nothing, and does not import torch: a program may still have variables to set for that.
"""

import importlib
import importlib.util
import sys
from typing import TYPE_CHECKING, Any

from .installation import Installation, install, uninstall

if TYPE_CHECKING:
    from .checkpointing import checkpoint
    from .conversion import to_numpy
    from .dense_masks import prepare_mask
    from .dispatch import Explanation
    from .masks import (
        AttentionBias,
        BlockDiagonalCausalFromBottomRightMask,
        BlockDiagonalCausalLocalAttentionFromBottomRightMask,
        BlockDiagonalCausalLocalAttentionMask,
        BlockDiagonalCausalLocalAttentionPaddedKeysMask,
        BlockDiagonalCausalMask,
        BlockDiagonalCausalWithOffsetGappyKeysMask,
        BlockDiagonalCausalWithOffsetPaddedKeysMask,
        BlockDiagonalGappyKeysMask,
        BlockDiagonalLocalAttentionPaddedKeysMask,
        BlockDiagonalMask,
        BlockDiagonalPaddedKeysMask,
        LocalAttentionFromBottomRightMask,
        LowerTriangularFromBottomRightLocalAttentionMask,
        LowerTriangularFromBottomRightMask,
        LowerTriangularMask,
        LowerTriangularMaskWithTensorBias,
        PagedBlockDiagonalCausalWithOffsetGappyKeysMask,
        PagedBlockDiagonalCausalWithOffsetPaddedKeysMask,
        PagedBlockDiagonalGappyKeysMask,
        PagedBlockDiagonalPaddedKeysMask,
    )
    from .torch_api import scaled_dot_product_attention
    from .xformers_api import explain, memory_efficient_attention, memory_efficient_attention_forward, unbind

__version__ = "0.1.0"

__all__ = [
    "AttentionBias",
    "BlockDiagonalCausalFromBottomRightMask",
    "BlockDiagonalCausalLocalAttentionFromBottomRightMask",
    "BlockDiagonalCausalLocalAttentionMask",
    "BlockDiagonalCausalLocalAttentionPaddedKeysMask",
    "BlockDiagonalCausalMask",
    "BlockDiagonalCausalWithOffsetGappyKeysMask",
    "BlockDiagonalCausalWithOffsetPaddedKeysMask",
    "BlockDiagonalGappyKeysMask",
    "BlockDiagonalLocalAttentionPaddedKeysMask",
    "BlockDiagonalMask",
    "BlockDiagonalPaddedKeysMask",
    "Explanation",
    "Installation",
    "LocalAttentionFromBottomRightMask",
    "LowerTriangularFromBottomRightLocalAttentionMask",
    "LowerTriangularFromBottomRightMask",
    "LowerTriangularMask",
    "LowerTriangularMaskWithTensorBias",
    "PagedBlockDiagonalCausalWithOffsetGappyKeysMask",
    "PagedBlockDiagonalCausalWithOffsetPaddedKeysMask",
    "PagedBlockDiagonalGappyKeysMask",
    "PagedBlockDiagonalPaddedKeysMask",
    "checkpoint",
    "explain",
    "install",
    "memory_efficient_attention",
    "memory_efficient_attention_forward",
    "prepare_mask",
    "scaled_dot_product_attention",
    "to_numpy",
    "unbind",
    "uninstall",
]

_LAZY_MODULES = ("masks", "xformers_api", "torch_api", "dispatch", "dense_masks", "checkpointing", "conversion")


def _bind_names() -> None:
    """Bind the public names now, since an old torch.compile never calls a module's `__getattr__`."""
    for home in _LAZY_MODULES:
        names = vars(importlib.import_module(f"{__name__}.{home}"))
        for name in names.keys() & __all__:
            globals().setdefault(name, names[name])


def _load(name: str) -> Any:
    if name in __all__:
        _bind_names()
        return globals()[name]
    if name.isidentifier() and not name.startswith("_") and importlib.util.find_spec(f"{__name__}.{name}"):
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> "list[str]":
    return sorted({*globals(), *__all__})


if not TYPE_CHECKING:  # or a type checker would accept any misspelt name
    __getattr__ = _load
if sys.modules.get("torch") is not None:
    _bind_names()
