"""Each of torch's allocators on a small card, before and after a program tries CUDA graphs."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import torchfarm_cell
from torchfarm_cell.simulator.library import GPU_VARIABLE

SMALL_CARD = f"8.6 82 1536 16 102400 101376 {64 << 20} Simulated"
PROGRAM = """
import unittest
import torch
from torchfarm_cell.simulator import library

raises = unittest.TestCase().assertRaisesRegex
kept = torch.arange(4.0).pin_memory().to("cuda", non_blocking=True)

def take(mebibytes):
    return torch.empty(mebibytes << 20, dtype=torch.uint8, device="cuda")

def check_the_card():
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    (free, total), allocated = torch.cuda.mem_get_info(), torch.cuda.memory_allocated()
    block = take(40)
    assert total == 64 << 20 and torch.cuda.mem_get_info()[0] <= free - (40 << 20)
    with raises(torch.cuda.OutOfMemoryError, "out of memory|exceed allowed memory"):
        take(40)
    del block
    torch.cuda.empty_cache()
    assert (torch.cuda.mem_get_info()[0], torch.cuda.memory_allocated()) == (free, allocated)
    assert torch.cuda.max_memory_allocated() == allocated + (40 << 20)
    assert torch.cuda.current_stream() == torch.cuda.default_stream()
    assert kept.sum().item() == 6 and 0 <= torch.rand(1, device="cuda").item() < 1

check_the_card()
assert not library.notes()
with raises(RuntimeError, "lacks CUDA graphs"), torch.cuda.graph(torch.cuda.CUDAGraph()):
    kept += 1
with raises(RuntimeError, "lacks CUDA graphs"):
    torch.cuda.CUDAGraph().capture_begin()
check_the_card()
assert [note.detail for note in library.notes()] == ["CUDA graphs"] * 2
"""
# Together these are far more addresses than the simulator has.
RESERVES_AGAIN = """
import ctypes, sys
cuda = ctypes.CDLL(sys.argv[1])
address, size = ctypes.c_void_p(), ctypes.c_size_t(90 << 30)
for _ in range(200):
    assert cuda.cuMemAddressReserve(ctypes.byref(address), size, None, None, None) == 0
    assert cuda.cuMemAddressFree(address, size) == 0
assert cuda.cuMemAddressFree(address, size) != 0
"""


@pytest.mark.parametrize("setting", ["backend:native", "expandable_segments:True", "backend:cudaMallocAsync"])
def test_the_cards_memory_holds_and_a_graph_spoils_nothing(torch_python, headers, tmp_path, setting):
    (tmp_path / "headers").symlink_to(headers)
    variables = {
        GPU_VARIABLE: SMALL_CARD,
        "PYTORCH_CUDA_ALLOC_CONF": setting,
        "PYTHONPATH": str(Path(torchfarm_cell.__file__).parents[1]),
    }
    command = [torch_python, "-m", "torchfarm_cell.simulator", tmp_path, "python", "-c", PROGRAM]
    ended = subprocess.run(command, env={**os.environ, **variables}, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_addresses_that_are_given_back_serve_again(library):
    ended = subprocess.run([sys.executable, "-c", RESERVES_AGAIN, library], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
