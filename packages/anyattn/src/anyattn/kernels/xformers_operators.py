"""Choosing xformers' forward and backward operators. Its own dispatcher is never asked: it picks some that exit()."""

from __future__ import annotations

from typing import Any, Iterator, NamedTuple

import torch

from ..capabilities import launch_failure, probe
from .xformers_build import hazard

# Fastest first. Each is a module of `xformers.ops.fmha` with a FwOp and a BwOp that understand each other.
_FAMILIES = ("ck",) if torch.version.hip else ("flash3", "flash", "cutlass")
_TRIAL_TOKENS = 32


class Operators(NamedTuple):
    """What xformers takes as `op`. `backward` is None when no gradient is due."""

    forward: Any
    backward: Any


def choose(fmha: Any, inputs: Any, needs_gradient: bool, wanted: Any = None) -> Operators | str:
    """The first operators that are safe on this GPU, accept the inputs and launch; or why there are none."""
    refusals = []
    for operators in _candidates(fmha, inputs, needs_gradient, wanted):
        refusal = _refusal(fmha, operators, inputs)
        if refusal is None:
            return operators
        refusals.append(refusal)
    return "No operator found: " + "; ".join(refusals)


def _candidates(fmha: Any, inputs: Any, needs_gradient: bool, wanted: Any) -> Iterator[Operators]:
    families = [getattr(fmha, name) for name in _FAMILIES if hasattr(fmha, name) and not _switched_off(fmha, name)]
    if isinstance(wanted, (tuple, list)) and len(wanted) == 2:
        yield from _wanted_operators(fmha, families, inputs, needs_gradient, wanted)
    for family in families:
        yield Operators(family.FwOp, family.BwOp if needs_gradient else None)


def _wanted_operators(
    fmha: Any, families: list[Any], inputs: Any, needs_gradient: bool, wanted: Any
) -> Iterator[Operators]:
    """Yield the operators that fit the caller's pair, `wanted`, in which None stands for any."""
    forwards = [family.FwOp for family in families] if wanted[0] is None else [_class_of(wanted[0])]
    backwards = [family.BwOp for family in families] if wanted[1] is None else [_class_of(wanted[1])]
    for forward in forwards:
        if not _is_theirs(fmha, forward):
            continue
        if not needs_gradient:
            yield Operators(forward, None)
            continue
        for backward in backwards:
            if _is_theirs(fmha, backward) and _work_together(forward, backward, inputs):
                yield Operators(forward, backward)


def _switched_off(fmha: Any, family: str) -> bool:
    return family == "flash3" and not getattr(fmha, "_get_use_fa3", lambda: True)()


def _class_of(operator: Any) -> type:
    """The class of an operator, since programs pass `FwOp()` as well as `FwOp`."""
    return operator if isinstance(operator, type) else type(operator)


def _is_theirs(fmha: Any, operator: type) -> bool:
    return issubclass(operator, fmha.AttentionOpBase)


def _work_together(forward: Any, backward: Any, inputs: Any) -> bool:
    """Whether two operators can be paired. Families differ in dropout, and in what they keep for packed sequences."""
    if forward.__module__ == backward.__module__:
        return True
    return inputs.p == 0 and not hasattr(inputs.attn_bias, "q_seqinfo")


def _refusal(fmha: Any, operators: Operators, inputs: Any) -> str | None:
    query = inputs.query
    for operator in filter(None, operators):
        if query.dtype not in operator.SUPPORTED_DTYPES:  # asking it about float64 raises KeyError
            return f"{operator.NAME} does not take {query.dtype}"
        reason = hazard(operator, query.device) or ", ".join(operator.not_supported_reasons(inputs))
        if reason:
            return f"{operator.NAME}: {reason}"
    failure = trial_failure(fmha.Inputs, operators, query.device, query.dtype, query.shape[-1], inputs.value.shape[-1])
    return None if failure is None else f"{operators.forward.NAME}: {failure}"


@probe
def trial_failure(
    make_inputs: Any, operators: Operators, device: torch.device, dtype: torch.dtype, size: int, value_size: int
) -> str | None:
    """Launch the operators once and return any failure. xformers' checks pass some that this GPU cannot run."""

    def launch() -> None:
        query = torch.zeros(1, _TRIAL_TOKENS, 1, size, device=device, dtype=dtype)
        value = query.new_zeros(1, _TRIAL_TOKENS, 1, value_size)
        inputs = make_inputs(query=query, key=query.clone(), value=value)
        if any(operator.not_supported_reasons(inputs) for operator in filter(None, operators)):
            return  # a caller's special operator, such as one for decoding only
        output, context = operators.forward.apply(inputs, needs_gradient=operators.backward is not None)
        if operators.backward is not None:
            operators.backward.apply(context, inputs, torch.zeros_like(output))

    return launch_failure(launch, device)
