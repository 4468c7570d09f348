"""torch's scaled_dot_product_attention, with the gaps and wrong answers of its releases worked around."""

from __future__ import annotations

import math
from typing import Any

import torch

from .. import capabilities
from ..call import Call, repeat_heads
from ..capabilities import is_compiling, torch_sdpa
from ..dense_masks import additive, align, clamp_to_range, for_gpu_kernel, open_empty_rows, unexpand
from . import gpu_inputs, sdpa_on_gpu

NAME = "sdpa"

# Past this many elements, a matrix of scores or mask values is left unbuilt and the chunked kernel runs.
MATRIX_LIMIT = 2**24

_HALF = (torch.float16, torch.bfloat16)


def refusal(call: Call) -> str | None:
    if torch_sdpa is None:
        return f"torch {torch.__version__} has no scaled_dot_product_attention"
    if call.is_empty():
        return "an input is empty"
    if is_compiling():
        return None
    if call.query.is_cuda:
        failure = gpu_inputs.grid_refusal(call) or sdpa_on_gpu.choose(call, _is_masked(call)).failure
        if failure is not None:
            return failure
    if call.scores() <= MATRIX_LIMIT:
        return None
    queries, keys = call.query.shape[2], call.key.shape[2]
    spreads_bias = call.bias is not None and (call.bias.shape[3] == 1 or call.bias.stride(3) == 0)
    if (spreads_bias or _needs_dense_band(call)) and queries * keys > MATRIX_LIMIT:
        return f"it would need the mask as a dense {queries} x {keys} matrix"
    if not _would_fuse(call):
        return f"it has no fused kernel for these inputs and would hold {call.scores():,} scores"
    return None


def run(call: Call) -> torch.Tensor:
    dtype = call.query.dtype
    on_cpu = call.query.device.type == "cpu"
    masked = _is_masked(call)
    # Off the CPU the answer for a fully masked row depends on which kernel torch picks, so it is never trusted.
    guarded = masked and (not on_cpu or is_compiling() or not capabilities.cpu_sdpa_handles_infinite_masks())
    kernel = torch_sdpa
    if on_cpu:
        query, key, value = _cpu_inputs(call, masked, guarded)
    else:
        choice = sdpa_on_gpu.choose(call, masked)
        query, key, value = _gpu_inputs(call, choice)
        if choice.avoids_cudnn:
            kernel = sdpa_on_gpu.sdpa_without_cudnn

    options: dict[str, Any] = {}
    if key.shape[1] != query.shape[1]:
        options["enable_gqa"] = True
    if call.scale is not None:
        if capabilities.SDPA_TAKES_SCALE and call.scale > 0:  # the causal CPU kernel gives NaN for other scales
            options["scale"] = call.scale
        else:
            query = query * (call.scale * math.sqrt(query.shape[3]))

    if not masked:
        output = kernel(query, key, value, None, call.dropout, call.band is not None, **options)
    elif not guarded:
        output = kernel(query, key, value, _mask(call, query.dtype, on_cpu), call.dropout, **options)
    else:
        mask = _mask(call, query.dtype, on_cpu)
        if on_cpu:
            mask, empty_rows = open_empty_rows(mask)
            mask = _without_infinities(mask)
        else:
            mask, empty_rows = for_gpu_kernel(mask)
            mask = align(mask)
        output = kernel(query, key, value, mask, call.dropout, **options).masked_fill(empty_rows, 0.0)
    return output if output.dtype == dtype else output.to(dtype)


def _cpu_inputs(call: Call, masked: bool, guarded: bool) -> list[torch.Tensor]:
    query, key, value = call.query, call.key, call.value
    if query.dtype in _HALF and (guarded or not (is_compiling() or _cpu_takes_half(call, masked))):
        query, key, value = query.float(), key.float(), value.float()
    heads = query.shape[1]
    if key.shape[1] != heads and (is_compiling() or not capabilities.cpu_sdpa_fuses(query.dtype, masked, True)):
        key, value = repeat_heads(key, heads), repeat_heads(value, heads)
    return [_unit_stride(query), _unit_stride(key), _unit_stride(value)]


def _gpu_inputs(call: Call, choice: sdpa_on_gpu.Choice) -> list[torch.Tensor]:
    query, key, value = gpu_inputs.query_with_gradient(call), call.key, call.value
    if choice.dtype != query.dtype:
        query, key, value = query.to(choice.dtype), key.to(choice.dtype), value.to(choice.dtype)
    if not choice.shares_heads:
        key, value = repeat_heads(key, query.shape[1]), repeat_heads(value, query.shape[1])
    return [gpu_inputs.aligned(query), gpu_inputs.aligned(key), gpu_inputs.aligned(value)]


def _is_masked(call: Call) -> bool:
    return call.bias is not None or _needs_dense_band(call)


def _needs_dense_band(call: Call) -> bool:
    if call.band is None:
        return False
    return call.bias is not None or not call.band.is_causal(call.query.shape[2], call.key.shape[2])


def _mask(call: Call, dtype: torch.dtype, on_cpu: bool) -> torch.Tensor:
    """The bias and the band as one additive tensor.

    Some kernels silently misread a mask of another dtype, or one that does not store a value for each key.
    """
    if call.bias is None:
        mask = call.query.new_zeros((1, 1, 1, 1), dtype=dtype)
    else:
        keeps_precision = on_cpu and dtype in _HALF and call.bias.is_floating_point() and call.bias.dtype != dtype
        mask = additive(unexpand(call.bias), torch.float32 if keeps_precision else dtype)
    if call.band is not None:
        hidden = call.band.hidden(call.query.shape[2], call.key.shape[2], mask.device)
        mask = torch.where(hidden, mask.new_full((), -math.inf), mask)
    return _unit_stride(mask.expand(-1, -1, -1, call.key.shape[2]))


def _without_infinities(mask: torch.Tensor) -> torch.Tensor:
    """Replace -inf with the lowest finite value: older CPU kernels give NaN for a row's first block of -inf."""
    return clamp_to_range(mask, mask.dtype).masked_fill(mask == -math.inf, torch.finfo(mask.dtype).min)


def _unit_stride(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.stride(3) == 1 else tensor.clone(memory_format=torch.contiguous_format)


def _would_fuse(call: Call) -> bool:
    masked = _is_masked(call)
    query = call.query
    if query.is_cuda:
        return sdpa_on_gpu.choose(call, masked).fused
    if query.device.type == "cpu":
        return _cpu_would_fuse(call, torch.promote_types(query.dtype, torch.float32), masked)
    # One token of each stands for the rest, since the choice rests on dtype, head size and options.
    tensors = (query, call.key, call.value)
    query, key, value = (repeat_heads(tensor[:, :, :1], query.shape[1]).contiguous() for tensor in tensors)
    mask = align(query.new_zeros(1, 1, 1, 1)) if masked else None
    return capabilities.sdpa_would_fuse(query, key, value, mask, call.dropout)


def _cpu_takes_half(call: Call, masked: bool) -> bool:
    dtype = call.query.dtype
    return _cpu_would_fuse(call, dtype, masked) and capabilities.cpu_sdpa_keeps_scores_wide(dtype)


def _cpu_would_fuse(call: Call, dtype: torch.dtype, masked: bool) -> bool:
    return (
        call.dropout == 0
        and call.query.shape[3] == call.value.shape[3]
        and (call.bias is None or not call.bias.requires_grad)
        and capabilities.cpu_sdpa_fuses(dtype, masked, False)
    )
