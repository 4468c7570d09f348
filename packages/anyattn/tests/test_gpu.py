"""Every kind of call gives the right numbers on a GPU, real or simulated, forward and backward."""

import pytest
import torch
import torch.utils.checkpoint
from suitekit import assert_attention, assert_close, reference

import anyattn
from anyattn import capabilities, masks
from anyattn.kernels import sdpa_on_gpu

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")

DTYPES = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32, torch.float64], ids=str)
PACKED = masks.BlockDiagonalMask.from_seqlens([16, 8, 24])
MASKS = [
    None,
    masks.LowerTriangularMask(),
    masks.LocalAttentionFromBottomRightMask(3, 2),
    PACKED,
    PACKED.make_local_attention(3),
    masks.BlockDiagonalCausalWithOffsetPaddedKeysMask.from_seqlens([24, 24], 24, [24, 24]),
    masks.BlockDiagonalGappyKeysMask.from_seqlens([40, 8], [3, 1, 48], [9, 30]),
]


def tokens(dtype, size=64, requires_grad=True):
    return torch.randn(1, 48, 2, size, device="cuda", dtype=dtype, requires_grad=requires_grad)


@DTYPES
@pytest.mark.parametrize("size", [20, 64, 256])
def test_every_mask_forward_and_backward(dtype, size):
    for mask in MASKS:
        inputs = [tokens(dtype, size) for _ in range(3)]
        dense = None if mask is None else mask.materialize((48, 48), device="cuda")
        constants = [tensor.detach() for tensor in inputs]
        assert_attention(anyattn.memory_efficient_attention_forward(*inputs, mask), *constants, dense)
        assert_attention(anyattn.memory_efficient_attention(*inputs, mask), *inputs, dense)
        anyattn.memory_efficient_attention(*inputs, mask, p=0.1).sum().backward()
        assert all(tensor.grad.isfinite().all() for tensor in inputs)


@DTYPES
def test_a_gradient_for_the_bias_alone(dtype):
    inputs = [tokens(dtype, requires_grad=False) for _ in range(3)]
    bias = torch.randn(48, 48, device="cuda").to(dtype).requires_grad_()
    exact = bias.detach().double().requires_grad_()
    anyattn.memory_efficient_attention(*inputs, bias).sum().backward()
    reference.attention(*(tensor.transpose(1, 2) for tensor in inputs), exact).sum().backward()
    assert_close(bias.grad, exact.grad)


@pytest.mark.skipif(capabilities.torch_sdpa is None, reason="this torch has no fused kernels")
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32], ids=str)
def test_a_fused_kernel_runs(dtype):
    query = tokens(dtype)
    kernel = anyattn.explain(query, query, query).kernel
    choice = sdpa_on_gpu.choice_for(sdpa_on_gpu.CallTraits(query.device, dtype, 64, 64, backward=True))
    assert kernel == "xformers" or (kernel == "sdpa" and choice.fused)


def test_the_first_trial_may_come_in_the_middle_of_a_backward_pass():
    query = tokens(torch.float16, size=48)
    attend = anyattn.memory_efficient_attention
    torch.utils.checkpoint.checkpoint(attend, query, query, query, use_reentrant=True).sum().backward()
    exact = query.detach().double().requires_grad_()
    reference.attention(*[exact.transpose(1, 2)] * 3).sum().backward()
    assert_close(query.grad, exact.grad)
