"""Where each sequence lies in a tensor that packs several end to end."""

from __future__ import annotations

import operator
from typing import Iterable, Sequence

import torch


class Sequences:
    """The `q_seqinfo` or `k_seqinfo` of a block-diagonal mask, with xformers' attribute names.

    With `padding`, every sequence starts a slot of that many tokens and leaves the rest unused.
    """

    def __init__(self, lengths: Iterable[int], name: str, padding: int | None = None) -> None:
        self.seqlen_py = [operator.index(length) for length in lengths]
        if not self.seqlen_py or min(self.seqlen_py) < 0:
            raise ValueError(f"{name} must hold at least one length and no negative one, but is {self.seqlen_py}")
        self.min_seqlen = min(self.seqlen_py)
        self.max_seqlen = max(self.seqlen_py)
        if padding is not None and self.max_seqlen > padding:
            raise ValueError(f"{name} holds a length of {self.max_seqlen}, which is more than kv_padding={padding}")
        self.padding = padding
        self.seqstart_py = [0]
        for length in self.seqlen_py:
            self.seqstart_py.append(self.seqstart_py[-1] + (length if padding is None else padding))

    @property
    def seqstart(self) -> torch.Tensor:
        return torch.tensor(self.seqstart_py, dtype=torch.int32)

    @property
    def seqlen(self) -> torch.Tensor:
        return torch.tensor(self.seqlen_py, dtype=torch.int32)

    def intervals(self) -> list[tuple[int, int]]:
        return [(start, start + length) for start, length in zip(self.seqstart_py, self.seqlen_py)]

    def split(self, tensor: torch.Tensor, batch_sizes: Sequence[int] | None = None) -> list[torch.Tensor]:
        """Cut (1, tokens, ...) into one (batch, length, ...) tensor for each batch that was packed."""
        total = self.seqstart_py[-1]
        if tuple(tensor.shape[:2]) != (1, total):
            raise ValueError(f"tensor must have shape (1, {total}, ...) to be split, but has {tuple(tensor.shape)}")
        shapes = []
        first = 0
        for batch in batch_sizes or [1] * len(self.seqlen_py):
            shapes.append((batch, self.seqlen_py[first] if batch else 0))
            first += batch
        pieces = tensor.split([batch * length for batch, length in shapes], dim=1)
        return [piece.reshape(*shape, *tensor.shape[2:]) for piece, shape in zip(pieces, shapes)]
