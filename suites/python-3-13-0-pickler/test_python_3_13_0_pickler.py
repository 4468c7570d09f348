import io

import torch


def test_repro():
    torch.save(torch.ones(2), io.BytesIO())
