import torch  # noqa: F401

from suitekit import require


def test_repro():
    require("triton")
    import triton.ops.matmul_perf_model  # noqa: F401
