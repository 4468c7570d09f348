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


@triton.jit
def total(source, target, BLOCK: tl.constexpr):
    tl.store(target, tl.sum(tl.load(source + tl.arange(0, BLOCK)), 0))


@triton.jit
def _attention(all_queries, all_keys, all_values, target, tokens, scale, BLOCK: tl.constexpr, SIZE: tl.constexpr):
    """Attends for one block of one head's queries, with a running softmax over blocks of keys."""
    lines, features = tl.arange(0, BLOCK), tl.arange(0, SIZE)
    head = tl.program_id(1) * tokens * SIZE
    own = head + (tl.program_id(0) * BLOCK + lines)[:, None] * SIZE + features[None, :]
    queries = tl.load(all_queries + own)
    largest = tl.zeros((BLOCK,), tl.float32) - 1e30
    total = tl.zeros((BLOCK,), tl.float32)
    output = tl.zeros((BLOCK, SIZE), tl.float32)
    for start in range(0, tokens, BLOCK):
        keys = tl.load(all_keys + head + (start + lines)[None, :] * SIZE + features[:, None])
        values = tl.load(all_values + head + (start + lines)[:, None] * SIZE + features[None, :])
        scores = tl.dot(queries, keys) * scale
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        weights = tl.exp(scores - new_largest[:, None])
        shrinking = tl.exp(largest - new_largest)
        total = total * shrinking + tl.sum(weights, 1)
        output = output * shrinking[:, None] + tl.dot(weights.to(all_values.dtype.element_ty), values)
        largest = new_largest
    tl.store(target + own, output / total[:, None])


def attend(query, key, value):
    """Takes (heads, tokens, size), with tokens in blocks of 32."""
    heads, tokens, size = query.shape
    output = query.new_empty(query.shape)
    launch = _attention[(tokens // 32, heads)]
    launch(query, key, value, output, tokens, size**-0.5, BLOCK=32, SIZE=size, num_warps=2, num_stages=1)
    return output
