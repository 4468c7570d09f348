import torch

import anyattn
from suitekit import assert_close, half_precision, random_inputs, reference, require_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require_gpu("the kernel is cuDNN's")
    query, key, value = random_inputs(2, 4, 128, 64, dtype=torch.float16)
    mask = torch.randn(2, 1, 128, 128, dtype=torch.float32, device=query.device)
    output = torch.nn.functional.scaled_dot_product_attention(query, key, value, mask)
    assert_close(output, reference.attention(query, key, value, mask))


def test_fix():
    query, key, value = random_inputs(2, 4, 128, 64, dtype=half_precision())
    mask = torch.randn(2, 1, 128, 128, dtype=torch.float32, device=query.device)
    output = anyattn.scaled_dot_product_attention(query, key, value, mask)
    assert_close(output, reference.attention(query, key, value, mask))
