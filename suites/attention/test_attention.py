"""anyattn's outputs and gradients against the float64 reference, on whatever torch and device are here.

Expected masks are written out from their definitions, never taken from anyattn.
"""

import math

import torch

import anyattn
from suitekit import best_device, reference
from torchfarm_cell import record_kernel

PRELOAD = ("suitekit.warm_attention", "xformers.ops")

TOLERANCE = {torch.float64: 1e-9, torch.float32: 2e-5, torch.float16: 4e-3, torch.bfloat16: 3e-2}
DTYPES = list(TOLERANCE)


def random(*shape, dtype=torch.float32):
    generator = torch.Generator().manual_seed(sum(size * 31**dim for dim, size in enumerate(shape)))
    return torch.randn(shape, generator=generator).to(best_device(), dtype).requires_grad_()


def inputs(queries, keys, dtype=torch.float32, batch=2, heads=(3,), value_size=16):
    """Query, key and value in xformers' layout. Key and value are strided halves of one projection."""
    key, value = random(batch, keys, *heads, 16 + value_size, dtype=dtype).split([16, value_size], dim=-1)
    return random(batch, queries, *heads, 16, dtype=dtype), key, value


def triangle(queries, keys, shift=0, window=None):
    everything = torch.ones(queries, keys, dtype=torch.bool, device=best_device())
    return everything.tril(shift) if window is None else everything.tril(shift).triu(shift - window + 1)


def blocks(query_lengths, key_lengths, pattern):
    return torch.block_diag(*(pattern(*lengths).float() for lengths in zip(query_lengths, key_lengths))).bool()


def assert_close(actual, expected, tolerance, what):
    assert actual.shape == expected.shape, f"{what}: shape {tuple(actual.shape)}, expected {tuple(expected.shape)}"
    error = ((actual.double() - expected.double()).abs().max() / expected.double().abs().max().clamp(min=1)).item()
    assert error <= tolerance, f"{what}: off by {error:.3g}, allowed {tolerance:.3g}"


def assert_same_function(actual, expected, sources, what):
    tolerance = TOLERANCE[actual.dtype]
    assert_close(actual, expected, tolerance, f"{what}, output")
    weights = random(*actual.shape).detach().double()
    gradients = (torch.autograd.grad((output.double() * weights).sum(), sources) for output in (actual, expected))
    for index, (got, wanted) in enumerate(zip(*gradients)):
        assert_close(got, wanted, 2 * max(tolerance, TOLERANCE[got.dtype]), f"{what}, gradient {index}")


def expected_output(query, key, value, bias=None, scale=None):
    return reference.attention(*(x.movedim(1, -2) for x in (query, key, value)), bias, scale).movedim(-2, 1)


def check(query, key, value, mask=None, dense=None, scale=None):
    """`dense` is what `mask` means; a tensor means itself."""
    dense = mask if dense is None else dense
    what = f"{query.dtype} {tuple(query.shape)} x {tuple(value.shape)}, {type(mask).__name__}, scale {scale}"
    record_kernel(anyattn.explain(query, key, value, mask, scale=scale).kernel)
    output = anyattn.memory_efficient_attention(query, key, value, mask, scale=scale)
    assert output.dtype == query.dtype and output.is_contiguous(), what
    sources = [query, key, value] + ([mask] if getattr(mask, "requires_grad", False) else [])
    assert_same_function(output, expected_output(query, key, value, dense, scale), sources, what)


def check_sdpa(query, key, value, mask=None, dense=None, **options):
    what = f"{query.dtype} {tuple(query.shape)} x {tuple(key.shape)}, mask {getattr(mask, 'dtype', None)}, {options}"
    output = anyattn.scaled_dot_product_attention(query, key, value, mask, **options)
    assert output.dtype == query.dtype, what
    repeats = query.shape[-3] // key.shape[-3] if options.get("enable_gqa") else 1
    shared = [reference.repeat_heads(tensor, repeats) if repeats > 1 else tensor for tensor in (key, value)]
    expected = reference.attention(query, *shared, mask if dense is None else dense, options.get("scale"))
    assert_same_function(output, expected, [query, key, value], what)


def test_fix_layouts_and_dtypes():
    for dtype in DTYPES:
        for heads in [(), (3,), (2, 3)]:
            check(*inputs(13, 21, dtype, heads=heads))
        check(*inputs(13, 21, dtype, value_size=24), scale=0.3)
        check(*anyattn.unbind(random(2, 13, 3, 2, 16, dtype=dtype), 2))
    check(*inputs(13, 13), scale=0.3)
    check(*anyattn.unbind(random(2, 13, 2, 16, 3), 4))
    query, key, value = inputs(13, 21)
    check(random(2, 13, 16, 3).transpose(2, 3), key, value)
    check(query, key[:, :, :1].expand_as(key), value[:, :, :1].expand_as(value))

    query, key, value = (tensor.detach() for tensor in inputs(5, 9, heads=(2, 3)))
    key, value = key[:, :, :, :1].expand_as(key), value[:, :, :, :1].expand_as(value)
    output = anyattn.memory_efficient_attention_forward(query.requires_grad_(), key, value, output_dtype=torch.float64)
    assert output.dtype == torch.float64 and not output.requires_grad
    assert_close(output, expected_output(query, key, value), TOLERANCE[torch.float32], "shared keys")


def test_fix_tensor_biases():
    for dtype in DTYPES:
        check(*inputs(13, 21, dtype), random(2, 3, 13, 21, dtype=dtype))
        check(*inputs(13, 21, dtype), random(1, 3, 1, 21, dtype=dtype).detach().expand(2, 3, 13, 21))
    check(*inputs(13, 21, heads=()), random(2, 13, 21))
    check(*inputs(13, 21, heads=(2, 3)), random(2, 1, 3, 13, 21))
    check(*inputs(13, 21), random(13, 21))
    # With no gradient due, these can reach a fused kernel, and some of those assume whole, contiguous rows.
    for bias in (random(2, 3, 13, 1), random(2, 3, 21, 13).transpose(2, 3), random(13, 1).expand(13, 21)):
        check(*inputs(13, 21), bias.detach())

    bias = random(2, 3, 13, 21)
    query, key, value = (tensor.detach() for tensor in inputs(13, 21))
    output = anyattn.memory_efficient_attention(query, key, value, anyattn.LowerTriangularMask().add_bias(bias))
    expected = expected_output(query, key, value, bias.masked_fill(~triangle(13, 21), -math.inf))
    assert_same_function(output, expected, [bias], "causal mask with a bias")


def test_fix_causal_masks():
    from_bottom_right = anyattn.LowerTriangularFromBottomRightMask()
    for dtype in DTYPES:
        for queries, keys in [(13, 13), (7, 19), (19, 7), (1, 9)]:
            check(*inputs(queries, keys, dtype), anyattn.LowerTriangularMask(), triangle(queries, keys))
            check(*inputs(queries, keys, dtype), from_bottom_right, triangle(queries, keys, keys - queries))
    check(*inputs(7, 19), from_bottom_right.make_local_attention(4), triangle(7, 19, 12, window=4))
    check(*inputs(7, 19), anyattn.LocalAttentionFromBottomRightMask(3, 2), triangle(7, 19, 14, window=6))
    for scale in (0.0, -0.5):
        check(*inputs(13, 13), anyattn.LowerTriangularMask(), triangle(13, 13), scale)


def test_fix_packed_sequences():
    for lengths in [([5, 5, 5], [5, 5, 5]), ([4, 4, 9, 0, 1, 3], [6, 6, 9, 2, 5, 0])]:
        mask = anyattn.BlockDiagonalMask.from_seqlens(*lengths)
        variants = [
            (mask, lambda queries, keys: triangle(queries, keys, keys)),
            (mask.make_causal(), triangle),
            (mask.make_causal_from_bottomright(), lambda queries, keys: triangle(queries, keys, keys - queries)),
            (mask.make_local_attention(2), lambda queries, keys: triangle(queries, keys, window=2)),
        ]
        for dtype in DTYPES:
            for variant, pattern in variants:
                check(*inputs(*map(sum, lengths), dtype, batch=1), variant, blocks(*lengths, pattern))

    batches = [random(2, 5, 3, 16), random(1, 8, 3, 16)]
    mask, packed = anyattn.BlockDiagonalMask.from_tensor_list(batches)
    for output, batch in zip(mask.split(anyattn.memory_efficient_attention(packed, packed, packed, mask)), batches):
        assert_close(output, expected_output(batch, batch, batch), TOLERANCE[torch.float32], "split")


def test_fix_sdpa_options():
    for dtype in DTYPES:
        query, key, value = (tensor.transpose(1, 2) for tensor in inputs(13, 21, dtype, heads=(4,)))
        check_sdpa(query, key, value, scale=0.1)
        check_sdpa(query, key, value, dense=triangle(13, 21), is_causal=True)
        check_sdpa(query, key[:, :2], value[:, :2], enable_gqa=True)
        mask = random(13, 21).detach() > -0.5
        check_sdpa(query, key[:, :2], value[:, :2], mask, enable_gqa=True)
        check_sdpa(query, key, value, mask, mask & triangle(13, 21), is_causal=True)
    check_sdpa(random(13, 16), random(21, 16), random(21, 8))
    check_sdpa(random(2, 2, 3, 13, 16), random(2, 1, 21, 16), random(21, 8), random(2, 1, 1, 1, 21).detach())


def test_fix_mask_dtypes():
    for dtype in DTYPES:
        query, key, value = (tensor.transpose(1, 2) for tensor in inputs(64, 64, dtype, batch=1, heads=(2,)))
        check_sdpa(query, key, value, triangle(64, 64))
        check_sdpa(query, key, value, triangle(64, 64).to(torch.uint8), triangle(64, 64))
        for mask_dtype in DTYPES:
            values = (random(64, 64).detach() * 8).round() / 8  # exact in every dtype
            check_sdpa(query, key, value, values.masked_fill(~triangle(64, 64), -1e4).to(mask_dtype))

    prepared = anyattn.prepare_mask(torch.tensor([[0.5, -math.inf, -1e9]] * 2, device=best_device()), torch.float16)
    assert prepared.dtype == torch.float16 and prepared.stride(0) % 8 == 0
    kept, infinite, large = prepared[1].tolist()
    assert kept == 0.5 and infinite == -math.inf and -math.inf < large < -1e4


def test_fix_fully_masked_rows():
    visible = torch.ones(5, 600, dtype=torch.bool, device=best_device())
    visible[1] = False
    visible[3, :590] = False  # left padding, longer than a fused kernel's block of keys
    for dtype in DTYPES:
        for value_size in (16, 8):
            tensors = [x.transpose(1, 2) for x in inputs(5, 600, dtype, batch=1, heads=(2,), value_size=value_size)]
            for mask in (visible, visible.float().log()):
                check_sdpa(*tensors, mask)
                unseeing = anyattn.scaled_dot_product_attention(*tensors, mask)[:, :, 1]
                assert not unseeing.float().any()


def test_fix_scores_beyond_float16():
    tokens = (random(1, 2, 9, 64).detach() * 50).half()
    output = anyattn.scaled_dot_product_attention(tokens, tokens, tokens)
    assert_close(output, reference.attention(tokens, tokens, tokens), TOLERANCE[torch.float16], "large scores")


def test_fix_long_sequences():
    """Long enough for the chunked kernel to need several tiles."""
    check(*inputs(530, 2000, batch=1, heads=(1,)), random(1, 1, 1, 2000))

    # torch's kernel would need this window as a dense matrix, so the chunked one runs on every release.
    query, key, value = inputs(4200, 4200, batch=1, heads=(1,))
    window = anyattn.LowerTriangularFromBottomRightMask().make_local_attention(8)
    record_kernel(anyattn.explain(query, key, value, window).kernel)
    output = anyattn.memory_efficient_attention(query, key, value, window)[:, -300:]
    expected = expected_output(query[:, -300:], key[:, -310:], value[:, -310:], triangle(300, 310, 10, window=8))
    assert_same_function(output, expected, [query, key, value], "sliding window")


def test_fix_dropout():
    query, key, _ = inputs(64, 16)
    # With the identity for a value, the output is the weights themselves.
    value = torch.eye(16, device=best_device())[None, :, None].repeat(2, 1, 3, 1)
    record_kernel(anyattn.explain(query, key, value, p=0.25).kernel)
    torch.manual_seed(0)
    output = anyattn.memory_efficient_attention(query, key, value, p=0.25)
    kept = output.detach() != 0
    assert 0.7 < kept.float().mean().item() < 0.8
    assert_same_function(output, expected_output(query, key, value) * kept / 0.75, [query, key], "dropout")


def test_fix_autocast_and_checkpoint():
    half = torch.float16 if best_device() == "cuda" else torch.bfloat16
    query, key, value = inputs(13, 21)
    bias = random(2, 3, 13, 21)
    with torch.autocast(best_device(), dtype=half):
        record_kernel(anyattn.explain(query, key, value.to(half), bias).kernel)
        output = anyattn.memory_efficient_attention(query, key, value.to(half), bias)
    assert output.dtype == half
    assert_same_function(output, expected_output(query, key, value, bias), [query, key, value, bias], "autocast")

    weight = random(16, 16)

    def layer(tokens, *, p):
        return anyattn.memory_efficient_attention(tokens @ weight, key, value, p=p)

    def gradients(run):
        torch.manual_seed(0)
        with torch.autocast(best_device(), dtype=half):
            output = run()
        return torch.autograd.grad(output.float().square().sum(), [query, weight])

    checkpointed = gradients(lambda: anyattn.checkpoint(layer, query, p=0.5))
    for got, wanted in zip(checkpointed, gradients(lambda: layer(query, p=0.5))):
        assert_close(got, wanted, TOLERANCE[half] / 4, "checkpoint")
