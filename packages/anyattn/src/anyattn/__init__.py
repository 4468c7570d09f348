"""Attention that is right and fast on every torch, with or without a working xformers. Importing it patches nothing."""

from .checkpointing import checkpoint
from .conversion import to_numpy
from .dense_masks import prepare_mask
from .dispatch import Explanation
from .installation import Installation, install, uninstall
from .masks import (
    AttentionBias,
    BlockDiagonalCausalFromBottomRightMask,
    BlockDiagonalCausalLocalAttentionFromBottomRightMask,
    BlockDiagonalCausalLocalAttentionMask,
    BlockDiagonalCausalMask,
    BlockDiagonalCausalWithOffsetPaddedKeysMask,
    BlockDiagonalMask,
    BlockDiagonalPaddedKeysMask,
    LocalAttentionFromBottomRightMask,
    LowerTriangularFromBottomRightLocalAttentionMask,
    LowerTriangularFromBottomRightMask,
    LowerTriangularMask,
    LowerTriangularMaskWithTensorBias,
)
from .torch_api import scaled_dot_product_attention
from .xformers_api import explain, memory_efficient_attention, memory_efficient_attention_forward, unbind

__version__ = "0.1.0"

__all__ = [
    "AttentionBias",
    "BlockDiagonalCausalFromBottomRightMask",
    "BlockDiagonalCausalLocalAttentionFromBottomRightMask",
    "BlockDiagonalCausalLocalAttentionMask",
    "BlockDiagonalCausalMask",
    "BlockDiagonalCausalWithOffsetPaddedKeysMask",
    "BlockDiagonalMask",
    "BlockDiagonalPaddedKeysMask",
    "Explanation",
    "Installation",
    "LocalAttentionFromBottomRightMask",
    "LowerTriangularFromBottomRightLocalAttentionMask",
    "LowerTriangularFromBottomRightMask",
    "LowerTriangularMask",
    "LowerTriangularMaskWithTensorBias",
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
