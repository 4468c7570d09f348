import torch

from suitekit import require
from suitekit.models import assert_trains

PRELOAD = ("timm",)

_SMALL = {
    "vit_tiny_patch16_224": {"depth": 2, "img_size": 32},
    "convnext_atto": {"depths": (1, 1, 1, 1)},
}


def test_classifiers():
    require("timm")
    import timm

    torch.manual_seed(0)
    images = torch.randn(2, 3, 32, 32)

    def classify(model, device):
        return model(images.to(device, next(model.parameters()).dtype))

    for name, sizes in _SMALL.items():
        assert_trains(timm.create_model(name, num_classes=10, **sizes), classify)
