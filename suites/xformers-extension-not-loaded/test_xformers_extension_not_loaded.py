import torch

import anyattn
from suitekit import assert_attention, random_inputs, require, require_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require("xformers._cpp_lib")
    from xformers import _cpp_lib

    _cpp_lib._register_extensions()  # the import makes this call too, but only logs its error


def test_repro_at_the_first_call():
    require("xformers")
    require_gpu("xformers gives this reason only for CUDA tensors")
    import xformers.ops

    xformers.ops.memory_efficient_attention(*random_inputs(1, 50, 4, 32, dtype=torch.float16))


def test_fix():
    anyattn.install()
    import xformers.ops

    query, key, value = random_inputs(1, 50, 4, 32, requires_grad=True)
    assert_attention(xformers.ops.memory_efficient_attention(query, key, value), query, key, value)
