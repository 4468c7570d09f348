"""Attention written out in float64: the answer that every fix is compared with. It shares no code with anyattn."""

from __future__ import annotations

import math

import torch


def attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    bias: torch.Tensor | None = None,
    scale: float | None = None,
) -> torch.Tensor:
    """Attend over (..., heads, tokens, size) tensors; differentiable, and float64 whatever comes in.

    `bias` is boolean (True takes part) or added to the scores. A query that may see no key gives zeros.
    """
    if scale is None:
        scale = 1 / math.sqrt(query.shape[-1])
    scores = query.double() @ key.double().transpose(-2, -1) * scale
    if bias is not None:
        scores = scores.masked_fill(~bias, -math.inf) if bias.dtype == torch.bool else scores + bias.double()
    sees_nothing = (scores == -math.inf).all(dim=-1, keepdim=True)
    weights = scores.masked_fill(sees_nothing, 0.0).softmax(dim=-1).masked_fill(sees_nothing, 0.0)
    return weights @ value.double()


def repeat_heads(tensor: torch.Tensor, repeats: int) -> torch.Tensor:
    return tensor.repeat_interleave(repeats, dim=-3)
