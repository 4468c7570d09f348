import torch

import anyattn
from suitekit import assert_attention, random_inputs, require, require_gpu
from torchfarm_cell import record_kernel

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require("xformers")
    require_gpu("the GPU's compute capability decides it")
    import xformers.ops

    query, key, value = random_inputs(1, 192, 8, 64, dtype=torch.float32)
    xformers.ops.memory_efficient_attention(query, key, value)


def test_fix():
    require_gpu("the GPU's compute capability decides it")
    query, key, value = random_inputs(1, 192, 8, 64, dtype=torch.float32)
    output = anyattn.memory_efficient_attention(query, key, value)
    record_kernel(anyattn.explain(query, key, value).kernel)
    assert_attention(output, query, key, value)
