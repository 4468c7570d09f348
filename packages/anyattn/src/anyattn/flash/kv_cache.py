"""flash_attn's decoding function: append to a key-value cache, and attend over the part that is in use."""

from __future__ import annotations

from typing import Sequence

import torch

from .. import checks, dispatch, masks
from ..blocks import page_slots, read_blocks
from ..call import Block, Call
from . import arguments

_LAYOUT = ("batch", "tokens", "heads", "size")


@torch.no_grad()
def flash_attn_with_kvcache(
    q: torch.Tensor,
    k_cache: torch.Tensor,
    v_cache: torch.Tensor,
    k: torch.Tensor | None = None,
    v: torch.Tensor | None = None,
    rotary_cos: torch.Tensor | None = None,
    rotary_sin: torch.Tensor | None = None,
    cache_seqlens: int | torch.Tensor | None = None,
    cache_batch_idx: torch.Tensor | None = None,
    cache_leftpad: torch.Tensor | None = None,
    block_table: torch.Tensor | None = None,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    rotary_interleaved: bool = True,
    alibi_slopes: torch.Tensor | None = None,
    num_splits: int = 0,
    return_softmax_lse: bool = False,
) -> torch.Tensor:
    """Attend over a key-value cache, after adding any new keys and values to it.

    The caches are (batch, slots, heads, size), or (pages, page size, heads, size) with a `block_table`.

    `k` and `v` are written in place after each sequence's `cache_seqlens` keys. There is no gradient.
    """
    arguments.refuse(rotary_cos=rotary_cos, rotary_sin=rotary_sin, cache_leftpad=cache_leftpad, softcap=softcap)
    arguments.refuse(alibi_slopes=alibi_slopes, num_splits=num_splits, return_softmax_lse=return_softmax_lse)
    arguments.check_tensors(q, k_cache, v_cache, _LAYOUT)
    if (k is None) != (v is None) or (k is not None and cache_seqlens is None):
        raise ValueError("k and v must be given together, and with cache_seqlens to say where they go")
    if block_table is not None and cache_batch_idx is not None:
        raise ValueError("cache_batch_idx cannot be combined with block_table")

    batch, queries = q.shape[:2]
    room = k_cache.shape[1] * (1 if block_table is None else block_table.shape[1])
    added = 0 if k is None else k.shape[1]
    held = _per_sequence("cache_seqlens", room if cache_seqlens is None else cache_seqlens, batch)
    if min(held) < 0 or max(held) + added > room:
        raise ValueError(f"cache_seqlens={held} and {added} new keys do not fit a cache of {room} slots a sequence")
    mask = _mask(queries, [length + added for length in held], k_cache, cache_batch_idx, block_table)
    blocks = read_blocks(mask, batch * queries, k_cache.shape[0] * k_cache.shape[1], read_back=False)
    if k is not None and v is not None:
        arguments.check_tensors(q, k, v, _LAYOUT)
        if k.shape[0] != batch or k.shape[2:] != k_cache.shape[2:]:
            raise checks.shape_error("k must have q's batch size and k_cache's heads", q, k, v)
        slots = _last_slots(mask, blocks, added, q.device)
        where = torch.div(slots, k_cache.shape[1], rounding_mode="floor"), slots % k_cache.shape[1]
        k_cache[where], v_cache[where] = k, v

    query, key, value = (tensor.flatten(0, 1).unsqueeze(0).transpose(1, 2) for tensor in (q, k_cache, v_cache))
    band = arguments.read_band(causal, window_size, queries)
    output = dispatch.attend(Call(query, key, value, 0.0, softmax_scale, None, band, blocks, mask))
    return output.transpose(1, 2).contiguous().view(*q.shape[:3], v_cache.shape[3])


def _per_sequence(name: str, numbers: int | torch.Tensor, batch: int) -> list[int]:
    if not isinstance(numbers, torch.Tensor):
        return [numbers] * batch
    if numbers.shape != (batch,):
        raise ValueError(f"{name} must have shape ({batch},), but has {tuple(numbers.shape)}")
    return numbers.tolist()


def _mask(
    queries: int,
    lengths: list[int],
    k_cache: torch.Tensor,
    cache_batch_idx: torch.Tensor | None,
    block_table: torch.Tensor | None,
) -> masks.AttentionBias:
    batch = len(lengths)
    cache_rows, slots = k_cache.shape[:2]
    if block_table is not None:
        return masks.PagedBlockDiagonalPaddedKeysMask.from_seqlens([queries] * batch, lengths, block_table, slots)
    if cache_batch_idx is None and cache_rows == batch:
        return masks.BlockDiagonalPaddedKeysMask.from_seqlens([queries] * batch, slots, lengths)
    rows = list(range(batch)) if cache_batch_idx is None else _per_sequence("cache_batch_idx", cache_batch_idx, batch)
    if min(rows) < 0 or max(rows) >= cache_rows:
        raise ValueError(f"k_cache has {cache_rows} rows, but the sequences need rows {rows}")
    starts = [row * slots for row in (*rows, cache_rows)]
    return masks.BlockDiagonalGappyKeysMask.from_seqlens([queries] * batch, starts, lengths)


def _last_slots(mask: masks.AttentionBias, blocks: list[Block], count: int, device: torch.device) -> torch.Tensor:
    """The slots of each sequence's last keys, as (batch, count)."""
    ends = torch.tensor([block.first_key + block.keys for block in blocks], device=device)
    positions = ends[:, None] + torch.arange(-count, 0, device=device)
    return page_slots(mask, positions) if hasattr(mask, "block_tables") else positions
