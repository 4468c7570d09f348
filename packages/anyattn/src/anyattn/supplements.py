"""What `install()` adds to an xformers that imports: newer names, and operators for devices that its own lack."""

from __future__ import annotations

import functools
import importlib.util
import inspect
import sys
from types import ModuleType
from typing import Any, Callable

import torch

from . import masks, stand_ins
from .capabilities import is_compiling
from .changes import Changes
from .kernels.xformers_build import hazard

_OLD = "this release is older than the name"
_LOG_SUMS = ("memory_efficient_attention_forward_requires_grad", "memory_efficient_attention_backward")


def apply(ops: ModuleType, changes: Changes) -> None:
    """Add what is missing to `ops`, the real `xformers.ops`, and bar its hazardous operators."""
    for child, names in stand_ins.OPERATOR_MODULES.items():
        _complete_child(ops, child, names, changes)
    _complete(ops, stand_ins.OPERATORS, changes)
    fmha = sys.modules.get(f"{ops.__name__}.fmha")
    if fmha is None or "memory_efficient_attention" not in vars(ops):
        return
    for module in (ops, fmha):
        _complete(module, {name: stand_ins.OPS_NAMES[name] for name in _LOG_SUMS}, changes)
    _complete_masks(fmha, changes)
    _bar_hazardous_operators(fmha, changes)


def _complete(module: ModuleType, names: dict[str, Any], changes: Changes) -> None:
    """Add the missing names. Real classes stay, and reach our functions through their module."""
    for name, ours in names.items():
        real = vars(module).get(name)
        if real is None:
            changes.set_item(vars(module), name, ours)
        elif inspect.isfunction(real) and inspect.isfunction(ours) and not hasattr(real, "_anyattn_either"):
            either = real_where_it_runs(real, ours)
            changes.set_item(vars(module), name, either)
            home = vars(sys.modules.get(real.__module__, module))
            own_name = real.__name__
            if home.get(own_name) is real:  # where pickle looks for it
                changes.set_item(home, own_name, either)


def _complete_child(parent: ModuleType, child: str, names: dict[str, Any], changes: Changes) -> None:
    name = f"{parent.__name__}.{child}"
    if name in sys.modules:
        _complete(sys.modules[name], names, changes)
    elif importlib.util.find_spec(name) is None:
        module = stand_ins.new_module(name, names, _OLD)
        changes.set_item(sys.modules, name, module)
        changes.set_item(vars(parent), child, module)


@functools.lru_cache(maxsize=None)  # one wrapper under all of a function's names, or pickle would refuse it
def real_where_it_runs(real: Callable[..., Any], ours: Callable[..., Any]) -> Callable[..., Any]:
    """xformers' function on a GPU, and ours elsewhere or when it fails. It fails before it changes any tensor."""
    unusable: set[tuple[torch.device, torch.dtype]] = set()

    @functools.wraps(real)
    def either(*arguments: Any, **options: Any) -> Any:
        tensor = _first_tensor((*arguments, *options.values()))
        if tensor is None or not tensor.is_cuda or is_compiling() or (tensor.device, tensor.dtype) in unusable:
            return ours(*arguments, **options)
        try:
            return real(*arguments, **options)
        except Exception as failure:
            if "out of memory" in str(failure):
                raise
            refused_arguments = isinstance(failure, (AssertionError, NotImplementedError, TypeError, ValueError))
        result = ours(*arguments, **options)
        if not refused_arguments:  # a kernel that cannot be built or launched, which is slow to find out
            unusable.add((tensor.device, tensor.dtype))
        return result

    vars(either)["_anyattn_either"] = True
    return either


def _first_tensor(arguments: tuple[Any, ...]) -> torch.Tensor | None:
    for argument in arguments:
        item = argument[0] if isinstance(argument, (list, tuple)) and argument else argument
        if isinstance(item, torch.Tensor):
            return item
    return None


def _complete_masks(fmha: ModuleType, changes: Changes) -> None:
    home = sys.modules.get(f"{fmha.__name__}.attn_bias", fmha)  # 0.0.16 has no module for them
    theirs = {name: vars(home)[name] for name in stand_ins.MASKS if name in vars(home)}
    for name, their_class in theirs.items():
        _complete_mask_class(their_class, stand_ins.MASKS[name], changes)
    _complete_child(fmha, "attn_bias", {**stand_ins.MASKS, **theirs}, changes)
    _complete(fmha, {"BlockDiagonalMask": masks.BlockDiagonalMask}, changes)


def _complete_mask_class(their_class: type, our_class: type, changes: Changes) -> None:
    """Add missing methods to one of xformers' masks. Ours that make one mask from another work on both kinds."""
    for name in dir(our_class):
        is_portable = name.startswith("make_") or name in ("add_bias", "to")
        if is_portable and not hasattr(their_class, name) and our_class is not masks.AttentionBias:
            changes.set_attribute(their_class, name, getattr(our_class, name))
    if our_class is masks.LowerTriangularMask and not hasattr(their_class, "materialize"):
        changes.set_attribute(their_class, "materialize", masks.LowerTriangularMask().materialize)
    builder = vars(their_class).get("from_seqlens")
    if isinstance(builder, classmethod) and "device" not in inspect.signature(builder.__func__).parameters:
        changes.set_attribute(their_class, "from_seqlens", classmethod(_taking_device(builder.__func__)))


def _taking_device(from_seqlens: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(from_seqlens)
    def build(*arguments: Any, device: torch.device | str | None = None, **options: Any) -> Any:
        mask = from_seqlens(*arguments, **options)
        if device is not None:
            mask.q_seqinfo.to(device)  # in place, in these releases
            mask.k_seqinfo.to(device)
        return mask

    return build


def _bar_hazardous_operators(fmha: ModuleType, changes: Changes) -> None:
    """Have hazardous operators report themselves as unsupported, since xformers' dispatcher is still in use."""
    base = vars(fmha).get("AttentionOpBase")
    objections = vars(base).get("not_supported_reasons") if base else None
    if not isinstance(objections, classmethod):
        return

    def not_supported_reasons(operator: Any, inputs: Any) -> list[str]:
        reasons: list[str] = objections.__func__(operator, inputs)
        danger = hazard(operator, inputs.query.device)
        return reasons if danger is None else [*reasons, danger]

    changes.set_attribute(base, "not_supported_reasons", classmethod(not_supported_reasons))
