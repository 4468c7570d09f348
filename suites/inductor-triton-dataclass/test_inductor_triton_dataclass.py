import torch  # noqa: F401

from suitekit import require

PRELOAD = ("torch._dynamo",)


def test_repro():
    require("triton", "torch._inductor.runtime.hints")
    import torch._inductor.runtime.hints  # noqa: F401
