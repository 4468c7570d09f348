"""Which kernel runs, and which errors get through. The xformers kernel meets a CPU imitation of xformers here."""

import dataclasses
import types

import pytest
import torch
from suitekit import reference

import anyattn
from anyattn import capabilities, shortcut, xformers_import
from anyattn.kernels import sdpa, xformers

TOKENS = torch.linspace(-2, 2, 192).sin().view(1, 12, 2, 8)


def attend(*arguments, tokens=TOKENS, **options):
    return anyattn.memory_efficient_attention(tokens, tokens, tokens, *arguments, **options)


def explain(*arguments, tokens=TOKENS, **options):
    return anyattn.explain(tokens, tokens, tokens, *arguments, **options)


@pytest.fixture
def fmha(monkeypatch):
    """Like the real one, it wants a full, aligned bias, refuses float64 and gives NaN for an empty row."""

    def dispatch(inputs, needs_gradient):
        if inputs.query.dtype == torch.float64:
            raise NotImplementedError("No operator found: dtype=torch.float64")

    def attention(inputs, op):
        module.calls.append((inputs, op))
        query, key, value = (x.transpose(1, 2) for x in (inputs.query, inputs.key, inputs.value))
        shape, bias = (*query.shape[:3], key.shape[2]), inputs.attn_bias
        if isinstance(bias, torch.Tensor):
            assert bias.shape == shape and bias.dtype == query.dtype and bias.stride(2) % 8 == 0
        else:
            bias = torch.zeros(shape) if bias is None else bias.materialize(shape)
        output = reference.attention(query, key, value, bias, inputs.scale) + bias.amax(3, keepdim=True) * 0
        return output.transpose(1, 2).to(query.dtype)

    module = types.SimpleNamespace(
        calls=[],
        attn_bias=anyattn.masks,
        AttentionOpBase=type("AttentionOpBase", (), {}),
        Inputs=dataclasses.make_dataclass("Inputs", ["query", "key", "value", "attn_bias", "p", "scale"]),
        _dispatch_fw=dispatch,
        _dispatch_bw=lambda inputs: None,
        _memory_efficient_attention=attention,
    )
    monkeypatch.setattr(xformers, "DEVICE_TYPE", "cpu")
    monkeypatch.setattr(shortcut, "torch_sdpa", None)
    monkeypatch.setattr(xformers_import, "attention_module", lambda: (module, None))
    yield module
    xformers._trial_failure.cache_clear()


def failing(message):
    def fail(*arguments, **options):
        raise RuntimeError(message)

    return fail


def test_explain_gives_a_reason_for_each_other_kernel():
    explanation = explain()
    assert explanation.kernel == "sdpa"
    assert set(explanation.reasons) == {"xformers", "chunked"}
    assert "not xformers: it has no kernels for cpu tensors" in str(explanation)


def test_long_inputs_leave_sdpa_only_when_it_would_hold_a_matrix():
    long = torch.zeros(1, 5000, 1, 8)
    assert explain(anyattn.LowerTriangularMask(), tokens=long).kernel == "sdpa"
    assert "no fused kernel" in explain(p=0.1, tokens=long).reasons["sdpa"]
    for mask in (anyattn.LocalAttentionFromBottomRightMask(4, 4), torch.zeros(5000, 1)):
        assert "dense 5000 x 5000" in explain(mask, tokens=long).reasons["sdpa"]


def test_equal_packed_sequences_run_as_one_batch_with_no_mask(monkeypatch):
    seen = []

    def spy(query, key, value, mask, *options):
        seen.append((query.shape, mask))
        return capabilities.torch_sdpa(query, key, value, mask, *options)

    monkeypatch.setattr(sdpa, "torch_sdpa", spy)
    attend(anyattn.BlockDiagonalMask.from_seqlens([3, 3, 3, 3]).make_causal())
    assert seen == [((4, 2, 3, 8), None)]


@pytest.mark.parametrize("scale", [None, 0.3, -0.3])
def test_the_shortcut_answers_as_the_full_path_does(scale, monkeypatch):
    quick = attend(scale=scale)
    monkeypatch.setattr(shortcut, "torch_sdpa", None)
    assert torch.equal(quick, attend(scale=scale))


def test_an_error_from_sdpa_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(shortcut, "torch_sdpa", failing("out of memory"))
    monkeypatch.setattr(sdpa, "torch_sdpa", failing("out of memory"))
    for mask in (None, anyattn.LowerTriangularMask()):
        with pytest.raises(RuntimeError, match="out of memory"):
            attend(mask)


def test_a_probe_is_blind_to_the_callers_modes_and_draws_no_random_numbers():
    capabilities.cpu_sdpa_handles_infinite_masks.cache_clear()
    state = torch.get_rng_state()
    with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
        assert capabilities.cpu_sdpa_handles_infinite_masks()
    assert torch.equal(state, torch.get_rng_state())


@pytest.mark.parametrize(
    "mask",
    [
        None,
        anyattn.LowerTriangularMask(),
        anyattn.LocalAttentionFromBottomRightMask(2, 1),
        anyattn.BlockDiagonalMask.from_seqlens([5, 7]).make_local_attention(3),
        anyattn.BlockDiagonalCausalWithOffsetPaddedKeysMask.from_seqlens([5, 1, 1, 5], 3, [3, 1, 2, 3]),
        torch.ones(12, 12, dtype=torch.bool).tril(-1),
    ],
    ids=lambda mask: type(mask).__name__,
)
def test_with_xformers_the_answer_is_the_same(mask, request):
    expected = attend(mask)
    fmha = request.getfixturevalue("fmha")
    leaves_empty_rows = isinstance(mask, anyattn.BlockDiagonalPaddedKeysMask)
    torch.testing.assert_close(attend(mask), expected)
    assert explain(mask).kernel == ("sdpa" if leaves_empty_rows else "xformers")
    assert bool(fmha.calls) != leaves_empty_rows


def test_xformers_is_tried_once_and_its_refusals_are_reported(fmha):
    attend(), attend(), attend(tokens=TOKENS.double())
    assert len(fmha.calls) == 3  # the trial and two calls
    assert "No operator found" in explain(tokens=TOKENS.double()).reasons["xformers"]


def test_an_operator_is_passed_on_only_if_it_accepts_the_inputs(fmha):
    for accepts in (True, False):
        operator = type("Op", (fmha.AttentionOpBase,), {"supports": lambda inputs, accepts=accepts: accepts})
        attend(op=(operator, None))
        assert fmha.calls[-1][1] == ((operator, None) if accepts else None)


@pytest.mark.parametrize(
    ("kernel", "reason"), [(failing("no kernel image"), "no kernel image"), (lambda x, op: x.query * 0, "off by")]
)
def test_xformers_is_dropped_when_its_trial_fails(fmha, kernel, reason):
    fmha._memory_efficient_attention = kernel
    assert reason in explain().reasons["xformers"]
    assert attend().isfinite().all()


def test_out_of_memory_in_xformers_is_neither_hidden_nor_held_against_it(fmha):
    working = fmha._memory_efficient_attention
    for _ in ("during the trial", "after it"):
        fmha._memory_efficient_attention = failing("CUDA out of memory")
        with pytest.raises(RuntimeError, match="out of memory"):
            attend()
        fmha._memory_efficient_attention = working
        assert explain().kernel == "xformers"


def test_a_mask_of_the_callers_own_is_materialized():
    class OnlyItself(anyattn.LowerTriangularMask):
        def materialize(self, shape, dtype=torch.float32, device="cpu"):
            return torch.eye(shape[-1], dtype=dtype, device=device).log().expand(shape)

    torch.testing.assert_close(attend(OnlyItself()), TOKENS)


def test_torchs_own_causal_bias_is_understood():
    from torch.nn.attention.bias import causal_lower_right

    query, key = torch.randn(1, 2, 3, 8), torch.randn(1, 2, 7, 8)
    output = anyattn.scaled_dot_product_attention(query, key, key, causal_lower_right(3, 7))
    torch.testing.assert_close(output, reference.attention(query, key, key, torch.ones(3, 7).tril(4).bool()).float())
