"""Mask classes under xformers' names. They describe a pattern and hold no matrix."""

from __future__ import annotations

import math
from typing import Any, Sequence, TypeVar

import torch

from .band import CAUSAL, CAUSAL_FROM_END, Band
from .sequences import Sequences

_Bias = TypeVar("_Bias", bound="AttentionBias")
_Blocks = TypeVar("_Blocks", bound="BlockDiagonalMask")
_PaddedBlocks = TypeVar("_PaddedBlocks", bound="BlockDiagonalPaddedKeysMask")


class AttentionBias:
    """Base of the masks. A subclass of your own needs only `materialize`."""

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        """The mask as an additive tensor of `shape`, which ends in (queries, keys)."""
        raise NotImplementedError(f"{type(self).__name__} must define materialize(shape, dtype, device)")

    def to(self: _Bias, device: torch.device | str) -> _Bias:
        """A pattern serves every device as it is."""
        return self


class _BandMask(AttentionBias):
    band: Band

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        hidden = self.band.hidden(shape[-2], shape[-1], device)
        return torch.zeros(tuple(shape), dtype=dtype, device=device).masked_fill_(hidden, -math.inf)


class LowerTriangularMask(_BandMask):
    """Causal, with the first query facing the first key."""

    band = CAUSAL

    def __init__(self, *ignored: Any, **ignored_by_name: Any) -> None:
        """Various xformers releases take a shape or a device here. Neither changes the pattern."""

    def add_bias(self, bias: torch.Tensor) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    """Causal, plus an additive tensor."""

    def __init__(self, bias: torch.Tensor) -> None:
        self._bias = bias

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        return super().materialize(shape, dtype, device) + self._bias.to(device=device, dtype=dtype)

    def to(self, device: torch.device | str) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(self._bias.to(device))


class LowerTriangularFromBottomRightMask(_BandMask):
    """Causal, with the last query facing the last key, as in decoding with a cache."""

    band = CAUSAL_FROM_END

    def make_local_attention(self, window_size: int) -> LowerTriangularFromBottomRightLocalAttentionMask:
        return LowerTriangularFromBottomRightLocalAttentionMask(window_size)


class LowerTriangularFromBottomRightLocalAttentionMask(LowerTriangularFromBottomRightMask):
    """Bottom-right causal, over the latest `_window_size` keys."""

    def __init__(self, _window_size: int) -> None:
        self._window_size = _window_size
        self.band = _causal_window(_window_size, from_end=True)


class LocalAttentionFromBottomRightMask(_BandMask):
    """A window to both sides of the bottom-right diagonal."""

    def __init__(self, window_left: int, window_right: int) -> None:
        if window_left < 0 or window_right < 0:
            raise ValueError(f"window_left and window_right must be 0 or more, but are {window_left}, {window_right}")
        self.window_left = window_left
        self.window_right = window_right
        self.band = Band(window_left, window_right, from_end=True)


class _BlockMask(AttentionBias):
    band: Band | None = None  # applies inside each block

    def __init__(self, q_seqinfo: Sequences, k_seqinfo: Sequences, _batch_sizes: Sequence[int] | None = None) -> None:
        counts = len(q_seqinfo.seqstart_py) - 1, len(k_seqinfo.seqstart_py) - 1
        if counts[0] != counts[1]:
            raise ValueError(f"q_seqlen has {counts[0]} sequences but kv_seqlen has {counts[1]}; they must match")
        self.q_seqinfo = q_seqinfo
        self.k_seqinfo = k_seqinfo
        self._batch_sizes = _batch_sizes

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        totals = self.q_seqinfo.seqstart_py[-1], self.k_seqinfo.seqstart_py[-1]
        if tuple(shape[-2:]) != totals:
            raise ValueError(f"shape must end in {totals}, the mask's queries and keys, but is {tuple(shape)}")
        mask = torch.full(totals, -math.inf, dtype=dtype, device=device)
        for (top, bottom), (left, right) in zip(self.q_seqinfo.intervals(), self.k_seqinfo.intervals()):
            block = mask[top:bottom, left:right].zero_()
            if self.band is not None:
                block.masked_fill_(self.band.hidden(bottom - top, right - left, device), -math.inf)
        return mask.expand(tuple(shape))


class BlockDiagonalMask(_BlockMask):
    """Sequences packed end to end in a batch of one; each attends only to itself."""

    @classmethod
    def from_seqlens(
        cls: type[_Blocks],
        q_seqlen: Sequence[int],
        kv_seqlen: Sequence[int] | None = None,
        *,
        device: torch.device | str | None = None,
    ) -> _Blocks:
        queries = Sequences(q_seqlen, "q_seqlen")
        return cls(queries, queries if kv_seqlen is None else Sequences(kv_seqlen, "kv_seqlen"))

    @classmethod
    def from_tensor_list(cls: type[_Blocks], tensors: Sequence[torch.Tensor]) -> tuple[_Blocks, torch.Tensor]:
        """Pack (batch, length, ...) tensors into one of (1, tokens, ...). `split` undoes it."""
        mask = cls.from_seqlens(_lengths(tensors))
        mask._batch_sizes = [tensor.shape[0] for tensor in tensors]
        return mask, _pack(tensors)

    @classmethod
    def from_tensor_lists_qkv(
        cls: type[_Blocks],
        tensors_q: Sequence[torch.Tensor],
        tensors_k: Sequence[torch.Tensor],
        tensors_v: Sequence[torch.Tensor] | None = None,
    ) -> tuple[_Blocks, torch.Tensor, torch.Tensor, torch.Tensor | None]:
        if tensors_v is not None and _lengths(tensors_v) != _lengths(tensors_k):
            raise ValueError("tensors_v must have the batch sizes and lengths of tensors_k")
        mask = cls.from_seqlens(_lengths(tensors_q), _lengths(tensors_k))
        mask._batch_sizes = [tensor.shape[0] for tensor in tensors_q]
        return mask, _pack(tensors_q), _pack(tensors_k), None if tensors_v is None else _pack(tensors_v)

    def split_queries(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        return self.q_seqinfo.split(tensor, self._batch_sizes)

    def split_kv(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        return self.k_seqinfo.split(tensor, self._batch_sizes)

    def split(self, tensor: torch.Tensor) -> list[torch.Tensor]:
        if self.q_seqinfo.seqstart_py != self.k_seqinfo.seqstart_py:
            raise ValueError("queries and keys have different lengths here; call split_queries or split_kv")
        return self.split_queries(tensor)

    def make_causal(self) -> BlockDiagonalCausalMask:
        return BlockDiagonalCausalMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)

    def make_causal_from_bottomright(self) -> BlockDiagonalCausalFromBottomRightMask:
        return BlockDiagonalCausalFromBottomRightMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes)

    def make_local_attention(self, window_size: int) -> BlockDiagonalCausalLocalAttentionMask:
        return BlockDiagonalCausalLocalAttentionMask(self.q_seqinfo, self.k_seqinfo, self._batch_sizes, window_size)

    def make_local_attention_from_bottomright(
        self, window_size: int
    ) -> BlockDiagonalCausalLocalAttentionFromBottomRightMask:
        return BlockDiagonalCausalLocalAttentionFromBottomRightMask(
            self.q_seqinfo, self.k_seqinfo, self._batch_sizes, window_size
        )


class BlockDiagonalCausalMask(BlockDiagonalMask):
    """Packed sequences, each causal from its top left."""

    band = CAUSAL


class BlockDiagonalCausalFromBottomRightMask(BlockDiagonalMask):
    """Packed sequences, each causal from its bottom right."""

    band = CAUSAL_FROM_END


class BlockDiagonalCausalLocalAttentionMask(BlockDiagonalCausalMask):
    """Packed sequences, each causal from its top left over the latest `_window_size` keys."""

    def __init__(
        self,
        q_seqinfo: Sequences,
        k_seqinfo: Sequences,
        _batch_sizes: Sequence[int] | None = None,
        _window_size: int = 0,
    ) -> None:
        super().__init__(q_seqinfo, k_seqinfo, _batch_sizes)
        self._window_size = _window_size
        self.band = _causal_window(_window_size, from_end=False)


class BlockDiagonalCausalLocalAttentionFromBottomRightMask(BlockDiagonalCausalFromBottomRightMask):
    """Packed sequences, each causal from its bottom right over the latest `_window_size` keys."""

    def __init__(
        self,
        q_seqinfo: Sequences,
        k_seqinfo: Sequences,
        _batch_sizes: Sequence[int] | None = None,
        _window_size: int = 0,
    ) -> None:
        super().__init__(q_seqinfo, k_seqinfo, _batch_sizes)
        self._window_size = _window_size
        self.band = _causal_window(_window_size, from_end=True)


class BlockDiagonalPaddedKeysMask(_BlockMask):
    """Packed queries over a key cache that keeps `kv_padding` slots for each sequence."""

    @classmethod
    def from_seqlens(
        cls: type[_PaddedBlocks],
        q_seqlen: Sequence[int],
        kv_padding: int,
        kv_seqlen: Sequence[int],
        causal_diagonal: Any = None,
        *,
        device: torch.device | str | None = None,
    ) -> _PaddedBlocks:
        return cls(Sequences(q_seqlen, "q_seqlen"), Sequences(kv_seqlen, "kv_seqlen", kv_padding))


class BlockDiagonalCausalWithOffsetPaddedKeysMask(BlockDiagonalPaddedKeysMask):
    """A padded key cache, each sequence causal from its bottom right."""

    band = CAUSAL_FROM_END


def _causal_window(window_size: int, from_end: bool) -> Band:
    if window_size < 1:
        raise ValueError(f"window_size must be 1 or more, but is {window_size}")
    return Band(window_size - 1, 0, from_end)


def _lengths(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [tensor.shape[1] for tensor in tensors for _ in range(tensor.shape[0])]


def _pack(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.flatten(0, 1) for tensor in tensors]).unsqueeze(0)
