"""The names of flash_attn 1.x. Its causal mask is aligned to the top left, unlike that of later releases."""

from __future__ import annotations

from typing import Any

import torch

from ..band import Band
from . import arguments, attention, padding

__all__ = ["flash_attn_unpadded_func", "flash_attn_unpadded_kvpacked_func", "flash_attn_unpadded_qkvpacked_func"]


def flash_attn_unpadded_func(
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
    return_attn_probs: bool = False,
    deterministic: bool = False,
) -> torch.Tensor:
    """Attention within each of the sequences packed in (tokens, heads, size)."""
    arguments.refuse(return_attn_probs=return_attn_probs)
    arguments.check_tensors(q, k, v, ("tokens", "heads", "size"))
    options = dropout_p, softmax_scale, Band() if causal else None, deterministic
    return attention.attend_within_sequences(q, k, v, cu_seqlens_q, cu_seqlens_k, *options)


def flash_attn_unpadded_kvpacked_func(q: torch.Tensor, kv: torch.Tensor, *rest: Any, **options: Any) -> torch.Tensor:
    """`flash_attn_unpadded_func` with keys and values stacked in `kv`, which is (tokens, 2, heads, size)."""
    k, v = arguments.unstack("kv", kv, 2)
    return flash_attn_unpadded_func(q, k, v, *rest, **options)


def flash_attn_unpadded_qkvpacked_func(
    qkv: torch.Tensor, cu_seqlens: torch.Tensor, max_seqlen: int, *rest: Any, **options: Any
) -> torch.Tensor:
    """`flash_attn_unpadded_func` with its inputs stacked in `qkv`, which is (tokens, 3, heads, size)."""
    q, k, v = arguments.unstack("qkv", qkv, 3)
    return flash_attn_unpadded_func(q, k, v, cu_seqlens, cu_seqlens, max_seqlen, max_seqlen, *rest, **options)


class FlashAttention(torch.nn.Module):
    """Self-attention over (batch, tokens, 3, heads, size), or over packed tokens with `cu_seqlens`."""

    def __init__(
        self, softmax_scale: float | None = None, attention_dropout: float = 0.0, device: Any = None, dtype: Any = None
    ) -> None:
        super().__init__()
        self.softmax_scale, self.dropout_p = softmax_scale, attention_dropout

    def forward(
        self,
        qkv: torch.Tensor,
        key_padding_mask: torch.Tensor | None = None,
        causal: bool = False,
        cu_seqlens: torch.Tensor | None = None,
        max_s: int = 0,
        need_weights: bool = False,
    ) -> tuple[torch.Tensor, None]:
        """Attend among the tokens for which `key_padding_mask` is True. The others give zeros."""
        arguments.refuse(need_weights=need_weights)
        options = self.dropout_p if self.training else 0.0, self.softmax_scale, causal
        if cu_seqlens is not None:
            return flash_attn_unpadded_qkvpacked_func(qkv, cu_seqlens, max_s, *options), None
        if key_padding_mask is None:
            return attention.flash_attn_qkvpacked_func(qkv, *options), None
        packed, indices, starts, longest, _ = padding.unpad_input(qkv, key_padding_mask)
        output = flash_attn_unpadded_qkvpacked_func(packed, starts, longest, *options)
        return padding.pad_input(output, indices, qkv.shape[0], qkv.shape[1]), None


class FlashMHA(torch.nn.Module):
    """`FlashAttention` between two projections, which have flash_attn's names so that checkpoints load."""

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        bias: bool = True,
        batch_first: bool = True,
        attention_dropout: float = 0.0,
        causal: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        if not batch_first or embed_dim % num_heads:
            raise ValueError("batch_first must be True, and num_heads must divide embed_dim")
        self.embed_dim, self.num_heads, self.head_dim = embed_dim, num_heads, embed_dim // num_heads
        self.causal = causal
        self.Wqkv = torch.nn.Linear(embed_dim, 3 * embed_dim, bias, device, dtype)
        self.inner_attn = FlashAttention(attention_dropout=attention_dropout)
        self.out_proj = torch.nn.Linear(embed_dim, embed_dim, bias, device, dtype)

    def forward(
        self, x: torch.Tensor, key_padding_mask: torch.Tensor | None = None, need_weights: bool = False
    ) -> tuple[torch.Tensor, None]:
        qkv = self.Wqkv(x).unflatten(-1, (3, self.num_heads, self.head_dim))
        heads, _ = self.inner_attn(qkv, key_padding_mask, self.causal, need_weights=need_weights)
        return self.out_proj(heads.flatten(-2)), None
