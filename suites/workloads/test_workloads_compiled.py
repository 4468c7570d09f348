import copy

import torch
import torch.nn.functional as F

from suitekit import assert_close, compiled_for_the_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


class Block(torch.nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.norm = torch.nn.LayerNorm(width)
        self.projection = torch.nn.Linear(width, 3 * width)
        self.mlp = torch.nn.Sequential(
            torch.nn.LayerNorm(width),
            torch.nn.Linear(width, 2 * width),
            torch.nn.GELU(),
            torch.nn.Linear(2 * width, width),
        )

    def forward(self, tokens):
        batch, length, width = tokens.shape
        heads = self.projection(self.norm(tokens)).view(batch, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        attended = F.scaled_dot_product_attention(heads[0], heads[1], heads[2], is_causal=True)
        tokens = tokens + attended.transpose(1, 2).reshape(batch, length, width)
        return tokens + self.mlp(tokens)


def test_probe_torch_compile_trains_a_transformer_block():
    torch.manual_seed(0)
    block, tokens = Block(64, 2), torch.randn(2, 32, 64)
    compiled = compiled_for_the_gpu(block)
    exact = copy.deepcopy(block).double()
    expected = exact(tokens.double())
    expected.square().sum().backward()

    block.to("cuda", torch.float16)
    output = compiled(tokens.to("cuda", torch.float16))
    output.float().square().sum().backward()
    assert_close(output, expected)
    for parameter, exact_parameter in zip(block.parameters(), exact.parameters()):
        assert_close(parameter.grad, exact_parameter.grad)
