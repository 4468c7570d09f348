"""Mask classes under xformers' names. They describe a pattern and hold no matrix."""

from __future__ import annotations

import math
from typing import Any, Sequence, TypeVar

import torch

from .band import CAUSAL, CAUSAL_FROM_END, Band
from .blocks import page_slots, read_blocks
from .sequences import Sequences, read_numbers, whole_numbers

_Bias = TypeVar("_Bias", bound="AttentionBias")
_Blocks = TypeVar("_Blocks", bound="BlockDiagonalMask")
_AnyBlocks = TypeVar("_AnyBlocks", bound="_BlockMask")
_Cache = TypeVar("_Cache", bound="_CacheMask")
_PaddedBlocks = TypeVar("_PaddedBlocks", bound="BlockDiagonalPaddedKeysMask")
_GappyBlocks = TypeVar("_GappyBlocks", bound="BlockDiagonalGappyKeysMask")
_Paged = TypeVar("_Paged", bound="_PagedMask")
_PagedPadded = TypeVar("_PagedPadded", bound="PagedBlockDiagonalPaddedKeysMask")
_PagedGappy = TypeVar("_PagedGappy", bound="PagedBlockDiagonalGappyKeysMask")


class AttentionBias:
    """Base of the masks. A subclass of your own needs only `materialize`."""

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        """The mask as an additive tensor of `shape`, which ends in (queries, keys)."""
        raise NotImplementedError(f"{type(self).__name__} must define materialize(shape, dtype, device)")

    def to(self: _Bias, device: torch.device | str) -> _Bias:
        """Return the mask itself, since a pattern serves every device as it is."""
        return self


class _BandMask(AttentionBias):
    band: Band

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        hidden = self.band.hidden(shape[-2], shape[-1], device)
        return torch.zeros(tuple(shape), dtype=dtype, device=device).masked_fill_(hidden, -math.inf)


class LowerTriangularMask(_BandMask):
    """A causal mask, with the first query facing the first key."""

    band = CAUSAL

    def __init__(self, *ignored: Any, **ignored_by_name: Any) -> None:
        """Ignore the shape or the device that various xformers releases take here. Neither changes the pattern."""

    def add_bias(self, bias: torch.Tensor) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(bias)


class LowerTriangularMaskWithTensorBias(LowerTriangularMask):
    """A causal mask, plus an additive tensor."""

    def __init__(self, bias: torch.Tensor) -> None:
        self._bias = bias

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        return super().materialize(shape, dtype, device) + self._bias.to(device=device, dtype=dtype)

    def to(self, device: torch.device | str) -> LowerTriangularMaskWithTensorBias:
        return LowerTriangularMaskWithTensorBias(self._bias.to(device))


class LowerTriangularFromBottomRightMask(_BandMask):
    """A causal mask, with the last query facing the last key, as in decoding with a cache."""

    band = CAUSAL_FROM_END

    def make_local_attention(self, window_size: int) -> LowerTriangularFromBottomRightLocalAttentionMask:
        return LowerTriangularFromBottomRightLocalAttentionMask(window_size)


class LowerTriangularFromBottomRightLocalAttentionMask(LowerTriangularFromBottomRightMask):
    """A bottom-right causal mask over the latest `_window_size` keys."""

    def __init__(self, _window_size: int) -> None:
        self._window_size = _window_size
        self.band = _causal_window(_window_size, from_end=True)


class LocalAttentionFromBottomRightMask(_BandMask):
    """A window to both sides of the bottom-right diagonal."""

    def __init__(self, window_left: int, window_right: int) -> None:
        self.window_left = window_left
        self.window_right = window_right
        self.band = _two_sided_window(window_left, window_right)


class _BlockMask(AttentionBias):
    band: Band | None = None  # applies inside each block

    def __init__(self, q_seqinfo: Sequences, k_seqinfo: Sequences, _batch_sizes: Sequence[int] | None = None) -> None:
        counts = _count(q_seqinfo), _count(k_seqinfo)
        if counts[0] != counts[1]:
            raise ValueError(f"q_seqlen has {counts[0]} sequences but kv_seqlen has {counts[1]}; they must match")
        self.q_seqinfo = q_seqinfo
        self.k_seqinfo = k_seqinfo
        self._batch_sizes = _batch_sizes

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        totals = read_numbers(self.q_seqinfo, "seqstart")[-1], read_numbers(self.k_seqinfo, "seqstart")[-1]
        if tuple(shape[-2:]) != totals:
            raise ValueError(f"shape must end in {totals}, the mask's queries and keys, but is {tuple(shape)}")
        return self._filled(shape, dtype, device)

    def to(self: _AnyBlocks, device: torch.device | str) -> _AnyBlocks:
        """Move the length tensors, in place. The mask serves every device wherever they are."""
        for sequences in (self.q_seqinfo, self.k_seqinfo):
            if isinstance(sequences, Sequences):  # a mask made from one of xformers' shares its sequences
                sequences.keep_on(device)
        return self

    def _filled(self, shape: Sequence[int], dtype: torch.dtype, device: torch.device | str) -> torch.Tensor:
        mask = torch.full(tuple(shape[-2:]), -math.inf, dtype=dtype, device=device)
        top = 0
        for queries, first_key, keys in read_blocks(self, shape[-2], shape[-1], read_back=True):
            block = torch.zeros(queries, keys, dtype=dtype, device=device)
            if self.band is not None:
                block.masked_fill_(self.band.hidden(queries, keys, device), -math.inf)
            columns = self._stored_at(torch.arange(first_key, first_key + keys, device=device))
            mask[top : top + queries, columns] = block
            top += queries
        return mask.expand(tuple(shape))

    def _stored_at(self, positions: torch.Tensor) -> torch.Tensor:
        return positions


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
        queries = Sequences(q_seqlen, "q_seqlen", device=device)
        return cls(queries, queries if kv_seqlen is None else Sequences(kv_seqlen, "kv_seqlen", device=device))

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


class _CacheMask(_BlockMask):
    """Packed queries over a key cache of which each sequence uses a part. `k_seqinfo.seqlen` says how much."""

    def to(self: _Cache, device: torch.device | str | None) -> _Cache:
        """Move the length tensors, in place. A CUDA graph needs them on its GPU."""
        if device is not None:
            self.q_seqinfo = self.q_seqinfo.to(device) or self.q_seqinfo  # early xformers' `to` returns None
            self.k_seqinfo = self.k_seqinfo.to(device) or self.k_seqinfo
        return self


class BlockDiagonalPaddedKeysMask(_CacheMask):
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
        return cls(*_padded(q_seqlen, kv_padding, kv_seqlen)).to(device)

    def make_local_attention(self, window_left: int, window_right: int) -> BlockDiagonalLocalAttentionPaddedKeysMask:
        return BlockDiagonalLocalAttentionPaddedKeysMask(self.q_seqinfo, self.k_seqinfo, window_left, window_right)

    def make_paged(self, block_tables: torch.Tensor, page_size: int, paged_type: type[_PagedPadded]) -> _PagedPadded:
        """Make a paged mask that shares this one's length tensors."""
        return paged_type(self.q_seqinfo, self.k_seqinfo, block_tables, page_size)


class BlockDiagonalCausalWithOffsetPaddedKeysMask(BlockDiagonalPaddedKeysMask):
    """A padded key cache, each sequence causal from its bottom right."""

    band = CAUSAL_FROM_END


class BlockDiagonalLocalAttentionPaddedKeysMask(BlockDiagonalPaddedKeysMask):
    """A padded key cache, with a window to both sides of each sequence's bottom-right diagonal."""

    def __init__(self, q_seqinfo: Sequences, k_seqinfo: Sequences, window_left: int, window_right: int) -> None:
        super().__init__(q_seqinfo, k_seqinfo)
        self.window_left = window_left
        self.window_right = window_right
        self.band = _two_sided_window(window_left, window_right)

    @classmethod
    def from_seqlens_local(
        cls, q_seqlen: Sequence[int], kv_padding: int, kv_seqlen: Sequence[int], window_left: int, window_right: int
    ) -> BlockDiagonalLocalAttentionPaddedKeysMask:
        return cls(*_padded(q_seqlen, kv_padding, kv_seqlen), window_left, window_right)


class BlockDiagonalCausalLocalAttentionPaddedKeysMask(BlockDiagonalPaddedKeysMask):
    """A padded key cache, each sequence causal from its bottom right over the latest `_window_size` keys."""

    def __init__(self, q_seqinfo: Sequences, k_seqinfo: Sequences, _window_size: int) -> None:
        super().__init__(q_seqinfo, k_seqinfo)
        self._window_size = _window_size
        self.band = _causal_window(_window_size, from_end=True)

    @classmethod
    def from_seqlens_local(
        cls, q_seqlen: Sequence[int], kv_padding: int, kv_seqlen: Sequence[int], window_size: int
    ) -> BlockDiagonalCausalLocalAttentionPaddedKeysMask:
        return cls(*_padded(q_seqlen, kv_padding, kv_seqlen), window_size)


class BlockDiagonalGappyKeysMask(_CacheMask):
    """Packed queries whose keys start anywhere in the cache, and may overlap."""

    @classmethod
    def from_seqlens(
        cls: type[_GappyBlocks],
        q_seqlen: Sequence[int],
        kv_seqstarts: Sequence[int],
        kv_seqlen: Sequence[int],
        *,
        device: torch.device | str | None = None,
    ) -> _GappyBlocks:
        """Make the mask from lengths and key starts. `kv_seqstarts` ends with the cache's size."""
        if len(kv_seqstarts) != len(kv_seqlen) + 1:
            raise ValueError(f"kv_seqstarts must hold {len(kv_seqlen)} starts and then the number of keys")
        return cls(Sequences(q_seqlen, "q_seqlen"), Sequences(kv_seqlen, "kv_seqlen", starts=kv_seqstarts)).to(device)

    def make_paged(
        self, block_tables: torch.Tensor, page_size: int, notional_padding: int, paged_type: type[_PagedGappy]
    ) -> _PagedGappy:
        """Make a paged mask. Each sequence's keys must lie in its own `notional_padding` slots."""
        if notional_padding % page_size:
            raise ValueError(f"notional_padding={notional_padding} must be a multiple of page_size={page_size}")
        starts = read_numbers(self.k_seqinfo, "seqstart")[:-1]
        offsets = [start - row * notional_padding for row, start in enumerate(starts)]
        keys = _paged_gappy(offsets, read_numbers(self.k_seqinfo, "seqlen"))
        return paged_type(self.q_seqinfo, keys, block_tables, page_size)


class BlockDiagonalCausalWithOffsetGappyKeysMask(BlockDiagonalGappyKeysMask):
    """A gappy key cache, each sequence causal from its bottom right."""

    band = CAUSAL_FROM_END


class _PagedMask(_CacheMask):
    """A mask over a paged cache. Row n of `block_tables` lists sequence n's pages, each of `page_size` keys."""

    def __init__(self, q_seqinfo: Sequences, k_seqinfo: Sequences, block_tables: torch.Tensor, page_size: int) -> None:
        super().__init__(q_seqinfo, k_seqinfo)
        self.block_tables = block_tables
        self.page_size = page_size

    def materialize(
        self, shape: Sequence[int], dtype: torch.dtype = torch.float32, device: torch.device | str = "cpu"
    ) -> torch.Tensor:
        return self._filled(shape, dtype, device)

    def to(self: _Paged, device: torch.device | str | None) -> _Paged:
        if device is not None:
            self.block_tables = self.block_tables.to(device)
        return super().to(device)

    def _stored_at(self, positions: torch.Tensor) -> torch.Tensor:
        return page_slots(self, positions)


class PagedBlockDiagonalPaddedKeysMask(_PagedMask):
    """A paged key cache, each sequence starting at its first page."""

    _UNPAGED_TYPE: type[BlockDiagonalPaddedKeysMask] = BlockDiagonalPaddedKeysMask

    @classmethod
    def from_seqlens(
        cls: type[_PagedPadded],
        q_seqlen: Sequence[int],
        kv_seqlen: Sequence[int],
        block_tables: torch.Tensor,
        page_size: int,
        *,
        device: torch.device | str | None = None,
    ) -> _PagedPadded:
        sequences = _padded(q_seqlen, block_tables.shape[1] * page_size, kv_seqlen)
        return cls(*sequences, block_tables, page_size).to(device)


class PagedBlockDiagonalCausalWithOffsetPaddedKeysMask(PagedBlockDiagonalPaddedKeysMask):
    """A paged key cache, each sequence causal from its bottom right."""

    _UNPAGED_TYPE = BlockDiagonalCausalWithOffsetPaddedKeysMask
    band = CAUSAL_FROM_END


class PagedBlockDiagonalGappyKeysMask(_PagedMask):
    """A paged key cache, each sequence starting some way into its pages. `k_seqinfo.seqlen` holds where each ends."""

    _UNPAGED_TYPE: type[BlockDiagonalGappyKeysMask] = BlockDiagonalGappyKeysMask

    @classmethod
    def from_seqlens(
        cls: type[_PagedGappy],
        q_seqlen: Sequence[int],
        kv_seqstarts: Sequence[int],
        kv_seqlen: Sequence[int],
        block_tables: torch.Tensor,
        page_size: int,
        *,
        device: torch.device | str | None = None,
    ) -> _PagedGappy:
        if len(kv_seqstarts) != len(kv_seqlen):
            raise ValueError(f"kv_seqstarts must hold {len(kv_seqlen)} starts, one for each length in kv_seqlen")
        keys = _paged_gappy(kv_seqstarts, kv_seqlen)
        return cls(Sequences(q_seqlen, "q_seqlen"), keys, block_tables, page_size).to(device)


class PagedBlockDiagonalCausalWithOffsetGappyKeysMask(PagedBlockDiagonalGappyKeysMask):
    """A paged gappy key cache, each sequence causal from its bottom right."""

    _UNPAGED_TYPE = BlockDiagonalCausalWithOffsetGappyKeysMask
    band = CAUSAL_FROM_END


def _count(sequences: Any) -> int:
    return len(sequences.seqlen_py) if hasattr(sequences, "seqlen_py") else len(sequences.seqstart_py) - 1


def _padded(q_seqlen: Sequence[int], kv_padding: int, kv_seqlen: Sequence[int]) -> tuple[Sequences, Sequences]:
    return Sequences(q_seqlen, "q_seqlen"), Sequences(kv_seqlen, "kv_seqlen", kv_padding)


def _paged_gappy(offsets: Sequence[int], lengths: Sequence[int]) -> Sequences:
    starts = whole_numbers(offsets, "kv_seqstarts")
    if min(starts, default=0) < 0:
        raise ValueError(f"kv_seqstarts must lie within each sequence's own pages, but the offsets are {starts}")
    ends = [start + length for start, length in zip(starts, lengths)]
    return Sequences(ends, "kv_seqlen", starts=[*starts, -1])


def _two_sided_window(window_left: int, window_right: int) -> Band:
    if window_left < 0 or window_right < 0:
        raise ValueError(f"window_left and window_right must be 0 or more, but are {window_left}, {window_right}")
    return Band(window_left, window_right, from_end=True)


def _causal_window(window_size: int, from_end: bool) -> Band:
    if window_size < 1:
        raise ValueError(f"window_size must be 1 or more, but is {window_size}")
    return Band(window_size - 1, 0, from_end)


def _lengths(tensors: Sequence[torch.Tensor]) -> list[int]:
    return [tensor.shape[1] for tensor in tensors for _ in range(tensor.shape[0])]


def _pack(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
    return torch.cat([tensor.flatten(0, 1) for tensor in tensors]).unsqueeze(0)
