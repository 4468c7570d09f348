import torch

from suitekit import assert_close, compiled_for_the_gpu, require, require_gpu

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
    compiled = compiled_for_the_gpu(lambda tensor: tensor.sin() + 1, options={"pattern_matcher": False})
    values = torch.randn(8, device="cuda")
    assert_close(compiled(values), values.double().sin() + 1)
