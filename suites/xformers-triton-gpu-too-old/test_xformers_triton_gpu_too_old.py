import pytest
import torch

import anyattn
from suitekit import assert_close, random_inputs, require, require_gpu_before

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def chosen_rows():
    require("xformers")
    require_gpu_before(8, 0)
    import xformers.ops

    if not hasattr(xformers.ops, "index_select_cat"):
        pytest.skip("this xformers has no index_select_cat")
    rows, _, _ = random_inputs(6, 512, dtype=torch.float16)
    return xformers.ops.index_select_cat([rows], [torch.tensor([4, 1], device="cuda")]), rows


def test_repro():
    chosen_rows()


def test_fix():
    anyattn.install()
    chosen, rows = chosen_rows()
    assert_close(chosen, torch.cat([rows[4], rows[1]]).double())
