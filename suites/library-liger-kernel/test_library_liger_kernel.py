import torch
import torch.nn.functional as F

from suitekit import assert_close, random_inputs, require, require_gpu

PRELOAD = ("suitekit.warm_compiler", "liger_kernel.transformers.rms_norm")


def test_loss():
    require("liger_kernel")
    from liger_kernel.transformers.cross_entropy import LigerCrossEntropyLoss
    from liger_kernel.transformers.rms_norm import LigerRMSNorm

    require_gpu("its kernels are triton's")
    tokens, _, _ = random_inputs(8, 256, dtype=torch.float16, requires_grad=True)
    labels = torch.arange(8, device="cuda")
    exact = tokens.detach().double().requires_grad_()
    expected = F.cross_entropy(exact * (exact.square().mean(1, keepdim=True) + 1e-6).rsqrt(), labels)
    expected.backward()

    loss = LigerCrossEntropyLoss()(LigerRMSNorm(256).to("cuda", torch.float16)(tokens), labels)
    loss.backward()
    assert_close(loss, expected, torch.float16)
    assert_close(tokens.grad, exact.grad)
