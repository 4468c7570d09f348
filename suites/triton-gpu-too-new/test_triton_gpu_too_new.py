import pytest
import torch

from suitekit import require, require_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu("triton compiles for a GPU")
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("this GPU is not a new one")  # triton-dot-gpu-too-old has those
    from suitekit.triton_kernels import matrix_square

    matrix = torch.randn(16, 16, dtype=torch.float16, device="cuda")
    matrix_square[(1,)](matrix, torch.empty(16, 16, device="cuda"), SIZE=16)
