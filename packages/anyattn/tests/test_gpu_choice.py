"""The rules for GPUs, with the GPU described by the test. test_gpu.py runs on a real or simulated one."""

import pytest
import torch

from anyattn.band import Band
from anyattn.call import Block, Call
from anyattn.kernels import sdpa_flash, sdpa_on_gpu, xformers_build

GPU = torch.device("cuda", 0)
RECENT, OLD = "7.5 8.0+PTX 9.0a", "5.0+PTX 6.0 6.1 7.0 7.5 8.0 8.6"


@pytest.mark.parametrize(
    ("family", "name", "architectures", "safe_on"),
    [
        ("flash3", "fa3F@2.8.0", RECENT, {90}),
        ("flash3", "fa3B@2.8.0", "8.0 9.0a 10.0 12.0", {90}),
        ("flash3", "fa3F@2.8.0", "8.0+PTX", set()),
        ("flash3", "fa3F@2.8.0", "", set()),
        ("flash", "fa2F@2.8.0", RECENT, {75, 80, 86, 89, 90}),
        ("flash", "fa2F@2.5.7-pt", RECENT, {61, 70, 75, 80, 86, 89, 90, 100, 120}),
        ("flash", "flshattF@v2.3.6", "", {61, 70, 75, 80, 86, 89, 90, 100, 120}),
        ("flash", "flshattF", OLD, {61, 70, 75, 80, 86, 89}),
        ("flash", "flshattB", "", set()),
        ("cutlass", "cutlassF", OLD, {61, 70, 75, 80, 86, 89}),
        ("cutlass", "cutlassF", "8.6;9.0", {86, 89, 90}),
    ],
)
def test_an_operator_is_launched_only_where_it_cannot_end_the_process(
    family, name, architectures, safe_on, monkeypatch
):
    monkeypatch.setattr(xformers_build, "recorded_architectures", lambda: architectures)
    safe = set()
    for gpu in (61, 70, 75, 80, 86, 89, 90, 100, 120):
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device, gpu=gpu: divmod(gpu, 10))
        operator = type("Op", (), {"NAME": name, "__module__": f"xformers.ops.fmha.{family}"})
        if xformers_build.hazard(operator, GPU) is None:
            safe.add(gpu)
    assert safe == safe_on


@pytest.mark.parametrize(
    ("dtype", "launches", "expected"),
    [
        (torch.bfloat16, {torch.bfloat16, torch.float32}, torch.bfloat16),
        (torch.bfloat16, {torch.float16, torch.float32}, torch.float32),
        (torch.float64, {torch.float32}, torch.float64),
    ],
)
def test_half_precision_is_widened_only_when_its_kernel_does_not_launch(dtype, launches, expected, monkeypatch):
    def trial(traits):
        works = traits.dtype in launches
        return sdpa_on_gpu.Choice(traits.dtype, fused=works, failure=None if works else "no kernel found to launch")

    monkeypatch.setattr(sdpa_on_gpu, "_try", trial)
    choice = sdpa_on_gpu.tried_choice.__wrapped__(sdpa_on_gpu.CallTraits(GPU, dtype, 64, 64))
    assert (choice.dtype, choice.fused) == (expected, expected in launches)


@pytest.mark.parametrize(
    ("lengths", "band", "direct"),
    [
        ([(4, 4), (6, 6)], None, True),
        ([(4, 4), (6, 6)], Band(), True),
        ([(2, 6)], Band(from_end=True), True),
        ([(6, 6)], Band(behind=2), True),
        ([(4, 4), (4, 4)], Band(), False),  # one SDPA call does it
        ([(2, 4), (6, 6)], Band(), False),  # the kernel would align it to the bottom right
        ([(6, 2), (6, 6)], Band(1, 3, from_end=True), False),
        ([(4, 0), (6, 6)], None, False),
    ],
)
def test_torchs_flash_kernel_is_called_directly_only_for_patterns_that_it_has_and_sdpa_lacks(lengths, band, direct):
    blocks = []
    first_key = 0
    for queries, keys in lengths:
        blocks.append(Block(queries, first_key, keys))
        first_key += keys
    query, key = (torch.zeros(1, 1, sum(side), 8) for side in zip(*lengths))
    assert sdpa_flash._suits_pattern(Call(query, key, key, band=band, blocks=blocks)) == direct
