import pytest
import torch  # noqa: F401

from suitekit import gpu_gate_open, require

PRELOAD = ("xformers", "suitekit.gated_xformers")


@pytest.mark.anyattn_covers
def test_probe_xformers_triton_kernels_load():
    require("xformers", "triton")
    with gpu_gate_open():
        import xformers.ops

        assert xformers._is_triton_available(), "xformers turned its triton kernels off"
