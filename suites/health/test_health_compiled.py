import pytest
import torch

from suitekit import assert_close, require, require_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_probe_triton_kernel_computes():
    require("triton")
    require_gpu("triton compiles for a GPU")
    from suitekit.triton_kernels import square

    values = torch.randn(1024, device="cuda")
    squares = torch.empty_like(values)
    square[(4,)](values, squares, BLOCK=256)
    assert_close(squares, values.double() ** 2)


def test_probe_torch_compile_computes():
    require("triton")
    if not hasattr(torch, "compile"):
        pytest.skip("this torch has no torch.compile")
    require_gpu("torch.compile writes triton kernels for a GPU")
    if torch.cuda.get_device_capability() < (7, 0):
        pytest.skip("torch.compile does not serve this GPU")
    try:
        compiled = torch.compile(lambda tensor: tensor.sin() + 1, options={"pattern_matcher": False})
    except RuntimeError as error:
        if "Python" not in str(error):
            raise
        pytest.skip("torch.compile does not serve this Python")
    values = torch.randn(8, device="cuda")
    assert_close(compiled(values), values.double().sin() + 1)
