import torch  # noqa: F401

from suitekit import card_dtype, random_inputs, require

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    dtype = card_dtype("bfloat16")
    from suitekit.triton_kernels import attend

    attend(*random_inputs(2, 128, 32, dtype=dtype))
