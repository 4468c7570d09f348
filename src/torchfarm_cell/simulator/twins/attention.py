"""Twins of the fused attention kernels: flash attention, the memory-efficient one, and cuDNN's."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Callable, Iterator

import torch

from torchfarm_cell.simulator.twins.attention_math import Sequence
from torchfarm_cell.simulator.twins.cover import NoTwin
from torchfarm_cell.simulator.twins.randomness import seeded
from torchfarm_cell.simulator.twins.registry import twin_of

_VERSION = tuple(map(int, torch.__version__.split(".")[:2]))
_EMPTY_ROW = 0 if _VERSION >= (2, 5) else math.nan  # as this torch's CPU gives it
_FROM_TOP_LEFT, _FROM_BOTTOM_RIGHT = 1, 2

Part = Callable[[Any], Any]
"""Takes one sequence's (heads, tokens, size) out of a tensor."""


@dataclass
class Batch:
    """Tensors of (batch, tokens, heads, size). With `starts`, one batch holds all sequences, one after another."""

    query: Any
    key: Any
    value: Any
    bias: Any = None
    scale: float | None = None
    query_starts: Any = None
    key_starts: Any = None
    key_lengths: Any = None
    aligned: int = _FROM_TOP_LEFT
    before: int | None = None
    after: int | None = None
    dropout: float = 0
    seed: int = 0
    empty_row: float = _EMPTY_ROW

    def _sequences(self) -> Iterator[tuple[int, Sequence, Part, Part]]:
        generator = seeded(self.seed)
        is_packed = self.query_starts is not None and self.query_starts.numel() > 0
        for number in range(len(self.query_starts) - 1 if is_packed else len(self.query)):
            queries, keys = (
                self._part(starts if is_packed else None, number) for starts in (self.query_starts, self.key_starts)
            )
            length = None if self.key_lengths is None else int(self.key_lengths[number])
            query, key, value = queries(self.query), keys(self.key)[:, :length], keys(self.value)[:, :length]
            diagonal = key.shape[1] - query.shape[1] if self.aligned == _FROM_BOTTOM_RIGHT else 0
            bias = (
                None if self.bias is None else self.bias.expand(len(self.query), -1, -1, -1)[0 if is_packed else number]
            )
            if bias is not None and is_packed:
                raise NoTwin("a bias for packed sequences")
            settings = self.scale, diagonal, self.before, self.after, self.dropout, generator, self.empty_row
            yield number, Sequence(query, key, value, bias, *settings), queries, keys

    @staticmethod
    def _part(starts: Any, number: int) -> Part:
        if starts is None:
            return lambda tensor: tensor[number].transpose(0, 1)
        tokens = slice(int(starts[number]), int(starts[number + 1]))
        return lambda tensor: tensor.reshape(-1, *tensor.shape[-2:])[tokens].transpose(0, 1)

    def _log_sums(self, all_sums: Any, number: int, sequence: Sequence, queries: Part) -> Any:
        """They are (batch, heads, tokens and padding), or for packed sequences (heads, all tokens)."""
        if all_sums is None or not all_sums.numel():
            return None
        if all_sums.dim() == 2:
            return queries(all_sums.T[..., None])[..., 0]
        return all_sums[number].flatten(1)[:, : sequence.query.shape[1]]

    def forward(self, log_sums: Any) -> Any:
        output = torch.zeros((*self.query.shape[:-1], self.value.shape[-1]), dtype=self.query.dtype)
        for number, sequence, queries, _ in self._sequences():
            sequence.forward(queries(output), self._log_sums(log_sums, number, sequence, queries))
        return output

    def backward(self, grad: Any, output: Any, log_sums: Any, grad_bias: Any = None) -> tuple[Any, ...]:
        grads = [torch.zeros(each.shape, dtype=each.dtype) for each in (self.query, self.key, self.value)]
        for number, sequence, queries, keys in self._sequences():
            sums = self._log_sums(log_sums, number, sequence, queries)
            own = sequence.backward(
                queries(grad), queries(output), sums, None if grad_bias is None else grad_bias[number]
            )
            for part, whole, values in zip((queries, keys, keys), grads, own):
                part(whole)[:, : values.shape[1]] = values
        return tuple(grads)


def _leave_seed(seed: int, *holders: Any) -> Any:
    """The backward gets it back from the output that holds the kernel's own seed. In torch 2.0 that is a number."""
    return torch.full(holders[0].shape, seed) if isinstance(holders[0], torch.Tensor) else seed


def _seed_in(holder: Any, dropout: float) -> int:
    return int(holder.flatten()[0] if isinstance(holder, torch.Tensor) else holder) if dropout else 0


def _needing(outputs: Any, is_debugged: bool = False) -> Any:
    if outputs is None or is_debugged:
        raise NoTwin("the real kernel's outputs")
    return outputs


def _flash(
    query: Any, key: Any, value: Any, is_causal: bool, left: int | None, right: int | None, **more: Any
) -> Batch:
    before, after = (None if side is None or side < 0 else side for side in (left, right))
    aligned = _FROM_BOTTOM_RIGHT if _VERSION >= (2, 2) else _FROM_TOP_LEFT
    return Batch(
        query, key, value, aligned=aligned, before=before, after=0 if is_causal else after, empty_row=0, **more
    )


@twin_of("_flash_attention_forward")
def flash_forward(
    outputs: Any,
    generator: Any,
    query: Any,
    key: Any,
    value: Any,
    cum_seq_q: Any,
    cum_seq_k: Any,
    dropout_p: float,
    is_causal: bool,
    return_debug_mask: bool,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
    seqused_k: Any = None,
    num_splits: int | None = None,
) -> Any:
    seed = generator.initial_seed()
    starts = {"query_starts": cum_seq_q, "key_starts": cum_seq_k, "key_lengths": seqused_k}
    window = is_causal, window_size_left, window_size_right
    batch = _flash(query, key, value, *window, scale=scale, dropout=dropout_p, seed=seed, **starts)
    _, log_sums, seed_holder, *_ = _needing(outputs, return_debug_mask)
    return batch.forward(log_sums), None, _leave_seed(seed, seed_holder)


@twin_of("_flash_attention_backward")
def flash_backward(
    grad_out: Any,
    query: Any,
    key: Any,
    value: Any,
    out: Any,
    logsumexp: Any,
    cum_seq_q: Any,
    cum_seq_k: Any,
    dropout_p: float,
    is_causal: bool,
    rng_state: Any = None,
    philox_seed: Any = None,
    scale: float | None = None,
    window_size_left: int | None = None,
    window_size_right: int | None = None,
) -> Any:
    seed = _seed_in(philox_seed if rng_state is None else rng_state, dropout_p)
    starts = {"query_starts": cum_seq_q, "key_starts": cum_seq_k}
    window = is_causal, window_size_left, window_size_right
    batch = _flash(query, key, value, *window, scale=scale, dropout=dropout_p, seed=seed, **starts)
    return batch.backward(grad_out, out, logsumexp)


def _efficient(query: Any, key: Any, value: Any, mask_type: int, window: int | None, **more: Any) -> Batch:
    before = window - 1 if window else None
    return Batch(query, key, value, aligned=mask_type, before=before, after=0 if mask_type else None, **more)


@twin_of("_efficient_attention_forward")
def efficient_forward(
    outputs: Any,
    generator: Any,
    query: Any,
    key: Any,
    value: Any,
    cu_seqlens_q: Any,
    cu_seqlens_k: Any,
    compute_log_sumexp: bool,
    bias: Any = None,
    dropout_p: float = 0,
    custom_mask_type: int = 0,
    causal: bool = False,
    scale: float | None = None,
    seqlen_k: Any = None,
    window_size: int | None = None,
) -> Any:
    seed = generator.initial_seed()
    starts = {"query_starts": cu_seqlens_q, "key_starts": cu_seqlens_k, "key_lengths": seqlen_k}
    mask = custom_mask_type or int(causal), window_size
    batch = _efficient(query, key, value, *mask, bias=bias, scale=scale, dropout=dropout_p, seed=seed, **starts)
    _, log_sums, *seed_holders = _needing(outputs)
    return batch.forward(log_sums), None, _leave_seed(seed, *seed_holders) if dropout_p else None


@twin_of("_efficient_attention_backward")
def efficient_backward(
    outputs: Any,
    grad_out_: Any,
    query: Any,
    key: Any,
    value: Any,
    out: Any,
    logsumexp: Any,
    bias: Any = None,
    cu_seqlens_q: Any = None,
    cu_seqlens_k: Any = None,
    dropout_p: float = 0,
    philox_seed: Any = None,
    custom_mask_type: int = 0,
    is_causal: bool = False,
    scale: float | None = None,
    window_size: int | None = None,
    num_splits_key: int | None = None,
    shared_storage_dqdkdv: bool = False,
    chunk_grad_outputs: bool = False,
) -> Any:
    seed = _seed_in(philox_seed, dropout_p)
    starts = {"query_starts": cu_seqlens_q, "key_starts": cu_seqlens_k}
    mask = custom_mask_type or int(is_causal), window_size
    batch = _efficient(query, key, value, *mask, bias=bias, scale=scale, dropout=dropout_p, seed=seed, **starts)
    grad_bias = next(iter(_needing(outputs)[3:]), None)
    return batch.backward(grad_out_, out, logsumexp, grad_bias)


def _cudnn(query: Any, key: Any, value: Any, is_causal: bool, **more: Any) -> Batch:
    """Its tensors are (batch, heads, tokens, size)."""
    if more["bias"] is not None:
        more["bias"] = more["bias"][(None,) * (4 - more["bias"].dim())]
    query, key, value = (each.transpose(1, 2) for each in (query, key, value))
    return Batch(query, key, value, after=0 if is_causal else None, **more)


@twin_of("_scaled_dot_product_cudnn_attention")
def cudnn_forward(
    outputs: Any,
    generator: Any,
    query: Any,
    key: Any,
    value: Any,
    dropout_p: float,
    is_causal: bool,
    return_debug_mask: bool,
    scale: float | None,
    attn_bias: Any = None,
) -> Any:
    seed = generator.initial_seed()
    batch = _cudnn(query, key, value, is_causal, bias=attn_bias, scale=scale, dropout=dropout_p, seed=seed)
    _, log_sums, *others, seed_holder, _, _ = _needing(outputs, return_debug_mask)
    return batch.forward(log_sums).transpose(1, 2), None, *[None] * len(others), _leave_seed(seed, seed_holder)


@twin_of("_scaled_dot_product_cudnn_attention_backward")
def cudnn_backward(
    grad_out: Any,
    query: Any,
    key: Any,
    value: Any,
    out: Any,
    logsumexp: Any,
    philox_seed: Any,
    dropout_p: float,
    is_causal: bool,
    scale: float | None,
    attn_bias: Any = None,
) -> Any:
    seed = _seed_in(philox_seed, dropout_p)
    batch = _cudnn(query, key, value, is_causal, bias=attn_bias, scale=scale, dropout=dropout_p, seed=seed)
    grads = batch.backward(grad_out.transpose(1, 2), out.transpose(1, 2), logsumexp)
    return tuple(each.transpose(1, 2) for each in grads)
