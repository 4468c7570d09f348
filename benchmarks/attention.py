"""anyattn beside a peer in the same run: torch's SDPA for speed, plain attention for memory. Exits 1 on a miss.

python benchmarks/attention.py                  # speed and memory; speed needs torch 2.0 or later
python benchmarks/attention.py --only memory    # the memory target is set for torch 1.13
"""

from __future__ import annotations

import argparse
import multiprocessing
import operator
import platform
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "packages" / "anyattn" / "src"))

import anyattn

Work = Callable[[], torch.Tensor]
Attend = Callable[[torch.Tensor, torch.Tensor, torch.Tensor], torch.Tensor]


class Row(NamedTuple):
    case: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool


def direct_sdpa(tensors: list[torch.Tensor], mask: torch.Tensor | None = None) -> torch.Tensor:
    """What a caller would write by hand, with xformers' layout in and out."""
    query, key, value = tensors
    attend = torch.nn.functional.scaled_dot_product_attention
    return attend(query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), mask).transpose(1, 2).contiguous()


def race(ours: Work, peer: Work, rounds: int) -> tuple[float, float, float]:
    """Median seconds of each, and the median of ours over peer within a round, which cancels drift in the machine."""
    if not torch.allclose(ours(), peer(), atol=1e-4):
        raise SystemExit("anyattn and SDPA disagree, so their times mean nothing")
    seconds: dict[Work, list[float]] = {ours: [], peer: []}
    for index in range(rounds):
        for work in (ours, peer) if index % 2 else (peer, ours):
            start = time.perf_counter()
            work()
            seconds[work].append(time.perf_counter() - start)
    ratio = statistics.median(map(operator.truediv, seconds[ours], seconds[peer]))
    return statistics.median(seconds[ours]), statistics.median(seconds[peer]), ratio


def overhead(shape: tuple[int, ...], rounds: int) -> Row:
    tensors = [torch.randn(shape) for _ in range(3)]
    ours, peer, ratio = race(lambda: anyattn.memory_efficient_attention(*tensors), lambda: direct_sdpa(tensors), rounds)
    return Row(str(shape), milliseconds(ours), milliseconds(peer), f"{ratio:.3f}× the time", "≤ 1.05×", ratio <= 1.05)


def packed(case: str, lengths: list[int], target: float) -> Row:
    tensors = [torch.randn(1, sum(lengths), 12, 64) for _ in range(3)]
    mask = anyattn.BlockDiagonalMask.from_seqlens(lengths)
    # Finite, because some releases of SDPA give NaN for a row that starts with many -inf.
    dense = mask.materialize((sum(lengths), sum(lengths))).clamp(min=torch.finfo(torch.float32).min)
    ours, peer, ratio = race(
        lambda: anyattn.memory_efficient_attention(*tensors, mask), lambda: direct_sdpa(tensors, dense), rounds=7
    )
    speedup = 1 / ratio
    return Row(
        case, milliseconds(ours), milliseconds(peer), f"{speedup:.1f}× faster", f"≥ {target}×", speedup >= target
    )


def speed() -> Iterator[Row]:
    yield overhead((1, 197, 12, 64), rounds=1000)
    yield overhead((2, 4096, 8, 40), rounds=21)
    yield packed("32 packed sequences of 197", [197] * 32, target=20)
    yield packed("32 packed sequences of 32 to 362", random.Random(0).sample(range(32, 363), 32), target=10)


def plain_attention(query: torch.Tensor, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
    scores = query.transpose(1, 2) @ key.permute(0, 2, 3, 1) * query.shape[3] ** -0.5
    return (scores.softmax(dim=3) @ value.transpose(1, 2)).transpose(1, 2).contiguous()


def measure_peak(attend: Attend, tokens: int) -> float:
    """The rise in this process's peak resident megabytes over a forward and a backward pass, gradients included."""
    tensors = [torch.randn(1, tokens, 8, 64, requires_grad=True) for _ in range(3)]
    resident_kilobytes = int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() // 1024
    attend(*tensors).sum().backward()
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return (int(status["VmHWM"].split()[0]) - resident_kilobytes) * 1024 / 1e6


def peak_megabytes(attend: Attend, tokens: int) -> float:
    # A peak never falls, so each measurement gets a new process.
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(measure_peak, attend, tokens).result()


def memory() -> Iterator[Row]:
    """The peer runs at the short length only: at the long one, each of its score matrices takes 8.6 GB."""
    short, long = (peak_megabytes(anyattn.memory_efficient_attention, tokens) for tokens in (4096, 16384))
    plain = peak_megabytes(plain_attention, 4096)
    case = "(1, {}, 8, 64), forward and backward".format
    yield Row(
        case(4096), f"{short:.0f} MB", f"{plain:.0f} MB", f"{short / plain:.2f}× the memory", "< 1×", short < plain
    )
    met = long < 1000 and long <= 5 * short
    yield Row(case(16384), f"{long:.0f} MB", "not run", f"{long / short:.1f}× the row above", "< 1000 MB, ≤ 5×", met)


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:.2f} ms" if seconds < 0.01 else f"{seconds * 1e3:.0f} ms"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=["speed", "memory"])
    only = parser.parse_args().only
    has_sdpa = hasattr(torch.nn.functional, "scaled_dot_product_attention")
    if only == "speed" and not has_sdpa:
        parser.error(f"torch {torch.__version__} has no SDPA to compare with")
    parts = ([speed] if only != "memory" and has_sdpa else []) + ([memory] if only != "speed" else [])

    torch.manual_seed(0)
    print(f"torch {torch.__version__}, Python {platform.python_version()}, CPU threads: {torch.get_num_threads()}\n")
    print("| Case | anyattn | Peer | Result | Target | |\n|---|---|---|---|---|---|")
    missed = False
    for part in parts:
        for row in part():
            print("|", " | ".join(row[:-1]), "|", "met" if row.met else "MISSED", "|", flush=True)
            missed = missed or not row.met
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
