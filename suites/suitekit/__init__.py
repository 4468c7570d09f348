"""What the suites share. Importing it loads only torch and pytest, and leaves CUDA alone."""

from suitekit.comparison import assert_attention, assert_close, shapes_suffice
from suitekit.compilers import compiled_for_the_gpu
from suitekit.devices import (
    best_device,
    card_dtype,
    half_precision,
    needs_gpu_if_driver_is_asked,
    random_inputs,
    require_gpu,
    require_gpu_before,
)
from suitekit.gpu_gate import gpu_gate_open
from suitekit.requirements import require, require_importable, require_working_numpy

__all__ = [
    "assert_attention",
    "assert_close",
    "best_device",
    "card_dtype",
    "compiled_for_the_gpu",
    "gpu_gate_open",
    "half_precision",
    "needs_gpu_if_driver_is_asked",
    "random_inputs",
    "require",
    "require_gpu",
    "require_gpu_before",
    "require_importable",
    "require_working_numpy",
    "shapes_suffice",
]
