"""The commonest small call, sent straight to the kernel that the full path would choose.

Attention empties a CPU's caches, so the full path's checks run cold and add 5% to a vision transformer's layer.
"""

from __future__ import annotations

from torch import Tensor, float32

from .autocast import active_dtype
from .capabilities import SDPA_TAKES_SCALE, is_compiling, torch_sdpa
from .kernels.sdpa import MATRIX_LIMIT


def self_attention(query: Tensor, key: Tensor, value: Tensor, scale: float | None) -> Tensor | None:
    """Unmasked attention over float32 (batch, tokens, heads, size) CPU tensors of one shape; None for anything else."""
    # In a compiled graph the checks are free, and the size limit would split a dynamic length in two.
    if torch_sdpa is None or is_compiling() or not (type(query) is type(key) is type(value) is Tensor):
        return None
    shape = query.shape
    if not (
        len(shape) == 4
        and shape == key.shape == value.shape
        and query.dtype is key.dtype is value.dtype is float32
        and query.is_cpu
        and key.is_cpu
        and value.is_cpu
        and 0 < shape[0] * shape[1] * shape[1] * shape[2] <= MATRIX_LIMIT
        and shape[3] > 0
        and active_dtype("cpu") is None
    ):
        return None
    if scale is None:
        output = torch_sdpa(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2))
    elif SDPA_TAKES_SCALE and scale > 0:
        output = torch_sdpa(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), scale=scale)
    else:
        return None
    return output.transpose(1, 2).contiguous()
