"""Choosing a kernel. The choice is made before anything runs, so no error is ever swallowed by a fallback."""

from __future__ import annotations

from typing import NamedTuple

import torch

from . import autocast, capabilities, packing, padded_batch, second_derivative
from .blocks import with_current_blocks
from .call import Call
from .kernels import chunked, sdpa, sdpa_flash, xformers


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
    """Explain the choice of a kernel. For packed sequences that xformers does not take, it is the largest batch's."""
    plan = _xformers_plan(call)
    if not isinstance(plan, str):
        return Explanation(xformers.NAME, dict.fromkeys((sdpa.NAME, chunked.NAME), f"{xformers.NAME} comes first"))
    refusal = None if sdpa_flash.takes(call) else _sdpa_refusal(call)
    if refusal is None:
        return Explanation(sdpa.NAME, {xformers.NAME: plan, chunked.NAME: f"{sdpa.NAME} comes first"})
    return Explanation(chunked.NAME, {xformers.NAME: plan, sdpa.NAME: refusal})


def _sdpa_refusal(call: Call) -> str | None:
    if call.blocks is not None:
        call = max(packing.unpack(call, call.blocks), key=Call.scores)
    call = _without_idle_band(call)
    return _reason_for_plain_arithmetic(call) or sdpa.refusal(call)


def _attend(call: Call) -> torch.Tensor:
    plan = _xformers_plan(call)
    if not isinstance(plan, str):
        return second_derivative.attach(xformers.run(call, plan), call, _attend_with_torch)
    return _attend_with_torch(call)


def _xformers_plan(call: Call) -> xformers.Plan | str:
    if call.query.device.type == xformers.DEVICE_TYPE and capabilities.is_transforming():
        return "torch.func and exporters cannot see into its kernels"
    return xformers.plan(call)


def _attend_with_torch(call: Call) -> torch.Tensor:
    if call.blocks is not None and padded_batch.is_needed(call):
        return padded_batch.attend(call, _attend_to_batch)
    call = with_current_blocks(call)
    if sdpa_flash.takes(call):
        return second_derivative.attach(sdpa_flash.run(call), call, _attend_in_batches)
    return _attend_in_batches(call)


def _attend_in_batches(call: Call) -> torch.Tensor:
    if call.blocks is None:
        return _attend_to_batch(call)
    return packing.pack([_attend_to_batch(part) for part in packing.unpack(call, call.blocks)])


def _attend_to_batch(call: Call) -> torch.Tensor:
    call = _without_idle_band(call)
    if _reason_for_plain_arithmetic(call) is not None:
        return chunked.run_whole(call)
    output = sdpa.run(call) if sdpa.refusal(call) is None else chunked.run(call)
    if capabilities.is_compiling() or capabilities.is_transforming():
        return output
    return second_derivative.attach(output, call, chunked.run_whole)


def _reason_for_plain_arithmetic(call: Call) -> str | None:
    """Why the call must avoid fused and tiled kernels, which lack rules for forward mode, torch.func and old ONNX."""
    if not capabilities.is_transforming():
        return None
    if capabilities.is_in_forward_mode() or call.scores() <= sdpa.MATRIX_LIMIT or sdpa.refusal(call) is not None:
        return "torch.func and exporters need plain arithmetic"
    return None


def _without_idle_band(call: Call) -> Call:
    """Drop a band that hides nothing, as when a single new token sees its whole cache."""
    if call.band is not None and call.band.hides_nothing(call.query.shape[2], call.key.shape[2]):
        return Call(call.query, call.key, call.value, call.dropout, call.scale, call.bias)
    return call
