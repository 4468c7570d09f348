import torch

import anyattn
from suitekit import assert_close, require, require_importable

PRELOAD = ("torch._dynamo", "torchvision")


def test_repro():
    require("torchvision")
    from torchvision.transforms.functional_tensor import rgb_to_grayscale  # noqa: F401


def test_fix_unedited():
    require_importable("torchvision")
    anyattn.install(fix_torch=True)
    from torchvision.transforms.functional_tensor import rgb_to_grayscale

    image = torch.rand(3, 4, 5)
    assert_close(rgb_to_grayscale(image), (0.2989 * image[0] + 0.587 * image[1] + 0.114 * image[2])[None])
