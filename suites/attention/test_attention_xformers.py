"""Unmodified calls to `xformers.ops` after `install()`, with whichever xformers is here, if any."""

import torch

import anyattn
from suitekit import assert_close, best_device, reference
from torchfarm_cell import record_kernel

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_fix_xformers_calls():
    device = best_device()
    torch.manual_seed(0)
    tokens = torch.randn(1, 12, 2, 16, device=device)
    heads = tokens.transpose(1, 2)
    with anyattn.install():
        from xformers import ops

        cases = [(ops.LowerTriangularMask(), torch.ones(12, 12, device=device).tril().bool())]
        if hasattr(ops.fmha, "BlockDiagonalMask"):
            blocks = ops.fmha.BlockDiagonalMask.from_seqlens([3, 3, 6], [2, 4, 6])
            cases += [(mask, mask.materialize((12, 12), device=device)) for mask in (blocks, blocks.make_causal())]
        for mask, dense in cases:
            record_kernel(anyattn.explain(tokens, tokens, tokens, mask).kernel)
            output = ops.memory_efficient_attention(tokens, tokens, tokens, mask)
            assert_close(output.transpose(1, 2), reference.attention(heads, heads, heads, dense))
