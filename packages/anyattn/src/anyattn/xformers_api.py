"""xformers' attention interface: tensors are (batch, tokens, [groups,] [heads,] size)."""

from __future__ import annotations

from typing import Any

import torch
from torch.overrides import handle_torch_function

from . import autocast, checks, dispatch, shortcut
from .call import Call
from .mask_reading import read_mask


def memory_efficient_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_bias: Any = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """softmax(query @ key.T * scale + attn_bias) @ value, with dropout `p`, on (B,M,K), (B,M,H,K) or (B,M,G,H,K).

    `attn_bias` is a tensor, one of anyattn's masks or one of xformers'. `op` is honoured when xformers runs the call
    and the operator accepts it. The output is contiguous, and zero for a query that sees no key.
    """
    if attn_bias is None and p == 0 and output_dtype is None:
        output = shortcut.self_attention(query, key, value, scale)
        if output is not None:
            return output
    if _is_symbolic(query):
        arguments = query, key, value, attn_bias, p, scale
        return handle_torch_function(memory_efficient_attention, arguments[:3], *arguments, output_dtype=output_dtype)
    output = dispatch.attend(read_call(query, key, value, attn_bias, p, scale, op))
    return as_callers(output, query, output_dtype)


def memory_efficient_attention_forward(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_bias: Any = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: torch.dtype | None = None,
) -> torch.Tensor:
    """`memory_efficient_attention` with no gradient. Here `op` is a forward operator, not a pair."""
    with torch.no_grad():
        pair = None if op is None else (op, None)
        return memory_efficient_attention(query, key, value, attn_bias, p, scale, op=pair, output_dtype=output_dtype)


def explain(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_bias: Any = None,
    p: float = 0.0,
    scale: float | None = None,
    *,
    op: Any = None,
    output_dtype: torch.dtype | None = None,
) -> dispatch.Explanation:
    """Which kernel `memory_efficient_attention` would run for these arguments, and why the others would not."""
    return dispatch.describe(read_call(query, key, value, attn_bias, p, scale, op))


def unbind(x: torch.Tensor, dim: int) -> tuple[torch.Tensor, ...]:
    """Views of `x` along `dim`, as for splitting a fused query-key-value projection."""
    return x.unbind(dim)


def _is_symbolic(query: object) -> bool:
    """Whether the query is a proxy of torch.fx's, which records the whole call as one node if it is handed it."""
    return not isinstance(query, torch.Tensor) and hasattr(query, "__torch_function__")


def as_callers(output: torch.Tensor, query: torch.Tensor, dtype: torch.dtype | None = None) -> torch.Tensor:
    """A kernel's (batch, heads, tokens, size) result in the layout of the caller's query."""
    output = output.transpose(1, 2).contiguous()
    if query.dim() != 4:
        output = output.view(*query.shape[:-1], output.shape[-1])
    return output if dtype is None else output.to(dtype)


def read_call(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, attn_bias: Any, p: float, scale: float | None, op: Any
) -> Call:
    checks.check_are_tensors(query, key, value)
    if type(query).__name__ == "TensorWithSeqLen":  # only xformers 0.0.16 has it
        raise TypeError(
            "query carries lengths, which anyattn does not read; pass plain tensors and a BlockDiagonalMask"
        )
    _check_shapes(query, key, value)
    checks.check_dropout("p", p)
    query, key, value = autocast.cast_inputs(query, key, value)
    checks.check_dtypes_and_devices(query, key, value)

    bias = band = blocks = None
    if attn_bias is not None:
        scores_shape = (query.shape[0], *query.shape[2:-1], query.shape[1], key.shape[1])
        bias, band, blocks = read_mask(attn_bias, scores_shape, query)
        if bias is not None:
            bias = _bias_by_head(bias, scores_shape, query.device)
    if query.dim() == 3:
        query, key, value = query.unsqueeze(2), key.unsqueeze(2), value.unsqueeze(2)
    elif query.dim() == 5:
        if _repeats_one_head(key) and _repeats_one_head(value):
            key, value = key[:, :, :, :1], value[:, :, :, :1]
        query, key, value = query.flatten(2, 3), key.flatten(2, 3), value.flatten(2, 3)
    query, key, value = query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2)
    return Call(query, key, value, p, scale, bias, band, blocks, attn_bias, op)


def _check_shapes(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    query_shape, key_shape, value_shape = query.shape, key.shape, value.shape
    if not 3 <= len(query_shape) <= 5:
        problem = "query must be (batch, tokens, size), with heads or groups and heads before the size"
    elif query_shape == key_shape == value_shape:
        return
    elif len(key_shape) != len(query_shape):
        problem = "key must have as many dimensions as query"
    elif key_shape[0] != query_shape[0]:
        problem = "key must have query's batch size"
    elif key_shape[-1] != query_shape[-1]:
        problem = "key must have query's head size, the last dimension"
    elif key_shape[2:] != query_shape[2:]:
        problem = "key must have query's heads, which come after the tokens; expand() it to share heads"
    elif value_shape[:-1] != key_shape[:-1]:
        problem = "value must match key in every dimension but the last"
    else:
        return
    raise checks.shape_error(problem, query, key, value)


def _bias_by_head(bias: torch.Tensor, scores_shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    # Early xformers takes the heads folded into the batch.
    if bias.dim() == 3 and len(scores_shape) == 4 and bias.shape[0] == scores_shape[0] * scores_shape[1]:
        bias = bias.reshape(*scores_shape[:2], *bias.shape[1:])
    checks.check_mask("attn_bias", bias, scores_shape, device)
    if bias.dim() == 2:
        return bias[None, None]
    if bias.dim() != len(scores_shape):  # its first dimension could mean the batch or the heads
        raise ValueError(f"attn_bias has shape {tuple(bias.shape)}, but must be {scores_shape} or {scores_shape[-2:]}")
    if bias.dim() == 3:
        return bias.unsqueeze(1)
    if bias.dim() == 5:
        if bias.shape[1] * bias.shape[2] > 1:
            bias = bias.expand(-1, scores_shape[1], scores_shape[2], -1, -1)
        return bias.flatten(1, 2)
    return bias


def _repeats_one_head(tensor: torch.Tensor) -> bool:
    """Whether the heads are one expand()ed head that needs no gradient. Seeing through that saves a copy."""
    return tensor.stride(3) == 0 and not tensor.requires_grad
