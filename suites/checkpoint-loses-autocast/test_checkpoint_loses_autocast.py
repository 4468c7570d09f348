import copy

import torch
from torch import nn

import anyattn
from suitekit import assert_close, best_device, half_precision
from torchfarm_cell import stand_in

PRELOAD = ("anyattn",)


def test_repro():
    stem, block, tokens = float32_model()
    with torch.autocast(best_device(), dtype=half_precision()):
        output = HomeMadeCheckpoint.apply(block, stem(tokens))
    output.float().square().sum().backward()


def test_fix():
    stem, block, tokens = float32_model()
    model = nn.Sequential(stem, block)
    exact = copy.deepcopy(model).double()
    with torch.autocast(best_device(), dtype=half_precision()):
        output = anyattn.checkpoint(block, stem(tokens))
    output.float().square().sum().backward()

    expected = exact(tokens.double())
    expected.square().sum().backward()
    assert_close(output, expected)
    for parameter, exact_parameter in zip(model.parameters(), exact.parameters()):
        assert_close(parameter.grad, exact_parameter.grad, precision=output.dtype)


class HomeMadeCheckpoint(torch.autograd.Function):
    @staticmethod
    def forward(ctx, block, hidden):
        ctx.block = block
        ctx.save_for_backward(hidden)
        return block(hidden)

    @staticmethod
    def backward(ctx, gradient):
        hidden = ctx.saved_tensors[0].detach().requires_grad_()
        with torch.enable_grad():
            (ctx.block(hidden) * gradient).sum().backward()
        return None, hidden.grad


def float32_model():
    torch.manual_seed(0)
    device = best_device()
    block = nn.Sequential(nn.LayerNorm(32), nn.Linear(32, 32))
    if device == "cpu":
        stand_in("a hook for CUDA autocast's float32 LayerNorm")
        block[0].register_forward_pre_hook(widen_under_autocast)
    return nn.Linear(16, 32).to(device), block.to(device), torch.randn(2, 8, 16, device=device)


def widen_under_autocast(_, inputs):
    """CPU autocast leaves LayerNorm's input as it is, so some releases would fail before the checkpoint mattered."""
    autocast_is_on = torch.ones(1, 1).mm(torch.ones(1, 1)).dtype != torch.float32
    return inputs[0].float() if autocast_is_on else None
