import torch

from suitekit import assert_close, best_device, require

PRELOAD = ("torch._dynamo", "torchvision")


def test_probe_torchvision_operators_compute():
    require("torchvision")
    import torchvision

    # roi_align falls back to Python where the library did not load, and nms cannot.
    boxes = torch.tensor([[0.0, 0, 4, 4], [0, 0, 4, 5], [6, 6, 8, 8]])
    assert torchvision.ops.nms(boxes, torch.tensor([0.9, 0.8, 0.7]), iou_threshold=0.5).tolist() == [0, 2]

    images = torch.full((1, 2, 8, 8), 3.0, device=best_device(), requires_grad=True)
    pooled = torchvision.ops.roi_align(images, [boxes[:1].to(best_device())], output_size=2)
    pooled.sum().backward()
    assert_close(pooled, torch.full((1, 2, 2, 2), 3.0, dtype=torch.float64))
    assert_close(images.grad.sum(), torch.tensor(8.0, dtype=torch.float64))
