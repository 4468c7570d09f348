"""The triton kernels that models are made of. Import this inside a test: triton may be absent or broken."""

import triton
import triton.language as tl


@triton.jit
def matmul(left, right, target, height, width, depth, BLOCK: tl.constexpr, STEP: tl.constexpr):
    rows = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    columns = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)[None, :]
    steps = tl.arange(0, STEP)
    product = tl.zeros((BLOCK, BLOCK), tl.float32)
    for start in range(0, depth, STEP):
        of_left = tl.load(left + rows * depth + (start + steps)[None, :], rows < height, other=0.0)
        of_right = tl.load(right + (start + steps)[:, None] * width + columns, columns < width, other=0.0)
        product += tl.dot(of_left, of_right)
    tl.store(target + rows * width + columns, product, (rows < height) & (columns < width))


@triton.jit
def standardize(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    row = tl.load(source + offsets, columns < width, other=0.0).to(tl.float32)
    centred = tl.where(columns < width, row - tl.sum(row, 0) / width, 0.0)
    tl.store(target + offsets, centred / tl.sqrt(tl.sum(centred * centred, 0) / width), columns < width)


@triton.jit
def softmax(source, target, width, BLOCK: tl.constexpr):
    columns = tl.arange(0, BLOCK)
    offsets = tl.program_id(0) * width + columns
    row = tl.load(source + offsets, columns < width, other=0.0).to(tl.float32)
    row = tl.where(columns < width, row, float("-inf"))
    powers = tl.exp(row - tl.max(row, 0))
    tl.store(target + offsets, powers / tl.sum(powers, 0), columns < width)
