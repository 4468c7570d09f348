"""Masks over a key cache, live lengths, and agreement with xformers' own bias generator and reference."""

import inspect
import math
import types
from typing import NamedTuple

import pytest
import torch
from suitekit import best_device, reference

import anyattn
from anyattn import padded_batch, stand_ins, xformers_import

fmha, REASON = xformers_import.attention_module()
needs_xformers = pytest.mark.skipif(not hasattr(fmha, "attn_bias"), reason=f"no xformers with masks: {REASON}")

PAGES = torch.tensor([[5, 0, 3], [1, 4, 2]], dtype=torch.int32)
PAGED_SLOTS = [[10, 11, 0, 1, 6, 7], [2, 3, 8, 9, 4, 5]]
PADDED_SLOTS = [range(6), range(6, 12)]
GAPPY_SLOTS = [range(4, 12), range(2, 12)]
QUERIES, KEYS = [2, 1], [3, 4]


class Cache(NamedTuple):
    """A mask's arguments, where each sequence's keys lie, and how far a query sees: by default, all of them."""

    arguments: tuple
    slots: list
    behind: int = 9
    ahead: int = 9


CACHES = {
    "BlockDiagonalPaddedKeysMask": Cache((QUERIES, 6, KEYS), PADDED_SLOTS),
    "BlockDiagonalCausalWithOffsetPaddedKeysMask": Cache((QUERIES, 6, KEYS), PADDED_SLOTS, ahead=0),
    "BlockDiagonalCausalLocalAttentionPaddedKeysMask": Cache((QUERIES, 6, KEYS, 2), PADDED_SLOTS, behind=1, ahead=0),
    "BlockDiagonalLocalAttentionPaddedKeysMask": Cache((QUERIES, 6, KEYS, 0, 1), PADDED_SLOTS, behind=0, ahead=1),
    "BlockDiagonalGappyKeysMask": Cache((QUERIES, [4, 2, 12], KEYS), GAPPY_SLOTS),
    "BlockDiagonalCausalWithOffsetGappyKeysMask": Cache((QUERIES, [4, 2, 12], KEYS), GAPPY_SLOTS, ahead=0),
    "PagedBlockDiagonalPaddedKeysMask": Cache((QUERIES, KEYS, PAGES, 2), PAGED_SLOTS),
    "PagedBlockDiagonalCausalWithOffsetPaddedKeysMask": Cache((QUERIES, KEYS, PAGES, 2), PAGED_SLOTS, ahead=0),
    "PagedBlockDiagonalGappyKeysMask": Cache((QUERIES, [1, 0], KEYS, PAGES, 2), [PAGED_SLOTS[0][1:], PAGED_SLOTS[1]]),
}


def build(classes, name):
    mask_class = getattr(classes, name)
    builder = mask_class.from_seqlens_local if "Local" in name else mask_class.from_seqlens
    return builder(*CACHES[name].arguments)


def visible(name, lengths, device):
    _, slots, behind, ahead = CACHES[name]
    rows = []
    for queries, keys, own in zip(QUERIES, lengths, slots):
        for position in range(keys - queries, keys):
            seen = own[max(0, position - behind) : min(keys, position + ahead + 1)]
            rows.append([slot in seen for slot in range(12)])
    return torch.tensor(rows, device=device)


def attention(query, key, value, dense):
    return reference.attention(*(x.transpose(1, 2) for x in (query, key, value)), dense).transpose(1, 2).float()


def check_decoding(attend, mask, name, device):
    """Three steps, in a cache whose unused slots hold NaN."""
    query, cache = torch.randn(1, 3, 2, 8, device=device), torch.randn(1, 12, 2, 8, device=device)
    for step in range(3):
        lengths = [length + step for length in KEYS]
        used = {slot for own, length in zip(CACHES[name].slots, lengths) for slot in own[:length]}
        dirty = cache.clone()
        dirty[:, sorted(set(range(12)) - used)] = math.nan
        expected = attention(query, cache, cache, visible(name, lengths, device))
        torch.testing.assert_close(attend(query, dirty, dirty, mask), expected)
        mask.k_seqinfo.seqlen.add_(1)


@pytest.mark.parametrize("name", CACHES)
@pytest.mark.parametrize("in_a_graph", [False, True], ids=["eager", "as in a graph"])
def test_a_cache_mask_follows_its_length_tensor(name, in_a_graph, device, monkeypatch):
    monkeypatch.setattr(padded_batch, "is_needed", lambda call: in_a_graph)
    mask = build(anyattn, name).to(device)
    assert torch.equal(mask.materialize((3, 12), device=device) == 0, visible(name, KEYS, device))
    check_decoding(anyattn.memory_efficient_attention, mask, name, device)


@needs_xformers
@pytest.mark.parametrize("name", list(CACHES)[:-1])
def test_xformers_own_cache_mask_follows_its_length_tensor(name):
    if not hasattr(fmha.attn_bias, name) or anyattn.mask_reading.has_own_offsets(getattr(fmha.attn_bias, name)):
        pytest.skip("this release has no such pattern")
    check_decoding(anyattn.memory_efficient_attention, build(fmha.attn_bias, name), name, "cpu")


@needs_xformers
def test_a_subclass_of_an_xformers_mask_is_materialized_with_its_present_lengths():
    own = type("Own", (fmha.attn_bias.BlockDiagonalCausalWithOffsetPaddedKeysMask,), {})
    tokens = torch.randn(1, 4, 1, 8)
    moved, fresh = own.from_seqlens([4], 4, [2]), own.from_seqlens([4], 4, [4])
    moved.k_seqinfo.seqlen.fill_(4)
    outputs = [anyattn.memory_efficient_attention(tokens, tokens, tokens, mask) for mask in (moved, fresh)]
    torch.testing.assert_close(*outputs)


@pytest.mark.skipif(not hasattr(getattr(torch, "compiler", None), "set_stance"), reason="needs a current torch.compile")
def test_one_compiled_graph_follows_the_length_tensor():
    name = "BlockDiagonalCausalWithOffsetPaddedKeysMask"
    compiled = torch.compile(anyattn.memory_efficient_attention, fullgraph=True, backend="eager")
    check_decoding(compiled, build(anyattn, name), name, "cpu")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_cuda_graph_follows_the_length_tensor():
    name = "BlockDiagonalCausalWithOffsetPaddedKeysMask"
    mask, graph = build(anyattn, name).to("cuda"), torch.cuda.CUDAGraph()
    query, cache = torch.randn(1, 3, 2, 8, device="cuda"), torch.randn(1, 12, 2, 8, device="cuda")
    anyattn.memory_efficient_attention(query, cache, cache, mask)
    with torch.cuda.graph(graph):
        output = anyattn.memory_efficient_attention(query, cache, cache, mask)
    mask.k_seqinfo.seqlen.add_(2)
    graph.replay()
    torch.testing.assert_close(output, attention(query, cache, cache, visible(name, [5, 6], "cuda")))


def test_packed_sequences_follow_their_starts_however_those_are_changed():
    tokens = torch.randn(1, 6, 1, 8)
    expected = attention(tokens, tokens, tokens, torch.block_diag(torch.ones(2, 2), torch.ones(4, 4)).bool())
    changes = [
        lambda sequences: sequences.seqstart[1].sub_(1),
        lambda sequences: setattr(sequences, "seqstart", torch.tensor([0, 2, 6])),
        lambda sequences: sequences.to("cpu").from_seqlens_inplace([2, 4]),
    ]
    for change in changes:
        mask = anyattn.BlockDiagonalMask.from_seqlens([3, 3])
        change(mask.q_seqinfo)
        torch.testing.assert_close(anyattn.memory_efficient_attention(tokens, tokens, tokens, mask), expected)
        assert [piece.shape[1] for piece in mask.split(tokens)] == [2, 4]


def test_a_length_advanced_past_its_slot_is_refused():
    mask, tokens = build(anyattn, "BlockDiagonalPaddedKeysMask"), torch.zeros(1, 12, 1, 8)
    mask.k_seqinfo.seqlen.add_(3)
    with pytest.raises(ValueError, match="sequence 1 7 keys, but it has room for 6"):
        anyattn.memory_efficient_attention(tokens[:, :3], tokens, tokens, mask)


def test_lengths_may_be_whole_floats():
    assert anyattn.BlockDiagonalMask.from_seqlens(torch.ones(2, 3).sum(1)).q_seqinfo.seqstart_py == [0, 3, 6]
    with pytest.raises(ValueError, match="kv_seqlen must hold whole numbers"):
        anyattn.BlockDiagonalMask.from_seqlens([3.0], [2.5])


def test_a_bias_may_have_its_heads_folded_into_the_batch(device):
    tokens, bias = torch.randn(2, 4, 3, 8, device=device), torch.randn(6, 4, 4, device=device)
    expected = attention(tokens, tokens, tokens, bias.view(2, 3, 4, 4))
    torch.testing.assert_close(anyattn.memory_efficient_attention(tokens, tokens, tokens, bias), expected)


@needs_xformers
@pytest.mark.parametrize("name", [name for name in stand_ins.MASKS if name != "AttentionBias"] + ["Tensor"])
def test_xformers_bias_generator_and_reference_agree_with_us(name, monkeypatch):
    """The generator makes each mask twice: from xformers' classes, and with ours in their place."""
    generator = pytest.importorskip("xformers.attn_bias_utils")
    if not hasattr(generator, "ref_attention") or not hasattr(torch if name == "Tensor" else fmha.attn_bias, name):
        pytest.skip("this release has no reference, or no such mask")
    device = best_device()  # where xformers puts a mask's lengths, whatever its generator is asked for

    def generate(classes, groups, fmt):
        torch.manual_seed(0)
        monkeypatch.setattr(generator, "fmha", types.SimpleNamespace(**{**vars(fmha), "attn_bias": classes}))
        offered = {"op": fmha.cutlass.FwOp, "page_size": 4}
        taken = inspect.signature(generator.create_attn_bias).parameters
        options = {key: value for key, value in offered.items() if key in taken}
        mask_class = getattr(torch if name == "Tensor" else classes, name)
        return generator.create_attn_bias(mask_class, 3, 2, groups, 7, 12, device, torch.float32, False, fmt, **options)

    for fmt, heads in (("BMHK", (2,)), ("BMGHK", (2, 2))):
        ours, theirs = (generate(classes, math.prod(heads) // 2, fmt) for classes in (anyattn.masks, fmha.attn_bias))
        query, key, value = (torch.randn(3, tokens, *heads, 8, device=device) for tokens in (7, 12, 12))
        if "BlockDiagonal" in name:
            query, key, value = (tensor.flatten(0, 1).unsqueeze(0) for tensor in (query, key, value))
        expected = generator.ref_attention(query, key, value, theirs).nan_to_num()
        for mask in (theirs, ours):
            torch.testing.assert_close(anyattn.memory_efficient_attention(query, key, value, mask), expected)
