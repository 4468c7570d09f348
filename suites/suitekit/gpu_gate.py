"""xformers loads its triton kernels only where it sees a GPU, so on a CPU a broken pair imports without complaint."""

from __future__ import annotations

import contextlib
import re
import sys
from typing import Any, Iterator

import torch

from torchfarm_cell import needs_gpu, stand_in

_ANSWERS_OF_AN_A100 = {"is_available": True, "get_device_capability": (8, 0)}
_NO_DRIVER = re.compile(r"0 active drivers|libcuda\.so|no NVIDIA driver|No CUDA GPUs|not compiled with CUDA")


@contextlib.contextmanager
def gpu_gate_open() -> Iterator[None]:
    """Makes xformers load what it would load on a GPU. Where there is one, this does nothing."""
    if torch.cuda.is_available():
        yield
        return
    stand_in("xformers is told that it has an A100")
    try:
        with pretend_gpu():
            yield
    except Exception as error:
        if _NO_DRIVER.search(str(error)):
            needs_gpu("these kernels ask for the CUDA driver while they load")
        raise


@contextlib.contextmanager
def pretend_gpu() -> Iterator[None]:
    originals = {name: getattr(torch.cuda, name) for name in _ANSWERS_OF_AN_A100}
    for name, answer in _ANSWERS_OF_AN_A100.items():
        setattr(torch.cuda, name, _answer_xformers(answer, originals[name]))
    try:
        yield
    finally:
        for name, original in originals.items():
            setattr(torch.cuda, name, original)


def _answer_xformers(answer: object, original: Any) -> Any:
    """torch and triton still hear the truth: they would go on to start CUDA."""

    def function(*args: object, **kwargs: object) -> object:
        caller = sys._getframe(1).f_globals.get("__name__", "")
        return answer if caller.partition(".")[0] == "xformers" else original(*args, **kwargs)

    return function
