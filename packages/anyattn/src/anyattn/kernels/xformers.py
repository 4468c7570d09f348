"""xformers' own kernels, where it imports, accepts the inputs and proves right on this GPU."""

from __future__ import annotations

import functools
import inspect
import weakref
from typing import Any

import torch

from .. import masks, xformers_import
from ..band import CAUSAL
from ..call import Call, repeat_heads
from ..capabilities import is_compiling, probe
from ..dense_masks import additive, align, open_empty_rows, unexpand
from ..mask_reading import has_own_offsets

NAME = "xformers"

DEVICE_TYPE = "cuda"

# A model passes one mask to every layer, and building xformers' twin of it copies lengths to the GPU.
_twins: weakref.WeakKeyDictionary[Any, dict[torch.device, Any]] = weakref.WeakKeyDictionary()


def refusal(call: Call) -> str | None:
    device = call.query.device
    if device.type != DEVICE_TYPE:
        return f"it has no kernels for {device.type} tensors"
    if is_compiling():
        return "torch.compile traces torch's own kernels"
    fmha, import_failure = xformers_import.attention_module()
    if fmha is None:
        return import_failure
    return (
        _known_gap(call)
        or _mask_refusal(fmha, call)
        or _dispatcher_refusal(fmha, call)
        or _trial_failure(device, call.query.dtype, call.needs_gradient())
    )


def run(call: Call) -> torch.Tensor:
    fmha, _ = xformers_import.attention_module()
    bias = empty_rows = None
    if call.bias is not None:
        bias, empty_rows = open_empty_rows(additive(unexpand(call.bias), call.query.dtype))
    inputs = _inputs(fmha, call, bias)
    # This is what xformers' public function calls. `install()` replaces that one, so calling it would loop.
    output: torch.Tensor = fmha._memory_efficient_attention(inputs, op=_usable_op(fmha, call, inputs)).transpose(1, 2)
    return output if empty_rows is None else output.masked_fill(empty_rows, 0.0)


def _known_gap(call: Call) -> str | None:
    """Inputs that xformers may accept and then answer differently from the other kernels."""
    if call.is_empty():
        return "an input is empty"
    if call.dropout == 1 or (call.scale is not None and call.scale <= 0):
        return "its kernels need a positive scale and a dropout probability below 1"
    if call.bias is not None and call.band is not None:
        return "a causal mask with a tensor bias can leave a query with no key"
    if call.bias is not None and call.needs_gradient() and not any(tensor.requires_grad for tensor in call[:3]):
        return "it computes no gradient when only the bias needs one"
    whole = [(call.query.shape[2], call.key.shape[2])]
    lengths = whole if call.blocks is None else {(block.queries, block.keys) for block in call.blocks}
    if any(0 in pair or (call.band is not None and call.band.has_empty_rows(*pair)) for pair in lengths):
        return "the mask leaves a query with no key"
    return None


def _mask_refusal(fmha: Any, call: Call) -> str | None:
    name = type(call.mask_object).__name__
    if call.band is None and call.blocks is None:
        return None
    if call.mask_object is None:
        return None if call.band == CAUSAL else "it is not given torch's bottom-right mask"
    their_class = getattr(_mask_classes(fmha), name, None)
    if their_class is None:
        return f"this release has no {name}"
    return f"this release's {name} has another pattern" if has_own_offsets(their_class) else None


def _dispatcher_refusal(fmha: Any, call: Call) -> str | None:
    bias = None
    if call.bias is not None:  # only its dtype, strides and need of a gradient matter here
        bias = call.query.new_empty(call.key.shape[2]).requires_grad_(call.bias.requires_grad).view(1, 1, 1, -1)
    inputs = _inputs(fmha, call, bias)
    needs_gradient = call.needs_gradient()
    try:
        forward = fmha._dispatch_fw(inputs, *[needs_gradient][: _extra_parameters(fmha._dispatch_fw)])
        if needs_gradient:
            packed = getattr(forward, "VARLEN_LSE_PACKED", None)
            fmha._dispatch_bw(inputs, *[packed][: _extra_parameters(fmha._dispatch_bw)])
    except NotImplementedError as error:
        return str(error)
    return None


@functools.lru_cache(maxsize=None)
def _extra_parameters(dispatcher: Any) -> int:
    """Both of xformers' dispatchers gained a second parameter along the way."""
    return len(inspect.signature(dispatcher).parameters) - 1


@probe
def _trial_failure(device: torch.device, dtype: torch.dtype, backward: bool) -> str | None:
    """A build for another GPU passes xformers' own checks and fails only when it is launched."""
    tokens = torch.arange(32 * 64, device=device, dtype=torch.float32).sin().view(1, 1, 32, 64).to(dtype)
    exact = tokens.float()
    expected = (exact @ exact.transpose(2, 3) / 8).softmax(dim=3) @ exact
    tokens.requires_grad_(backward)
    try:
        output = run(Call(tokens, tokens, tokens))
        if backward:
            output.sum().backward()
        error = (output.detach().float() - expected).abs().max().item()
    except RuntimeError as failure:
        if "out of memory" in str(failure):
            raise
        return f"a trial run failed: {failure}"
    return None if error < 0.05 else f"a trial run was off by {error:.2g}"


def _inputs(fmha: Any, call: Call, bias: torch.Tensor | None) -> Any:
    batch, heads, queries, _ = call.query.shape
    keys = call.key.shape[2]
    query, key, value = (repeat_heads(tensor, heads).transpose(1, 2) for tensor in call[:3])
    if not call.needs_gradient():  # xformers looks at requires_grad, even under no_grad
        query, key, value = query.detach(), key.detach(), value.detach()
    attn_bias = None
    if bias is not None:
        attn_bias = align(bias.expand(-1, -1, -1, keys)).expand(batch, heads, queries, keys)
    elif call.band is not None or call.blocks is not None:
        attn_bias = _mask(fmha, call.mask_object, query.device)
    return fmha.Inputs(query=query, key=key, value=value, attn_bias=attn_bias, p=call.dropout, scale=call.scale)


def _mask_classes(fmha: Any) -> Any:
    return getattr(fmha, "attn_bias", fmha)  # 0.0.16 has no module for them


def _mask(fmha: Any, mask: Any, device: torch.device) -> Any:
    if mask is None:
        return _mask_classes(fmha).LowerTriangularMask()
    if not isinstance(mask, masks.AttentionBias):
        return mask
    by_device = _twins.setdefault(mask, {})
    if device not in by_device:
        by_device[device] = _twin(_mask_classes(fmha), mask, device)
    return by_device[device]


def _twin(their_masks: Any, mask: Any, device: torch.device) -> Any:
    """xformers' mask of the same name and pattern."""
    their_class = getattr(their_masks, type(mask).__name__)
    window = {
        name: getattr(mask, name) for name in ("_window_size", "window_left", "window_right") if hasattr(mask, name)
    }
    if isinstance(mask, masks.BlockDiagonalPaddedKeysMask):
        build = their_class.from_seqlens
        lengths = {"kv_padding": mask.k_seqinfo.padding}
    elif isinstance(mask, masks.BlockDiagonalMask):
        build = their_masks.BlockDiagonalMask.from_seqlens
        lengths = {}
    else:
        return their_class(**window)
    placement = {"device": device} if "device" in inspect.signature(build).parameters else {}
    blocks = build(q_seqlen=mask.q_seqinfo.seqlen_py, kv_seqlen=mask.k_seqinfo.seqlen_py, **lengths, **placement)
    if type(blocks) is their_class:
        return blocks
    return their_class(q_seqinfo=blocks.q_seqinfo, k_seqinfo=blocks.k_seqinfo, **window)


def _usable_op(fmha: Any, call: Call, inputs: Any) -> Any:
    """The caller's operators if they are xformers' own and accept the inputs; None leaves the choice to xformers."""
    if not isinstance(call.op, (tuple, list)):
        return None
    needed = [op for op in call.op[: 2 if call.needs_gradient() else 1] if op is not None]
    usable = all(fmha.AttentionOpBase in getattr(op, "__mro__", ()) and op.supports(inputs) for op in needed)
    return call.op if usable else None
