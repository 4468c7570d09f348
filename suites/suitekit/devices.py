"""Chooses where a test runs, and makes its inputs."""

from __future__ import annotations

import contextlib
import re
from typing import Any, Iterator

import pytest
import torch

from torchfarm_cell import needs_gpu, stand_in

_NO_DRIVER = re.compile(r"0 active drivers|libcuda\.so|no NVIDIA driver|No CUDA GPUs|not compiled with CUDA")


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def require_gpu(why: str) -> None:
    if not torch.cuda.is_available():
        needs_gpu(why)


def require_gpu_before(major: int, minor: int) -> None:
    """Ends a test that is about old GPUs, unless there is one with a lower compute capability than this."""
    require_gpu("the GPU's generation decides it")
    if torch.cuda.get_device_capability() >= (major, minor):
        pytest.skip("this GPU is not an old one")


@contextlib.contextmanager
def needs_gpu_if_driver_is_asked() -> Iterator[None]:
    """For code that runs on a CPU in some releases only. A missing driver says nothing about the packages."""
    try:
        yield
    except Exception as error:
        if _NO_DRIVER.search(str(error)):
            require_gpu("these releases ask for the CUDA driver on the way")
        raise


def half_precision() -> torch.dtype:
    """float16 on a GPU. On a CPU it is bfloat16, which every torch can run there."""
    if torch.cuda.is_available():
        return torch.float16
    stand_in("bfloat16 for float16")
    return torch.bfloat16


def card_dtype(name: str) -> torch.dtype:
    """Gives the dtype of this name, and ends the test unless there is a GPU that computes in it."""
    require_gpu("it runs a GPU's kernels")
    if name == "bfloat16" and torch.cuda.get_device_capability() < (8, 0):
        pytest.skip("a GPU before the A100 has no bfloat16")
    dtype: torch.dtype = getattr(torch, name)
    return dtype


def random_inputs(*shape: int, **options: Any) -> list[torch.Tensor]:
    """A query, a key and a value, the same in every run. They are on the best device unless one is named."""
    torch.manual_seed(0)
    return [torch.randn(shape, **{"device": best_device(), **options}) for _ in range(3)]
