"""torch's attention interface: tensors are (..., heads, tokens, size)."""

from __future__ import annotations

import math
from typing import Any

import torch

from . import autocast, checks, dispatch
from .band import CAUSAL, CAUSAL_FROM_END, Band
from .call import Call
from .capabilities import torch_sdpa


def scaled_dot_product_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> torch.Tensor:
    """The newest torch's function, with the same answers on every release.

    `attn_mask` is boolean (True takes part) or additive in any floating dtype, and may be combined with `is_causal`.
    A query that sees no key gives zeros and finite gradients.
    """
    checks.check_are_tensors(query, key, value)
    if query.is_nested and torch_sdpa is not None:
        options: dict[str, Any] = {}  # an older torch refuses these even at their defaults
        if scale is not None:
            options["scale"] = scale
        if enable_gqa:
            options["enable_gqa"] = enable_gqa
        nested: torch.Tensor = torch_sdpa(query, key, value, attn_mask, dropout_p, is_causal, **options)
        return nested
    _check_sizes(query, key, value)
    checks.check_dropout("dropout_p", dropout_p)
    query, key, value = autocast.cast_inputs(query, key, value)
    checks.check_dtypes_and_devices(query, key, value)

    band = CAUSAL if is_causal else None
    if attn_mask is not None and type(attn_mask).__name__ == "CausalBias":
        band, attn_mask = _read_causal_bias(attn_mask, is_causal), None
    if query.dim() == 4 and query.shape[:2] == key.shape[:-2] == value.shape[:-2] and attn_mask is None:
        return dispatch.attend(Call(query, key, value, dropout_p, scale, None, band))

    leading, key_leading = _leading_shapes(query, key, value, enable_gqa)
    if attn_mask is not None:
        checks.check_mask("attn_mask", attn_mask, (*leading, query.shape[-2], key.shape[-2]), query.device)
        attn_mask = _mask_as_4d(attn_mask, leading)
    if enable_gqa and key.shape[-3] != value.shape[-3]:
        key, value = _with_heads(key, leading[-1]), _with_heads(value, leading[-1])
    query, key, value = _as_4d(query, leading), _as_4d(key, key_leading), _as_4d(value, key_leading)
    output = dispatch.attend(Call(query, key, value, dropout_p, scale, attn_mask, band))
    return output if len(leading) == 2 else output.reshape(*leading, *output.shape[2:])


def _with_heads(tensor: torch.Tensor, heads: int) -> torch.Tensor:
    """Repeat a tensor's heads, without repeat_interleave, which makes an old torch wait for the GPU."""
    *batch, own_heads, tokens, size = tensor.shape
    return tensor.unsqueeze(-3).expand(*batch, own_heads, heads // own_heads, tokens, size).flatten(-4, -3)


def _check_sizes(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> None:
    for name, tensor in (("query", query), ("key", key), ("value", value)):
        if tensor.dim() < 2:
            raise checks.shape_error(f"{name} must be (..., tokens, size)", query, key, value)
    if key.shape[-1] != query.shape[-1]:
        raise checks.shape_error("key must have query's head size, the last dimension", query, key, value)
    if value.shape[-2] != key.shape[-2]:
        raise checks.shape_error("value must have as many tokens as key", query, key, value)


def _read_causal_bias(bias: Any, is_causal: bool) -> Band:
    """The band for one of torch.nn.attention.bias's tensors, which stand for a triangle and hold no values."""
    if is_causal:
        raise ValueError("attn_mask is a causal bias already, so is_causal must be False")
    return CAUSAL_FROM_END if bias.variant.name == "LOWER_RIGHT" else CAUSAL


def _leading_shapes(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, enable_gqa: bool
) -> tuple[list[int], list[int]]:
    """What comes before (tokens, size) after broadcasting: for the query, and for key and value."""
    rank = max(query.dim(), key.dim(), value.dim())
    if enable_gqa and min(query.dim(), key.dim(), value.dim()) < 3:
        raise checks.shape_error("enable_gqa needs a heads dimension in query, key and value", query, key, value)
    leading = [1] * (rank - query.dim()) + list(query.shape[:-2])
    for name, tensor in (("key", key), ("value", value)):
        for dim in range(-1, 1 - tensor.dim(), -1):
            size = tensor.shape[dim - 2]
            if enable_gqa and dim == -1:
                if size == 0 or leading[-1] % size:
                    raise checks.shape_error(f"{name}'s number of heads must divide query's", query, key, value)
            elif leading[dim] == 1:
                leading[dim] = size
            elif size != 1 and size != leading[dim]:
                hint = "; pass enable_gqa=True to share heads" if dim == -1 else ""
                raise checks.shape_error(f"{name} does not broadcast with query{hint}", query, key, value)
    if enable_gqa and key.shape[-3] == value.shape[-3]:
        return leading, [*leading[:-1], key.shape[-3]]
    return leading, leading


def _as_4d(tensor: torch.Tensor, leading: list[int]) -> torch.Tensor:
    if len(leading) == 2 and list(tensor.shape[:-2]) == leading:
        return tensor
    matrix = tensor.shape[-2:]
    return tensor.expand(*leading, *matrix).reshape(math.prod(leading[:-1]), leading[-1] if leading else 1, *matrix)


def _mask_as_4d(mask: torch.Tensor, leading: list[int]) -> torch.Tensor:
    rank = max(len(leading) + 2, 4)
    if mask.dim() < rank:
        mask = mask[(None,) * (rank - mask.dim())]
    if rank > 4 and math.prod(mask.shape[:-3]) != 1:
        mask = mask.expand(*leading[:-1], -1, -1, -1)
    return mask.flatten(0, -4)
