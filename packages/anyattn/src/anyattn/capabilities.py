"""What this torch can do, found by asking or trying it once. No version number decides anything."""

from __future__ import annotations

import contextlib
import functools
import math
import threading
from typing import Any, Callable, TypeVar

import torch
from torch.autograd import forward_ad

_Result = TypeVar("_Result")
_MATH_BACKEND = 0

# Bound now, because a program may later point torch's name at anyattn's own function.
torch_sdpa: Any = getattr(torch.nn.functional, "scaled_dot_product_attention", None)

is_compiling: Callable[[], bool] = (
    getattr(getattr(torch, "compiler", None), "is_compiling", None)
    or getattr(torch._utils, "is_compiling", None)
    or (lambda: False)
)
_functorch_is_active: Callable[[], bool] = getattr(torch._C, "_are_functorch_transforms_active", lambda: False)
_is_tracing: Callable[[], bool] = torch._C._is_tracing


def is_in_forward_mode() -> bool:
    return forward_ad._current_level >= 0


def is_transforming() -> bool:
    """Whether torch.func, forward-mode differentiation or the tracing ONNX exporter is following the call."""
    if is_compiling():
        return False
    return _functorch_is_active() or is_in_forward_mode() or (_is_tracing() and torch.onnx.is_in_onnx_export())


def is_capturing(device: torch.device) -> bool:
    """Whether the work is being recorded into a CUDA graph."""
    return device.type == "cuda" and torch.cuda.is_current_stream_capturing()


def _sdpa_takes(parameter: str) -> bool:
    if torch_sdpa is None:
        return False
    schema = torch.ops.aten.scaled_dot_product_attention.default._schema
    return any(argument.name == parameter for argument in schema.arguments)


SDPA_TAKES_SCALE = _sdpa_takes("scale")
SDPA_TAKES_GROUPS = _sdpa_takes("enable_gqa")


def probe(function: Callable[..., _Result]) -> Callable[..., _Result]:
    """Run `function` once for each set of arguments, on a thread of its own.

    Autocast, grad mode, tracers and checkpoint hooks all belong to a thread, so a new one neither sees nor disturbs
    the caller's. An exception reaches the caller and is not remembered.
    """

    @functools.lru_cache(maxsize=None)
    @functools.wraps(function)
    def isolated(*arguments: Any) -> _Result:
        results: list[_Result] = []
        errors: list[BaseException] = []

        def run() -> None:
            try:
                results.append(function(*arguments))
            except BaseException as error:
                errors.append(error)

        thread = threading.Thread(target=run, name="anyattn-probe")
        thread.start()
        thread.join()
        if errors:
            raise errors[0]
        return results[0]

    return isolated


def launch_failure(launch: Callable[[], None], device: torch.device) -> str | None:
    """What goes wrong when `launch` starts its kernels. Their results are never read, so nothing waits for the GPU."""
    try:
        with torch.cuda.device(device) if device.type == "cuda" else contextlib.nullcontext():
            launch()
            torch.ones(1, device=device)  # a launch that nobody checked fails the next one
    except RuntimeError as failure:
        if "out of memory" in str(failure):
            raise
        first_line = str(failure).strip().partition("\n")[0]
        return f"a trial run failed: {first_line}"
    return None


def backward_on_this_thread(output: torch.Tensor) -> None:
    """Run backward on this thread: under checkpointing, the GPU's autograd thread may be waiting for the probe."""
    with torch.autograd.set_multithreading_enabled(False):
        output.backward(torch.zeros_like(output))


def sdpa_would_fuse(*arguments: Any, **options: Any) -> bool:
    """Whether torch has a kernel for these SDPA arguments that never holds all the scores."""
    try:
        return bool(torch._fused_sdp_choice(*arguments, **options) != _MATH_BACKEND)
    except (AttributeError, NotImplementedError):  # it cannot say, for this release or device
        return False


@probe
def cpu_sdpa_fuses(dtype: torch.dtype, masked: bool, grouped: bool) -> bool:
    if grouped and not SDPA_TAKES_GROUPS:
        return False
    query = torch.zeros(1, 4, 8, 8, dtype=dtype, device="cpu")
    key = query[:, :2] if grouped else query
    mask = query[:1, :1] if masked else None
    return sdpa_would_fuse(query, key, key, mask, **({"enable_gqa": True} if grouped else {}))


@probe
def cpu_sdpa_keeps_scores_wide(dtype: torch.dtype) -> bool:
    """Whether the fused half-precision kernel tells apart two scores that `dtype` itself cannot hold."""
    query = torch.zeros(1, 1, 2, 8, dtype=dtype, device="cpu")
    key, value = query.clone(), query.clone()
    query[..., 0], query[..., 1] = 256.0, 1.0
    key[..., 0], key[..., 1, 1] = 512.0, 64.0
    value[..., 1, :] = 1.0
    return bool((torch_sdpa(query, key, value).float() > 0.99).all())


@probe
def cpu_sdpa_handles_infinite_masks() -> bool:
    """Whether a row that is masked wholly, or for the kernel's whole first block of keys, comes out right."""
    keys = 520
    query = torch.ones(1, 1, 2, 8, dtype=torch.float32, device="cpu", requires_grad=True)
    key = query.new_ones(1, 1, keys, 8)
    mask = query.new_full((2, keys), -math.inf)
    mask[1, -1] = 0.0
    for value in (key, key[..., :4]):  # another value size takes the unfused kernel
        output = torch_sdpa(query, key, value, mask)
        (gradient,) = torch.autograd.grad(output.sum(), query)
        if output[0, 0, :, 0].tolist() != [0.0, 1.0] or not gradient.isfinite().all():
            return False
    return True
