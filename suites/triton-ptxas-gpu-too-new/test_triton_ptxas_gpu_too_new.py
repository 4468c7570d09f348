import torch

from suitekit import require, require_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu("triton compiles for a GPU")
    from suitekit.triton_kernels import square

    values = torch.empty(1024, device="cuda")
    square[(4,)](values, values, BLOCK=256)
