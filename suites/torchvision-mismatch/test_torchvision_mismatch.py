import torch  # noqa: F401

from suitekit import require

PRELOAD = ("torch._dynamo",)


def test_repro():
    require("torchvision")
    import torchvision  # noqa: F401
