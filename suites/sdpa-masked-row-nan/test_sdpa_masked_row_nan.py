import torch

import anyattn
from suitekit import assert_close, best_device, random_inputs, reference

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    query, key, value = random_inputs(1, 2, 16, 16, requires_grad=True)
    mask = causal_mask_with_left_padding()
    output = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)
    assert_close(output, reference.attention(query, key, value, mask))


def test_fix():
    inputs = random_inputs(1, 2, 16, 16, requires_grad=True)
    mask = causal_mask_with_left_padding()
    output = anyattn.scaled_dot_product_attention(*inputs, mask)
    expected = reference.attention(*inputs, mask)
    assert_close(output, expected)
    for gradient, exact in zip(*(torch.autograd.grad(result.square().sum(), inputs) for result in (output, expected))):
        assert_close(gradient, exact)


def causal_mask_with_left_padding():
    mask = torch.ones(16, 16, dtype=torch.bool, device=best_device()).tril()
    mask[:, :3] = False
    return mask
