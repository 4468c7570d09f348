import torch

from suitekit import random_inputs, require, require_gpu_before

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu_before(8, 0)
    from suitekit.triton_kernels import largest_of_product

    left, right, _ = random_inputs(128, 128, dtype=torch.float16)
    largest_of_product[(1,)](left, right, torch.empty(128, device="cuda"), 128, SIZE=128, num_warps=8)


def test_repro_in_attention():
    require("triton")
    require_gpu_before(8, 0)
    from suitekit.triton_kernels import attend

    attend(*random_inputs(2, 128, 32, dtype=torch.float16))
