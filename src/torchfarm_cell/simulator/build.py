"""Builds the simulator for this environment's torch. It takes under a second."""

from __future__ import annotations

import configparser
import fnmatch
import importlib.util
import platform
import re
import subprocess
import sys
from pathlib import Path
from typing import Sequence

NATIVE = Path(__file__).with_name("native")
LIBRARY = "libcuda.so.1"
NEWEST_CUDA = 13

_OLDEST_HEADERS = 11
_NVIDIA_LIBRARY = re.compile(r"lib(cublas|cublasLt|cudnn|cufft|curand|cusolver|cusparse|cusparseLt|nccl)\.so\.\d+")
_PUBLIC_FUNCTION = re.compile(r" T ((?:cu(?:blas|dnn|fft|rand|solver|sparse)|nccl)[A-Z]\w+)")
_DECLARED_FUNCTION = re.compile(r"^(?:extern +)?(?:CUresult|cudaError_t) +(cu\w+) *\(", re.MULTILINE)
# triton 2.1 finds the driver by asking ldconfig.
_LDCONFIG = '#!/bin/sh\necho "libcuda.so.1 (libc6,x86-64) => $(dirname "$0")/libcuda.so.1"\nexec /sbin/ldconfig "$@"\n'


def build(headers: Path, folder: Path) -> None:
    """`headers` has a folder for each major version of CUDA."""
    if platform.machine() != "x86_64":
        sys.exit(f"a GPU can be simulated on x86-64 only, and this is {platform.machine()}")
    folder.mkdir(parents=True, exist_ok=True)
    major = _torch_cuda_major()
    objects = compile_sources(headers, major, folder)
    defined = set(re.findall(r" T (\w+)", _run(["nm", *objects], folder)))
    functions = _declared_functions(headers) | _library_functions()
    (folder / "stock.s").write_text(_assembly(_stock_answers(functions), defined))
    link = ["-shared", "-pthread", f"-Wl,-soname,{LIBRARY}", "-Wl,-Bsymbolic", "-Wl,-z,noexecstack"]
    _run(["gcc", *link, "-o", LIBRARY, *objects, "stock.s", "-ldl"], folder)
    (folder / "libcuda.so").symlink_to(LIBRARY)
    (folder / "ldconfig").write_text(_LDCONFIG)
    (folder / "ldconfig").chmod(0o755)


def _run(command: list[str], folder: Path | None = None, text: str = "") -> str:
    return subprocess.run(command, cwd=folder, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def _torch_folder() -> Path | None:
    spec = importlib.util.find_spec("torch")
    return Path(spec.origin).parent if spec and spec.origin else None


def _torch_cuda_major() -> int:
    """Read without importing torch, which takes seconds and may fail."""
    folder = _torch_folder()
    if folder is None or not (folder / "version.py").exists():
        return NEWEST_CUDA
    found = re.search(r"^cuda\b.*= *['\"](\d+)\.", (folder / "version.py").read_text(), re.MULTILINE)
    major = int(found[1]) if found else NEWEST_CUDA
    if major > NEWEST_CUDA:
        sys.exit(f"this torch is built for CUDA {major}, and the newest that can be simulated is {NEWEST_CUDA}")
    return major


def _includes(headers: Path, major: int) -> list[str]:
    return ["-isystem", str(headers / str(max(major, _OLDEST_HEADERS))), "-isystem", str(headers / str(NEWEST_CUDA))]


def compile_sources(headers: Path, major: int, folder: Path, options: Sequence[str] = ()) -> list[str]:
    command = ["gcc", "-c", "-std=gnu11", "-fPIC", f"-DTORCH_CUDA_MAJOR={major}", *options]
    sources = sorted(NATIVE.glob("*.c"))
    common = [str(source) for source in sources if source.name != "properties.c"]
    _run([*command, *_includes(headers, NEWEST_CUDA), *common], folder)
    _run([*command, *_includes(headers, major), str(NATIVE / "properties.c")], folder)
    return [f"{source.stem}.o" for source in sources]


def _declared_functions(headers: Path) -> set[str]:
    command = ["gcc", "-E", "-w", "-D__CUDA_DEPRECATED=", *_includes(headers, NEWEST_CUDA), "-"]
    text = _run(command, text="#include <cuda.h>\n#include <cuda_runtime_api.h>\n")
    return set(_DECLARED_FUNCTION.findall(text))


def _library_functions() -> set[str]:
    folder = _torch_folder()
    if folder is None:
        return set()
    candidates = [*folder.glob("lib/lib*"), *folder.parent.glob("nvidia/*/lib/lib*")]
    libraries = [str(path) for path in candidates if _NVIDIA_LIBRARY.fullmatch(path.name)]
    if not libraries:
        return set()
    return set(_PUBLIC_FUNCTION.findall(_run(["nm", "--dynamic", "--defined-only", *libraries])))


def _stock_answers(functions: set[str]) -> dict[str, str]:
    """The section of calls.ini for each function, or `lacks`."""
    calls = configparser.ConfigParser()
    calls.read(NATIVE / "calls.ini")
    answers = dict.fromkeys(sorted(functions), "lacks")
    for answer in calls.sections():
        for pattern in " ".join(calls[answer].values()).split():
            names = [pattern] if pattern.isidentifier() else fnmatch.filter(functions, pattern)
            answers.update(dict.fromkeys(names, answer))
    return answers


def _assembly(answers: dict[str, str], defined: set[str]) -> str:
    """Thousands of functions that only jump. As C they would take seconds to compile."""
    lines = []
    for name, answer in answers.items():
        if answer == "real" or name in defined:
            continue
        lines += [".text", f".globl {name}", f".type {name}, @function", f"{name}:"]
        if answer in ("lacks", "computes"):  # these are told the function's name
            lines += ["lea 1f(%rip), %rdi", f"jmp {answer}", ".section .rodata", f'1: .string "{name}"']
        else:
            lines += [f"jmp {answer}"]
    return "\n".join(lines) + "\n"
