"""Which products of narrow types cuBLASLt takes on each card."""

import subprocess
import sys

import pytest

from torchfarm.farm.run.gpu_simulation import choosing
from torchfarm_cell.simulator.library import NOTES_VARIABLE

HALF, INT8, E4M3, E5M2, E2M1 = 2, 3, 28, 29, 33
BY_TENSOR, BY_16, BY_32, BY_ROW = range(4)
MULTIPLY = """
import ctypes, sys
blas = ctypes.CDLL(sys.argv[1])
kind, transposes_a, transposes_b, leading, scaling = map(int, sys.argv[2:])
product, layout = ctypes.c_void_p(), ctypes.c_void_p()
blas.cublasLtMatmulDescCreate(ctypes.byref(product), 68, 0)
for attribute, value in (3, transposes_a), (4, transposes_b), (31, scaling):
    blas.cublasLtMatmulDescSetAttribute(product, attribute, ctypes.byref(ctypes.c_int(value)), 4)
blas.cublasLtMatrixLayoutCreate(ctypes.byref(layout), kind, 16, 16, ctypes.c_int64(leading))
print(blas.cublasLtMatmul(None, product, None, None, layout, None, layout))
"""


@pytest.mark.parametrize(
    ("gpu", "kind", "layout", "leading", "scaling", "expected"),
    [
        ("sm_75", HALF, "NT", 17, BY_TENSOR, "taken"),
        ("sm_75", INT8, "TN", 32, BY_TENSOR, "taken"),
        ("sm_75", INT8, "NT", 17, BY_TENSOR, "refused"),
        ("sm_75", INT8, "NT", 32, BY_TENSOR, "gap"),
        ("sm_61", INT8, "TN", 32, BY_TENSOR, "gap"),
        ("sm_86", E4M3, "TN", 32, BY_TENSOR, "refused"),
        ("sm_89", E4M3, "TN", 32, BY_TENSOR, "taken"),
        ("sm_89", E4M3, "TN", 24, BY_TENSOR, "refused"),
        ("sm_90", E5M2, "TN", 32, BY_TENSOR, "refused"),
        ("sm_90", E4M3, "NN", 32, BY_TENSOR, "refused"),
        ("sm_100", E4M3, "NN", 32, BY_TENSOR, "taken"),
        ("sm_120", E4M3, "NN", 32, BY_32, "refused"),
        ("sm_90", E4M3, "TN", 32, BY_ROW, "taken"),
        ("sm_120", E4M3, "TN", 32, BY_ROW, "refused"),
        ("sm_90", E2M1, "TN", 32, BY_16, "refused"),
        ("sm_120", E2M1, "TN", 32, BY_16, "taken"),
    ],
)
def test_a_product(library, tmp_path, gpu, kind, layout, leading, scaling, expected):
    numbers = [kind, *(int(letter == "T") for letter in layout), leading, scaling]
    status = subprocess.check_output(
        [sys.executable, "-c", MULTIPLY, library, *map(str, numbers)],
        env={**choosing(gpu), NOTES_VARIABLE: str(tmp_path / "notes")},
    )
    outcomes = {(0, False): "taken", (15, False): "refused", (0, True): "gap"}
    assert outcomes[int(status), (tmp_path / "notes").exists()] == expected
