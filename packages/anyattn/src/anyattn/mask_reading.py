"""Turn whatever was passed as `attn_bias` into a tensor, a band and blocks."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from .band import CAUSAL, CAUSAL_FROM_END, Band
from .call import Block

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
    "BlockDiagonalGappyKeysMask": None,
    "BlockDiagonalCausalWithOffsetGappyKeysMask": CAUSAL_FROM_END,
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
        return mask.materialize(scores_shape, dtype=dtype, device=query.device), None, None
    if name == "LowerTriangularMaskWithTensorBias":
        return mask._bias if hasattr(mask, "_bias") else mask._subtensor, CAUSAL, None
    blocks = _read_blocks(mask, scores_shape) if name.startswith("BlockDiagonal") else None
    return None, _read_band(mask, name), blocks


def has_own_offsets(mask_class: type) -> bool:
    """In early xformers, the causal mask over padded keys takes its diagonals as an argument, top left by default."""
    if mask_class.__name__ != "BlockDiagonalCausalWithOffsetPaddedKeysMask":
        return False
    build_block = getattr(mask_class, "_create_block_mask", None)
    return build_block is not None and "offset" in inspect.signature(build_block).parameters


def _read_band(mask: Any, name: str) -> Band | None:
    band = _BANDS[name]
    if name == "LocalAttentionFromBottomRightMask":
        return Band(mask.window_left, mask.window_right, True)
    if band is not None and "Local" in name:
        return Band(mask._window_size - 1, 0, band.from_end)
    return band


def _read_blocks(mask: Any, scores_shape: tuple[int, ...]) -> list[Block]:
    if scores_shape[0] != 1:
        raise ValueError(
            f"attn_bias is block-diagonal, so query must pack its sequences in a batch of 1, not {scores_shape[0]}"
        )
    for name, sequences, tokens in (
        ("query", mask.q_seqinfo, scores_shape[-2]),
        ("key", mask.k_seqinfo, scores_shape[-1]),
    ):
        if sequences.seqstart_py[-1] != tokens:
            raise ValueError(f"attn_bias covers {sequences.seqstart_py[-1]} {name} tokens, but {name} has {tokens}")
    columns = zip(_lengths(mask.q_seqinfo), mask.k_seqinfo.seqstart_py, _lengths(mask.k_seqinfo))
    return [Block(queries, first_key, keys) for queries, first_key, keys in columns]


def _lengths(sequences: Any) -> list[int]:
    """Not from `intervals()`: xformers' is a generator that torch.compile cannot trace."""
    if hasattr(sequences, "seqlen_py"):
        return sequences.seqlen_py
    starts = sequences.seqstart_py
    return [end - start for start, end in zip(starts, starts[1:])]
