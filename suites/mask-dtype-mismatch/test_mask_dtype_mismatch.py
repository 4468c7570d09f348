import torch

import anyattn
from suitekit import assert_close, best_device, half_precision, reference
from torchfarm_cell import needs_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")

TOKENS, WIDTH, HEADS = 77, 64, 4


def test_repro():
    layer, tokens, float32_mask = half_precision_text_layer()
    output, _ = layer(tokens, tokens, tokens, attn_mask=float32_mask, need_weights=False)
    assert_close(output, in_float64(layer, tokens, float32_mask))
    if tokens.dtype != torch.float16:
        needs_gpu("this torch has no float16 attention on a CPU, and bfloat16 does not show the failure")


def test_fix():
    layer, tokens, float32_mask = half_precision_text_layer()
    mask = anyattn.prepare_mask(float32_mask, tokens)
    output, _ = layer(tokens, tokens, tokens, attn_mask=mask, need_weights=False)
    assert_close(output, in_float64(layer, tokens, float32_mask))


def test_fix_unedited():
    anyattn.install(fix_torch=True)
    test_repro()


def half_precision_text_layer():
    torch.manual_seed(0)
    device = best_device()
    dtype = torch.float16 if device == "cuda" or cpu_runs_float16() else half_precision()
    layer = torch.nn.MultiheadAttention(WIDTH, HEADS).to(device, dtype)
    causal_mask = torch.full((TOKENS, TOKENS), float("-inf"), device=device).triu(1)
    return layer, torch.randn(TOKENS, 3, WIDTH).to(device, dtype), causal_mask


def cpu_runs_float16():
    tokens = torch.ones(2, 1, 8).half()
    try:
        torch.nn.MultiheadAttention(8, 1).half()(tokens, tokens, tokens, need_weights=False)
    except RuntimeError:
        return False
    return True


def in_float64(layer, tokens, mask):
    projected = tokens.double() @ layer.in_proj_weight.double().T + layer.in_proj_bias.double()
    query, key, value = projected.view(TOKENS, -1, 3, HEADS, WIDTH // HEADS).permute(2, 1, 3, 0, 4)
    mixed = reference.attention(query, key, value, mask).permute(2, 0, 1, 3).flatten(2)
    return mixed @ layer.out_proj.weight.double().T + layer.out_proj.bias.double()
