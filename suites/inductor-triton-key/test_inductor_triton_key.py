import pytest
import torch  # noqa: F401

from suitekit import require

PRELOAD = ("torch._dynamo",)


def test_repro():
    require("triton", "torch._inductor")
    from torch._inductor import codecache

    if not hasattr(codecache, "CacheBase"):
        pytest.skip("this torch has no compile cache")
    codecache.CacheBase.get_system()  # every torch.compile starts here, and this step needs no C++ compiler
