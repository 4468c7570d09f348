import importlib

import torch

from suitekit import compiled_for_the_gpu

PRELOAD = ("torch._dynamo", "suitekit.warm_compiler")


def test_repro():
    compiled_for_the_gpu(torch.sin)
    importlib.import_module("torch._inductor.compile_fx")  # the first step of a compiled function's first call
