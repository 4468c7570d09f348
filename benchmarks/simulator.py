"""Times operators and training steps on a simulated GPU, as ratios to the same on the CPU in float32.

Run: torchfarm simulate --gpu "RTX 3090" -- python benchmarks/simulator.py
"""

import functools
import time
import timeit
from collections.abc import Callable

import torch
from torch import nn

ROUNDS = 5
Work = tuple[nn.Module, torch.Tensor]


def convolutions(width: int, batch: int, side: int) -> Work:
    layers: list[nn.Module] = []
    channels = 3
    for stage in range(4):
        for stride in (2, 1, 1):
            layers += [nn.Conv2d(channels, width << stage, 3, stride, 1), nn.BatchNorm2d(width << stage), nn.ReLU()]
            channels = width << stage
    return nn.Sequential(*layers), torch.randn(batch, 3, side, side)


def transformer(width: int, batch: int, tokens: int) -> Work:
    layer = nn.TransformerEncoderLayer(width, 4, 4 * width, dropout=0, batch_first=True)
    return nn.TransformerEncoder(layer, 4), torch.randn(batch, tokens, width)


WORK: dict[str, Callable[[], Work]] = {
    "convolutions": lambda: convolutions(64, 8, 112),
    "transformer": lambda: transformer(512, 8, 128),
    "tiny convolutions": lambda: convolutions(4, 2, 32),
    "tiny transformer": lambda: transformer(32, 2, 16),
}
MODES = {
    "CPU": ("cpu", None),
    "float32": ("cuda", None),
    "float16": ("cuda", torch.float16),
    "bfloat16": ("cuda", torch.bfloat16),
}
OPERATORS: dict[str, Callable[[torch.Tensor], object]] = {
    "add": lambda matrix: matrix + matrix,
    "sum": lambda matrix: matrix.sum(),
    "matmul": lambda matrix: matrix @ matrix,
    "view": lambda matrix: matrix.t(),
}


def microseconds(operator: Callable[[torch.Tensor], object], device: str) -> float:
    call = functools.partial(operator, torch.ones(8, 8, device=device))
    return min(timeit.repeat(call, number=1000, repeat=ROUNDS)) * 1000


def training_step(make: Callable[[], Work], device: str, half: torch.dtype | None) -> Callable[[], float]:
    torch.manual_seed(0)
    model, batch = (each.to(device) for each in make())
    optimizer = torch.optim.AdamW(model.parameters())

    def step() -> float:
        start = time.perf_counter()
        optimizer.zero_grad()
        with torch.autocast("cuda", half, enabled=half is not None):
            loss = model(batch).float().square().mean()
        loss.backward()
        optimizer.step()
        loss.item()
        return time.perf_counter() - start

    return step


def main() -> None:
    print(f"torch {torch.__version__}, {torch.cuda.get_device_name()}, {torch.get_num_threads()} threads")
    for name, operator in OPERATORS.items():
        on_cpu, simulated = microseconds(operator, "cpu"), microseconds(operator, "cuda")
        print(f"{name} of 8 by 8: {on_cpu:.1f} µs on the CPU; {simulated:.1f} µs, {simulated / on_cpu:.1f}")
    for name, make in WORK.items():
        steps = {mode: training_step(make, *how) for mode, how in MODES.items()}
        rounds = [{mode: step() for mode, step in steps.items()} for _ in range(ROUNDS)]
        best = {mode: min(each[mode] for each in rounds) for mode in MODES}
        on_cpu = best.pop("CPU")
        ratios = ", ".join(f"{mode} {seconds / on_cpu:.2f}" for mode, seconds in best.items())
        print(f"{name}: {on_cpu * 1000:.0f} ms on the CPU; {ratios}", flush=True)


if __name__ == "__main__":
    main()
