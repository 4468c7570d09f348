"""xformers' own kernels, where it imports and has an operator that takes the inputs and is safe on this GPU."""

from __future__ import annotations

from typing import Any, NamedTuple

import torch

from .. import xformers_import
from ..call import Call, repeat_heads
from ..capabilities import is_compiling
from ..dense_masks import additive, align, for_gpu_kernel, unexpand
from . import gpu_inputs, xformers_masks, xformers_operators

NAME = "xformers"

DEVICE_TYPE = "cuda"


class Plan(NamedTuple):
    fmha: Any
    inputs: Any  # with a placeholder for a tensor bias
    operators: xformers_operators.Operators


def plan(call: Call, needs_gradient: bool | None = None) -> Plan | str:
    """How xformers would run the call, or why it would not."""
    device = call.query.device
    if device.type != DEVICE_TYPE:
        return f"it has no kernels for {device.type} tensors"
    if is_compiling():
        return "torch.compile traces torch's own kernels"
    fmha, import_failure = xformers_import.attention_module()
    if fmha is None:
        return str(import_failure)
    gap = _known_gap(call)
    if gap is not None:
        return gap
    try:
        inputs = _inputs(fmha, call)
    except xformers_masks.NoSuchMask as refusal:
        return str(refusal)
    if needs_gradient is None:
        needs_gradient = call.needs_gradient()
    operators = xformers_operators.choose(fmha, inputs, needs_gradient, call.op)
    return operators if isinstance(operators, str) else Plan(fmha, inputs, operators)


def run(call: Call, plan: Plan) -> torch.Tensor:
    empty_rows = None
    if call.bias is not None:
        bias, empty_rows = for_gpu_kernel(additive(unexpand(call.bias), call.query.dtype))
        plan.inputs.attn_bias = _over_all_scores(align(bias.expand(-1, -1, -1, call.key.shape[2])), call)
    # This is what xformers' public function calls. `install()` replaces that one, so calling it would loop.
    output: torch.Tensor = plan.fmha._memory_efficient_attention(plan.inputs, op=plan.operators).transpose(1, 2)
    return output if empty_rows is None else output.masked_fill(empty_rows, 0.0)


def _known_gap(call: Call) -> str | None:
    """Why xformers might accept these inputs and then answer differently from the other kernels, or None."""
    if call.is_empty():
        return "an input is empty"
    if call.dropout == 1 or (call.scale is not None and call.scale <= 0):
        return "its kernels need a positive scale and a dropout probability below 1"
    if call.bias is not None and call.band is not None:
        return "a causal mask with a tensor bias can leave a query with no key"
    whole = [(call.query.shape[2], call.key.shape[2])]
    lengths = whole if call.blocks is None else {(block.queries, block.keys) for block in call.blocks}
    for queries, keys in lengths:
        is_empty = queries == 0 or keys == 0
        if is_empty or (call.band is not None and call.band.has_empty_rows(queries, keys)):
            return "the mask leaves a query with no key"
    return gpu_inputs.grid_refusal(call)


def _inputs(fmha: Any, call: Call) -> Any:
    attn_bias = xformers_masks.translate(fmha, call)
    needs_gradient = call.needs_gradient()
    if call.bias is not None:  # only its dtype, strides and need of a gradient matter to the choice
        aligned_keys = (call.key.shape[2] + 7) // 8 * 8
        row = call.query.new_empty(aligned_keys)
        row.requires_grad_(needs_gradient and call.bias.requires_grad)
        attn_bias = _over_all_scores(row[: call.key.shape[2]], call)
    tensors = gpu_inputs.query_with_gradient(call), call.key, call.value
    heads = call.query.shape[1]
    query, key, value = (gpu_inputs.aligned(repeat_heads(tensor, heads).transpose(1, 2)) for tensor in tensors)
    if not needs_gradient:  # xformers looks at requires_grad, even under no_grad
        query, key, value = query.detach(), key.detach(), value.detach()
    return fmha.Inputs(query=query, key=key, value=value, attn_bias=attn_bias, p=call.dropout, scale=call.scale)


def _over_all_scores(bias: torch.Tensor, call: Call) -> torch.Tensor:
    return bias.expand(*call.query.shape[:3], call.key.shape[2])
