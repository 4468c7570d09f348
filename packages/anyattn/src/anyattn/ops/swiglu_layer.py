"""The SwiGLU feed-forward layer, with xformers' parameter names so that its checkpoints load."""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import linear, silu


def swiglu(
    x: Tensor,
    w1: Tensor,
    b1: Tensor | None,
    w2: Tensor,
    b2: Tensor | None,
    w3: Tensor,
    b3: Tensor | None,
    *,
    op: Any = None,
) -> Tensor:
    """linear3(silu(linear1(x)) * linear2(x)). `op` picks among xformers' kernels, which all compute this."""
    if w1.dim() != 2 or w1.shape != w2.shape:
        raise ValueError(f"w1 and w2 must be matrices of one shape, but are {tuple(w1.shape)} and {tuple(w2.shape)}")
    return linear(silu(linear(x, w1, b1)) * linear(x, w2, b2), w3, b3)


def swiglu_packed(
    x: Tensor, w1w2: Tensor, b1b2: Tensor | None, w3: Tensor, b3: Tensor | None, *, op: Any = None
) -> Tensor:
    """`swiglu` with the first two layers stacked, as (2, hidden, in) and (2, hidden)."""
    b1, b2 = (None, None) if b1b2 is None else b1b2.unbind(0)
    return swiglu(x, w1w2[0], b1, w1w2[1], b2, w3, b3)


class SwiGLU(torch.nn.Module):
    """The SwiGLU layer, made of `w12` and `w3`, or of `w1`, `w2` and `w3` without `_pack_weights`."""

    def __init__(
        self,
        in_features: int,
        hidden_features: int | None = None,
        out_features: int | None = None,
        bias: bool = True,
        *,
        _pack_weights: bool = True,
    ) -> None:
        super().__init__()
        self.in_features = in_features
        self.hidden_features = hidden_features or in_features
        self.out_features = out_features or in_features
        self.op: Any = None
        self.w12 = torch.nn.Linear(in_features, 2 * self.hidden_features, bias) if _pack_weights else None
        if not _pack_weights:
            self.w1 = torch.nn.Linear(in_features, self.hidden_features, bias)
            self.w2 = torch.nn.Linear(in_features, self.hidden_features, bias)
        self.w3 = torch.nn.Linear(self.hidden_features, self.out_features, bias)

    def forward(self, x: Tensor) -> Tensor:
        if self.w12 is None:
            gate, content = self.w1(x), self.w2(x)
        else:
            gate, content = self.w12(x).chunk(2, dim=-1)
        return self.w3(silu(gate) * content)
