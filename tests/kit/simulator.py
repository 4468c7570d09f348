import os
import shutil
from unittest import mock

from kit.project import lacking
from torchfarm.farm.resolve.uv import Uv
from torchfarm.farm.run.gpu_simulation import fetch_headers
from torchfarm.support.home import Home

# For a test file in a cell: CUDA as a library calls it, with no torch in between.
CUDA = """
import ctypes, os, struct, subprocess, sys
import pytest

cuda = ctypes.CDLL(None)
on_gpu = pytest.mark.skipif(not hasattr(cuda, "cudaMalloc"), reason="no GPU")

def attribute(number):
    value = ctypes.c_int()
    cuda.cudaDeviceGetAttribute(ctypes.byref(value), number, 0)
    return value.value

def architecture():
    return attribute(75) * 10 + attribute(76)

def launch(target=60, shared=0, grid=(1, 1, 1)):
    module, kernel = ctypes.c_void_p(), ctypes.c_void_p()
    error = cuda.cuModuleLoadData(ctypes.byref(module), b".version 7.0\\n.target sm_%d\\n" % target)
    error = error or cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"kernel")
    error = error or cuda.cuFuncSetAttribute(kernel, 8, shared)
    return error or cuda.cuLaunchKernel(kernel, *grid, 32, 1, 1, shared, None, None, None)

def upload(data):
    address = ctypes.c_void_p()
    assert cuda.cudaMalloc(ctypes.byref(address), len(data)) == 0
    assert cuda.cudaMemcpy(address, data, len(data), 1) == 0
    return address

def download(address, size):
    data = ctypes.create_string_buffer(size)
    cuda.cudaMemcpy(data, address, size, 2)
    return data.raw
"""


def cuda_headers(folder):
    """From the real index, as the farm fetches them."""
    if not shutil.which("gcc"):
        lacking("there is no C compiler")
    with mock.patch.dict(os.environ, TORCHFARM_HOME=str(folder)):
        home = Home()
    return fetch_headers(Uv(folder, home.uv_cache), home, folder)
