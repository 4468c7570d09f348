"""How SDPA reaches a fused kernel on this GPU. torch is asked and then tried, as it can name one that it lacks."""

from __future__ import annotations

import contextlib
from typing import Any, Iterator, NamedTuple

import torch

from .. import capabilities
from ..call import Call

_HALF = (torch.float16, torch.bfloat16)
_TRIAL_TOKENS = 32
_BACKEND_SWITCHES = [
    getattr(torch.backends.cuda, f"{name}_sdp_enabled")
    for name in ("flash", "mem_efficient", "cudnn")
    if hasattr(torch.backends.cuda, f"{name}_sdp_enabled")
]


class Choice(NamedTuple):
    dtype: torch.dtype
    fused: bool = False
    shares_heads: bool = False  # whether grouped keys can go in as they are
    failure: str | None = None
    avoids_cudnn: bool = False


class CallTraits(NamedTuple):
    """What torch's choice of a kernel rests on."""

    device: torch.device
    dtype: torch.dtype
    size: int
    value_size: int
    masked: bool = False
    dropout: bool = False
    backward: bool = False
    grouped: bool = False


def choose(call: Call, masked: bool) -> Choice:
    query, key = call.query, call.key
    if not query.is_cuda:
        return Choice(query.dtype)
    if capabilities.is_compiling():  # nothing can be tried here
        lacks_bfloat16 = query.dtype == torch.bfloat16 and torch.cuda.get_device_properties(query.device).major < 8
        return Choice(torch.float32 if lacks_bfloat16 else query.dtype)
    # The kernels that share heads take no mask, and a causal pattern only if it is square.
    square = call.band is None or query.shape[2] == key.shape[2]
    grouped = key.shape[1] != query.shape[1] and capabilities.SDPA_TAKES_GROUPS and square and not masked
    size, value_size = query.shape[3], call.value.shape[3]
    dropout = call.dropout > 0
    backward = call.needs_gradient()
    return choice_for(CallTraits(query.device, query.dtype, size, value_size, masked, dropout, backward, grouped))


def choice_for(traits: CallTraits) -> Choice:
    return tried_choice(traits, *[is_enabled() for is_enabled in _BACKEND_SWITCHES])


@capabilities.probe
def tried_choice(traits: CallTraits, *enabled_backends: bool) -> Choice:
    """Try SDPA for such calls, and choose how to reach a fused kernel.

    Half precision without a fused kernel is widened: float32 may have one, and holds scores that would overflow.
    """
    attempts = [traits, traits._replace(grouped=False)] if traits.grouped else [traits]
    if traits.dtype in _HALF:
        attempts.append(traits._replace(dtype=torch.float32, grouped=False))
    for attempt in attempts:
        choice = _try(attempt)
        if choice.failure is not None and _cudnn_is_enabled():  # it builds its kernels at run time, and that can fail
            with _cudnn_switched_off():
                choice = _try(attempt)._replace(avoids_cudnn=True)
        if choice.fused:
            break
    return choice


def sdpa_without_cudnn(*arguments: Any, **options: Any) -> torch.Tensor:
    with _cudnn_switched_off():
        return capabilities.torch_sdpa(*arguments, **options)


def _cudnn_is_enabled() -> bool:
    return hasattr(torch.backends.cuda, "cudnn_sdp_enabled") and torch.backends.cuda.cudnn_sdp_enabled()


@contextlib.contextmanager
def _cudnn_switched_off() -> Iterator[None]:
    was_enabled = torch.backends.cuda.cudnn_sdp_enabled()
    torch.backends.cuda.enable_cudnn_sdp(False)
    try:
        yield
    finally:
        if was_enabled:  # otherwise another thread switched it off, and will switch it on
            torch.backends.cuda.enable_cudnn_sdp(True)


def _try(traits: CallTraits) -> Choice:
    fused = False

    def zeros(heads: int, size: int) -> torch.Tensor:
        shape = 1, heads, _TRIAL_TOKENS, size
        return torch.zeros(shape, device=traits.device, dtype=traits.dtype, requires_grad=traits.backward)

    def launch() -> None:
        nonlocal fused
        query = zeros(2 if traits.grouped else 1, traits.size)
        key = zeros(1, traits.size)
        value = zeros(1, traits.value_size)
        mask = query.new_zeros(1, 1, _TRIAL_TOKENS, _TRIAL_TOKENS) if traits.masked else None
        options = {"enable_gqa": True} if traits.grouped else {}
        fused = capabilities.sdpa_would_fuse(query, key, value, mask, 0.1 * traits.dropout, **options)
        if not fused:
            return
        output = capabilities.torch_sdpa(query, key, value, mask, **options)  # dropout would draw random numbers
        if traits.backward:
            capabilities.backward_on_this_thread(output)

    failure = capabilities.launch_failure(launch, traits.device)
    return Choice(traits.dtype, fused and failure is None, traits.grouped, failure)
