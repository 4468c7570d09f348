import copy

import torch
from torch import nn

import anyattn
from suitekit import assert_close, best_device, half_precision

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    stem, block, tokens = float32_model()
    with torch.autocast(best_device(), dtype=half_precision()):
        output = HomeMadeCheckpoint.apply(block, stem(tokens))
    output.float().square().sum().backward()
    assert_trained(nn.Sequential(stem, block), tokens, output)


def test_fix():
    stem, block, tokens = float32_model()
    with torch.autocast(best_device(), dtype=half_precision()):
        output = anyattn.checkpoint(block, stem(tokens))
    output.float().square().sum().backward()
    assert_trained(nn.Sequential(stem, block), tokens, output)


def test_fix_unedited():
    anyattn.install(fix_torch=True)
    test_repro()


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
    """The reporter's block opens with a LayerNorm, which autocast widens to float32 on a GPU alone."""
    torch.manual_seed(0)
    device = best_device()
    first = nn.LayerNorm(32) if device == "cuda" else nn.Identity()
    block = nn.Sequential(first, nn.Linear(32, 32))
    return nn.Linear(16, 32).to(device), block.to(device), torch.randn(2, 8, 16, device=device)


def assert_trained(model, tokens, output):
    exact = copy.deepcopy(model).double()
    exact.zero_grad()
    expected = exact(tokens.double())
    expected.square().sum().backward()
    assert_close(output, expected)
    for parameter, exact_parameter in zip(model.parameters(), exact.parameters()):
        assert_close(parameter.grad, exact_parameter.grad, precision=output.dtype)
