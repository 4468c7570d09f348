"""Choosing a kernel. The choice is made before anything runs, so no error is ever swallowed by a fallback."""

from __future__ import annotations

from typing import NamedTuple

import torch

from . import autocast, packing
from .call import Call
from .kernels import chunked, sdpa, xformers


class Explanation(NamedTuple):
    """The kernel that would run ("xformers", "sdpa" or "chunked") and, by name, why each other one would not."""

    kernel: str
    reasons: dict[str, str]

    def __str__(self) -> str:
        return "\n".join([f"{self.kernel} would run", *(f"not {name}: {why}" for name, why in self.reasons.items())])


def attend(call: Call) -> torch.Tensor:
    device_type = call.query.device.type
    if autocast.active_dtype(device_type) is not None:
        # The inputs are cast already, and autocast would undo the places where a kernel needs float32.
        with torch.autocast(device_type, enabled=False):
            return _attend(call)
    return _attend(call)


def describe(call: Call) -> Explanation:
    """For packed sequences that xformers does not take, this describes the largest batch of them."""
    reasons = {xformers.NAME: xformers.refusal(call)}
    if call.blocks is not None:
        call = max(packing.unpack(call, call.blocks), key=lambda part: part.query.numel() * part.key.shape[2])
    reasons[sdpa.NAME] = sdpa.refusal(_without_idle_band(call))
    reasons[chunked.NAME] = chunked.refusal(call)
    kernel = next(name for name, reason in reasons.items() if reason is None)
    return Explanation(
        kernel, {name: why or f"{kernel} comes first" for name, why in reasons.items() if name != kernel}
    )


def _attend(call: Call) -> torch.Tensor:
    if xformers.refusal(call) is None:
        return xformers.run(call)
    if call.blocks is None:
        return _attend_with_torch(call)
    return packing.pack([_attend_with_torch(part) for part in packing.unpack(call, call.blocks)])


def _attend_with_torch(call: Call) -> torch.Tensor:
    call = _without_idle_band(call)
    return sdpa.run(call) if sdpa.refusal(call) is None else chunked.run(call)


def _without_idle_band(call: Call) -> Call:
    """A single new token sees its whole cache, for example, and needs no mask."""
    if call.band is not None and call.band.hides_nothing(call.query.shape[2], call.key.shape[2]):
        return Call(call.query, call.key, call.value, call.dropout, call.scale, call.bias)
    return call
