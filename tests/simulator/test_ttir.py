import ctypes
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from kit.project import lacking

import torchfarm_cell
from torchfarm_cell.simulator import ttir
from torchfarm_cell.simulator.ttir import finding

ACCESS = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)
EVERY_OTHER = """
    %lanes = tt.make_range {end = 4 : i32, start = 0 : i32} : tensor<4xi32>
    %twice = arith.addi %lanes, %lanes : tensor<4xi32>
    %base = tt.splat %x : !tt.ptr<i32> -> tensor<4x!tt.ptr<i32>>
    %at = tt.addptr %base, %twice : tensor<4x!tt.ptr<i32>>, tensor<4xi32>
    tt.store %at, %lanes : tensor<4x!tt.ptr<i32>>
"""


@pytest.fixture(autouse=True)
def compiler():
    if not shutil.which("gcc"):
        lacking("there is no C compiler")


@pytest.fixture
def no_caches(monkeypatch, tmp_path):
    for name in ("TRITON_CACHE_DIR", "TRITON_HOME", "TORCHINDUCTOR_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(finding, "_found", {})
    monkeypatch.setattr(finding, "_caches_seen", {})


def module(body, pointer="!tt.ptr<i32>"):
    return f"module {{\n  tt.func public @kernel(%x: {pointer}) {{\n{body}\n    tt.return\n  }}\n}}\n"


def storing(number):
    return module(f"%n = arith.constant {number} : i32\ntt.store %x, %n : !tt.ptr<i32>")


def run(kernel, numbers=(-1,) * 8, access=None, element=ctypes.c_int32):
    """Returns the numbers after a launch. `access` gets offsets into them."""
    memory = (element * len(numbers))(*numbers)
    pointer = ctypes.c_void_p(ctypes.addressof(memory))
    arguments = ctypes.c_void_p(ctypes.addressof(pointer))
    callback = ACCESS(lambda start, size: access(start - pointer.value, size))
    kernel.run((1, 1, 1), ctypes.addressof(arguments), ctypes.cast(callback, ctypes.c_void_p).value if access else 0)
    return list(memory)


def leave_in_cache(folder, stem, cubin, text):
    folder.mkdir(parents=True)
    (folder / f"{stem}.cubin").write_bytes(cubin)
    (folder / f"{stem}.ttir").write_text(text)


def test_real_kernels_agree_with_torch(torch_python, tmp_path):
    source = Path(torchfarm_cell.__file__).parents[1]
    cases = subprocess.run(
        [torch_python, Path(__file__).with_name("ttir_cases.py"), tmp_path / "failures.json"],
        env={**os.environ, "PYTHONPATH": str(source), "TRITON_CACHE_DIR": str(tmp_path / "cache")},
        capture_output=True,
        text=True,
    )

    assert cases.returncode == 0, cases.stderr
    failures = json.loads((tmp_path / "failures.json").read_text())
    assert not failures, "\n".join(failures.values())
    assert "pid (0, 0, 0) idx (1) x: -4" in cases.stdout


def test_one_question_covers_all_the_lanes():
    asked = []

    numbers = run(ttir.Kernel(module(EVERY_OTHER)), access=lambda *span: asked.append(span) or 0)

    assert numbers == [0, -1, 1, -1, 2, -1, 3, -1]
    assert asked == [(0, 28)]


def test_what_lies_between_the_lanes_does_not_matter():
    assert run(ttir.Kernel(module(EVERY_OTHER)), access=lambda start, size: size > 4)[::2] == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("answers", "error"),
    [({8: 1}, ttir.IllegalAccess), ({8: 2}, ttir.UnknownInput), ({8: 2, 24: 1}, ttir.IllegalAccess)],
)
def test_a_refused_lane_ends_the_launch(answers, error):
    with pytest.raises(error):
        run(ttir.Kernel(module(EVERY_OTHER)), access=lambda start, size: 2 if size > 4 else answers.get(start, 0))


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (module("%y = tt.novelty %x : i32"), "the operation tt.novelty"),
        (module("%y = tt.load %x {backwards = true} : !tt.ptr<i32>"), "tt.load with backwards"),
        (module("%y = tt.load %x sideways : !tt.ptr<i32>"), "tt.load with sideways"),
        (module('%y = tt.extern_elementwise %x {symbol = "__nv_fadd_rz"} : (f32) -> f32'), "__nv_fadd_rz"),
        (module("", pointer="!tt.ptr<f4E2M1FN>"), "the type f4E2M1FN"),
        (module("", pointer="!tt.tensordesc<tensor<8x16xf32>>"), "a parameter of the type !tt.tensordesc"),
        (module("tt.store %x, %undefined : !tt.ptr<i32>"), "not known"),
        ("", "not one module"),
    ],
)
def test_what_is_not_understood_is_refused(text, words):
    with pytest.raises(ttir.Unsupported, match=words):
        run(ttir.Kernel(text))


@pytest.mark.parametrize(("pointer", "is_nan"), [("!tt.ptr<f32>", True), ("!tt.ptr<f32, 1>", False)])
def test_the_maximum_of_triton_2_3_drops_a_nan(pointer, is_nan):
    body = f"""
        %one = arith.constant 1.0 : f32
        %y = tt.load %x : {pointer}
        %z = arith.maximumf %y, %one : f32
        tt.store %x, %z : {pointer}
    """

    (result,) = run(ttir.Kernel(module(body, pointer)), [float("nan")], element=ctypes.c_float)

    assert (result != 1) == is_nan


@pytest.mark.parametrize(
    ("ptx", "expected"), [("cvt.rn.satfinite.e5m2x2.f32", [0x3C, 0x7B]), ("add.u32 a0, a0, 0x00800080;", [0x3D, 0x7C])]
)
def test_float8_rounds_as_the_cards_code_does(ptx, expected):
    def converted(number):
        body = f"""
            %y = arith.constant {number} : f32
            %z = tt.fp_to_fp %y, rounding = rtne : f32 -> f8E5M2
            tt.store %x, %z : !tt.ptr<f8E5M2>
        """
        return run(ttir.Kernel(module(body, "!tt.ptr<f8E5M2>"), ptx=ptx), [0], element=ctypes.c_uint8)[0]

    assert [converted(1.125), converted(65000.0)] == expected


@pytest.mark.parametrize(
    ("variable", "below", "name"),
    [
        ("TRITON_CACHE_DIR", "", "add_"),
        ("TRITON_CACHE_DIR", "", "add__0d1d2c3de"),
        ("TRITON_HOME", ".triton/cache", "add_"),
        ("HOME", ".triton/cache", "add_"),
        ("TORCHINDUCTOR_CACHE_DIR", "triton/0", "add_"),
    ],
)
def test_a_kernel_is_found_by_its_cubin(no_caches, monkeypatch, tmp_path, variable, below, name):
    monkeypatch.setenv(variable, str(tmp_path))
    for number in (1, 2):
        leave_in_cache(tmp_path / below / str(number), "add_", bytes([number]), storing(number))

    assert [run(ttir.kernel_for(name, bytes([number])))[0] for number in (1, 2)] == [1, 2]
    assert ttir.kernel_for(name, b"\3") is None


def test_a_build_needs_no_environment_and_is_kept_and_shared(tmp_path):
    for cubin in "ab":
        text = storing(7).replace("tt.return", f'tt.return loc("{cubin}.py":1:2)')
        leave_in_cache(tmp_path / cubin, "kernel", cubin.encode(), text)
    program = """
import ctypes, os, sys
from torchfarm_cell.simulator import ttir
kernel = ttir.kernel_for("kernel", sys.argv[1].encode())
os.environ.clear()
number = ctypes.c_int32()
arguments = ctypes.pointer(ctypes.pointer(number))
kernel.run((1, 1, 1), ctypes.addressof(arguments), 0)
assert number.value == 7
"""

    def builds_after(cubin):
        environment = {**os.environ, "TRITON_CACHE_DIR": str(tmp_path)}
        subprocess.run([sys.executable, "-c", program, cubin], env=environment, check=True)
        return {path: path.stat().st_ino for path in (tmp_path / "torchfarm-builds").iterdir()}

    first = builds_after("a")

    assert len(first) == 2
    assert builds_after("b") == first
