import torch

from suitekit import assert_close, best_device, require, require_gpu


def test_probe_torch_imports():
    matrix = torch.arange(4.0, device=best_device()).view(2, 2)
    assert (matrix @ matrix).tolist() == [[2, 3], [6, 11]]


def test_probe_numpy_converts():
    require("numpy")
    array = torch.arange(3).numpy()
    assert torch.from_numpy(array + 1).tolist() == [1, 2, 3]


def test_probe_triton_imports():
    require("triton")
    import triton
    import triton.language

    assert callable(triton.jit)


def test_probe_triton_kernel_computes():
    require("triton")
    require_gpu("triton compiles for a GPU")
    from suitekit.triton_kernels import square

    values = torch.randn(1024, device="cuda")
    squares = torch.empty_like(values)
    square[(4,)](values, squares, BLOCK=256)
    assert_close(squares, values.double() ** 2)
