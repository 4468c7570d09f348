"""The FlashAttention kernel behind torch's SDPA, called directly for what that function cannot be told.

It takes packed sequences in one launch, and windows and bottom-right causal masks with no dense mask.
"""

from __future__ import annotations

import functools
import itertools
from typing import Any

import torch

from .. import capabilities
from ..band import Band
from ..call import Block, Call
from . import gpu_inputs

_HALF = (torch.float16, torch.bfloat16)
_LARGEST_SIZE = 192  # beyond it, backward depends on the GPU's shared memory
_TRIAL_TOKENS = 32


def _find_kernel() -> Any:
    """Find torch's FlashAttention kernel, if it takes a window. Those without one align causal masks differently."""
    kernel = getattr(torch.ops.aten, "_flash_attention_forward", None) if capabilities.torch_sdpa else None
    if kernel is None or torch.version.hip:
        return None
    parameters = {argument.name for argument in kernel.default._schema.arguments}
    return kernel.default if "window_size_left" in parameters else None


_kernel = _find_kernel()


def takes(call: Call) -> bool:
    """Whether this kernel can run a call for which SDPA would need a dense mask or several launches.

    The call's blocks must be current.
    """
    query = call.query
    if _kernel is None or not query.is_cuda or capabilities.is_compiling() or capabilities.is_transforming():
        return False
    size = query.shape[3]
    if query.dtype not in _HALF or size % 8 or size > _LARGEST_SIZE or size != call.value.shape[3]:
        return False
    if call.bias is not None or call.dropout == 1 or (call.scale is not None and call.scale <= 0):
        return False
    if call.is_empty() or gpu_inputs.grid_refusal(call) or not torch.backends.cuda.flash_sdp_enabled():
        return False
    if call.blocks is not None and capabilities.is_capturing(query.device):
        return False
    return _suits_pattern(call) and _launches(query.device, query.dtype, size, call.needs_gradient())


def run(call: Call) -> torch.Tensor:
    query, key, value = (gpu_inputs.aligned(tensor.transpose(1, 2)) for tensor in (call.query, call.key, call.value))
    causal, window = _pattern(call.band)
    if call.blocks is None:
        lengths: tuple[Any, ...] = None, None, query.shape[1], key.shape[1]
    else:
        lengths = _packed_lengths(tuple(call.blocks), query.device)
        query, key, value = query.squeeze(0), key.squeeze(0), value.squeeze(0)
    output = _kernel(query, key, value, *lengths, call.dropout, causal, False, scale=call.scale, **window)[0]
    return (output if call.blocks is None else output.unsqueeze(0)).transpose(1, 2)


def _suits_pattern(call: Call) -> bool:
    band = call.band
    if call.blocks is None:
        lengths = {(call.query.shape[2], call.key.shape[2])}
    else:
        lengths = {(block.queries, block.keys) for block in call.blocks}
    if len(lengths) == 1:  # one batch, for which SDPA itself needs a mask only with some bands
        ((queries, keys),) = lengths
        if band is None or band.is_causal(queries, keys) or band.hides_nothing(queries, keys):
            return False
    if call.blocks is not None and not _fill_the_keys(call.blocks, call):
        return False
    if call.needs_gradient() and all(queries == 1 for queries, _ in lengths):  # it then takes a path for decoding
        return False
    return all(_is_bottom_right(band, queries, keys) and queries > 0 and keys > 0 for queries, keys in lengths)


def _fill_the_keys(blocks: list[Block], call: Call) -> bool:
    starts = [0, *itertools.accumulate(block.keys for block in blocks)]
    in_order = [block.first_key for block in blocks] == starts[:-1] and not hasattr(call.mask_object, "block_tables")
    return in_order and starts[-1] == call.key.shape[2]


def _is_bottom_right(band: Band | None, queries: int, keys: int) -> bool:
    """Whether the kernel gets this band right. With more queries than keys, it takes a wide window for none."""
    return band is None or queries == keys or (band.from_end and queries < keys)


def _pattern(band: Band | None) -> tuple[bool, dict[str, int]]:
    """Whether a band is causal, and the kernel's options for its window."""
    if band is None:
        return False, {}
    if band.behind is None and band.ahead == 0:
        return True, {}
    left = -1 if band.behind is None else band.behind
    return False, {"window_size_left": left, "window_size_right": band.ahead}


# A model passes the same lengths to every layer.
@functools.lru_cache(maxsize=16)
def _packed_lengths(blocks: tuple[Block, ...], device: torch.device) -> tuple[torch.Tensor, torch.Tensor, int, int]:
    queries, _, keys = zip(*blocks)
    with torch.inference_mode(False):  # a later call may save them for backward
        query_starts, key_starts = (
            torch.tensor([0, *itertools.accumulate(lengths)], dtype=torch.int32, device=device)
            for lengths in (queries, keys)
        )
    return query_starts, key_starts, max(queries), max(keys)


@capabilities.probe
def _launches(device: torch.device, dtype: torch.dtype, size: int, backward: bool) -> bool:
    def launch() -> None:
        tokens = torch.zeros(1, 1, 2 * _TRIAL_TOKENS, size, device=device, dtype=dtype, requires_grad=backward)
        blocks = [Block(_TRIAL_TOKENS, first_key, _TRIAL_TOKENS) for first_key in (0, _TRIAL_TOKENS)]
        output = run(Call(tokens, tokens, tokens, band=Band(behind=8), blocks=blocks))
        if backward:
            capabilities.backward_on_this_thread(output)

    return torch.cuda.get_device_capability(device) >= (8, 0) and capabilities.launch_failure(launch, device) is None
