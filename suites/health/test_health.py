import copy

import pytest
import torch

from suitekit import assert_attention, assert_close, best_device, random_inputs, require, require_gpu
from torchfarm_cell import record_kernel


def test_probe_torch_imports():
    matrix = torch.arange(4.0, device=best_device()).view(2, 2)
    assert_close(matrix @ matrix, torch.tensor([[2, 3], [6, 11]], dtype=torch.float64))


def test_probe_convolution_trains():
    require_gpu("it is cuDNN's")
    torch.manual_seed(0)
    model = torch.nn.Sequential(torch.nn.Conv2d(3, 8, 3), torch.nn.BatchNorm2d(8), torch.nn.Conv2d(8, 8, 3))
    images = torch.randn(2, 3, 16, 16)
    exact = copy.deepcopy(model).double()
    expected = exact(images.double())
    expected.square().sum().backward()
    with torch.autocast("cuda", dtype=torch.float16):
        output = model.cuda()(images.cuda())
    output.float().square().sum().backward()
    assert output.dtype == torch.float16
    assert_close(output, expected)
    assert_close(model[2].weight.grad, exact[2].weight.grad, precision=torch.float16)


def test_probe_sdpa_computes():
    require_gpu("its fused kernels are CUDA's")
    if not hasattr(torch.nn.functional, "scaled_dot_product_attention"):
        pytest.skip("this torch has no scaled_dot_product_attention")
    inputs = random_inputs(2, 128, 4, 64, dtype=torch.float16, requires_grad=True)
    output = torch.nn.functional.scaled_dot_product_attention(*(tensor.transpose(1, 2) for tensor in inputs))
    record_kernel(output.grad_fn.name())
    assert_attention(output.transpose(1, 2), *inputs)


def test_probe_numpy_converts():
    require("numpy")
    array = torch.arange(3).numpy()
    assert torch.from_numpy(array + 1).tolist() == [1, 2, 3]


def test_probe_triton_imports():
    require("triton")
    import triton
    import triton.language

    assert callable(triton.jit)
