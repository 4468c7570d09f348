import torch

from suitekit import require, require_gpu_before

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu_before(7, 0)
    from suitekit.triton_kernels import total

    values = torch.randn(1024, device="cuda")
    total[(1,)](values, values, BLOCK=1024)
