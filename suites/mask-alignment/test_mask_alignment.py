import warnings

import pytest
import torch

import anyattn
from suitekit import assert_attention, half_precision, random_inputs, require, require_gpu
from torchfarm_cell import record_kernel

PRELOAD = ("suitekit.warm_attention", "xformers.ops")

WINDOWS, HEADS, TOKENS = 2, 4, 196


def test_repro():
    require_gpu("only the CUDA kernel asks for alignment")
    if not hasattr(torch.nn.functional, "scaled_dot_product_attention"):
        pytest.skip("this torch has no scaled_dot_product_attention")
    query, key, value = random_inputs(WINDOWS, HEADS, TOKENS, 80, dtype=torch.float16)
    bias = torch.randn(WINDOWS, HEADS, TOKENS, TOKENS).to(query)
    warnings.filterwarnings("error", message=".*aligned")
    torch.nn.functional.scaled_dot_product_attention(query, key, value, bias)


def test_repro_in_xformers():
    require("xformers")
    require_gpu("only the CUDA kernel asks for alignment")
    import xformers.ops

    query, key, value = random_inputs(WINDOWS, TOKENS, HEADS, 80, dtype=torch.float16)
    bias = torch.randn(WINDOWS, HEADS, TOKENS, TOKENS).to(query)
    xformers.ops.memory_efficient_attention(query, key, value, bias)


def test_fix():
    query, key, value = random_inputs(WINDOWS, TOKENS, HEADS, 80, dtype=half_precision())
    bias = torch.randn(WINDOWS, HEADS, TOKENS, TOKENS).to(query)
    aligned = anyattn.prepare_mask(bias, query)
    assert all(stride % 8 == 0 for stride in aligned.stride()[:-1])
    output = anyattn.memory_efficient_attention(query, key, value, aligned)
    record_kernel(anyattn.explain(query, key, value, aligned).kernel)
    assert_attention(output, query, key, value, bias)
