"""flash_attn's plain, packed and varlen functions. Programs inspect the signatures, so each spells its own out."""

from __future__ import annotations

from typing import Sequence

import torch

from .. import checks, dispatch
from ..band import Band
from ..call import Block, Call
from . import arguments


def flash_attn_func(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> torch.Tensor:
    """Attention over (batch, tokens, heads, size). `k` and `v` may have a divisor of the heads."""
    arguments.refuse(softcap=softcap, alibi_slopes=alibi_slopes, return_attn_probs=return_attn_probs)
    arguments.check_tensors(q, k, v, ("batch", "tokens", "heads", "size"))
    if k.shape[0] != q.shape[0]:
        raise checks.shape_error("k must have q's batch size", q, k, v)
    checks.check_dropout("dropout_p", dropout_p)
    band = arguments.read_band(causal, window_size, q.shape[1])
    call = Call(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2), dropout_p, softmax_scale, None, band)
    arguments.check_determinism(deterministic, call)
    return dispatch.attend(call).transpose(1, 2).contiguous()


def flash_attn_kvpacked_func(
    q: torch.Tensor,
    kv: torch.Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> torch.Tensor:
    """`flash_attn_func` with keys and values stacked in `kv`, which is (batch, tokens, 2, heads, size)."""
    k, v = arguments.unstack("kv", kv, 2)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_func(q, k, v, *options)


def flash_attn_qkvpacked_func(
    qkv: torch.Tensor,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> torch.Tensor:
    """`flash_attn_func` with its inputs stacked in `qkv`, which is (batch, tokens, 3, heads, size)."""
    q, k, v = arguments.unstack("qkv", qkv, 3)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_func(q, k, v, *options)


def flash_attn_varlen_func(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    cu_seqlens_q: torch.Tensor,
    cu_seqlens_k: torch.Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
    block_table: torch.Tensor | None = None,
) -> torch.Tensor:
    """Attention within each of the sequences packed in (tokens, heads, size). Queries outside them all give zeros.

    `cu_seqlens_q` and `cu_seqlens_k` are where each sequence starts, and the last one ends. They give the lengths, of
    which `max_seqlen_q` and `max_seqlen_k` are only bounds.
    """
    arguments.refuse(
        softcap=softcap, alibi_slopes=alibi_slopes, return_attn_probs=return_attn_probs, block_table=block_table
    )
    arguments.check_tensors(q, k, v, ("tokens", "heads", "size"))
    band = arguments.read_band(causal, window_size, q.shape[0])
    return attend_within_sequences(q, k, v, cu_seqlens_q, cu_seqlens_k, dropout_p, softmax_scale, band, deterministic)


def attend_within_sequences(
    q: torch.Tensor,
    k: torch.Tensor,
    v: torch.Tensor,
    cu_seqlens_q: torch.Tensor,
    cu_seqlens_k: torch.Tensor,
    dropout_p: float,
    softmax_scale: float | None,
    band: Band | None,
    deterministic: bool,
) -> torch.Tensor:
    checks.check_dropout("dropout_p", dropout_p)
    query_starts = _read_starts("cu_seqlens_q", cu_seqlens_q, q.shape[0])
    same_starts = cu_seqlens_k is cu_seqlens_q and k.shape[0] == q.shape[0]
    key_starts = query_starts if same_starts else _read_starts("cu_seqlens_k", cu_seqlens_k, k.shape[0])
    if len(key_starts) != len(query_starts):
        raise ValueError(f"cu_seqlens_q has {len(query_starts)} entries but cu_seqlens_k has {len(key_starts)}")

    query, key, value = _covered(q, query_starts), _covered(k, key_starts), _covered(v, key_starts)
    call = Call(query, key, value, dropout_p, softmax_scale, None, band, _blocks(query_starts, key_starts))
    arguments.check_determinism(deterministic, call)
    output = dispatch.attend(call).squeeze(0).transpose(0, 1).contiguous()
    if output.shape[0] == q.shape[0]:
        return output
    return torch.nn.functional.pad(output, (0, 0, 0, 0, query_starts[0], q.shape[0] - query_starts[-1]))


def flash_attn_varlen_kvpacked_func(
    q: torch.Tensor,
    kv: torch.Tensor,
    cu_seqlens_q: torch.Tensor,
    cu_seqlens_k: torch.Tensor,
    max_seqlen_q: int,
    max_seqlen_k: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> torch.Tensor:
    """`flash_attn_varlen_func` with keys and values stacked in `kv`, which is (tokens, 2, heads, size)."""
    k, v = arguments.unstack("kv", kv, 2)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_varlen_func(q, k, v, cu_seqlens_q, cu_seqlens_k, max_seqlen_q, max_seqlen_k, *options)


def flash_attn_varlen_qkvpacked_func(
    qkv: torch.Tensor,
    cu_seqlens: torch.Tensor,
    max_seqlen: int,
    dropout_p: float = 0.0,
    softmax_scale: float | None = None,
    causal: bool = False,
    window_size: Sequence[int] = (-1, -1),
    softcap: float = 0.0,
    alibi_slopes: torch.Tensor | None = None,
    deterministic: bool = False,
    return_attn_probs: bool = False,
) -> torch.Tensor:
    """`flash_attn_varlen_func` with its inputs stacked in `qkv`, which is (tokens, 3, heads, size)."""
    q, k, v = arguments.unstack("qkv", qkv, 3)
    options = dropout_p, softmax_scale, causal, window_size, softcap, alibi_slopes, deterministic, return_attn_probs
    return flash_attn_varlen_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *options)


def _read_starts(name: str, cumulative: torch.Tensor, tokens: int) -> list[int]:
    if not isinstance(cumulative, torch.Tensor) or cumulative.dim() != 1 or cumulative.is_floating_point():
        raise TypeError(f"{name} must be a one-dimensional tensor of integers")
    starts: list[int] = cumulative.tolist()
    if len(starts) < 2 or starts != sorted(starts) or starts[0] < 0 or starts[-1] > tokens:
        raise ValueError(f"{name} must hold two or more rising positions from 0 to {tokens}, but is {starts}")
    return starts


def _covered(tensor: torch.Tensor, starts: list[int]) -> torch.Tensor:
    """The tokens that belong to a sequence, as (1, heads, tokens, size)."""
    if starts[-1] - starts[0] != tensor.shape[0]:
        tensor = tensor[starts[0] : starts[-1]]
    return tensor.unsqueeze(0).transpose(1, 2)


def _blocks(query_starts: list[int], key_starts: list[int]) -> list[Block]:
    blocks = []
    for index in range(len(query_starts) - 1):
        queries = query_starts[index + 1] - query_starts[index]
        keys = key_starts[index + 1] - key_starts[index]
        blocks.append(Block(queries, key_starts[index] - key_starts[0], keys))
    return blocks
