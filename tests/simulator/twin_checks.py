"""Holds the hand-written twins against upstream's own references. pytest runs this file on a simulated GPU."""

import copy
import math

import pytest
import torch
import torch.nn.functional as F
from torch import nn

VERSION = tuple(map(int, torch.__version__.split(".")[:2]))
TOLERANCES = {torch.float32: 2e-4, torch.float16: 1e-2, torch.bfloat16: 8e-2}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def leaves(*shapes, dtype=torch.float16):
    return [torch.randn(shape, device="cuda", dtype=dtype, requires_grad=True) for shape in shapes]


def on_cpu(tensors):
    return [each.detach().float().cpu().requires_grad_() for each in tensors]


def assert_close(got, expected, dtype=None):
    tolerance = TOLERANCES.get(dtype or got.dtype, 0)
    torch.testing.assert_close(got.cpu(), expected.cpu(), atol=tolerance, rtol=tolerance, check_dtype=False)


def assert_same_gradients(output, inputs, expected, expected_inputs):
    assert_close(output, expected)
    grad = torch.randn(expected.shape).to(output.dtype)
    got = torch.autograd.grad(output, inputs, grad.cuda())
    for each, reference in zip(got, torch.autograd.grad(expected, expected_inputs, grad.float()), strict=True):
        assert_close(each, reference, output.dtype)


def scores_of(query, key, bias=0, scale=None):
    """For tensors of (..., tokens, size)."""
    return query @ key.mT * (scale or query.shape[-1] ** -0.5) + bias


def assert_drops_alike(attend, tokens=64):
    """With the identity for values, the output shows which weights were dropped. `attend` takes (B, H, M, K)."""
    query, key = leaves(*[(2, 2, tokens, tokens)] * 2)
    value = torch.eye(tokens, device="cuda").half().repeat(2, 2, 1, 1).requires_grad_()
    torch.manual_seed(1)
    output = attend(query, key, value, 0.25)
    kept = output.cpu() != 0
    assert kept.float().mean() == pytest.approx(0.75, abs=0.02)
    assert not torch.equal(attend(query, key, value, 0.25), output)
    torch.manual_seed(1)
    assert torch.equal(attend(query, key, value, 0.25), output)
    references = on_cpu([query, key, value])
    expected = (scores_of(*references[:2]).softmax(-1) * kept / 0.75) @ references[2]
    assert_same_gradients(output, [query, key, value], expected, references)


# xformers. Each of its biases can `materialize` itself, which is what its own tests go by.

LENGTHS = {"q_seqlen": [5, 2, 9], "kv_seqlen": [7, 12, 13]}
BIASES = {
    "none": lambda kinds: None,
    "tensor": lambda kinds: leaves((1, 4, 16, 32))[0],
    "causal": lambda kinds: kinds.LowerTriangularMask(),
    "causal and tensor": lambda kinds: kinds.LowerTriangularMask().add_bias(leaves((1, 4, 16, 32))[0].detach()),
    "from bottom right": lambda kinds: kinds.LowerTriangularFromBottomRightMask(),
    "causal and local": lambda kinds: kinds.LowerTriangularFromBottomRightLocalAttentionMask(3),
    "local": lambda kinds: kinds.LocalAttentionFromBottomRightMask(2, 3),
    "blocks": lambda kinds: kinds.BlockDiagonalMask.from_seqlens(**LENGTHS),
    "causal blocks": lambda kinds: kinds.BlockDiagonalMask.from_seqlens([5, 2, 9]).make_causal(),
    "local blocks": lambda kinds: kinds.BlockDiagonalMask.from_seqlens([5, 2, 9]).make_local_attention(3),
    "blocks from right": lambda kinds: kinds.BlockDiagonalMask.from_seqlens(**LENGTHS).make_causal_from_bottomright(),
    "padded": lambda kinds: kinds.BlockDiagonalCausalWithOffsetPaddedKeysMask.from_seqlens(kv_padding=16, **LENGTHS),
    "gappy": lambda kinds: kinds.BlockDiagonalGappyKeysMask.from_seqlens([5, 2, 9], [20, 0, 3, 32], [7, 12, 13]),
    "paged": lambda kinds: kinds.PagedBlockDiagonalCausalWithOffsetPaddedKeysMask.from_seqlens(
        [5, 11], [300, 20], torch.tensor([[3, 1], [0, 2]], dtype=torch.int32, device="cuda"), 256
    ),
}
KEY_COUNTS = {"causal": 16, "causal blocks": 16, "local blocks": 16, "padded": 48, "paged": 1024}


@pytest.fixture
def fmha(monkeypatch):
    """The newest releases run torch's own kernels, so they serve a torch that their extension does not load with."""
    module = pytest.importorskip("xformers.ops.fmha")
    monkeypatch.setattr(module.common, "_built_with_cuda", True)
    return module


@pytest.fixture(params=["cutlass", "flash", "flash3"])
def kernel(request, fmha):
    """xformers' module for it."""
    module = pytest.importorskip(f"xformers.ops.fmha.{request.param}")
    if not module.FwOp.is_available():
        pytest.skip("this xformers lacks the kernel")
    return module


@pytest.mark.parametrize("kind", BIASES)
def test_xformers(fmha, kernel, kind):
    try:
        bias = BIASES[kind](fmha.attn_bias)
    except AttributeError:
        pytest.skip("this xformers lacks the bias")
    keys = KEY_COUNTS.get(kind, 32)
    inputs = leaves((1, 16, 4, 64), (1, keys, 4, 64), (1, keys, 4, 64))
    if not kernel.FwOp.supports(fmha.Inputs(*inputs, bias)):
        pytest.skip("the kernel does not take the bias")
    references = on_cpu(inputs)
    if kind == "tensor":
        references += on_cpu([bias])
    mask = (
        0 if bias is None else references[3] if kind == "tensor" else bias.materialize((1, 4, 16, keys), device="cuda")
    )
    query, key, value = (each.transpose(1, 2) for each in references[:3])
    scores = scores_of(query, key, mask.cpu() if torch.is_tensor(mask) else 0, 0.1)
    expected = (scores.softmax(-1) @ value).transpose(1, 2)

    with torch.no_grad():
        output, sums = fmha.memory_efficient_attention_forward_requires_grad(*inputs, bias, scale=0.1, op=kernel.FwOp)
    assert_close(output, expected)
    if len(sums) == 1:  # otherwise each block has a row
        assert_close(sums[..., :16], scores.logsumexp(-1))
    if kernel.BwOp.supports(fmha.Inputs(*inputs, bias)):
        output = fmha.memory_efficient_attention(*inputs, bias, scale=0.1, op=(kernel.FwOp, kernel.BwOp))
        assert_same_gradients(output, [*inputs, bias][: len(references)], expected, references)


def test_xformers_with_groups_of_heads(fmha, kernel):
    query, key, value = (each.detach() for each in leaves((2, 9, 2, 3, 64), (2, 20, 2, 1, 64), (2, 20, 2, 1, 64)))
    inputs = query, key.expand(-1, -1, -1, 3, -1), value.expand(-1, -1, -1, 3, -1)
    query, key, value = (each.movedim(1, 3) for each in on_cpu(inputs))
    expected = (scores_of(query, key).softmax(-1) @ value).movedim(3, 1)
    assert_close(fmha.memory_efficient_attention_forward(*inputs, op=kernel.FwOp), expected)


def test_xformers_dropout(fmha, kernel):
    def attend(query, key, value, p):
        inputs = (each.transpose(1, 2) for each in (query, key, value))
        return fmha.memory_efficient_attention(*inputs, p=p, op=(kernel.FwOp, kernel.BwOp)).transpose(1, 2)

    if not kernel.FwOp.SUPPORTS_DROPOUT:
        pytest.skip("the kernel has no dropout")
    assert_drops_alike(attend)


@pytest.mark.parametrize(("size", "dtype"), [(64, torch.bfloat16), (40, torch.float32), (8, torch.float16)])
def test_xformers_own_choice_for_one_tensor_in_three(fmha, size, dtype):
    inputs = leaves((2, 19, 3, 2, size), dtype=dtype)
    references = on_cpu(inputs)
    query, key, value = references[0].transpose(1, 3).unbind(2)
    expected = (scores_of(query, key).softmax(-1) @ value).transpose(1, 2)
    assert_same_gradients(fmha.memory_efficient_attention(*inputs[0].unbind(2)), inputs, expected, references)


# torch's fused attention


def since(*version):
    if version > VERSION:
        pytest.skip("this torch lacks it")


@pytest.fixture(params=["FLASH_ATTENTION", "EFFICIENT_ATTENTION", "CUDNN_ATTENTION"])
def backend(request):
    """It is the only one allowed, also on the CPU."""
    if VERSION >= (2, 5):
        only = nn.attention.sdpa_kernel(getattr(nn.attention.SDPBackend, request.param))
    else:
        if request.param == "CUDNN_ATTENTION":
            since(2, 5)
        is_flash = request.param == "FLASH_ATTENTION"
        only = torch.backends.cuda.sdp_kernel(is_flash, enable_math=False, enable_mem_efficient=not is_flash)
    with only:
        yield request.param


@pytest.mark.parametrize("kind", ["plain", "causal", "mask", "bias", "groups", "one query"])
def test_fused_attention(backend, kind):
    if kind in ("mask", "bias", "groups"):
        since(2, 5)
    refused = {
        "FLASH_ATTENTION": ("mask", "bias"),
        "EFFICIENT_ATTENTION": ("groups",),
        "CUDNN_ATTENTION": ("bias", "one query"),
    }
    if kind in refused[backend]:
        pytest.skip("the kernel does not take it")
    queries, heads = {"causal": 40, "one query": 1}.get(kind, 21), 2 if kind == "groups" else 4
    inputs = leaves((2, 4, queries, 64), (2, heads, 40, 64), (2, heads, 40, 64), (2, 1, queries, 40))
    inputs = inputs if kind == "bias" else inputs[:3]
    references = on_cpu(inputs)
    seen = torch.ones(queries, 40).tril() > 0 if kind == "causal" else torch.rand(queries, 40) > 0.5 * (kind == "mask")
    options = {
        "causal": {"is_causal": True},
        "mask": {"attn_mask": seen.cuda()},
        "groups": {"enable_gqa": True, "scale": 0.1},
    }.get(kind, {})
    key, value = (each.repeat_interleave(4 // heads, 1) for each in references[1:3])
    bias = references[3] if kind == "bias" else torch.where(seen, 0, -math.inf)
    expected = scores_of(references[0], key, bias, options.get("scale")).softmax(-1) @ value
    output = F.scaled_dot_product_attention(*inputs, **options)
    assert output.dtype == torch.float16
    assert_same_gradients(output, inputs, expected, references)


def test_fused_attention_with_dropout(backend):
    if backend == "EFFICIENT_ATTENTION":
        since(2, 1)
    assert_drops_alike(lambda query, key, value, p: F.scaled_dot_product_attention(query, key, value, dropout_p=p))


def test_attention_of_packed_sequences():
    varlen = pytest.importorskip("torch.nn.attention.varlen")
    inputs = leaves(*[(300, 2, 64)] * 3)
    references = on_cpu(inputs)
    query, key, value = (each.transpose(0, 1) for each in references)
    apart = torch.block_diag(torch.ones(140, 140), torch.ones(160, 160)).log()
    expected = (scores_of(query, key, apart).softmax(-1) @ value).transpose(0, 1)
    starts = torch.tensor([0, 140, 300], dtype=torch.int32, device="cuda")
    assert_same_gradients(varlen.varlen_attn(*inputs, starts, starts, 160, 160), inputs, expected, references)


@pytest.mark.parametrize("kind", ["attention", "LSTM"])
def test_without_dropout_nothing_is_drawn(kind):
    (input,) = leaves((2, 2, 16, 64))
    layer = nn.LSTM(64, 4).cuda().half()
    before = torch.cuda.get_rng_state()
    layer(input[0]) if kind == "LSTM" else F.scaled_dot_product_attention(input, input, input)
    assert torch.equal(torch.cuda.get_rng_state(), before)


# Modules, against themselves on the CPU


def tensors_in(value):
    if torch.is_tensor(value):
        return [value] if value.is_floating_point() else []
    return [tensor for each in value or () for tensor in tensors_in(each)]


def assert_as_on_cpu(module, *inputs, call=lambda module, *inputs: module(*inputs), dtype=torch.float32):
    """Compares the outputs, the gradients and the buffers."""
    found = []
    for device in ("cuda", "cpu"):
        own = copy.deepcopy(module).to(dtype).to(device)
        arguments = [each.to(dtype).to(device) for each in inputs]
        if device == "cpu":
            own, arguments = own.float(), [each.float() for each in arguments]
        arguments = [each.detach().requires_grad_() for each in arguments]
        outputs = tensors_in(call(own, *arguments))
        assert device == "cpu" or {each.dtype for each in outputs} == {dtype}
        grads = []
        if outputs[0].requires_grad:
            loss = sum(
                (each.float() * torch.arange(each.numel()).sin().view_as(each).to(device)).sum() for each in outputs
            )
            grads = torch.autograd.grad(loss, [*arguments, *own.parameters()])
        found.append([*outputs, *grads, *own.buffers()])
    for got, expected in zip(*found, strict=True):
        assert_close(got, expected, dtype)


RNNS = {
    "LSTM": lambda: nn.LSTM(5, 6, 2),
    "both ways": lambda: nn.LSTM(5, 6, 2, bidirectional=True, batch_first=True),
    "projected": lambda: nn.LSTM(5, 6, 2, proj_size=3, bias=False),
    "GRU": lambda: nn.GRU(5, 6, 2, bidirectional=True),
    "tanh": lambda: nn.RNN(5, 6, bias=False),
    "relu": lambda: nn.RNN(5, 6, nonlinearity="relu"),
}


def packed(module, input):
    return module(nn.utils.rnn.pack_padded_sequence(input, [2, 4, 1, 3], enforce_sorted=False))


@pytest.mark.parametrize("has_cudnn", [True, False])
@pytest.mark.parametrize("kind", RNNS)
def test_rnn(kind, has_cudnn):
    with torch.backends.cudnn.flags(enabled=has_cudnn):
        assert_as_on_cpu(RNNS[kind](), torch.randn(4, 4, 5))
        assert_as_on_cpu(RNNS[kind](), torch.randn(4, 4, 5), call=packed)
        assert_as_on_cpu(RNNS[kind](), torch.randn(4, 4, 5), dtype=torch.float16)


def test_rnn_from_a_given_state_and_only_its_last_one():
    inputs = torch.randn(4, 3, 5), torch.randn(2, 3, 6), torch.randn(2, 3, 6)
    assert_as_on_cpu(RNNS["LSTM"](), *inputs, call=lambda module, input, *state: module(input, state)[1][0])


def test_rnn_under_autocast():
    layer, input = RNNS["LSTM"]().cuda(), torch.randn(4, 3, 5, device="cuda")
    with torch.autocast("cuda"):
        output = layer(input)[0]
    assert output.dtype == torch.float16
    assert_same_gradients(
        output,
        [*layer.parameters()],
        *(lambda own: (own(input.cpu())[0], [*own.parameters()]))(copy.deepcopy(layer).cpu()),
    )


def test_rnn_with_dropout():
    """Without biases ReLU's outputs grow in step with the input, so they add up to the input times its gradient."""
    layer = nn.RNN(5, 32, 3, nonlinearity="relu", bias=False, dropout=0.5).cuda()
    (input,) = leaves((4, 3, 5), dtype=torch.float32)
    on_the_cpu = torch.get_rng_state()
    total = layer(input)[0].sum()
    total.backward()
    assert_close((input * input.grad).sum(), total)
    assert total != layer(input)[0].sum()
    assert torch.equal(torch.get_rng_state(), on_the_cpu)


def test_rnn_refuses_what_cudnn_does():
    layer, input = nn.GRU(5, 6).cuda(), torch.randn(4, 3, 5, device="cuda")
    with pytest.raises(RuntimeError, match="not at the same device"):
        layer(input, torch.zeros(1, 3, 6))
    with pytest.raises(RuntimeError, match="not the same dtype"):
        layer(input, torch.zeros(1, 3, 6, device="cuda").half())
    with pytest.raises(RuntimeError, match="not at the same device"):
        nn.GRU(5, 6)(input)
    with pytest.raises(RuntimeError, match="only be called in training mode"):
        layer.eval()(input)[0].sum().backward()


def channels_last(module, input):
    return module(input.contiguous(memory_format=torch.channels_last))


def shaken(module):
    for each in module.parameters():
        nn.init.normal_(each)
    return module


MODULES = {
    "batch norm": (lambda: shaken(nn.BatchNorm2d(4)), (3, 4, 5, 5)),
    "batch norm in eval": (lambda: shaken(nn.BatchNorm2d(4)).eval(), (3, 4, 5, 5)),
    "batch norm of vectors": (lambda: shaken(nn.BatchNorm1d(4)), (6, 4)),
    "batch norm without statistics": (lambda: nn.BatchNorm1d(4, track_running_stats=False), (6, 4, 3)),
    "instance norm": (lambda: shaken(nn.InstanceNorm2d(4, affine=True, track_running_stats=True)), (3, 4, 5, 5)),
    "convolution": (lambda: nn.Conv2d(4, 6, 3, 2, 1, groups=2), (2, 4, 7, 7)),
    "convolution in 1d": (lambda: nn.Conv1d(4, 6, 3, dilation=2), (2, 4, 7)),
    "transposed": (lambda: nn.ConvTranspose2d(4, 6, 3, 2, 1, 1), (2, 4, 5, 5)),
    "depthwise": (lambda: nn.Conv2d(4, 8, 3, groups=4), (2, 4, 5, 5)),
    "depthwise in 3d": (lambda: nn.Conv3d(4, 4, 2, groups=4), (2, 4, 3, 3, 3)),
    "LSTM cell": (lambda: nn.LSTMCell(5, 6), (3, 5)),
    "GRU cell": (lambda: nn.GRUCell(5, 6, bias=False), (3, 5)),
    "log sigmoid": (nn.LogSigmoid, (3, 5)),
    "RMS norm": (lambda: since(2, 4) or shaken(nn.RMSNorm((3, 8), 1e-5)), (2, 3, 8)),
}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("kind", MODULES)
def test_module(kind, dtype):
    make, shape = MODULES[kind]
    assert_as_on_cpu(make(), torch.randn(shape), dtype=dtype)
    if len(shape) == 4:
        assert_as_on_cpu(make(), torch.randn(shape), dtype=dtype, call=channels_last)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_grid_sample(dtype):
    def sample(_, input, grid, theta):
        return F.grid_sample(input, grid, align_corners=True), F.affine_grid(theta, (2, 1, 3, 3), align_corners=True)

    inputs = torch.randn(2, 3, 5, 5), torch.randn(2, 4, 4, 2), torch.randn(2, 2, 3)
    assert_as_on_cpu(nn.Identity(), *inputs, call=sample, dtype=dtype)


@pytest.mark.parametrize("index", [torch.int32, torch.int64], ids=["cuDNN", "torch"])
def test_ctc_loss(index):
    def loss(_, logits):
        targets = torch.tensor([1, 2, 2, 3, 4], dtype=index, device=logits.device if index == torch.int64 else "cpu")
        return F.ctc_loss(logits.log_softmax(-1), targets, (9, 9), (3, 2))

    assert_as_on_cpu(nn.Identity(), torch.randn(9, 2, 5), call=loss)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize("is_padded", [False, True])
def test_fast_paths_of_transformers(is_padded, dtype):
    @torch.no_grad()
    def infer(module, input):
        padding = (torch.arange(6) >= torch.tensor([[6], [3]])).to(input.device) if is_padded else None
        attended = module.layers[0].self_attn(input, input, input, key_padding_mask=padding)
        return module(input, src_key_padding_mask=padding), attended

    encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(32, 2, 16, batch_first=True), 2)
    assert_as_on_cpu(encoder.eval(), torch.randn(2, 6, 32), call=infer, dtype=dtype)


def test_steps_of_sync_batch_norm():
    """As two processes would take them, each with a part of the batch."""
    (input,), layer = leaves((5, 4, 3), dtype=torch.float32), shaken(nn.BatchNorm1d(4))
    own, (reference,), grad = copy.deepcopy(layer).cuda().requires_grad_(False), on_cpu([input]), torch.randn(5, 4, 3)
    expected = layer(reference)
    expected.backward(grad)
    parts, grads = input.detach().split([2, 3]), grad.cuda().split([2, 3])
    counts = torch.tensor([6, 9], device="cuda")

    each_ones = map(torch.stack, zip(*(torch.batch_norm_stats(part, own.eps) for part in parts), strict=True))
    running = own.running_mean, own.running_var, own.momentum, own.eps
    statistics = torch.batch_norm_gather_stats_with_counts(parts[0], *each_ones, *running, counts.float())
    output = torch.cat([torch.batch_norm_elemt(part, own.weight, own.bias, *statistics, own.eps) for part in parts])
    saved = [(*pair, *statistics, own.weight) for pair in zip(grads, parts, strict=True)]
    *sums, grad_weight, grad_bias = map(
        torch.add, *(torch.batch_norm_backward_reduce(*each, True, True, True) for each in saved)
    )
    grad_input = torch.cat([torch.batch_norm_backward_elemt(*each, *sums, counts.int()) for each in saved])

    assert_close(output, expected)
    assert_close(torch.stack([own.running_mean, own.running_var]), torch.stack([layer.running_mean, layer.running_var]))
    assert_close(grad_input, reference.grad)
    assert_close(torch.stack([grad_weight, grad_bias]), torch.stack([layer.weight.grad, layer.bias.grad]))


# Optimizers and products


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("Adam", {"amsgrad": True}),
        ("AdamW", {"maximize": True}),
        ("SGD", {"momentum": 0.9, "nesterov": True}),
    ],
)
def test_fused_optimizer_with_a_scaler(kind, options):
    if kind == "SGD":
        since(2, 3)
    inputs = leaves((3, 4), (5,), dtype=torch.float32)
    references = on_cpu(inputs)
    fused = getattr(torch.optim, kind)(inputs, 0.1, weight_decay=0.1, fused=True, **options)
    plain = getattr(torch.optim, kind)(references, 0.1, weight_decay=0.1, **options)
    scaler = torch.cuda.amp.GradScaler(init_scale=4, growth_interval=2)
    for factor in (1, math.inf, 2, 0.1):
        fused.zero_grad()
        scaler.scale(sum(each.sin().sum() for each in inputs) * factor).backward()
        scaler.step(fused)
        scaler.update()
        if factor != math.inf:
            plain.zero_grad()
            (sum(each.sin().sum() for each in references) * factor).backward()
            plain.step()
    assert scaler.get_scale() == 4
    for each, reference in zip(inputs, references, strict=True):
        assert_close(each, reference)


def on_hopper():
    if torch.cuda.get_device_capability() != (9, 0):
        pytest.skip("it takes an H100")


@pytest.mark.parametrize("by_rows", [False, True])
def test_scaled_product(by_rows):
    since(2, 5)
    on_hopper()
    left, right = (torch.randn(32, 64).to(torch.float8_e4m3fn) for _ in range(2))
    scales = (torch.rand(32, 1), torch.rand(1, 32)) if by_rows else (torch.rand(()), torch.rand(()))
    bias = torch.randn(32).bfloat16()
    arguments = [each.cuda() for each in (left, right.T, *scales, bias)]
    expected = (left.float() * scales[0]) @ (right.T.float() * scales[1]) + bias
    assert_close(torch._scaled_mm(*arguments, out_dtype=torch.bfloat16), expected)
    if hasattr(F, "scaled_mm"):
        left, right, of_left, of_right, bias = arguments
        recipe = F.ScalingType.RowWise if by_rows else F.ScalingType.TensorWise
        assert_close(F.scaled_mm(left, right, of_left, recipe, of_right, recipe, bias=bias), expected)


def test_grouped_product():
    since(2, 8)
    on_hopper()
    inputs = leaves((48, 16), (2, 32, 16), dtype=torch.bfloat16)
    tokens, experts = references = on_cpu(inputs)
    output = torch._grouped_mm(inputs[0], inputs[1].mT, torch.tensor([16, 48], dtype=torch.int32, device="cuda"))
    assert_same_gradients(
        output, inputs, torch.cat([tokens[:16] @ experts[0].T, tokens[16:] @ experts[1].T]), references
    )


def test_products_with_a_wider_result():
    since(2, 8)
    left, right = (torch.randint(-99, 99, (32, 32), device="cuda") for _ in range(2))
    expected = left.cpu() @ right.cpu().T
    assert_close(torch._int_mm(left.char(), right.char().T), expected)
    assert_close(torch.mm(left.half(), right.half().T, torch.float32), expected)
    out = torch.empty(32, 32, device="cuda")
    assert_close(torch.addmm(out.zero_() + 1, left.half(), right.half().T, torch.float32, out=out), expected + 1)


# torchvision and torchaudio


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
def test_torchvision(dtype):
    ops = pytest.importorskip("torchvision.ops")
    corners = torch.randint(4, (20, 2))
    boxes, scores = torch.cat([corners, corners + 4], 1).float(), torch.randperm(20).float()
    assert_close(ops.nms(boxes.to("cuda", dtype), scores.to("cuda", dtype), 0.5), ops.nms(boxes, scores, 0.5))

    def pool(layer, input, offsets):
        regions = [boxes[:3].to(input)]
        kinds = ops.roi_align, ops.roi_pool, ops.ps_roi_align, ops.ps_roi_pool
        return layer(input, offsets), [each(input, regions, 2) for each in kinds]

    assert_as_on_cpu(
        ops.DeformConv2d(4, 2, 3), torch.randn(1, 4, 8, 8), torch.randn(1, 18, 6, 6), call=pool, dtype=dtype
    )


def test_torchaudio():
    functional = pytest.importorskip("torchaudio.functional")

    def compute(_, wave, logits):
        targets, frames, lengths = (torch.tensor(each).to(wave.device).int() for each in ([[1, 2]], [6], [2]))
        a, b = (torch.tensor(each).to(wave.device) for each in ([1, -0.5, 0.2], [0.3, 0.2, 0.1]))
        path, scores = functional.forced_align(logits[:, :, 0].detach().log_softmax(-1), targets)
        return (
            functional.lfilter(wave, a, b),
            functional.rnnt_loss(logits, targets, frames, lengths),
            path.float(),
            scores,
        )

    assert_as_on_cpu(nn.Identity(), torch.randn(2, 30), torch.randn(1, 6, 3, 4), call=compute)
