import torch

from suitekit import require, require_gpu_before

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu_before(8, 0)
    from suitekit.triton_kernels import matrix_square

    matrix = torch.randn(16, 16, dtype=torch.float16, device="cuda")
    matrix_square[(1,)](matrix, torch.empty(16, 16, device="cuda"), SIZE=16)
