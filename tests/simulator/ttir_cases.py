"""Runs triton kernels through their ttir on CPU tensors, with torch as the oracle. It writes the failures as JSON."""

import ctypes
import json
import operator
import os
import sys
import threading
import traceback
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from unittest import mock

import torch
import triton
import triton.language as tl
from torch.testing import assert_close
from triton.backends.compiler import GPUTarget
from triton.language.extra.cuda import libdevice

from torchfarm_cell.simulator import ttir

INF, NAN = float("inf"), float("nan")
TYPE_NAMES = {
    "bool": "i1",
    "uint8": "u8",
    "bfloat16": "bf16",
    "float8_e5m2": "fp8e5",
    "float8_e4m3fn": "fp8e4nv",
    **{f"int{bits}": f"i{bits}" for bits in (8, 16, 32, 64)},
    **{f"float{bits}": f"fp{bits}" for bits in (16, 32, 64)},
}
SCALARS = {bool: ("i1", ctypes.c_int8), int: ("i32", ctypes.c_int32), float: ("fp32", ctypes.c_float)}
CASES = []


def case(function):
    CASES.append(function)
    return function


def case_if(available):
    return case if available else lambda function: function


class Enough(Exception):
    pass


def compiled(kernel, types, constants, capability):
    signature = {**dict(zip(kernel.arg_names, types, strict=False)), **dict.fromkeys(constants, "constexpr")}
    source = triton.compiler.ASTSource(kernel, signature, constants)
    options = {"debug": True, "sanitize_overflow": False}
    return triton.compile(source, target=GPUTarget("cuda", capability, 32), options=options)


def ttir_of(kernel, types, constants, capability):
    """Stops the compiler after its first stage, since the others take most of its time."""

    def stop(_, module, *rest):
        raise Enough(str(module))

    with mock.patch.object(triton.backends.backends["nvidia"].compiler, "make_ttgir", stop):
        try:
            compiled(kernel, types, constants, capability)
        except Enough as enough:
            return enough.args[0]


def run(kernel, grid, arguments):
    tensors = [argument for argument in arguments if torch.is_tensor(argument)]
    spans = [(tensor.data_ptr(), tensor.data_ptr() + tensor.numel() * tensor.element_size()) for tensor in tensors]
    access = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_size_t, ctypes.c_size_t)(
        lambda start, size: not any(first <= start and start + size <= end for first, end in spans)
    )
    values = [ctypes.c_void_p(a.data_ptr()) if torch.is_tensor(a) else SCALARS[type(a)][1](a) for a in arguments]
    pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
    kernel.run((*grid, 1, 1)[:3], ctypes.addressof(pointers), ctypes.cast(access, ctypes.c_void_p).value)


def launch(kernel, grid, *arguments, capability=89, **constants):
    types = [
        "*" + TYPE_NAMES[str(a.dtype).partition(".")[2]] if torch.is_tensor(a) else SCALARS[type(a)][0]
        for a in arguments
    ]
    run(ttir.Kernel(ttir_of(kernel, types, constants, capability)), grid, arguments)


def assert_same(actual, expected):
    assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)


@contextmanager
def raises(error, words):
    try:
        yield
    except error as raised:
        assert words in str(raised), raised
    else:
        raise AssertionError(f"no {error.__name__}")


@triton.jit
def scale(x, out, n, factor, BLOCK: tl.constexpr, MASKED: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    if MASKED:
        tl.store(out + at, tl.load(x + at, mask=at < n) * factor, mask=at < n)
    else:
        tl.store(out + at, tl.load(x + at) * factor)


@case
def a_missing_mask_is_an_illegal_access():
    x, out = torch.randn(100), torch.zeros(100)
    launch(scale, (4,), x, out, 100, 1.5, BLOCK=32, MASKED=True)
    assert_same(out, x * 1.5)
    with raises(ttir.IllegalAccess, "in program (3, 0, 0)"):
        launch(scale, (4,), x, out, 100, 1.5, BLOCK=32, MASKED=False)


@case
def a_cubin_leads_to_its_kernel():
    binaries = [compiled(scale, ["*fp32", "*fp32", "i32", "fp32"], {"BLOCK": n, "MASKED": True}, 86) for n in (16, 64)]
    for binary, block in zip(binaries, (16, 64), strict=True):
        x, out = torch.ones(100), torch.zeros(100)
        run(ttir.kernel_for("scale", binary.asm["cubin"]), (1,), [x, out, 100, 2.0])
        assert out.sum() == 2 * block
    assert list(Path(os.environ["TRITON_CACHE_DIR"]).glob("torchfarm-builds/*.so"))


@case
def large_blocks_need_no_stack():
    x, out = torch.randn(1 << 17), torch.zeros(1 << 17)
    kernel = ttir.Kernel(ttir_of(scale, ["*fp32", "*fp32", "i32", "fp32"], {"BLOCK": 1 << 17, "MASKED": True}, 86))
    threading.stack_size(256 << 10)
    thread = threading.Thread(target=run, args=(kernel, (1,), [x, out, 1 << 17, 2.0]))
    thread.start()
    thread.join()
    threading.stack_size(0)
    assert_same(out, x * 2)


@case
def masked_lanes_hold_other_or_zero():
    @triton.jit
    def kernel(x, out, flag):
        at = tl.arange(0, 8)
        tl.store(out + at, tl.load(x + at, mask=at < 3))
        tl.store(out + 8 + at, tl.load(x + at, mask=at < 3, other=-float("inf")))
        tl.store(out + 16, tl.load(x + 100, mask=flag, other=7.0))

    out = torch.ones(17).half()
    launch(kernel, (1,), torch.ones(3).half(), out, False)
    assert out.tolist() == [1] * 3 + [0] * 5 + [1] * 3 + [-INF] * 5 + [7]


@triton.jit
def convert(x, out):
    at = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + at, tl.load(x + at).to(out.dtype.element_ty))


def converted(x, dtype):
    out = torch.empty(x.shape, dtype=dtype)
    launch(convert, (len(x) // 256,), x, out)
    return out


def every(dtype):
    bits = torch.int16 if torch.finfo(dtype).bits == 16 else torch.int8
    return torch.arange(2 ** torch.finfo(dtype).bits).to(bits).view(dtype)


def near_ties(dtype):
    exact = every(dtype).float().sort().values
    ties = (exact.double() / 2 + exact.roll(1).double() / 2).float()
    return torch.cat([exact, exact * 2, ties, ties.nextafter(ties * 2), ties.nextafter(ties * 0)])


@case
def every_half_converts_exactly():
    for dtype in (torch.float16, torch.bfloat16):
        assert_same(converted(every(dtype), torch.float32), every(dtype).float())
        assert_same(converted(near_ties(dtype), dtype), near_ties(dtype).to(dtype))
    assert converted(torch.full((256,), 1 + 2**-11 + 2**-40, dtype=torch.float64), torch.float16)[0] == 1 + 2**-10


@case
def every_fp8_converts_exactly_and_saturates():
    for dtype in (torch.float8_e5m2, torch.float8_e4m3fn):
        most, x = torch.finfo(dtype).max, near_ties(dtype)
        assert_same(converted(every(dtype), torch.float32), every(dtype).float())
        assert_same(converted(x, dtype).float(), x.clamp(-most, most).to(dtype).float())


@case
def floats_saturate_into_integers():
    x = torch.tensor([1e20, -1e20, NAN, -2.9] * 64)
    assert converted(x, torch.int32)[:4].tolist() == [2**31 - 1, -(2**31), 0, -2]


@case
def rounding_toward_zero():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 4)
        tl.store(out + at, tl.load(x + at).to(tl.float16, fp_downcast_rounding="rtz"))

    out = torch.zeros(4).half()
    launch(kernel, (1,), torch.tensor([2049.9, -2051.9, 1e9, INF]), out)
    assert out.tolist() == [2048, -2050, 65504, INF]


@case
def halves_round_after_each_operation():
    @triton.jit
    def kernel(x, y, out):
        at = tl.arange(0, 256)
        a, b = tl.load(x + at), tl.load(y + at)
        tl.store(out + at, (a + b - a) * b)

    for dtype in (torch.float16, torch.bfloat16):
        x, y, out = (torch.randn(3, 256) * 200).to(dtype)
        launch(kernel, (1,), x, y, out)
        assert_same(out, (x + y - x) * y)


@case
def integers_wrap_and_never_trap():
    @triton.jit
    def kernel(x, y, out):
        at = tl.arange(0, 64)
        a, b = tl.load(x + at), tl.load(y + at)
        tl.store(out + at, a * b + a)
        tl.store(out + 64 + at, a // b)
        tl.store(out + 128 + at, a % b)
        tl.store(out + 192 + at, tl.where(a < b, a << (b & 7), a ^ b))
        tl.store(out + 256 + at, tl.maximum(a, b))

    for dtype in (torch.int8, torch.uint8, torch.int32, torch.int64):
        x, y = torch.randint(-(2**62), 2**62, (2, 64)).to(dtype)
        x[1], y[0], y[1] = torch.iinfo(dtype).min, 0, -1
        out = torch.zeros(5, 64, dtype=dtype)
        launch(kernel, (1,), x, y, out)
        a, b = x[2:], y[2:]
        divisor = b.where(b != 0, torch.ones_like(b))
        quotient, remainder = (
            each.masked_fill(b == 0, 0) - (b == 0).to(dtype)
            for each in (a.div(divisor, rounding_mode="trunc"), a.fmod(divisor))
        )
        assert_same(
            out[:, 2:],
            torch.stack([a * b + a, quotient, remainder, torch.where(a < b, a << (b & 7), a ^ b), a.maximum(b)]),
        )


@case
def nans_in_minima_and_clamps():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 4)
        a = tl.load(x + at)
        tl.store(out + at, tl.minimum(a, 1.0))
        tl.store(out + 4 + at, tl.maximum(a, 1.0, propagate_nan=tl.PropagateNan.ALL))
        tl.store(out + 8 + at, tl.clamp(a, 0.0, 1.0))
        tl.store(out + 12 + at, tl.clamp(a, 0.0, 1.0, propagate_nan=tl.PropagateNan.ALL))
        tl.store(out + 16 + at, (a != a).to(tl.float32))

    out = torch.zeros(5, 4)
    launch(kernel, (1,), torch.tensor([NAN, -1, 0.5, 2]), out)
    expected = [[1, -1, 0.5, 1], [NAN, 1, 1, 2], [0, 0, 0.5, 1], [NAN, 0, 0.5, 1], [1, 0, 0, 0]]
    assert_same(out, torch.tensor(expected))


@case
def mathematical_functions():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 64)
        a = tl.load(x + at)
        tl.store(out + at, tl.exp(a) + tl.log(a) + tl.sin(a) * tl.cos(a) + tl.sqrt(a) + tl.abs(a - 0.5))
        tl.store(out + 64 + at, libdevice.tanh(a) + libdevice.pow(a, a) + libdevice.log1p(a) + libdevice.rsqrt(a))
        tl.store(out + 128 + at, libdevice.erfinv(a * 2 - 1))
        tl.store(out + 192 + at, libdevice.normcdfinv(a * a * a))
        tl.store(out + 256 + at, libdevice.erfcx(a * 150 - 3))
        tl.store(out + 320 + at, libdevice.cyl_bessel_i0(a * 40) + libdevice.cyl_bessel_i1(a * -20))
        tl.store(out + 384 + at, libdevice.sinpi(a * 8) + libdevice.cospi(a * 8))

    for dtype, tolerance in ((torch.float32, 1e-5), (torch.float64, 1e-12)):
        x, out = torch.randint(1, 128, (64,)).double() / 128, torch.zeros(7, 64, dtype=dtype)
        launch(kernel, (1,), x.to(dtype), out)
        expected = [
            x.exp() + x.log() + x.sin() * x.cos() + x.sqrt() + (x - 0.5).abs(),
            x.tanh() + x**x + x.log1p() + x.rsqrt(),
            (x * 2 - 1).erfinv(),
            torch.special.ndtri(x**3),
            torch.special.erfcx(x * 150 - 3),
            torch.special.i0(x * 40) + torch.special.i1(x * -20),
            (x * 8 * torch.pi).sin() + (x * 8 * torch.pi).cos(),
        ]
        assert_close(out.double(), torch.stack(expected), rtol=tolerance, atol=tolerance)


@case
def philox_gives_its_published_answer():
    @triton.jit
    def kernel(out, seed):
        at = tl.arange(0, 2)
        tl.store(out + at, tl.randint(seed, at))

    out = torch.zeros(2, dtype=torch.int32)
    launch(kernel, (1,), out, 0)
    assert out[0] == 0x6627E8D5


@case
def reductions_along_each_axis():
    @triton.jit
    def kernel(x, sums, maxima, places):
        rows, columns = tl.arange(0, 16), tl.arange(0, 32)
        block = tl.load(x + rows[:, None] * 32 + columns[None, :])
        tl.store(sums + columns, tl.sum(block, 0))
        tl.store(maxima + rows, tl.max(block, 1))
        tl.store(places + columns, tl.argmin(block, 0))
        tl.store(places + 32 + rows, tl.argmax(block.to(tl.int32), 1))

    x, sums, maxima = torch.randn(16, 32), torch.zeros(32), torch.zeros(16)
    places = torch.zeros(48).long()
    launch(kernel, (1,), x, sums, maxima, places)
    assert_close((sums, maxima, places), (x.sum(0), x.amax(1), torch.cat([x.argmin(0), x.int().argmax(1)])))


@case
def long_sums_stay_accurate():
    @triton.jit
    def kernel(x, out):
        tl.store(out, tl.sum(tl.load(x + tl.arange(0, 65536)), 0))

    x, out = torch.full((65536,), 0.1), torch.zeros(())
    launch(kernel, (1,), x, out)
    assert_close(out, x.double().sum().float())


@triton.jit
def welford(mean, m2, count, other_mean, other_m2, other_count):
    delta, total = other_mean - mean, count + other_count
    return mean + delta * other_count / total, m2 + other_m2 + delta * delta * count * other_count / total, total


@case
def reductions_of_several_operands():
    @triton.jit
    def kernel(x, variances, places):
        rows = tl.arange(0, 4)
        block = tl.load(x + rows[:, None] * 64 + tl.arange(0, 64)[None, :])
        _, m2, count = tl.reduce((block, block * 0, block * 0 + 1), 1, welford)
        tl.store(variances + rows, m2 / (count - 1))
        tl.store(places + rows, tl.argmax(block, 1))

    x, variances, places = torch.randint(9, (4, 64)).float(), torch.zeros(4), torch.zeros(4).long()
    launch(kernel, (1,), x, variances, places)
    assert_close((variances, places), (x.var(1), x.argmax(1)))


@triton.jit
def recur(gain, state, next_gain, next_state):
    return gain * next_gain, state * next_gain + next_state


@case
def scans_keep_their_order():
    @triton.jit
    def kernel(gains, x, out, REVERSE: tl.constexpr):
        at = tl.arange(0, 16)[:, None] * 4 + tl.arange(0, 4)[None, :]
        gain, state = tl.load(gains + at), tl.load(x + at)
        if REVERSE:
            _, states = tl.associative_scan((gain, state), 0, recur, reverse=True)
        else:
            _, states = tl.associative_scan((gain, state), 0, recur)
        tl.store(out + at, states)
        tl.store(out + 64 + at, tl.cumsum(tl.load(x + at), 1))

    gains, x, out = torch.rand(16, 4), torch.randn(16, 4), torch.zeros(2, 16, 4)
    for reverse in (False, True):
        launch(kernel, (1,), gains, x, out, REVERSE=reverse)
        state = 0
        for row in sorted(range(16), reverse=reverse):
            state = state * gains[row] + x[row]
            assert_close(out[0, row], state)
        assert_close(out[1], x.cumsum(1))


@case
def sorting():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 2)[:, None] * 16 + tl.arange(0, 16)[None, :]
        tl.store(out + at, tl.sort(tl.load(x + at)))

    x, out = torch.randn(2, 2, 16).half()
    launch(kernel, (1,), x, out)
    assert_same(out, x.sort().values)


@case
def matrix_products():
    @triton.jit
    def kernel(a, b, out, m, n, k):
        rows, columns = tl.program_id(0) * 32 + tl.arange(0, 32), tl.program_id(1) * 16 + tl.arange(0, 16)
        depth = tl.arange(0, 32)
        left, right = a + rows[:, None] * k + depth[None, :], b + columns[:, None] * k + depth[None, :]
        total = tl.zeros((32, 16), out.dtype.element_ty)
        for start in range(0, k, 32):
            inside = depth[None, :] < k - start
            x = tl.load(left, mask=inside & (rows[:, None] < m), other=0)
            y = tl.load(right, mask=inside & (columns[:, None] < n), other=0)
            total += tl.dot(x, tl.trans(y))
            left, right = left + 32, right + 32
        tl.store(out + rows[:, None] * n + columns[None, :], total, mask=(rows[:, None] < m) & (columns[None, :] < n))

    for dtype in (torch.float32, torch.float16, torch.bfloat16, torch.int8):
        a, b = (torch.randint(-100, 100, (size, 70)).to(dtype) for size in (50, 20))
        out = torch.zeros(50, 20, dtype=torch.int32 if dtype == torch.int8 else torch.float32)
        launch(kernel, (2, 2), a, b, out, 50, 20, 70)
        assert_same(out.double(), a.double() @ b.double().T)


@case
def batched_matrix_products():
    @triton.jit
    def kernel(a, b, out):
        at = tl.reshape(tl.arange(0, 512), (2, 16, 16))
        tl.store(out + at, tl.dot(tl.load(a + at), tl.load(b + at)))

    a, b, out = torch.randn(3, 2, 16, 16)
    launch(kernel, (1,), a, b, out)
    assert_close(out, a @ b)


@case
def causal_attention():
    @triton.jit
    def kernel(q, k, v, out, n):
        rows, tile = tl.program_id(0) * 16 + tl.arange(0, 16), tl.arange(0, 16)
        queries = tl.load(q + rows[:, None] * 16 + tile[None, :], mask=rows[:, None] < n)
        top, weight = tl.full((16,), -float("inf"), tl.float32), tl.zeros((16,), tl.float32)
        total = tl.zeros((16, 16), tl.float32)
        for start in range(0, tl.program_id(0) * 16 + 16, 16):
            seen = start + tile
            at, inside = seen[:, None] * 16 + tile[None, :], seen[:, None] < n
            scores = tl.dot(queries, tl.trans(tl.load(k + at, mask=inside))) / 4
            scores = tl.where(rows[:, None] >= seen[None, :], scores, -float("inf"))
            new_top = tl.maximum(top, tl.max(scores, 1))
            shares, fade = tl.exp(scores - new_top[:, None]), tl.exp(top - new_top)
            total = total * fade[:, None] + tl.dot(shares, tl.load(v + at, mask=inside))
            top, weight = new_top, weight * fade + tl.sum(shares, 1)
        tl.store(out + rows[:, None] * 16 + tile[None, :], total / weight[:, None], mask=rows[:, None] < n)

    q, k, v, out = torch.randn(4, 1, 40, 16)
    launch(kernel, (3,), q, k, v, out, 40)
    assert_close(out, torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True))


@case_if(hasattr(tl, "advance") and triton.__version__ < "3.9")
def block_pointers_pad_and_advance():
    @triton.jit
    def kernel(x, out, rows):
        source = tl.make_block_ptr(x, (rows, 6), (1, rows), (-1, 0), (4, 8), (0, 1))
        target = tl.make_block_ptr(out, (8, 7), (7, 1), (0, 0), (4, 8), (1, 0))
        for _ in range(0, rows, 4):
            tl.store(target, tl.load(source, boundary_check=(0, 1), padding_option="nan"), boundary_check=(1,))
            source, target = tl.advance(source, (4, 0)), tl.advance(target, (4, 0))

    x, out = torch.randn(6, 5), torch.zeros(8, 7)
    launch(kernel, (1,), x, out, 5)
    assert_same(out, torch.nn.functional.pad(x.T, (0, 1, 1, 2), value=NAN))


@case
def descriptors_clip_at_the_edges():
    @triton.jit
    def kernel(x, out, rows):
        source = tl.make_tensor_descriptor(x, (rows, 24), (24, 1), (8, 16))
        target = tl.make_tensor_descriptor(out, (rows, 24), (24, 1), (8, 16))
        for column in range(0, 24, 16):
            block = source.load([tl.program_id(0) * 8, column])
            target.store([tl.program_id(0) * 8, column], block)
            tl.debug_barrier()
            target.atomic_add([tl.program_id(0) * 8, column], block * 0 + tl.sum(block))

    x = torch.randint(9, (10, 24)).float()
    sums = torch.nn.functional.pad(x, (0, 8, 0, 6)).view(2, 8, 2, 16).sum((1, 3), keepdim=True)
    for capability in (86, 90):
        out = torch.zeros(10, 24)
        launch(kernel, (2,), x, out, 10, capability=capability)
        assert_same(out, x + sums.expand(2, 8, 2, 16).reshape(16, 32)[:10, :24])


@case
def lanes_move():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 64)
        block = tl.load(x + at)
        tl.store(out + at, tl.reshape(tl.permute(tl.reshape(block, (2, 4, 8)), (2, 0, 1)), (64,)))
        even, odd = tl.split(tl.reshape(block, (32, 2)))
        tl.store(out + 64 + at, tl.reshape(tl.join(odd, even), (64,)))
        tl.store(out + 128 + at, tl.cat(even, odd, can_reorder=True))

    x, out = torch.randn(64), torch.zeros(3, 64)
    launch(kernel, (1,), x, out)
    assert_same(out[0], x.view(2, 4, 8).permute(2, 0, 1).flatten())
    assert_same(out[1], x.view(32, 2).flip(1).flatten())
    assert_same(out[2].sort().values, x.sort().values)


@case
def gathers_and_histograms():
    @triton.jit
    def kernel(x, places, out, counts):
        at = tl.arange(0, 64)
        tl.store(out + at, tl.gather(tl.load(x + tl.arange(0, 8)), tl.load(places + at), 0))
        tl.store(counts + tl.arange(0, 8), tl.histogram(tl.load(places + at), 8))

    x, places, out, counts = torch.randn(8), torch.randint(8, (64,)), torch.zeros(64), torch.zeros(8).long()
    launch(kernel, (1,), x, places.int(), out, counts)
    assert_same((out, counts), (x[places], places.bincount(minlength=8)))
    with raises(ttir.Unsupported, "tl.gather"):
        launch(kernel, (1,), x, places.int() + 1, out, counts)


@case
def loops_branches_and_early_returns():
    @triton.jit
    def kernel(steps, pairs, skipped):
        program = tl.program_id(0)
        if program == skipped:
            return
        n, count = program + 1, 0
        while n != 1:
            if n % 2 == 0:  # noqa: SIM108
                n = n // 2
            else:
                n = 3 * n + 1
            count += 1
        tl.store(steps + program, count)
        a, b = tl.arange(0, 2), tl.arange(0, 2) + 1
        for _ in range(program, 0, -1):
            older = a
            a = b
            b = older + b
        tl.store(pairs + program * 2 + tl.arange(0, 2), a)

    steps, pairs = torch.full((7,), -1), torch.full((7, 2), -1)
    launch(kernel, (7,), steps, pairs, 3)
    assert steps.tolist() == [0, 1, 7, -1, 5, 8, 16]
    assert pairs.tolist() == [[0, 1], [1, 2], [1, 3], [-1, -1], [3, 8], [5, 13], [8, 21]]


@triton.jit(noinline=True)
def signs(x):
    if x < 0:
        return -1, -x
    return 1, x


@case
def calls_that_are_not_inlined():
    @triton.jit
    def kernel(out, x):
        sign, size = signs(x)
        other_sign, other_size = signs(-2 * x)
        tl.store(out, sign * 1000 + size * 100 + other_sign * 10 + other_size)

    out = torch.zeros((), dtype=torch.int32)
    launch(kernel, (1,), out, 3)
    assert out == 1296


@case
def pointers_pass_through_integers():
    @triton.jit
    def kernel(table, x, out):
        at = tl.arange(0, 4)
        tl.store(out + at, tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + at))

    x, out = torch.randn(5), torch.zeros(4)
    launch(kernel, (1,), torch.tensor(x.data_ptr() + 4), x, out)
    assert_same(out, x[1:])
    with raises(ttir.IllegalAccess, "misaligned"):
        launch(kernel, (1,), torch.tensor(x.data_ptr() + 2), x, out)


@case
def atomics_of_each_kind():
    @triton.jit
    def kernel(x, numbers, floats, halves, tickets):
        at = tl.program_id(0) * 8 + tl.arange(0, 8)
        value, same = tl.load(x + at), at * 0
        tl.atomic_add(numbers + same, value, mask=at < 20)
        tl.atomic_max(numbers + 1 + same, value)
        tl.atomic_min(numbers + 2 + same, value)
        tl.atomic_and(numbers + 3 + same, value)
        tl.atomic_or(numbers + 4 + same, value)
        tl.atomic_xor(numbers + 5 + same, value)
        tl.atomic_add(floats + same, value.to(tl.float32))
        tl.atomic_max(floats + 1 + same, value.to(tl.float32))
        tl.atomic_min(floats + 2 + same, value.to(tl.float32))
        tl.atomic_add(halves + at % 2, tl.zeros((8,), tl.float16) + 1)
        tl.store(tickets + tl.program_id(0), tl.atomic_xchg(numbers + 6, tl.program_id(0) + 5))

    x = torch.randint(-50, 50, (24,)).int() | 4
    numbers, floats, tickets = torch.tensor([0, 0, 0, -1, 0, 0, 0]).int(), torch.zeros(3), torch.zeros(3).int()
    halves = torch.tensor([0, 2048]).half()
    launch(kernel, (3,), x, numbers, floats, halves, tickets)
    bitwise = [reduce(operation, x.tolist()) for operation in (operator.and_, operator.or_, operator.xor)]
    assert numbers.tolist() == [x[:20].sum(), x.max(), x.min(), *bitwise, 7]
    assert floats.tolist() == [x.sum(), x.max(), x.min()]
    assert (halves.tolist(), tickets.tolist()) == ([12, 2048], [0, 5, 6])


@case
def a_lock_works_and_a_wait_for_a_later_program_ends():
    @triton.jit
    def kernel(lock, count):
        while tl.atomic_cas(lock, 0, 1) == 1:
            pass
        tl.store(count, tl.load(count) + 1)
        tl.debug_barrier()
        tl.atomic_xchg(lock, 0)

    lock, count = torch.zeros(2, 1).int()
    launch(kernel, (2, 3, 4), lock, count)
    assert count == 24
    with raises(ttir.Unsupported, "waits for a later program"):
        launch(kernel, (2,), lock + 1, count)


@case_if(hasattr(tl, "atomic_poll"))
def programs_pass_a_token_on():
    @triton.jit
    def kernel(token, STEP: tl.constexpr):
        tl.atomic_poll(token, tl.program_id(0) * STEP)
        tl.atomic_store(token, tl.atomic_load(token) + 1)

    token = torch.zeros(1).int()
    launch(kernel, (5,), token, STEP=1)
    assert token == 5
    with raises(ttir.Unsupported, "waits for a later program"):
        launch(kernel, (5,), token * 0, STEP=2)


@triton.jit
def ordered(a, b):
    if a < b:
        return a, b
    return b, a


@case_if(hasattr(tl, "map_elementwise"))
def a_function_maps_over_lanes():
    @triton.jit
    def kernel(x, out):
        at = tl.arange(0, 16)
        low, high = tl.map_elementwise(ordered, tl.load(x + at), tl.load(x + 16 + at))
        tl.store(out + at, low)
        tl.store(out + 16 + at, high)

    x, out = torch.randn(2, 2, 16)
    launch(kernel, (1,), x, out)
    assert_same(out, x.sort(0).values)


@case
def assertions():
    @triton.jit
    def kernel(x):
        tl.device_assert(tl.load(x + tl.arange(0, 4)) < 4, 'index "x" {is} // 100% too large')

    launch(kernel, (1,), torch.arange(4))
    with raises(ttir.DeviceAssert, 'index "x" {is} // 100% too large'):
        launch(kernel, (1,), torch.arange(4) + 1)


@case
def prints():
    @triton.jit
    def kernel(x):
        tl.device_print("x", tl.load(x + tl.arange(0, 2)))

    launch(kernel, (1,), torch.tensor([3, -4]))


@case
def only_well_known_assembly_runs():
    @triton.jit
    def kernel(x, ASSEMBLY: tl.constexpr):
        at = x + tl.arange(0, 4)
        tl.store(at, tl.inline_asm_elementwise(ASSEMBLY, "=r,r", [tl.load(at)], tl.float32, True, 1))

    x = torch.ones(4)
    launch(kernel, (1,), x, ASSEMBLY="tanh.approx.f32 $0,$1;")
    assert_close(x, torch.ones(4).tanh())
    with raises(ttir.Unsupported, "%clock"):
        launch(kernel, (1,), x, ASSEMBLY="mov.u32 $0, %clock;")


def main():
    failures = {}
    for each in CASES:
        torch.manual_seed(0)
        try:
            each()
        except Exception:
            failures[each.__name__] = traceback.format_exc()
    Path(sys.argv[1]).write_text(json.dumps(failures))


if __name__ == "__main__":
    main()
