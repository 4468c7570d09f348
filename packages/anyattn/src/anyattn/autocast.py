"""Reading and setting autocast in one way on every torch."""

from __future__ import annotations

import contextlib
from typing import Any, ContextManager

import torch

_TAKES_DEVICE_TYPE = hasattr(torch, "get_autocast_dtype")
DEVICE_TYPES = (
    tuple(name for name in ("cpu", "cuda", "mps", "xpu") if torch.amp.autocast_mode.is_autocast_available(name))
    if _TAKES_DEVICE_TYPE
    else ("cpu", "cuda")
)


def active_dtype(device_type: str) -> torch.dtype | None:
    """The dtype that autocast casts to on this kind of device, or None while it is off."""
    if device_type not in DEVICE_TYPES:
        return None
    if _TAKES_DEVICE_TYPE:
        return torch.get_autocast_dtype(device_type) if torch.is_autocast_enabled(device_type) else None
    if device_type == "cpu":
        return torch.get_autocast_cpu_dtype() if torch.is_autocast_cpu_enabled() else None
    return torch.get_autocast_gpu_dtype() if torch.is_autocast_enabled() else None


def set_to(device_type: str, dtype: torch.dtype | None) -> ContextManager[Any]:
    """A context in which `active_dtype(device_type)` is `dtype`."""
    if active_dtype(device_type) == dtype:
        return contextlib.nullcontext()
    return torch.autocast(device_type, dtype=dtype, enabled=dtype is not None)


def cast_inputs(
    query: torch.Tensor, key: torch.Tensor, value: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Cast as autocast does for a matmul: everything but float64."""
    dtype = active_dtype(query.device.type)
    if dtype is None:
        return query, key, value
    return _cast(query, dtype), _cast(key, dtype), _cast(value, dtype)


def _cast(tensor: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    return tensor.to(dtype) if tensor.is_floating_point() and tensor.dtype != torch.float64 else tensor
