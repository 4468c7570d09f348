"""One attention call, in the single form that every kernel takes."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from .band import Band


class Block(NamedTuple):
    """One of several packed sequences. Its queries follow those of the block before it."""

    queries: int
    first_key: int
    keys: int


class Call(NamedTuple):
    """The checked arguments of a call. Tensors are (batch, heads, tokens, size); key and value may share heads."""

    query: torch.Tensor
    key: torch.Tensor
    value: torch.Tensor
    dropout: float = 0.0
    scale: float | None = None
    bias: torch.Tensor | None = None  # 4D, boolean or additive, broadcast over the scores
    band: Band | None = None  # applies inside each block when there are blocks
    blocks: list[Block] | None = None  # never together with a bias
    mask_object: Any = None  # what `band` and `blocks` were read from
    op: Any = None  # the caller's choice among xformers' operators

    def needs_gradient(self) -> bool:
        tensors = (self.query, self.key, self.value, self.bias)
        return torch.is_grad_enabled() and any(tensor is not None and tensor.requires_grad for tensor in tensors)

    def scores(self) -> int:
        batch, heads, queries, _ = self.query.shape
        return batch * heads * queries * self.key.shape[2]

    def is_empty(self) -> bool:
        return self.query.numel() == 0 or self.value.numel() == 0


def repeat_heads(tensor: torch.Tensor, heads: int) -> torch.Tensor:
    """Give a grouped key or value one head for each of the query's."""
    batch, groups, tokens, size = tensor.shape
    if groups == heads:
        return tensor
    return tensor.unsqueeze(2).expand(batch, groups, heads // groups, tokens, size).flatten(1, 2)
