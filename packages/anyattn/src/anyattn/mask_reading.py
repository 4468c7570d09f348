"""Turn whatever was passed as `attn_bias` into a tensor, a band and blocks."""

from __future__ import annotations

import copy
import inspect
from typing import Any

import torch

from .band import CAUSAL, CAUSAL_FROM_END, Band
from .blocks import read_blocks
from .call import Block
from .sequences import Sequences, held_tensor, read_numbers

# Masks are known by name, so that reading one of xformers' never imports it. Its newest releases keep them in mslk.
_HOMES = ("anyattn.", "xformers.", "mslk.")
_BANDS = {
    "LowerTriangularMask": CAUSAL,
    "LowerTriangularMaskWithTensorBias": CAUSAL,
    "LowerTriangularFromBottomRightMask": CAUSAL_FROM_END,
    "LowerTriangularFromBottomRightLocalAttentionMask": CAUSAL_FROM_END,
    "LocalAttentionFromBottomRightMask": CAUSAL_FROM_END,
    "BlockDiagonalMask": None,
    "BlockDiagonalCausalMask": CAUSAL,
    "BlockDiagonalCausalFromBottomRightMask": CAUSAL_FROM_END,
    "BlockDiagonalCausalLocalAttentionMask": CAUSAL,
    "BlockDiagonalCausalLocalAttentionFromBottomRightMask": CAUSAL_FROM_END,
    "BlockDiagonalPaddedKeysMask": None,
    "BlockDiagonalCausalWithOffsetPaddedKeysMask": CAUSAL_FROM_END,
    "BlockDiagonalCausalLocalAttentionPaddedKeysMask": CAUSAL_FROM_END,
    "BlockDiagonalLocalAttentionPaddedKeysMask": CAUSAL_FROM_END,
    "BlockDiagonalGappyKeysMask": None,
    "BlockDiagonalCausalWithOffsetGappyKeysMask": CAUSAL_FROM_END,
    "PagedBlockDiagonalPaddedKeysMask": None,
    "PagedBlockDiagonalCausalWithOffsetPaddedKeysMask": CAUSAL_FROM_END,
    "PagedBlockDiagonalGappyKeysMask": None,
    "PagedBlockDiagonalCausalWithOffsetGappyKeysMask": CAUSAL_FROM_END,
}


def read_mask(
    mask: Any, scores_shape: tuple[int, ...], query: torch.Tensor
) -> tuple[torch.Tensor | None, Band | None, list[Block] | None]:
    name = type(mask).__name__
    known = name in _BANDS and type(mask).__module__.startswith(_HOMES) and not has_own_offsets(type(mask))
    # Some of xformers' masks are Tensor subclasses, so being a tensor settles nothing.
    if not known and not hasattr(mask, "materialize"):
        if not isinstance(mask, torch.Tensor):
            raise TypeError(f"attn_bias must be a tensor or a mask such as LowerTriangularMask(), but is {type(mask)}")
        return mask, None, None
    if isinstance(mask, type):
        raise TypeError(f"attn_bias is the class {mask.__name__}; pass an instance of it")
    if not known:
        dtype = torch.promote_types(query.dtype, torch.float32)
        return _with_present_lengths(mask).materialize(scores_shape, dtype=dtype, device=query.device), None, None
    if name == "LowerTriangularMaskWithTensorBias":
        bias = mask._bias if hasattr(mask, "_bias") else mask._subtensor
        return bias, CAUSAL, None
    blocks = _read_blocks(mask, scores_shape) if "BlockDiagonal" in name else None
    return None, _read_band(mask, name), blocks


def has_own_offsets(mask_class: type) -> bool:
    """Whether this is early xformers' causal mask over padded keys, which takes its diagonals as an argument."""
    if mask_class.__name__ != "BlockDiagonalCausalWithOffsetPaddedKeysMask":
        return False
    build_block = getattr(mask_class, "_create_block_mask", None)
    return build_block is not None and "offset" in inspect.signature(build_block).parameters


def _read_band(mask: Any, name: str) -> Band | None:
    band = _BANDS[name]
    if hasattr(mask, "window_left"):
        return Band(mask.window_left, mask.window_right, True)
    if band is not None and "Local" in name:
        return Band(mask._window_size - 1, 0, band.from_end)
    return band


def _read_blocks(mask: Any, scores_shape: tuple[int, ...]) -> list[Block]:
    if scores_shape[0] != 1:
        raise ValueError(
            f"attn_bias is block-diagonal, so query must pack its sequences in a batch of 1, not {scores_shape[0]}"
        )
    return read_blocks(mask, scores_shape[-2], scores_shape[-1], read_back=False)


def _with_present_lengths(mask: Any) -> Any:
    """Copy a mask so that its lists match its length tensors, since xformers' `materialize` reads the lists."""
    held = []
    for side in ("q_seqinfo", "k_seqinfo"):
        if isinstance(getattr(mask, side, None), Sequences):  # ours are read from their tensors anyway
            continue
        for name in ("seqstart", "seqlen"):
            if _has_both_forms(mask, side, name):
                held.append((side, name))
    if not held:
        return mask
    mask = copy.copy(mask)
    for side, name in held:
        sequences = copy.copy(getattr(mask, side))
        setattr(sequences, f"{name}_py", read_numbers(sequences, name))
        setattr(mask, side, sequences)
    return mask


def _has_both_forms(mask: Any, side: str, name: str) -> bool:
    sequences = getattr(mask, side, None)
    return hasattr(sequences, f"{name}_py") and held_tensor(sequences, name) is not None
