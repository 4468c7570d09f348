"""Gives a test torch's compiler, or the PATH of a machine without compilers."""

import os
import shutil
import tempfile
from typing import Any, Iterable

import pytest
import torch

from suitekit.devices import require_gpu
from suitekit.requirements import require

_COMPILERS = ("cc", "gcc", "g++", "clang", "clang++", "cl")
# triton 2.0 and 2.1 need these before they look for a compiler, and they lie in its folder.
_FIND_THE_DRIVER = ("whereis", "dirname")


def compiled_for_the_gpu(model: Any, **settings: Any) -> Any:
    """Calls `torch.compile`, and ends the test where that serves neither this torch, this Python nor this GPU."""
    require("triton")
    if not hasattr(torch, "compile"):
        pytest.skip("this torch has no torch.compile")
    require_gpu("torch.compile writes triton kernels for a GPU")
    if torch.cuda.get_device_capability() < (7, 0):
        pytest.skip("torch.compile does not serve this GPU")
    try:
        return torch.compile(model, **settings)
    except RuntimeError as error:
        if "Python" not in str(error):
            raise
        pytest.skip("torch.compile does not serve this Python")


def hide_compilers(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.delenv("CXX", raising=False)
    folders = [folder for folder in os.get_exec_path() if not _has_a_compiler(folder)]
    monkeypatch.setenv("PATH", os.pathsep.join([*folders, _links_to(_FIND_THE_DRIVER)]))


def _has_a_compiler(folder: str) -> bool:
    return any(shutil.which(compiler, path=folder) for compiler in _COMPILERS)


def _links_to(programs: Iterable[str]) -> str:
    folder = tempfile.mkdtemp()
    for program in programs:
        path = shutil.which(program)
        if path:
            os.symlink(path, os.path.join(folder, program))
    return folder
