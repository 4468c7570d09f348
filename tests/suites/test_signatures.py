"""The built-in signatures, on wordings that no cell here can produce, and on errors that only look alike."""

import pytest

from torchfarm.facts.suite_file import read_knowledge
from torchfarm.support import bundled

SUITES = {path.parent.name: read_knowledge(path) for path in bundled.SUITES.glob("*/suite.yaml")}

WINDOWS = r"D:\my apps\env\Lib\site-packages"
IN_TORCHAUDIO = rf'File "{WINDOWS}\torchaudio\_extension\utils.py", line 9, in _load_lib'
IN_TORCH_LOAD = rf'File "{WINDOWS}\torch\serialization.py", line 9, in load'
IN_XFORMERS = rf'File "{WINDOWS}\xformers\triton\vararg_kernel.py", line 9, in unroll_varargs'
IN_USERS_CODE = 'File "/home/me/train.py", line 9, in <module>'
NO_TRITON = "ModuleNotFoundError: No module named 'triton'"
NO_BODY = "IndentationError: expected an indented block after function definition on line 4"
NO_VERBOSE = "TypeError: __init__() got an unexpected keyword argument 'verbose'"
OLD_NUMPY = "module compiled against API version 0x10 but this version of numpy is 0xe"
UNREACHABLE = "UNREACHABLE executed at /project/lib/Conversion/TritonGPUToLLVM/ElementwiseOpToLLVM.cpp:823!"
SRC_IS_READ_ONLY = "AttributeError: Cannot set attribute 'src' directly. Use '_unsafe_update_src()'"
SRC_HAS_NO_SETTER = "TypeError: JITCallable._set_src() takes 1 positional argument but 2 were given"
NO_FLOAT8 = "Conversion from/to f8e4m3nv is only supported on compute capability >= 90"


def dll_error(number: int, dll: str) -> str:
    """Windows words the reason in the user's language."""
    return (
        rf'OSError: [WinError {number}] Etwas ging schief. Error loading "{WINDOWS}\{dll}" or one of its dependencies.'
    )


# The suite, the message and its traceback.
FAILURES = [
    ("windows-libomp-missing", dll_error(126, r"torch\lib\fbgemm.dll"), ""),
    ("windows-runtime-missing", dll_error(126, r"torch\lib\c10.dll"), ""),
    ("windows-runtime-missing", dll_error(1114, r"torch\lib\c10.dll"), ""),
    ("windows-paging-file", dll_error(1455, r"torch\lib\fbgemm.dll"), ""),
    (
        "openmp-loaded-twice",
        "OMP: Error #15: Initializing libomp.dylib, but found libomp.dylib already initialized.",
        "",
    ),
    ("mkl-too-new", "ImportError: /env/torch/lib/libtorch_cpu.so: undefined symbol: iJIT_NotifyEvent", ""),
    (
        "executable-stack-refused",
        "a.so: cannot enable executable stack as shared object requires: Invalid argument",
        "",
    ),
    ("flash-attn-gpu-too-old", "RuntimeError: FlashAttention only supports Ampere GPUs or newer.", ""),
    ("flash-attn-version-refused", "ImportError: Requires Flash-Attention version >=2.6.3,<=2.7.2 but got 2.8.1.", ""),
    ("triton-python-headers-missing", "/tmp/tmpab_12/main.c:5:10: fatal error: Python.h: No such file", ""),
    ("triton-python-headers-missing", "C:/Temp/cuda_utils.c:13: error: include file 'Python.h' not found", ""),
    ("numpy-too-old", f"UserWarning: Failed to initialize NumPy: {OLD_NUMPY}", ""),
    ("numpy-too-old", "RuntimeError: Numpy is not available", OLD_NUMPY),
    ("numpy-2-unavailable", "RuntimeError: Numpy is not available", ""),
    ("nvidia-library-too-old", "ImportError: /env/torch/lib/libtorch_cuda.so: undefined symbol: ncclCommRegister", ""),
    ("torchaudio-mismatch", "OSError: [WinError 127] Etwas ging schief", IN_TORCHAUDIO),
    ("torchaudio-mismatch", rf"OSError: Could not load this library: {WINDOWS}\torchaudio\lib\_torchaudio.pyd", ""),
    ("torchaudio-mismatch", "OSError: dlopen(a.so, 0x0006): Symbol not found: _torch_library_impl", IN_TORCHAUDIO),
    (
        "torchaudio-cuda-build",
        "OSError: Could not load this library: /env/torchaudio/lib/_torchaudio.abi3.so",
        "OSError: libcudart.so.13: cannot open shared object file",
    ),
    ("torchaudio-cuda-build", "PyTorch and TorchAudio were compiled with different CUDA major versions.", ""),
    ("torchvision-cuda-build", "PyTorch and torchvision were compiled with different CUDA major versions.", ""),
    ("compile-no-cpp-compiler", "InductorError: RuntimeError: Compiler: cl is not found.", ""),
    ("checkpoint-file-damaged", "Weights only load failed. WeightsUnpickler error: Unsupported operand 60", ""),
    ("checkpoint-file-damaged", "_pickle.UnpicklingError: invalid load key, 'v'.", IN_TORCH_LOAD),
    ("scheduler-verbose-removed", NO_VERBOSE, "scheduler = ReduceLROnPlateau(optimizer, verbose=True)"),
    ("triton-not-installed", NO_TRITON, IN_USERS_CODE),
    ("triton-absent-warning", NO_TRITON, rf'File "{WINDOWS}\xformers\__init__.py", line 9, in _is_triton_available'),
    ("triton-absent-warning", "Error caught was: No module named 'triton'", ""),
    ("cufft-gpu-too-new", "RuntimeError: cuFFT error: CUFFT_INTERNAL_ERROR", ""),
    ("triton-dot-gpu-too-old", "RuntimeError: PassManager::run failed", "Unsupported conversion from f16 to f16"),
    ("triton-fp8-gpu-too-old", f"killed by SIGABRT (Aborted): {UNREACHABLE}", NO_FLOAT8),
    ("triton-src-read-only", SRC_IS_READ_ONLY, IN_XFORMERS),
    ("triton-src-read-only", SRC_HAS_NO_SETTER, IN_XFORMERS),
    ("xformers-attention-moved", "AttributeError: module 'xformers.ops' has no attribute 'fmha'", ""),
    ("inductor-triton-constants", "AssertionError: \n\nSet TORCH_LOGS", "assert isinstance(k, tuple)"),
]
LOOK_ALIKES = [
    dll_error(126, r"torch\lib\cudnn_cnn64_9.dll"),
    dll_error(1114, r"other\lib\c10.dll"),
    "OSError: [WinError 127] The specified procedure could not be found",
    "OSError: libcudart.so.13: cannot open shared object file: No such file or directory",
    "_pickle.UnpicklingError: invalid load key, 'v'.",
    "WeightsUnpickler error: Unsupported operand 149",  # a sound file, in a newer pickle protocol
    "WeightsUnpickler error: Unsupported operand 105",
    "src/fast.c:4:10: fatal error: Python.h: No such file or directory",
    "RuntimeError: 2 active drivers ([a, b]). There should only be one.",
    "ModuleNotFoundError: No module named 'tritonclient'",
    "RuntimeError: PassManager::run failed",
    "IndexError: map::at",
    "ptxas fatal : Value 'sm_120' is not defined for option 'gpu-name'",  # nvcc's
    NO_BODY,
    NO_VERBOSE,
    UNREACHABLE,
    SRC_IS_READ_ONLY,  # whisper's, or any other program's
    SRC_HAS_NO_SETTER,
    "AssertionError",
]


def matching(message: str, traceback: str) -> list[str]:
    names = []
    for name, suite in SUITES.items():
        if not suite.profiles and any(signature.matches(message, traceback) for signature in suite.signatures):
            names.append(name)
    return names


@pytest.mark.parametrize(("suite", "message", "traceback"), FAILURES)
def test_a_failure_matches_its_suite_alone(suite, message, traceback):
    assert matching(message, traceback) == [suite]


@pytest.mark.parametrize("message", LOOK_ALIKES)
def test_a_look_alike_matches_none(message):
    assert matching(message, IN_USERS_CODE) == []


def test_every_suite_that_no_cell_runs_has_an_example_here():
    untested = {name for name, suite in SUITES.items() if not suite.has_test}
    assert untested <= {suite for suite, _, _ in FAILURES}
