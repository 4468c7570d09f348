import pytest
import torch

import anyattn

PACKED = anyattn.BlockDiagonalMask.from_seqlens([4, 4, 2]).make_causal()


def every_call(tokens, bias):
    attend = anyattn.memory_efficient_attention
    heads = tokens.transpose(1, 2)
    return (
        attend(tokens, tokens, tokens, scale=0.2),
        attend(tokens, tokens, tokens, anyattn.prepare_mask(bias, tokens)),
        attend(tokens, tokens, tokens, anyattn.LowerTriangularMask().add_bias(bias)),
        attend(tokens, tokens[:, :6], tokens[:, :6], anyattn.LowerTriangularFromBottomRightMask()),
        attend(tokens[:, :10], tokens[:, :10], tokens[:, :10], PACKED),
        attend(tokens[:, :10], tokens[:, :10], tokens[:, :10], anyattn.BlockDiagonalMask.from_seqlens([3, 7])),
        attend(*[tokens.unflatten(2, (2, 2))] * 3),
        anyattn.memory_efficient_attention_forward(*anyattn.unbind(tokens[:, :, :3], 2)),
        anyattn.scaled_dot_product_attention(heads, heads[:, :2], heads[:, :2], bias > 1, enable_gqa=True),
        anyattn.checkpoint(attend, tokens, tokens, value=tokens),
    )


def assert_same_when_compiled(function, compiled, length, tolerance):
    tokens, bias = torch.randn(1, length, 4, 8, requires_grad=True), torch.randn(length, length, requires_grad=True)
    results = []
    for run in (compiled, function):
        outputs = run(tokens, bias)
        loss = sum(output.float().square().mean() for output in outputs)
        results.append((outputs, torch.autograd.grad(loss, [tokens, bias])))
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("autocast", [False, True])
def test_every_call_compiles_to_one_graph(autocast):
    compiled = torch.compile(every_call, fullgraph=True, backend="aot_eager")
    with torch.autocast("cpu", enabled=autocast):
        assert_same_when_compiled(every_call, compiled, 10, 3e-2 if autocast else 1e-5)


def test_one_graph_serves_every_length():
    def masked(tokens, bias):
        return [anyattn.memory_efficient_attention(*[tokens] * 3, x) for x in (bias, anyattn.LowerTriangularMask())]

    compiled = torch.compile(masked, fullgraph=True, dynamic=True, backend="aot_eager")
    assert_same_when_compiled(masked, compiled, 11, 1e-5)
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same_when_compiled(masked, compiled, 23, 1e-5)
