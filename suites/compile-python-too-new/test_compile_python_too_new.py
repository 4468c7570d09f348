import pytest
import torch

PRELOAD = ("torch._dynamo",)


def test_repro():
    if not hasattr(torch, "compile"):
        pytest.skip("this torch has no torch.compile")
    torch.compile(lambda tensor: tensor + 1, backend="eager")
