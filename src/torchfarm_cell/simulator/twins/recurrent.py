"""Twins of cuDNN's RNNs, and of the fused cells that CUDA uses without cuDNN."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from typing import Any, Sequence

import torch

from torchfarm_cell.simulator.twins import dispatcher
from torchfarm_cell.simulator.twins.dispatcher import Kernel
from torchfarm_cell.simulator.twins.randomness import Draw
from torchfarm_cell.simulator.twins.registry import twin_of

_MODES = ("rnn_relu", "rnn_tanh", "lstm", "gru")


def casting(real: Kernel) -> Kernel:
    """Autocast's own kernel for cuDNN's RNNs would ask cuDNN how it lays out the weights."""

    def cast(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(cast, value))
        return value.half() if isinstance(value, torch.Tensor) and value.dtype == torch.float32 else value

    def in_half_precision(*arguments: Any) -> Any:
        with torch.autocast("cuda", enabled=False):
            return dispatcher.operator("aten::_cudnn_rnn")(*map(cast, arguments))

    return in_half_precision


@twin_of("_cudnn_rnn_flatten_weight", alone=True)
def flatten_weight() -> Any:
    return torch.empty(0, device="cpu")


@twin_of("_cudnn_init_dropout_state", alone=True)
def dropout_state(dtype: Any, layout: Any, device: Any, pin_memory: Any) -> Any:
    return torch.zeros(1, dtype=torch.uint8, device="cpu")


def _check_likeness(arguments: dict[str, Any]) -> None:
    input = arguments["input"]
    others = [
        *(("parameter", each) for each in arguments["weight"]),
        ("hidden", arguments["hx"]),
        ("hidden", arguments["cx"]),
    ]
    for role, other in others:
        for trait, alike in (("device", "at the same device"), ("dtype", "the same dtype")):
            if other is not None and getattr(other, trait) != getattr(input, trait):
                found = f"{getattr(input, trait)} and {getattr(other, trait)}"
                raise RuntimeError(f"Input and {role} tensors are not {alike}, found {found}")


@twin_of("_cudnn_rnn", alone=True, check=_check_likeness)
def rnn(
    input: Any,
    weight: list[Any],
    weight_stride0: int,
    hx: Any,
    cx: Any,
    mode: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_sizes: Sequence[int],
    draw: Draw | int,
) -> Any:
    """Gives the output, the last states, a reserve that holds dropout's seed, and an unused buffer of weights.

    The backward passes that seed for the `draw`.
    """
    drops = train and dropout > 0
    seed = draw if isinstance(draw, int) else draw.seed() if drops else 0
    has_biases = weight_stride0 >= 4
    common = weight, has_biases, num_layers, dropout, train, bidirectional
    state = hx if cx is None else (hx, cx)
    layer = getattr(torch._VF, _MODES[mode])
    with torch.random.fork_rng(devices=[], enabled=drops):  # the CPU's RNNs take no generator
        if drops:
            torch.default_generator.manual_seed(seed)
        if batch_sizes:
            output, *last = layer(input, torch.tensor(batch_sizes, device="cpu"), state, *common)
        else:
            output, *last = layer(input, state, *common, batch_first)
    hy, cy = (*last, torch.empty(0, device="cpu"))[:2]
    return output, hy, cy, torch.tensor([seed], device="cpu"), torch.empty(0, device="cpu")


@twin_of("_cudnn_rnn_backward", alone=True)
def rnn_backward(
    input: Any,
    weight: list[Any],
    weight_stride0: int,
    hx: Any,
    cx: Any,
    grad_output: Any,
    grad_hy: Any,
    grad_cy: Any,
    mode: int,
    num_layers: int,
    batch_first: bool,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_sizes: Sequence[int],
    reserve: Any,
) -> Any:
    if not train:
        raise RuntimeError("cudnn RNN backward can only be called in training mode")

    def differentiate() -> Any:
        x, h, c, *weights = leaves = [
            None if each is None else each.clone().requires_grad_() for each in (input, hx, cx, *weight)
        ]
        settings = mode, num_layers, batch_first, dropout, train, bidirectional, batch_sizes
        outputs = rnn(x, weights, weight_stride0, h, c, *settings, int(reserve))
        pairs = [
            (each, grad)
            for each, grad in zip(outputs, (grad_output, grad_hy, grad_cy))
            if grad is not None and each.requires_grad
        ]
        total = sum((each * grad).sum() for each, grad in pairs)
        if pairs:
            total.backward()  # type: ignore[union-attr]
        dx, dh, dc, *dw = [
            leaf if leaf is None else torch.zeros_like(leaf) if leaf.grad is None else leaf.grad for leaf in leaves
        ]
        return dx, dh, dc, dw

    with ThreadPoolExecutor(1) as thread:  # in a kernel's own thread, autograd is switched off
        return thread.submit(differentiate).result()


def _with_biases(gates: Any, bias: Any) -> Any:
    return gates if bias is None else gates + bias


@twin_of("_thnn_fused_lstm_cell")
def lstm_cell(input_gates: Any, hidden_gates: Any, cx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    """Gives the two states, and the gates for the backward."""
    sums = _with_biases(input_gates, input_bias) + _with_biases(hidden_gates, hidden_bias)
    let_in, forget, candidate, let_out = sums.chunk(4, 1)
    let_in, forget, candidate, let_out = gates = let_in.sigmoid(), forget.sigmoid(), candidate.tanh(), let_out.sigmoid()
    cy = forget * cx + let_in * candidate
    return let_out * cy.tanh(), cy, torch.cat(gates, 1)


@twin_of("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(grad_hy: Any, grad_cy: Any, cx: Any, cy: Any, workspace: Any) -> Any:
    let_in, forget, candidate, let_out = workspace.chunk(4, 1)
    grad_hy, grad_cy = (0 if each is None else each for each in (grad_hy, grad_cy))
    grad_cell = grad_hy * let_out * (1 - cy.tanh() ** 2) + grad_cy
    gates = (
        grad_cell * candidate * let_in * (1 - let_in),
        grad_cell * cx * forget * (1 - forget),
        grad_cell * let_in * (1 - candidate**2),
        grad_hy * cy.tanh() * let_out * (1 - let_out),
    )
    grad_gates = torch.cat(gates, 1)
    return grad_gates, grad_cell * forget, grad_gates.sum(0)


@twin_of("_thnn_fused_gru_cell")
def gru_cell(input_gates: Any, hidden_gates: Any, hx: Any, input_bias: Any, hidden_bias: Any) -> Any:
    """Gives the state, and what the backward needs."""
    input_reset, input_keep, input_new = _with_biases(input_gates, input_bias).chunk(3, 1)
    hidden_reset, hidden_keep, hidden_new = _with_biases(hidden_gates, hidden_bias).chunk(3, 1)
    reset, keep = (input_reset + hidden_reset).sigmoid(), (input_keep + hidden_keep).sigmoid()
    new = (input_new + reset * hidden_new).tanh()
    return new + keep * (hx - new), torch.cat((reset, keep, new, hx, hidden_new), 1)


@twin_of("_thnn_fused_gru_cell_backward")
def gru_cell_backward(grad_hy: Any, workspace: Any) -> Any:
    reset, keep, new, hx, hidden_new = workspace.chunk(5, 1)
    grad_keep = grad_hy * (hx - new) * keep * (1 - keep)
    grad_new = grad_hy * (1 - keep) * (1 - new**2)
    grad_reset = grad_new * hidden_new * reset * (1 - reset)
    of_input = torch.cat((grad_reset, grad_keep, grad_new), 1)
    of_hidden = torch.cat((grad_reset, grad_keep, grad_new * reset), 1)
    return of_input, of_hidden, grad_hy * keep, of_input.sum(0), of_hidden.sum(0)
