"""The sequences that a block-diagonal mask describes.

xformers' masks hold their lengths twice, in lists and in tensors. Its kernels read the tensors, and decoding loops
advance those in place, so the tensors are the truth.
"""

from __future__ import annotations

from typing import Any

import torch

from .call import Block, Call
from .capabilities import is_capturing, is_compiling
from .sequences import held_tensor, read_numbers


def is_cache_mask(mask: Any) -> bool:
    """Whether its sequences fill only part of the keys: it is padded, gappy or paged."""
    return type(mask).__name__.endswith("KeysMask")


def read_blocks(mask: Any, queries: int, keys: int, read_back: bool) -> list[Block]:
    """Read a mask's blocks. Without `read_back`, its lists stand in for tensors on a GPU, so nothing waits."""
    query_starts = read_numbers(mask.q_seqinfo, "seqstart", read_back)
    if query_starts[-1] != queries:
        raise ValueError(f"attn_bias covers {query_starts[-1]} query tokens, but query has {queries}")
    key_starts = read_numbers(mask.k_seqinfo, "seqstart", read_back)
    if hasattr(mask, "block_tables"):
        first_keys, lengths = _paged_keys(mask, key_starts, read_back)
    else:
        if key_starts[-1] != keys:
            raise ValueError(f"attn_bias covers {key_starts[-1]} key tokens, but key has {keys}")
        first_keys, lengths = key_starts[:-1], _differences(key_starts)
        if is_cache_mask(mask):
            lengths = read_numbers(mask.k_seqinfo, "seqlen", read_back)
            padding = getattr(mask.k_seqinfo, "padding", None)
            _check_room(lengths, [keys - first if padding is None else padding for first in first_keys])
    return [Block(*block) for block in zip(_differences(query_starts), first_keys, lengths)]


def current_blocks(call: Call) -> list[Block]:
    """The call's blocks, read again if their lengths are on a GPU. That waits for it."""
    assert call.blocks is not None
    mask, device = call.mask_object, call.query.device
    if mask is None or is_compiling() or is_capturing(device) or not _has_lengths_on_a_device(mask):
        return call.blocks
    return read_blocks(mask, call.query.shape[2], call.key.shape[2], read_back=True)


def with_current_blocks(call: Call) -> Call:
    if call.blocks is None or is_compiling():
        return call
    return call._replace(blocks=current_blocks(call))


def page_row_size(mask: Any) -> int:
    """The number of keys in one sequence's row of a paged mask, with its pages laid end to end."""
    return int(mask.block_tables.shape[1] * mask.page_size)


def page_slots(mask: Any, positions: torch.Tensor) -> torch.Tensor:
    """Map positions in a paged mask's rows to their slots in the key cache."""
    pages = mask.block_tables.to(positions.device).flatten().long()
    page_numbers = torch.div(positions, mask.page_size, rounding_mode="floor")
    return pages[page_numbers] * mask.page_size + positions % mask.page_size


def holds_ends(mask: Any) -> bool:
    """Whether a paged gappy mask's `seqlen` holds ends, as in later xformers, where its `seqstart` is longer."""
    is_paged_gappy = hasattr(mask, "block_tables") and "Gappy" in type(mask).__name__
    return is_paged_gappy and len(mask.k_seqinfo.seqstart_py) > len(mask.k_seqinfo.seqlen_py)


def _paged_keys(mask: Any, key_starts: list[int], read_back: bool) -> tuple[list[int], list[int]]:
    lengths = read_numbers(mask.k_seqinfo, "seqlen", read_back)
    if mask.block_tables.shape[0] < len(lengths):
        raise ValueError(f"attn_bias has {len(lengths)} sequences, but {mask.block_tables.shape[0]} block_tables rows")
    offsets = key_starts[: len(lengths)] if "Gappy" in type(mask).__name__ else [0] * len(lengths)
    if holds_ends(mask):
        lengths = [end - offset for end, offset in zip(lengths, offsets)]
    row_size = page_row_size(mask)
    _check_room(lengths, [row_size - offset for offset in offsets])
    return [row * row_size + offset for row, offset in enumerate(offsets)], lengths


def _check_room(lengths: list[int], room: list[int]) -> None:
    for index, length in enumerate(lengths):
        if not 0 <= length <= room[index]:
            raise ValueError(f"attn_bias gives sequence {index} {length} keys, but it has room for {room[index]}")


def _has_lengths_on_a_device(mask: Any) -> bool:
    held = (held_tensor(side, name) for side in (mask.q_seqinfo, mask.k_seqinfo) for name in ("seqstart", "seqlen"))
    return any(tensor is not None and tensor.device.type != "cpu" for tensor in held)


def _differences(starts: list[int]) -> list[int]:
    return [end - start for start, end in zip(starts, starts[1:])]
