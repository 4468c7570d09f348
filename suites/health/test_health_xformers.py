import pytest
import torch

from suitekit import assert_attention, random_inputs, require, require_gpu

PRELOAD = ("suitekit.warm_attention", "xformers.ops")

pytestmark = pytest.mark.anyattn_covers


def test_probe_xformers_imports():
    require("xformers")
    import xformers.ops

    assert callable(xformers.ops.unbind)


def test_probe_xformers_extension_loads():
    require("xformers._cpp_lib")
    from xformers import _cpp_lib

    _cpp_lib._register_extensions()  # the import makes this call too, but only logs its error


def test_probe_xformers_has_attention():
    require("xformers")
    import xformers.ops

    assert callable(xformers.ops.memory_efficient_attention)


def test_probe_xformers_triton_kernels_load():
    require("xformers", "triton")
    require_gpu("xformers loads its triton kernels only where it sees a GPU")
    import xformers.ops

    if not xformers._is_triton_available() and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("xformers uses no triton kernels on a GPU before the A100")
    assert xformers._is_triton_available(), "xformers turned its triton kernels off"


def test_probe_xformers_computes():
    require("xformers")
    require_gpu("xformers has no CPU kernels")
    import xformers.ops

    query, key, value = random_inputs(2, 128, 4, 64, dtype=torch.float16, requires_grad=True)
    assert_attention(xformers.ops.memory_efficient_attention(query, key, value), query, key, value)
