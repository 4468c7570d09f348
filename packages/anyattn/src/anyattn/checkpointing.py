"""Activation checkpointing that recomputes under the forward pass's autocast and random state."""

from __future__ import annotations

import contextlib
from typing import Any, Callable, Iterator, TypeVar

import torch
from torch.autograd.graph import saved_tensors_hooks

from . import autocast
from .capabilities import is_compiling

_Result = TypeVar("_Result")


def checkpoint(function: Callable[..., _Result], /, *args: Any, **kwargs: Any) -> _Result:
    """Call `function(*args, **kwargs)`, keep none of its activations, and call it again when backward needs them.

    Arguments and results may be of any type. Gradients reach every tensor that the function uses, parameters included.
    """
    if not torch.is_grad_enabled():
        return function(*args, **kwargs)
    if is_compiling():  # the compiler knows torch's checkpoint, and keeps both states by itself
        from torch.utils.checkpoint import checkpoint as torch_checkpoint  # slow to import on some releases

        result: _Result = torch_checkpoint(lambda: function(*args, **kwargs), use_reentrant=False)
        return result
    activations = _Activations(lambda: function(*args, **kwargs), list(_tensors_in((args, kwargs))))
    with saved_tensors_hooks(activations.forget, activations.recall):
        return function(*args, **kwargs)


class _Activations:
    """Saves a number in place of each tensor that autograd saves, and recomputes the tensors when they are needed."""

    def __init__(self, run: Callable[[], object], inputs: list[torch.Tensor]) -> None:
        self._run = run
        self._versions = [(tensor, tensor._version) for tensor in inputs if not tensor.is_inference()]
        self._autocast = {name: autocast.active_dtype(name) for name in autocast.DEVICE_TYPES}
        self._cpu_random = torch.get_rng_state()
        self._cuda_random = {index: torch.cuda.get_rng_state(index) for index in _cuda_devices(inputs)}
        self._forgotten: list[object] = []
        self._recomputed: dict[int, torch.Tensor] = {}

    def forget(self, tensor: torch.Tensor) -> int:
        self._forgotten.append(_outline(tensor))
        return len(self._forgotten) - 1

    def recall(self, number: int) -> torch.Tensor:
        if number not in self._recomputed:
            self._recompute()
        return self._recomputed.pop(number)

    def _recompute(self) -> None:
        if any(tensor._version != version for tensor, version in self._versions):
            raise RuntimeError("an argument of checkpoint was changed in place before backward; pass a clone of it")
        saved: list[tuple[torch.Tensor, int]] = []

        def keep(tensor: torch.Tensor) -> torch.Tensor:
            detached = tensor.detach()
            saved.append((detached, detached._version))
            return detached

        with self._forward_state(), saved_tensors_hooks(keep, lambda tensor: tensor):
            self._run()
        if [_outline(tensor) for tensor, _ in saved[: len(self._forgotten)]] != self._forgotten:
            raise RuntimeError("the function given to checkpoint did different work when it was called again")
        # Hooks switch off autograd's own check for this.
        if any(tensor._version != version for tensor, version in saved):
            raise RuntimeError("the function given to checkpoint changes in place a tensor that its gradient needs")
        self._recomputed = {number: tensor for number, (tensor, _) in enumerate(saved)}

    @contextlib.contextmanager
    def _forward_state(self) -> Iterator[None]:
        with contextlib.ExitStack() as stack:
            stack.enter_context(torch.enable_grad())
            for device_type, dtype in self._autocast.items():
                stack.enter_context(autocast.set_to(device_type, dtype))
            stack.callback(torch.set_rng_state, torch.get_rng_state())
            torch.set_rng_state(self._cpu_random)
            for index, state in self._cuda_random.items():
                stack.callback(torch.cuda.set_rng_state, torch.cuda.get_rng_state(index), index)
                torch.cuda.set_rng_state(state, index)
            yield


def _outline(tensor: torch.Tensor) -> object:
    return tensor.dtype, None if tensor.is_nested else tensor.shape


def _cuda_devices(inputs: list[torch.Tensor]) -> set[int]:
    if not torch.cuda.is_initialized():
        return set()
    return {torch.cuda.current_device(), *(tensor.get_device() for tensor in inputs if tensor.is_cuda)}


def _tensors_in(item: object) -> Iterator[torch.Tensor]:
    if isinstance(item, torch.Tensor):
        yield item
    elif isinstance(item, (list, tuple, dict)):
        for child in item.values() if isinstance(item, dict) else item:
            yield from _tensors_in(child)
