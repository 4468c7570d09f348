"""For PRELOAD: importing this module imports `xformers.ops` with the GPU gate open."""

import contextlib

import torch

from suitekit.gpu_gate import pretend_gpu

with contextlib.nullcontext() if torch.cuda.is_available() else pretend_gpu():
    import xformers.ops  # noqa: F401
