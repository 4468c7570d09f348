import torch

from suitekit import compiled_for_the_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    compiled = compiled_for_the_gpu(lambda tensor: tensor.sin() + 1, options={"pattern_matcher": False})
    compiled(torch.randn(8, device="cuda"))
