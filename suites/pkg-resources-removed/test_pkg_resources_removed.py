import torch  # noqa: F401

from suitekit import require


def test_repro():
    require("setuptools")
    import torch.utils.cpp_extension  # noqa: F401
