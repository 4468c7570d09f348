import torch  # noqa: F401

import anyattn
from suitekit import assert_attention, random_inputs, require

PRELOAD = ("suitekit.warm_attention", "xformers.ops")


def test_repro():
    require("xformers")
    import xformers.ops  # noqa: F401


def test_fix():
    anyattn.install()
    import xformers.ops

    query, key, value = random_inputs(1, 50, 4, 32, requires_grad=True)
    assert_attention(xformers.ops.memory_efficient_attention(query, key, value), query, key, value)
