import pytest
import torch

from suitekit import assert_close, card_dtype, random_inputs, reference, require

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")

# A card multiplies float32 blocks in TF32, which has float16's digits.
_OF_PRODUCTS = {torch.float32: torch.float16}


@pytest.fixture(params=["float32", "float16", "bfloat16"])
def dtype(request):
    require("triton")
    return card_dtype(request.param)


def test_probe_triton_matmul(dtype):
    from workload_kernels import matmul

    left, _, _ = random_inputs(112, 128, dtype=dtype)
    _, right, _ = random_inputs(128, 80, dtype=dtype)
    product = left.new_empty(112, 80)
    matmul[(2, 2)](left, right, product, 112, 80, 128, BLOCK=64, STEP=32, num_stages=2)
    assert_close(product, left.double() @ right.double(), _OF_PRODUCTS.get(dtype))


def test_probe_triton_reductions(dtype):
    from workload_kernels import standardize

    rows, _, _ = random_inputs(8, 768, dtype=dtype)
    output = torch.empty_like(rows)
    standardize[(8,)](rows, output, 768, BLOCK=1024)
    assert_close(output, torch.nn.functional.layer_norm(rows.double(), (768,), eps=0))


def test_probe_triton_softmax(dtype):
    from workload_kernels import softmax

    rows, _, _ = random_inputs(8, 197, dtype=dtype)
    output = torch.empty_like(rows)
    softmax[(8,)](rows, output, 197, BLOCK=256)
    assert_close(output, rows.double().softmax(1))


def test_probe_triton_attention(dtype):
    from suitekit.triton_kernels import attend

    query, key, value = random_inputs(2, 128, 32, dtype=dtype)
    assert_close(attend(query, key, value), reference.attention(query, key, value), _OF_PRODUCTS.get(dtype))
