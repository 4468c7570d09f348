"""Times a program's start under `torchfarm simulate`, as a ratio to its start on the CPU.

Run: python benchmarks/simulator_start.py .nox/torch/bin/python
"""

import os
import subprocess
import sys
import tempfile
import time

ROUNDS = 5
PROGRAM = "import torch; torch.ones(8, device={!r}).sum().item()"


def seconds(command: list[str], home: str) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, env={**os.environ, "TORCHFARM_HOME": home})
    return time.perf_counter() - start


def main(python: str) -> None:
    plain = [python, "-c", PROGRAM.format("cpu")]
    simulated = [
        sys.executable,
        "-m",
        "torchfarm",
        "simulate",
        "--gpu",
        "T4",
        "--",
        python,
        "-c",
        PROGRAM.format("cuda"),
    ]
    with tempfile.TemporaryDirectory() as home:
        seconds(plain, home)
        first = seconds(simulated, home)
        rounds = [(seconds(plain, home), seconds(simulated, home)) for _ in range(ROUNDS)]
    on_cpu, later = map(min, zip(*rounds, strict=True))
    print(f"start: {on_cpu:.2f} s on the CPU; simulated {later / on_cpu:.2f}, and the first time {first / on_cpu:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
