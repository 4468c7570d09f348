"""A function of a flash_attn that loaded: the real one wherever it runs, and anyattn's for the rest."""

from __future__ import annotations

import functools
import inspect
import re
from typing import Any, Callable

import torch

from ..flash import attention, kv_cache, rotary, version_1
from ..supplements import real_where_it_runs

_HALF = (torch.float16, torch.bfloat16)

# flash_attn raises these before any kernel starts: an old GPU, a build for other GPUs, a head that is too large.
_CANNOT_RUN = re.compile(r"only supports?\b|is only supported|no kernel image|invalid device function")


def with_fallback(real: Any, ours: Any) -> Any:
    """Wrap `real` so that it falls back on `ours`, unless it needs no fallback, as the plain torch helpers do."""
    if real is ours or not (inspect.isfunction(real) and inspect.isfunction(ours)):
        return real
    if ours.__module__ in (attention.__name__, kv_cache.__name__, version_1.__name__):
        either = _attention(real, ours)
    elif ours.__module__ == rotary.__name__:
        either = real_where_it_runs(real, ours)
    else:
        return real
    vars(either)["_anyattn_real"] = real
    return either


def without_fallback(item: Any) -> Any:
    return getattr(item, "_anyattn_real", item)


def _attention(real: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    parameters = tuple(inspect.signature(real).parameters)
    refused: set[tuple[torch.device, torch.dtype, int]] = set()

    @functools.wraps(real)
    def either(*arguments: Any, **options: Any) -> Any:
        query = arguments[0] if arguments else options.get(parameters[0])
        if not isinstance(query, torch.Tensor) or query.dim() == 0 or len(arguments) > len(parameters):
            return real(*arguments, **options)  # for its own error
        kind = (query.device, query.dtype, query.shape[-1])
        if query.device.type not in ("cpu", "mps") and query.dtype in _HALF and kind not in refused:
            try:
                return real(*arguments, **options)
            except RuntimeError as error:
                if not _CANNOT_RUN.search(str(error)):
                    raise
                if "no kernel image" in str(error) or "GPUs" in str(error):  # no other argument would help
                    refused.add(kind)
        # By name, since releases order their later parameters differently.
        return ours(**dict(zip(parameters, arguments)), **options)

    return either
