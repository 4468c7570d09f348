import weakref

import pytest
import torch
from torch import nn

import anyattn


def layer():
    return nn.Sequential(nn.Linear(8, 8), nn.Dropout(0.5), nn.LayerNorm(8), nn.Linear(8, 8))


@pytest.mark.parametrize("forward_autocast", [False, True])
@pytest.mark.parametrize("backward_autocast", [False, True])
def test_gradients_and_random_state_match_a_plain_call(forward_autocast, backward_autocast):
    module, tokens = layer(), torch.randn(4, 8)

    def train(call):
        torch.manual_seed(1)
        with torch.autocast("cpu", enabled=forward_autocast):
            loss = call(lambda x: call(module, module(x)), tokens).float().square().sum()
        torch.rand(3)
        with torch.autocast("cpu", enabled=backward_autocast):
            return torch.autograd.grad(loss, list(module.parameters())), torch.rand(3)

    torch.testing.assert_close(train(anyattn.checkpoint), train(lambda function, x: function(x)), atol=0, rtol=0)


def test_activations_are_freed_and_recomputed_once():
    activations = []

    def function(tokens):
        hidden = tokens * 2
        activations.append(weakref.ref(hidden))
        return hidden.sin().cos()

    output = anyattn.checkpoint(function, torch.randn(3, requires_grad=True))
    assert activations[0]() is None
    output.sum().backward()
    assert len(activations) == 2


def test_any_arguments_and_results_and_second_derivatives():
    def nested(pair, *, function):
        return {"product": function(pair[0]) * pair[1], "label": "kept"}

    def run(first, second):
        return anyattn.checkpoint(nested, (first, second), function=torch.sin)["product"]

    tensors = [torch.randn(3, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(run, tensors) and torch.autograd.gradgradcheck(run, tensors)


def test_what_would_give_wrong_gradients_is_an_error():
    tokens = torch.randn(4, requires_grad=True) * 1
    lengths = iter([2, 3])
    with pytest.raises(RuntimeError, match="different work"):
        anyattn.checkpoint(lambda x: x[: next(lengths)].sin(), tokens).sum().backward()
    with pytest.raises(RuntimeError, match="changes in place"):
        anyattn.checkpoint(lambda x: x.exp().add_(1), tokens).sum().backward()
    output = anyattn.checkpoint(torch.sin, tokens)
    tokens.add_(1)
    with pytest.raises(RuntimeError, match="changed in place"):
        output.sum().backward()
