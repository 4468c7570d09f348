"""Small kernels. Import this inside a test: triton may be absent or broken."""

import triton
import triton.language as tl


@triton.jit
def square(source, target, BLOCK: tl.constexpr):
    offsets = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(source + offsets)
    tl.store(target + offsets, values * values)


@triton.jit
def matrix_square(source, target, SIZE: tl.constexpr):
    offsets = tl.arange(0, SIZE)[:, None] * SIZE + tl.arange(0, SIZE)[None, :]
    matrix = tl.load(source + offsets)
    tl.store(target + offsets, tl.dot(matrix, matrix))


@triton.jit
def square_in_float32(source, target, BLOCK: tl.constexpr):
    offsets = tl.arange(0, BLOCK)
    values = tl.load(source + offsets).to(tl.float32)
    tl.store(target + offsets, values * values)


@triton.jit
def largest_of_product(left, right, target, depth, SIZE: tl.constexpr):
    lines, steps = tl.arange(0, SIZE), tl.arange(0, 32)
    product = tl.zeros((SIZE, SIZE), tl.float32)
    for start in range(0, depth, 32):
        rows = tl.load(left + lines[:, None] * depth + (start + steps)[None, :])
        product += tl.dot(rows, tl.load(right + (start + steps)[:, None] * SIZE + lines[None, :]))
    tl.store(target + lines, tl.max(product, 1))


@triton.jit
def product_with_packed_weights(left, packed, scales, target, depth):
    """Multiplies 16 rows by 32 columns of 4-bit weights, two columns to a byte."""
    rows, columns, steps = tl.arange(0, 16), tl.arange(0, 32), tl.arange(0, 32)
    product = tl.zeros((16, 32), tl.float32)
    for start in range(0, depth, 32):
        pairs = tl.load(packed + (start + steps)[:, None] + (columns // 2)[None, :] * depth)
        weights = ((pairs >> (columns % 2 * 4)[None, :]) & 15).to(tl.float16)
        weights = weights * tl.load(scales + (start + steps)[:, None] * 32 + columns[None, :])
        product += tl.dot(tl.load(left + rows[:, None] * depth + (start + steps)[None, :]), weights)
    tl.store(target + rows[:, None] * 32 + columns[None, :], product.to(tl.float16))
