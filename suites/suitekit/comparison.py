"""Compares results with float64."""

from __future__ import annotations

import pytest
import torch

from suitekit import reference
from torchfarm_cell import checks_shapes_only

shapes_suffice = pytest.mark.shapes_suffice
"""After a kernel that a simulated GPU has no values for, comparisons stop at shapes, and the result says so."""

# As a share of the largest expected value: a few roundings in that dtype, and far below a wrong answer.
_TOLERANCE = {torch.float64: 1e-9, torch.float32: 5e-4, torch.float16: 1e-2, torch.bfloat16: 4e-2}


def assert_close(actual: torch.Tensor, expected: torch.Tensor, precision: torch.dtype | None = None) -> None:
    """`precision` is the narrowest dtype on the way to `actual`, where that is not its own."""
    assert actual.shape == expected.shape, f"the shape is {tuple(actual.shape)}, not {tuple(expected.shape)}"
    if checks_shapes_only():
        assert actual.is_floating_point(), f"the dtype is {actual.dtype}"
        return
    allowed = _TOLERANCE[precision or actual.dtype] * expected.abs().max().item()
    error = (actual.to(expected) - expected).abs().max().item()
    assert error <= allowed, f"the result differs from the float64 reference by {error:.3g} (allowed: {allowed:.2g})"


def assert_attention(
    output: torch.Tensor,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    bias: torch.Tensor | None = None,
    scale: float | None = None,
) -> None:
    """For xformers' layout, (batch, tokens, heads, size). Gradients are checked too if the query takes them."""
    inputs = (query, key, value)
    exact = [tensor.detach().double().requires_grad_(tensor.requires_grad) for tensor in inputs]
    expected = reference.attention(*(tensor.transpose(1, 2) for tensor in exact), bias, scale).transpose(1, 2)
    assert output.dtype == query.dtype, f"the dtype is {output.dtype}, not {query.dtype}"
    assert_close(output, expected)
    if query.requires_grad:
        # A scalar loss, because passing grad_outputs makes torch import sympy.
        weights = torch.randn_like(output)
        gradients = torch.autograd.grad((output * weights).sum(), inputs)
        for gradient, exact_gradient in zip(gradients, torch.autograd.grad((expected * weights).sum(), exact)):
            assert_close(gradient, exact_gradient)
