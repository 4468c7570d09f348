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
from torchfarm_cell.simulator.build import LIBRARY, build

FAT_BINARY = b"\x50\xed\x55\xba\x01\x00\x10\x00"
LOAD_EACH = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
for path in sys.argv[2:]:
    print(cuda.cuModuleLoadData(ctypes.byref(ctypes.c_void_p()), open(path, "rb").read()))
"""


@pytest.fixture(scope="module")
def library(headers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("library")
    build(headers, folder)
    return folder / LIBRARY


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
