"""Which GPUs the installed xformers was compiled for, and so which of its operators may be launched.

This is settled before any launch. Without the right code, FlashAttention 1 and 3 call exit(), the older CUTLASS
kernels print a line and return garbage, and triton's compiler aborts.
"""

from __future__ import annotations

import functools
import re
import sys
from typing import Any

import torch

_HOPPER = (9, 0)
_ARCHITECTURE = re.compile(r"(\d+)\.(\d)(a?)")


def recorded_architectures() -> str:
    """The build's TORCH_CUDA_ARCH_LIST. It is empty if the extension did not load, or was built without one."""
    metadata = getattr(sys.modules.get("xformers._cpp_lib"), "_build_metadata", None)
    return getattr(metadata, "build_env", {}).get("TORCH_CUDA_ARCH_LIST") or ""


def has_machine_code(architectures: str, capability: tuple[int, int]) -> bool:
    """Whether the build has machine code for this GPU.

    PTX does not count: these kernels are chosen by the GPU's generation, and compiled only for their own.
    """
    for major, minor, exclusive in _ARCHITECTURE.findall(architectures):
        built = int(major), int(minor)
        if built == capability or (not exclusive and built[0] == capability[0] and built < capability):
            return True
    return False


def lacks_code_for(device: torch.device) -> bool:
    """Whether the build is known to have been made for other GPUs."""
    architectures = recorded_architectures()
    if torch.version.hip or not _ARCHITECTURE.search(architectures):
        return False
    return not has_machine_code(architectures, torch.cuda.get_device_capability(device))


@functools.lru_cache(maxsize=None)
def hazard(operator: Any, device: torch.device) -> str | None:
    """Why launching this attention operator could end the process or give garbage, or None if it can only raise."""
    if device.type != "cuda" or torch.version.hip or operator.NAME.endswith("-pt"):  # "-pt" is torch's own kernel
        return None
    capability = torch.cuda.get_device_capability(device)
    gpu = "sm_{}{}".format(*capability)
    if lacks_code_for(device):
        return f"this build has no code for {gpu}"
    generation = _flash_generation(operator)
    if generation == 3 and capability != _HOPPER:
        return f"FlashAttention 3 is made for sm_90, and can end the process on {gpu}"
    if generation in (1, 3) and not has_machine_code(recorded_architectures(), capability):
        return f"this build does not say that it has code for {gpu}, and a failed launch would end the process"
    return None


def _flash_generation(operator: Any) -> int | None:
    family = operator.__module__.rpartition(".")[2]
    if family == "flash3":
        return 3
    if family == "flash":
        return 2 if re.search(r"@v?[2-9]", operator.NAME) else 1
    return None
