"""torchaudio's `lfilter`. Before 2.9 it launches its kernel from inside autograd, where no twin can follow it."""

from __future__ import annotations

from typing import Any

import torch

from torchfarm_cell.simulator.twins import cover, dispatcher

_NAME = "torchaudio::_lfilter"


def install() -> None:
    if _NAME in torch._C._dispatch_get_registrations_for_dispatch_key():
        for key in ("AutogradCUDA", "CUDA"):
            dispatcher.library_of("torchaudio").impl("_lfilter", _filtered_on_the_cpu, key)


def _filtered_on_the_cpu(*tensors: Any) -> Any:
    lfilter = dispatcher.operator(_NAME)
    cover.begin(cover.BY_A_TWIN)
    try:
        lfilter.decompose(*(each.detach() for each in tensors))  # for its refusals
    finally:
        cover.end()
    return lfilter(*(each.cpu() for each in tensors)).cuda()
