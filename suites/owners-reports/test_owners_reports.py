"""What owners did, as far as their reports say. reports.yaml holds each against the outcome that its owner saw."""

import pytest
import torch
import torch.nn.functional as F

from suitekit import random_inputs, require, require_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


@pytest.fixture(autouse=True)
def gpu():
    require_gpu("the reports are about GPUs")


def only(**kernels):
    off = {"enable_flash": False, "enable_math": False, "enable_mem_efficient": False}
    return torch.backends.cuda.sdp_kernel(**{**off, **kernels})


def test_repro_integer_product():
    torch.tensor([2, 3], device="cuda").prod()  # compiled on the spot, by NVRTC


def test_repro_xformers_backward_with_heads_of_80():
    require("xformers")
    import xformers.ops

    query, _, _ = random_inputs(16, 1824, 1, 80, requires_grad=True)
    _, key, value = random_inputs(16, 77, 1, 80, requires_grad=True)
    xformers.ops.memory_efficient_attention(query, key, value, scale=0.11).sum().backward()


def test_repro_xformers_batch_of_65536():
    require("xformers")
    import xformers.ops

    xformers.ops.memory_efficient_attention(*random_inputs(65536, 16, 80))


def test_repro_efficient_kernel_without_a_mask():
    """The owner had 4 sequences of 12 heads, which would take the CPU minutes."""
    with only(enable_mem_efficient=True):
        F.scaled_dot_product_attention(*random_inputs(1, 1, 4096, 1024))


def test_repro_efficient_kernel_with_a_mask():
    with only(enable_mem_efficient=True):
        F.scaled_dot_product_attention(*random_inputs(1, 1, 4096, 1024), torch.zeros(4096, 4096, device="cuda"))


def test_repro_flash_kernel():
    with only(enable_flash=True):
        F.scaled_dot_product_attention(*random_inputs(1, 8, 64, 64, dtype=torch.float16))


def test_repro_flash_kernel_with_a_mask():
    query, key, value = random_inputs(1, 8, 64, 64, dtype=torch.float16)
    with only(enable_flash=True):
        F.scaled_dot_product_attention(query, key, value, query.new_zeros(64, 64))


def test_repro_sdpa_backward_with_heads_of_128():
    inputs = random_inputs(1, 28, 256, 128, dtype=torch.float16, requires_grad=True)
    F.scaled_dot_product_attention(*inputs, is_causal=True).sum().backward()


def test_repro_sdpa_batch_of_100000():
    F.scaled_dot_product_attention(*random_inputs(100_000, 1, 10, 16))


def test_repro_sdpa_bfloat16_with_a_float32_mask():
    mask = torch.zeros(64, 64, device="cuda")
    F.scaled_dot_product_attention(*random_inputs(1, 8, 64, 64, dtype=torch.bfloat16), mask)


@pytest.mark.parametrize("learned", ["mask", "all"])
def test_repro_sdpa_gradient(learned):
    inputs = random_inputs(1, 1, 64, 16, requires_grad=learned == "all")
    mask = torch.randn(1, 1, 64, 64, device="cuda", requires_grad=True)
    F.scaled_dot_product_attention(*inputs, mask).sum().backward()


def test_repro_bfloat16_triangle():
    torch.ones(2, 2, dtype=torch.bfloat16, device="cuda").triu()


def test_repro_bfloat16_autocast():
    torch.autocast("cuda", dtype=torch.bfloat16)


def test_repro_bfloat16_product():
    left, right, _ = random_inputs(3, 3, dtype=torch.bfloat16)
    torch.matmul(left, right)


def test_repro_bfloat16_in_triton():
    require("triton")
    from suitekit.triton_kernels import square_in_float32

    values = torch.randn(256, dtype=torch.bfloat16, device="cuda")
    square_in_float32[(1,)](values, torch.empty_like(values), BLOCK=256)


def test_repro_grouped_product():
    left, right, _ = random_inputs(4, 16, 16, dtype=torch.bfloat16)
    torch._grouped_mm(left, right.transpose(1, 2))


def test_repro_triton_product_with_packed_weights():
    require("triton")
    from suitekit.triton_kernels import product_with_packed_weights

    rows, _, _ = random_inputs(16, 64, dtype=torch.float16)
    packed = torch.zeros(16, 64, dtype=torch.uint8, device="cuda")
    scales = torch.ones(64, 32, dtype=torch.float16, device="cuda")
    product_with_packed_weights[(1,)](rows, packed, scales, rows.new_empty(16, 32), 64, num_stages=4)


def test_repro_short_time_fourier_transform():
    sound, _, _ = random_inputs(2, 8960)
    torch.stft(sound, 1024, 256, window=torch.hann_window(1024, device="cuda"), center=False, return_complex=True)


def test_repro_xformers_flash_with_heads_of_160():
    require("xformers")
    import xformers.ops

    inputs = random_inputs(16, 256, 1, 160, dtype=torch.float16)
    xformers.ops.memory_efficient_attention(*inputs, op=xformers.ops.MemoryEfficientAttentionFlashAttentionOp)


def test_repro_sdpa_backward_in_float32():
    F.scaled_dot_product_attention(*random_inputs(2, 8, 128, 64, requires_grad=True)).sum().backward()


def test_repro_wide_convolution_backward():
    output = torch.nn.Conv1d(3072, 3072, 1).cuda()(torch.randn(1, 3072, 299, device="cuda", requires_grad=True))
    output.backward(torch.randn_like(output))


def test_repro_script_adds_a_complex_constant():
    @torch.jit.script
    def twice(tensor):
        return 2 * tensor + 0j

    for device in ("cpu", "cpu", "cuda", "cuda"):
        twice(torch.tensor(1.0, device=device))


def test_repro_product_of_copied_matrices():
    matrix = torch.randn(64, 64).cuda()
    torch.matmul(matrix, matrix)


def test_repro_bfloat16_training_step():
    layer = torch.nn.Linear(64, 64, device="cuda", dtype=torch.bfloat16)
    optimizer = torch.optim.AdamW(layer.parameters())
    layer(torch.randn(8, 64, device="cuda", dtype=torch.bfloat16)).square().mean().backward()
    optimizer.step()
