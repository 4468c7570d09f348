"""Attention from matmul and softmax, one tile of scores at a time. It runs anywhere, in memory linear in length."""

from __future__ import annotations

import itertools
import math
from typing import Any, Iterator, NamedTuple

import torch
from torch.autograd.function import once_differentiable

from .. import autocast
from ..band import outside_diagonals
from ..call import Call, repeat_heads
from ..dense_masks import additive, unexpand

NAME = "chunked"

# Scores in one tile: few enough for a CPU's cache, or enough to keep a GPU busy.
CPU_TILE = 2**20
ACCELERATOR_TILE = 2**26
# With fewer rows the matmuls are bound by reading the keys. With more, a band skips too little.
_MIN_ROWS = 64
_MAX_ROWS_IN_BAND = 256


class _Tile(NamedTuple):
    batches: slice
    heads: slice
    rows: slice
    columns: slice

    def of_queries(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor[self.batches, self.heads, self.rows]

    def of_keys(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor[self.batches, self.heads, self.columns]

    def of_bias(self, bias: torch.Tensor) -> torch.Tensor:
        return bias[tuple(slice(None) if size == 1 else part for size, part in zip(bias.shape, self))]


def run(call: Call) -> torch.Tensor:
    if call.scores() <= _tile_size(call.query):
        return run_whole(call)
    scaled = _scaled(call)
    output = _TiledAttention.apply(scaled.query, scaled.key, scaled.value, scaled.bias, call.band, call.dropout)
    return output.to(call.query.dtype)


def run_whole(call: Call) -> torch.Tensor:
    """Compute all the scores at once, from operations that every transform and exporter knows."""
    scaled = _scaled(call)
    everything = slice(0, None)
    weights = _weights(scaled, _Tile(everything, everything, everything, everything))
    if call.dropout:
        weights = torch.nn.functional.dropout(weights, call.dropout)
    return (weights @ scaled.value).to(call.query.dtype)


def run_with_sums(call: Call) -> tuple[torch.Tensor, torch.Tensor]:
    """The output, and each query's log of the sum of its exponentiated scores: -inf if it sees no key. No gradient."""
    scaled = _scaled(call)
    output = scaled.query.new_zeros((*call.query.shape[:3], call.value.shape[3]))
    log_sums = scaled.query.new_full(call.query.shape[:3], -math.inf)
    for tile in _tiles(scaled):
        scores = _scores(scaled, tile)
        tile.of_queries(log_sums).copy_(scores.logsumexp(dim=3))
        tile.of_queries(output).copy_(_weights_from(scores, tile.of_queries(log_sums)) @ tile.of_keys(scaled.value))
    return output.to(call.query.dtype), log_sums


def gradients_from_sums(
    call: Call, output: torch.Tensor, log_sums: torch.Tensor, output_grad: torch.Tensor
) -> list[torch.Tensor]:
    """The gradients of query, key and value, which must have the query's heads.

    `output` and `log_sums` may cover more keys than the call has, as when a ring of devices shares a sequence.
    """
    scaled = _scaled(call)
    query, key, value = scaled[:3]
    query_grad, key_grad, value_grad = (torch.zeros_like(tensor) for tensor in (query, key, value))
    output_grad = output_grad.to(query.dtype)
    means = (output_grad * output).sum(dim=3, keepdim=True)
    for tile in _tiles(scaled):
        weights = _weights_from(_scores(scaled, tile), tile.of_queries(log_sums))
        tile_grad = tile.of_queries(output_grad)
        tile.of_keys(value_grad).add_(weights.transpose(2, 3) @ tile_grad)
        scores_grad = (tile_grad @ tile.of_keys(value).transpose(2, 3)).sub_(tile.of_queries(means)).mul_(weights)
        tile.of_queries(query_grad).copy_(scores_grad @ tile.of_keys(key))
        tile.of_keys(key_grad).add_(scores_grad.transpose(2, 3) @ tile.of_queries(query))
    return [gradient.to(call.query.dtype) for gradient in (query_grad * _scale(call), key_grad, value_grad)]


def _scale(call: Call) -> float:
    return 1 / math.sqrt(max(call.query.shape[3], 1)) if call.scale is None else call.scale


def _scaled(call: Call) -> Call:
    """The call in float32 or wider, with its scale inside the query and a key and value for every head."""
    # Half precision overflows in the scores, and old torch has no such CPU kernels.
    dtype = torch.promote_types(call.query.dtype, torch.float32)
    query = call.query.to(dtype).contiguous() * _scale(call)
    key, value = (repeat_heads(tensor, query.shape[1]).to(dtype).contiguous() for tensor in (call.key, call.value))
    bias = None if call.bias is None else unexpand(call.bias)
    return Call(query, key, value, call.dropout, 1.0, bias, call.band)


class _TiledAttention(torch.autograd.Function):
    """Tiled attention that keeps no weights: backward recomputes each tile's, with dropout from the same seed."""

    @staticmethod
    def forward(ctx: Any, query: Any, key: Any, value: Any, bias: Any, band: Any, dropout: float) -> torch.Tensor:
        call = Call(query, key, value, dropout, 1.0, bias, band)
        seed = int(torch.randint(2**62, (), device="cpu")) if dropout else 0
        output: torch.Tensor = query.new_zeros((*query.shape[:3], value.shape[3]))
        for tile, weights, kept in _weighted_tiles(call, seed):
            if kept is not None:
                weights.mul_(kept)
            tile.of_queries(output).copy_(weights @ tile.of_keys(value))
        ctx.save_for_backward(query, key, value, bias)
        ctx.band, ctx.dropout, ctx.seed = band, dropout, seed
        return output

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, output_grad: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        query, key, value, bias = ctx.saved_tensors
        call = Call(query, key, value, ctx.dropout, 1.0, bias, ctx.band)
        query_grad, key_grad, value_grad = (torch.zeros_like(tensor) for tensor in (query, key, value))
        bias_grad = query.new_zeros(bias.shape) if ctx.needs_input_grad[3] else None
        with autocast.set_to(query.device.type, None):
            for tile, weights, kept in _weighted_tiles(call, ctx.seed):
                tile_grad = tile.of_queries(output_grad).contiguous()
                used = weights if kept is None else kept.mul_(weights)
                tile.of_keys(value_grad).add_(used.transpose(2, 3) @ tile_grad)
                scores_grad = (tile_grad @ tile.of_keys(value).transpose(2, 3)).mul_(used)
                scores_grad.addcmul_(weights, scores_grad.sum(dim=3, keepdim=True), value=-1)
                tile.of_queries(query_grad).copy_(scores_grad @ tile.of_keys(key))
                tile.of_keys(key_grad).add_(scores_grad.transpose(2, 3) @ tile.of_queries(query))
                if bias_grad is not None:
                    target = tile.of_bias(bias_grad)
                    target.add_(scores_grad.sum_to_size(target.shape))
        if bias_grad is not None:
            bias_grad = bias_grad.to(bias.dtype)
        return query_grad, key_grad, value_grad, bias_grad, None, None


def _weighted_tiles(call: Call, seed: int) -> Iterator[tuple[_Tile, torch.Tensor, torch.Tensor | None]]:
    """Each tile with its softmax weights and, under dropout, the factor for each weight."""
    generator = torch.Generator(call.query.device).manual_seed(seed) if call.dropout else None
    for tile in _tiles(call):
        weights = _weights(call, tile)
        kept = None
        if generator is not None:
            kept = torch.empty_like(weights).uniform_(generator=generator).ge_(call.dropout)
            if call.dropout < 1:
                kept.div_(1 - call.dropout)
        yield tile, weights, kept


def _scores(call: Call, tile: _Tile) -> torch.Tensor:
    scores = tile.of_queries(call.query) @ tile.of_keys(call.key).transpose(2, 3)
    if call.bias is not None:
        scores = scores + additive(tile.of_bias(call.bias), scores.dtype)
    if call.band is not None:
        lowest, highest = call.band.diagonals(call.query.shape[2], call.key.shape[2])
        shift = tile.rows.start - tile.columns.start
        hidden = outside_diagonals(scores.shape[2], scores.shape[3], lowest + shift, highest + shift, scores.device)
        scores.masked_fill_(hidden, -math.inf)
    return scores


def _weights(call: Call, tile: _Tile) -> torch.Tensor:
    scores = _scores(call, tile)
    band_empties_rows = call.band is not None and call.band.has_empty_rows(call.query.shape[2], call.key.shape[2])
    if (call.bias is None and not band_empties_rows) or scores.numel() == 0:
        return scores.softmax(dim=3)
    empty = scores.detach().amax(dim=3, keepdim=True) == -math.inf
    return scores.masked_fill_(empty, 0.0).softmax(dim=3) * ~empty


def _weights_from(scores: torch.Tensor, log_sums: torch.Tensor) -> torch.Tensor:
    return scores.sub_(log_sums.masked_fill(log_sums == -math.inf, 0.0).unsqueeze(3)).exp_()


def _tiles(call: Call) -> Iterator[_Tile]:
    """Yield tiles of whole rows of scores, without the columns that a band hides from all of those rows."""
    batch, heads, queries, _ = call.query.shape
    keys = call.key.shape[2]
    if call.scores() == 0:
        return
    budget = _tile_size(call.query)
    rows = min(queries, max(_MIN_ROWS, budget // keys))
    lowest, highest = -queries, keys
    if call.band is not None:
        rows = min(rows, _MAX_ROWS_IN_BAND)
        lowest, highest = call.band.diagonals(queries, keys)
    matrices = max(1, budget // (rows * keys))
    parts = _slices(batch, max(1, matrices // heads)), _slices(heads, matrices), _slices(queries, rows)
    for batch_part, head_part, row_part in itertools.product(*parts):
        first, stop = max(0, row_part.start + lowest), min(keys, row_part.stop + highest)
        if first < stop:
            yield _Tile(batch_part, head_part, row_part, slice(first, stop))


def _slices(total: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, total)) for start in range(0, total, step)]


def _tile_size(query: torch.Tensor) -> int:
    return CPU_TILE if query.device.type == "cpu" else ACCELERATOR_TILE
