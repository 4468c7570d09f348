import torch

import anyattn
from suitekit import assert_attention, random_inputs, require, require_gpu
from torchfarm_cell import record_kernel

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require("xformers")
    require_gpu("the GPU's generation decides it")
    import xformers.ops

    query, key, value = random_inputs(4, 128, 8, 64, dtype=torch.float16)
    xformers.ops.memory_efficient_attention(query, key, value)


def test_fix():
    require_gpu("the GPU's generation decides it")
    anyattn.install()
    import xformers.ops

    query, key, value = random_inputs(4, 128, 8, 64, dtype=torch.float16, requires_grad=True)
    record_kernel(anyattn.explain(query, key, value).kernel)
    assert_attention(xformers.ops.memory_efficient_attention(query, key, value), query, key, value)
