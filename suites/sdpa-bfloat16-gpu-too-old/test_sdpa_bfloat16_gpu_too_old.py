import torch

import anyattn
from suitekit import assert_close, random_inputs, reference, require_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require_gpu("the GPU's generation decides it")
    query, key, value = random_inputs(1, 8, 64, 64, dtype=torch.bfloat16)
    torch.nn.functional.scaled_dot_product_attention(query, key, value)


def test_fix():
    require_gpu("the GPU's generation decides it")
    query, key, value = random_inputs(1, 8, 64, 64, dtype=torch.bfloat16)
    output = anyattn.scaled_dot_product_attention(query, key, value)
    assert_close(output, reference.attention(query, key, value))
