"""torch's scaled_dot_product_attention with a mask of any floating dtype, and with the newest signature."""

from __future__ import annotations

import importlib.util
from typing import Any

import torch
from torch.overrides import handle_torch_function, has_torch_function

from .. import autocast, torch_api
from ..capabilities import SDPA_TAKES_GROUPS, SDPA_TAKES_SCALE, is_compiling, sdpa_would_fuse, torch_sdpa
from ..changes import Changes
from ..dense_masks import prepare_mask
from .dtype_errors import is_about_dtypes

_NAME = "scaled_dot_product_attention"
_HAS_CAUSAL_BIAS = importlib.util.find_spec("torch.nn.attention") is not None


def apply(changes: Changes) -> None:
    if torch_sdpa is None:
        changes.set_attribute(torch.nn.functional, _NAME, torch_api.scaled_dot_product_attention)
    elif getattr(torch.nn.functional, _NAME) is torch_sdpa:  # a program's own replacement stays
        if hasattr(torch.jit, "script"):  # TorchScript goes on compiling the name to torch's operator
            torch.jit._builtins._register_builtin(scaled_dot_product_attention, f"aten::{_NAME}")
        changes.set_attribute(torch.nn.functional, _NAME, scaled_dot_product_attention)


def scaled_dot_product_attention(
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attn_mask: torch.Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    **options: Any,
) -> torch.Tensor:
    """torch's function, which anyattn steps into only where torch would refuse the call or misread its mask."""
    arguments = (query, key, value, attn_mask, dropout_p, is_causal)
    if scale is not None:
        options["scale"] = scale
    if enable_gqa:
        options["enable_gqa"] = enable_gqa
    if is_compiling():  # it follows subclasses by itself, but torch's causal bias answers only to the public name
        if _HAS_CAUSAL_BIAS and attn_mask is not None and type(attn_mask).__name__ == "CausalBias":
            causal_bias: Any = torch.nn.attention.bias.CausalBias
            return causal_bias.__torch_function__(scaled_dot_product_attention, (), arguments, options)
    elif _is_overridden(query, key, value, attn_mask):
        return handle_torch_function(scaled_dot_product_attention, arguments[:4], *arguments, **options)
    if (scale is not None and not SDPA_TAKES_SCALE) or (enable_gqa and not SDPA_TAKES_GROUPS):
        return torch_api.scaled_dot_product_attention(*arguments, **options)
    if attn_mask is None or not _has_another_dtype(attn_mask, query):
        return torch_sdpa(*arguments, **options)

    if _torch_may_read_mask(*arguments, **options):
        try:
            return torch_sdpa(*arguments, **options)
        except RuntimeError as error:
            if not is_about_dtypes(error):
                raise
    return torch_sdpa(query, key, value, prepare_mask(attn_mask, query.dtype), dropout_p, is_causal, **options)


def _is_overridden(query: Any, key: Any, value: Any, attn_mask: Any) -> bool:
    """Whether a tensor subclass or a mode overrides the call. They know it by its public name; nested ones do not."""
    if type(query) is not torch.Tensor and isinstance(query, torch.Tensor) and query.is_nested:
        return False
    return has_torch_function((query, key, value, attn_mask))


def _has_another_dtype(mask: torch.Tensor, query: torch.Tensor) -> bool:
    if not (isinstance(mask, torch.Tensor) and isinstance(query, torch.Tensor)):
        return False
    return mask.dtype != query.dtype and mask.is_floating_point() and query.is_floating_point()


def _torch_may_read_mask(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, mask: Any, *arguments: Any, **options: Any
) -> bool:
    """Whether to let torch try the mask as it is. It may refuse, but must not give a wrong answer."""
    if query.dtype == torch.float64:  # the CPU's kernel misreads it, and widening loses nothing
        return False
    if autocast.active_dtype(query.device.type) is not None and mask.dtype != torch.float64:
        return True  # autocast gives both one dtype
    if mask.dtype != torch.float32:
        return False
    if not query.is_cuda:
        return True
    # Of the fused CUDA kernels, one refuses it and cuDNN's misreads it. A compiled graph cannot ask which would run.
    return not is_compiling() and not sdpa_would_fuse(query, key, value, mask, *arguments, **options)
