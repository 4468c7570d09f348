import torch


def test_repro():
    model = torch.nn.Sequential(torch.nn.LayerNorm(32), torch.nn.Linear(32, 32)).half()
    model(torch.randn(2, 8, 32).half())
