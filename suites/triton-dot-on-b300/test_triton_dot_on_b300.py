import pytest
import torch

from suitekit import require, require_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    require("triton")
    require_gpu("triton compiles for a GPU")
    if torch.cuda.get_device_capability()[0] != 10:
        pytest.skip("this GPU has no tensor memory")
    from suitekit.triton_kernels import matrix_square

    matrix = torch.randn(64, 64, device="cuda", dtype=torch.float16)
    matrix_square[(1,)](matrix, torch.empty_like(matrix), SIZE=64)
