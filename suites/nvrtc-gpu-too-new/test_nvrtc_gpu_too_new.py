import torch

from suitekit import require_gpu


def test_repro():
    require_gpu("the GPU's generation decides it")
    torch.tensor([2, 3], device="cuda").prod()
