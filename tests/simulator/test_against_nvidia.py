"""What the simulator reads from binaries and says in errors, held against NVIDIA's own tools."""

import mmap
import random
import re
import struct
import subprocess
import sys

import pytest

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.farm.run.gpu_simulation import choosing

FAT_BINARY = b"\x50\xed\x55\xba\x01\x00\x10\x00"
LOAD_EACH = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
for path in sys.argv[2:]:
    print(cuda.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), open(path, "rb").read()))
"""
# For each kernel: its static shared memory, and the errors of launches at each limit and one byte over it.
SHARED_MEMORY_OF_EACH = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
module, kernel, static, most = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_int(), ctypes.c_int()
cuda.cuDeviceGetAttribute(ctypes.byref(most), 97, 0)
assert cuda.cuModuleLoadData(ctypes.byref(module), open(sys.argv[2], "rb").read()) == 0

def launch(shared):
    return cuda.cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, shared - static.value, None, None, None)

def allow(shared):
    return cuda.cuFuncSetAttribute(kernel, 8, shared - static.value) or launch(shared)

for name in sys.argv[3:]:
    cuda.cuModuleGetFunction(ctypes.byref(kernel), module, name.encode())
    cuda.cuFuncGetAttribute(ctypes.byref(static), 1, kernel)
    print(static.value, launch(48 << 10), launch((48 << 10) + 1), allow(most.value), allow(most.value + 1))
"""
KERNEL = """
.visible .entry {name}(.param .u32 place) {{
    {own}
    .reg .b32 %r<2>;
    ld.param.u32 %r0, [place];
    mov.u32 %r1, {array};
    add.u32 %r1, %r1, %r0;
    st.volatile.shared.u32 [%r1], %r0;
    ret;
}}
"""


@pytest.fixture(scope="module")
def packages(torch_python):
    return next(torch_python.parents[1].glob("lib/*/site-packages"))


def fat_binaries(path, count):
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        starts = [found.start() for found in re.finditer(re.escape(FAT_BINARY), data)]
        chosen = random.Random(0).sample(starts, min(count, len(starts)))
        return [data[start : start + 16 + struct.unpack_from("<Q", data, start + 8)[0]] for start in chosen]


def code_in(path, cuobjdump):
    """As ("elf", "90", "a")."""
    listing = subprocess.check_output([cuobjdump, "--dump-elf-symbols", "--dump-ptx", path], errors="replace")
    return frozenset(re.findall(r"^Fatbin (elf|ptx) code:\n=+\narch = sm_(\d+)([af]?)", listing, re.MULTILINE))


def runs_on(gpu, kind, number, suffix):
    major, minor = divmod(int(number), 10)
    if suffix == "a":
        return (major, minor) == (gpu.major, gpu.minor)
    if kind == "elf" or suffix == "f":
        return major == gpu.major and minor <= gpu.minor
    return (major, minor) <= (gpu.major, gpu.minor)


def test_what_can_launch_is_what_cuobjdump_finds(library, packages, tmp_path):
    sources = [
        "torch/lib/libtorch_cuda.so",
        "xformers/_C.so",
        "nvidia/*/lib/libcurand.so.*",
        "nvidia/*/lib/libcublas.so.*",
    ]
    images = [image for source in sources for path in packages.glob(source) for image in fat_binaries(path, 25)]
    paths = []
    for number, image in enumerate(image for image in images if len(image) < 1_000_000):
        paths.append(tmp_path / f"{number}.fatbin")
        paths[-1].write_bytes(image)
    contents = [code_in(path, packages / "triton/backends/nvidia/bin/cuobjdump") for path in paths]
    assert len(set(contents)) >= 4, "the sample is too uniform to show anything"

    seen = set()
    for name, gpu in ARCHITECTURES.items():
        command = [sys.executable, "-c", LOAD_EACH, library, *paths]
        errors = subprocess.check_output(command, env=choosing(name), text=True).split()
        assert errors == ["0" if any(runs_on(gpu, *code) for code in content) else "209" for content in contents], name
        seen.update(errors)
    assert seen == {"0", "209"}


def static_shared_memory(library, gpu, image, kernels):
    command = [sys.executable, "-c", SHARED_MEMORY_OF_EACH, library, image, *kernels]
    rows = [line.split() for line in subprocess.check_output(command, env=choosing(gpu), text=True).splitlines()]
    assert [row[1:] for row in rows] == [["0", "1", "0", "1"]] * len(kernels)
    return [int(row[0]) for row in rows]


@pytest.mark.parametrize("gpu", ["sm_75", "sm_86", "sm_90", "sm_120"])
def test_static_shared_memory_counts_against_both_limits(library, packages, tmp_path, gpu):
    (tmp_path / "code.ptx").write_text(
        f".version 8.7\n.target {gpu}\n.address_size 64\n.extern .shared .align 16 .b8 given[];\n"
        + KERNEL.format(name="with_its_own", own=".shared .align 4 .b8 own[4000];", array="own")
        + KERNEL.format(name="without", own="", array="given")
    )
    ptxas = packages / "triton/backends/nvidia/bin/ptxas"
    subprocess.run([ptxas, "-arch", gpu, "code.ptx", "-o", "code.cubin"], cwd=tmp_path, check=True)
    assert static_shared_memory(library, gpu, tmp_path / "code.cubin", ["with_its_own", "without"]) == [4000, 0]


def test_static_shared_memory_of_torchs_packed_kernels_is_what_cuobjdump_finds(library, packages, tmp_path):
    path = tmp_path / "code.fatbin"
    command = [packages / "triton/backends/nvidia/bin/cuobjdump", "--dump-resource-usage", "-arch", "sm_80", path]
    seen = set()
    for image in fat_binaries(packages / "torch/lib/libtorch_cuda.so", 40):
        if len(image) > 1_000_000:
            continue
        path.write_bytes(image)
        listing = subprocess.check_output(command, text=True)
        if kernels := dict(re.findall(r"Function (\w+):\n.* SHARED:(\d+)", listing)[:20]):
            assert static_shared_memory(library, "sm_80", path, kernels) == list(map(int, kernels.values()))
            seen.update(kernels.values())
    assert len(seen) >= 3, "the sample is too uniform to show anything"


@pytest.mark.parametrize("function", ["cudaGetErrorString", "cudaGetErrorName"])
def test_errors_have_the_runtimes_own_words(library, packages, function):
    script = f"""
import ctypes, sys
words = ctypes.CDLL(sys.argv[1]).{function}
words.restype = ctypes.c_char_p
print([words(error) for error in (0, 1, 2, 9, 98, 100, 101, 209, 700, 710)])
"""
    real = next(packages.glob("nvidia/*/lib/libcudart.so.*"))
    ours, theirs = (subprocess.check_output([sys.executable, "-c", script, path]) for path in (library, real))
    assert ours == theirs
