"""flash_attn's linear and feed-forward layers, unfused. Their parameters have its names, so checkpoints load."""

from __future__ import annotations

from typing import Any, Callable

import torch
from torch.nn import functional

from . import arguments

_Activation = Callable[[torch.Tensor], torch.Tensor]


def swiglu(x: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    return functional.silu(x) * y


def fused_dense_func(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None = None,
    return_residual: bool = False,
    process_group: object = None,
    sequence_parallel: bool = True,
) -> Any:
    """A linear map. With `return_residual`, `x` is returned after it, here and in the layers below."""
    arguments.refuse(process_group=process_group)
    output = functional.linear(x, weight, bias)
    return (output, x) if return_residual else output


class FusedDense(torch.nn.Linear):
    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        return_residual: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(in_features, out_features, bias, device, dtype)
        self.return_residual = return_residual

    def forward(self, x: torch.Tensor, process_group: object = None) -> Any:
        return fused_dense_func(x, self.weight, self.bias, self.return_residual, process_group)


class _FeedForward(torch.nn.Module):
    """Two linear maps around `_activate`, which takes `_BRANCHES` times the hidden features."""

    _BRANCHES = 1

    def __init__(
        self,
        in_features: int,
        hidden_features: int | None = None,
        out_features: int | None = None,
        activation: Any = functional.gelu,
        bias1: bool = True,
        bias2: bool = True,
        return_residual: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        hidden = hidden_features or 4 * in_features
        self.activation, self.return_residual = activation, return_residual
        self.fc1 = torch.nn.Linear(in_features, self._BRANCHES * hidden, bias1, device, dtype)
        self.fc2 = torch.nn.Linear(hidden, out_features or in_features, bias2, device, dtype)

    def forward(self, x: torch.Tensor, process_group: object = None) -> Any:
        arguments.refuse(process_group=process_group)
        output = self.fc2(self._activate(self.fc1(x)))
        return (output, x) if self.return_residual else output

    def _activate(self, hidden: torch.Tensor) -> torch.Tensor:
        return self.activation(hidden)


class Mlp(_FeedForward):
    """A feed-forward layer whose activation is a function. Models tell the three kinds apart with `isinstance`."""


class GatedMlp(_FeedForward):
    """A feed-forward layer in which the second half of the hidden features, activated, gates the first."""

    _BRANCHES = 2

    def __init__(
        self,
        in_features: int,
        hidden_features: int | None = None,
        out_features: int | None = None,
        activation: _Activation = torch.sigmoid,
        bias1: bool = True,
        bias2: bool = True,
        multiple_of: int = 128,
        return_residual: bool = False,
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        hidden = hidden_features or 8 * in_features // 3
        hidden += -hidden % multiple_of
        super().__init__(in_features, hidden, out_features, activation, bias1, bias2, return_residual, device, dtype)

    def _activate(self, hidden: torch.Tensor) -> torch.Tensor:
        values, gates = hidden.chunk(2, dim=-1)
        return values * self.activation(gates)


_ACTIVATIONS: dict[str, _Activation] = {
    "gelu_approx": lambda hidden: functional.gelu(hidden, approximate="tanh"),
    "relu": torch.relu,
    "sqrelu": lambda hidden: hidden.relu().square(),
}


class FusedMLP(_FeedForward):
    """A feed-forward layer with a named activation. `checkpoint_lvl` and `heuristic` do not change the result."""

    def __init__(
        self,
        in_features: int,
        hidden_features: int | None = None,
        out_features: int | None = None,
        bias1: bool = True,
        bias2: bool = True,
        activation: str = "gelu_approx",
        return_residual: bool = False,
        checkpoint_lvl: int = 0,
        heuristic: int | str = "auto",
        device: Any = None,
        dtype: Any = None,
    ) -> None:
        if activation not in _ACTIVATIONS:
            raise ValueError(f"activation must be one of {', '.join(_ACTIVATIONS)}, but is {activation!r}")
        sizes = in_features, hidden_features, out_features
        super().__init__(*sizes, activation, bias1, bias2, return_residual, device, dtype)

    def _activate(self, hidden: torch.Tensor) -> torch.Tensor:
        return _ACTIVATIONS[self.activation](hidden)
