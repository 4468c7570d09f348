"""A call's pattern as a mask object that the installed xformers' kernels take."""

from __future__ import annotations

import functools
import inspect
from typing import Any

import torch

from ..band import Band
from ..blocks import current_blocks, is_cache_mask
from ..call import Block, Call
from ..capabilities import is_capturing
from ..mask_reading import has_own_offsets


class NoSuchMask(Exception):
    """This xformers cannot express the pattern."""


def translate(fmha: Any, call: Call) -> Any:
    classes = getattr(fmha, "attn_bias", fmha)  # 0.0.16 has no module for them
    device = call.query.device
    if call.blocks is None:
        return None if call.band is None else _band_mask(classes, call.band, call.query.shape[2], call.key.shape[2])
    if _is_ready(call.mask_object, device):
        return call.mask_object
    if is_capturing(device):
        raise NoSuchMask("a CUDA graph cannot copy the mask's lengths to the GPU")
    padding = None
    if is_cache_mask(call.mask_object):
        padding = getattr(call.mask_object.k_seqinfo, "padding", None)
        if padding is None or hasattr(call.mask_object, "block_tables"):
            raise NoSuchMask("it takes gappy and paged masks only if they are its own, on the query's device")
    return _block_mask(classes, call.band, tuple(current_blocks(call)), padding, device)


def _is_ready(mask: Any, device: torch.device) -> bool:
    """Whether a mask is one of xformers' own, whose length tensors its kernels can read where they are."""
    if mask is None or type(mask).__module__.startswith("anyattn."):
        return False
    moves_its_own_lengths = not _takes_device(mask.__class__)
    return moves_its_own_lengths or mask.q_seqinfo.seqstart.device == device


@functools.lru_cache(maxsize=None)
def _takes_device(mask_class: Any) -> bool:
    return "device" in inspect.signature(mask_class.from_seqlens).parameters


def _their(classes: Any, name: str) -> Any:
    mask_class = getattr(classes, name, None)
    if mask_class is None or mask_class.__module__.startswith("anyattn."):  # install() adds the missing ones
        raise NoSuchMask(f"this release has no {name}")
    if has_own_offsets(mask_class):
        raise NoSuchMask(f"this release's {name} has another pattern")
    return mask_class


def _band_mask(classes: Any, band: Band, queries: int, keys: int) -> Any:
    if band.is_causal(queries, keys):
        return _their(classes, "LowerTriangularMask")()
    if band.ahead > 0:
        behind = keys if band.behind is None else band.behind
        return _their(classes, "LocalAttentionFromBottomRightMask")(behind, band.ahead)
    if band.behind is None:
        return _their(classes, "LowerTriangularFromBottomRightMask")()
    return _their(classes, "LowerTriangularFromBottomRightLocalAttentionMask")(band.behind + 1)


# A model passes the same lengths to every layer, and building a mask copies them to the GPU.
@functools.lru_cache(maxsize=16)
def _block_mask(
    classes: Any, band: Band | None, blocks: tuple[Block, ...], padding: int | None, device: torch.device
) -> Any:
    if band is not None and band.ahead > 0:
        raise NoSuchMask("it is given no two-sided window over packed sequences")
    lengths: dict[str, Any] = {
        "q_seqlen": [block.queries for block in blocks],
        "kv_seqlen": [block.keys for block in blocks],
    }
    if padding is None:
        plain_class = _their(classes, "BlockDiagonalMask")
        their_class = _their(classes, _packed_name(band, blocks))
    else:
        lengths["kv_padding"] = padding
        plain_class = _their(classes, "BlockDiagonalCausalWithOffsetPaddedKeysMask")
        their_class = _their(classes, _padded_name(band))
    placement = {"device": device} if _takes_device(plain_class) else {}
    plain = plain_class.from_seqlens(**lengths, **placement)
    window = {} if band is None or band.behind is None else {"_window_size": band.behind + 1}
    return their_class(q_seqinfo=plain.q_seqinfo, k_seqinfo=plain.k_seqinfo, **window)


def _packed_name(band: Band | None, blocks: tuple[Block, ...]) -> str:
    if band is None:
        return "BlockDiagonalMask"
    window = "" if band.behind is None else "LocalAttention"
    # In square blocks both corners give one pattern, and more operators take the top left.
    from_end = band.from_end and any(block.queries != block.keys for block in blocks)
    corner = "FromBottomRight" if from_end else ""
    return f"BlockDiagonalCausal{window}{corner}Mask"


def _padded_name(band: Band | None) -> str:
    if band is None:
        return "BlockDiagonalPaddedKeysMask"
    if band.behind is None:
        return "BlockDiagonalCausalWithOffsetPaddedKeysMask"
    return "BlockDiagonalCausalLocalAttentionPaddedKeysMask"
