"""Small models with random weights, and a check of what they compute."""

from __future__ import annotations

import copy
from typing import Any, Callable

import torch

from suitekit.comparison import assert_close
from suitekit.devices import best_device
from torchfarm_cell import checks_shapes_only


def usual_dtype() -> torch.dtype:
    """The dtype that people run a model in: float16 on a GPU, and float32 on a CPU."""
    return torch.float16 if torch.cuda.is_available() else torch.float32


def tiny_llama() -> Any:
    from transformers import AutoModelForCausalLM, LlamaConfig

    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2}
    return AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=96, pad_token_id=0, **sizes))


def assert_trains(model: torch.nn.Module, output_of: Callable[[Any, str], torch.Tensor]) -> None:
    """Moves a model to the best device, and compares its output and gradients there with float64 on the CPU.

    `output_of` calls a model with inputs on the device that it is given.
    """
    exact = copy.deepcopy(model).double()
    expected = output_of(exact, "cpu")
    expected.square().sum().backward()
    output = output_of(model.to(best_device(), usual_dtype()), best_device())
    output.float().square().sum().backward()
    assert_close(output, expected, usual_dtype())
    assert_close(_gradients(model), _gradients(exact))


def _gradients(model: torch.nn.Module) -> torch.Tensor:
    return torch.cat([parameter.grad.flatten() for parameter in model.parameters() if parameter.requires_grad])


def assert_near(actual: torch.Tensor, expected: torch.Tensor, share: float) -> None:
    """For a quantized layer: its error may be this share of the unquantized output, by their norms."""
    assert actual.shape == expected.shape, f"the shape is {tuple(actual.shape)}, not {tuple(expected.shape)}"
    if not checks_shapes_only():
        error = ((actual.to(expected) - expected).norm() / expected.norm()).item()
        assert error <= share, f"the result differs from the unquantized one by {error:.0%} (allowed: {share:.0%})"
