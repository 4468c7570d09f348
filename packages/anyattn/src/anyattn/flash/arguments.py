"""Reading flash_attn's arguments. One that anyattn does not honour is refused, never ignored."""

from __future__ import annotations

from typing import Sequence

import torch

from .. import checks
from ..band import Band
from ..call import Call


def refuse(**arguments: object) -> None:
    """Raise for any of these unsupported arguments that is not at its default of None, False or 0."""
    for name, argument in arguments.items():
        if isinstance(argument, torch.Tensor) or argument:
            raise NotImplementedError(f"anyattn stands in for flash_attn here, and does not support {name}")


def check_determinism(deterministic: bool, call: Call) -> None:
    """Refuse `deterministic` where gradients may vary. Forward passes, and everything on a CPU, never do."""
    may_vary = call.query.device.type != "cpu" and call.needs_gradient()
    if deterministic and may_vary and not torch.are_deterministic_algorithms_enabled():
        raise NotImplementedError(
            "anyattn stands in for flash_attn here, and supports deterministic=True on a GPU "
            "only after torch.use_deterministic_algorithms(True)"
        )


def check_tensors(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor, layout: Sequence[str]) -> None:
    checks.check_are_tensors(query, key, value)
    checks.check_dtypes_and_devices(query, key, value)
    if not query.dim() == key.dim() == value.dim() == len(layout):
        problem = f"q, k and v must be ({', '.join(layout)})"
    elif key.shape[-1] != query.shape[-1]:
        problem = "k must have q's head size, the last dimension"
    elif key.shape[-2] == 0 or query.shape[-2] % key.shape[-2]:
        problem = "k's number of heads must divide q's"
    elif value.shape[:-1] != key.shape[:-1]:
        problem = "v must match k in every dimension but the last"
    else:
        return
    raise checks.shape_error(problem, query, key, value)


def read_band(causal: bool, window_size: Sequence[int], queries: int) -> Band | None:
    """Turn `causal` and `window_size` into a band, aligned to the bottom right. A negative side is open."""
    left, right = (int(side) for side in window_size)
    if causal:
        right = 0
    if left < 0 and right < 0:
        return None
    return Band(None if left < 0 else left, queries if right < 0 else right, from_end=True)


def unstack(name: str, packed: torch.Tensor, count: int) -> tuple[torch.Tensor, ...]:
    if packed.dim() < 3 or packed.shape[-3] != count:
        raise ValueError(f"{name} must be (..., {count}, heads, size), but has shape {tuple(packed.shape)}")
    return packed.unbind(-3)
