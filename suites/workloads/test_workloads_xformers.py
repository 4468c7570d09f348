import pytest
import torch
import torch.nn.functional as F

from suitekit import assert_attention, assert_close, card_dtype, random_inputs, require, require_gpu, shapes_suffice

PRELOAD = ("suitekit.warm_attention", "xformers.ops")

pytestmark = pytest.mark.anyattn_covers


@pytest.fixture
def ops(monkeypatch):
    monkeypatch.setenv("TORCH_AUTOGRAD_SHUTDOWN_WAIT_LIMIT", "0")  # or an exit inside a backward pass takes 10 s
    require("xformers")
    require_gpu("it runs a GPU's kernels")
    import xformers.ops

    return xformers.ops


def operator(ops, name):
    """Gives one that xformers writes in triton. The suite xformers-triton-gpu-too-old has the cards that get none."""
    require("triton")
    if not hasattr(ops, name):
        pytest.skip(f"this xformers has no {name}")
    if torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("xformers uses no triton kernels on a GPU before the A100")
    return getattr(ops, name)


@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_probe_xformers_causal_attention(ops, dtype):
    query, key, value = random_inputs(2, 128, 4, 64, dtype=card_dtype(dtype), requires_grad=True)
    output = ops.memory_efficient_attention(query, key, value, ops.LowerTriangularMask())
    assert_attention(output, query, key, value, torch.ones(128, 128, device="cuda").tril().bool())


def test_probe_xformers_packed_attention(ops):
    if not hasattr(ops.fmha, "BlockDiagonalMask"):
        pytest.skip("this xformers has no BlockDiagonalMask")
    query, key, value = random_inputs(1, 96, 4, 64, dtype=torch.float16)
    output = ops.memory_efficient_attention(query, key, value, ops.fmha.BlockDiagonalMask.from_seqlens([40, 56]))
    assert_attention(output, query, key, value, torch.block_diag(torch.ones(40, 40), torch.ones(56, 56)).bool().cuda())


@shapes_suffice
def test_probe_xformers_swiglu(ops):
    if not hasattr(ops, "swiglu"):
        pytest.skip("this xformers has no swiglu")
    tokens, _, _ = random_inputs(32, 64, dtype=torch.float16)
    gate, up, down = (weight / 8 for weight in random_inputs(64, 64, dtype=torch.float16))
    hidden = F.silu(tokens.double() @ gate.double().T) * (tokens.double() @ up.double().T)
    expected = (hidden @ down.double().T).cpu()
    assert_close(ops.swiglu(tokens, gate, None, up, None, down, None), expected)


def test_probe_xformers_rms_norm(ops):
    rms_norm = operator(ops, "rms_norm")
    tokens, weights, _ = random_inputs(8, 512, dtype=torch.float16)
    exact = tokens.double()
    assert_close(rms_norm(tokens, weights[0]), exact * exact.square().mean(1, keepdim=True).rsqrt() * weights[0])


@shapes_suffice
def test_probe_xformers_stochastic_depth(ops):
    """DINOv2 drops paths with these two operators."""
    select, add = operator(ops, "index_select_cat"), operator(ops, "scaled_index_add")
    tokens, scaling, _ = random_inputs(6, 4, 512, dtype=torch.float16)
    kept, scaling = torch.tensor([4, 1], device="cuda"), scaling[0, 0]
    expected = tokens.double().index_add(0, kept, tokens[kept].double() * scaling).cpu()
    chosen = select([tokens.flatten(1)], [kept]).view(2, 4, 512)
    assert_close(add(tokens, kept, chosen, scaling), expected)
