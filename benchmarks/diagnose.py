"""Times `torchfarm diagnose` and `recommend` as a user has them: whole processes, from a wheel in a new venv.

python benchmarks/diagnose.py                  # start and look-up
python benchmarks/diagnose.py start PASTE...   # from the shipped index, also with twice its checks; your pastes too
python benchmarks/diagnose.py look-up          # packages that do not ship, on your package index
python benchmarks/diagnose.py logs             # 50 MB logs that each hide one real failure at their start
"""

import argparse
import itertools
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from uv import find_uv_bin

from torchfarm.advice.paste.text import MAX_BYTES
from torchfarm.facts.results.compact import compacted
from torchfarm.facts.results.storage import read_for_answers

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 5
SIZE = 50_000_000
FAILURE = """Traceback (most recent call last):
  File "serve.py", line 9, in <module>
NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:
`cutlassF` is not supported because:
    device=cpu (supported: {'cuda'})
"""


def training(step: int) -> str:
    return f"2026-01-05T10:00:00Z [rank{step % 8}]: \x1b[32mINFO\x1b[0m step {step} loss 0.{step % 997} lr 0.0003\n"


def near_misses(step: int) -> str:
    """Known messages and their context words, but never in the same traceback."""
    return (
        f'Traceback (most recent call last):\n  File "a.py", line {step}, in run_backward\n'
        f"    layer_norm(torch.baddbmm(attn_mask, q, k), unroll_varargs)\nValueError: batch {step}\n"
        f'Traceback (most recent call last):\n  File "b.py", line {step}, in forward\n'
        f"RuntimeError: expected scalar type Half but found Float at {step}\n"
        f"tokenize.TokenError: ('unterminated string literal (detected at line {step})', ({step}, 1))\n"
    )


LOGS: dict[str, Callable[[int], str]] = {
    "training log": training,
    "the same as one line": lambda step: training(step).replace("\n", " "),
    "near-misses": near_misses,
    "near-misses as one line": lambda step: near_misses(step).replace("\n", " "),
    "one message, over and over": lambda step: f"RuntimeError: expected scalar type Half but found Float {step}\n",
    "versions, over and over": lambda step: f"torch==2.{step % 9}.1 numpy 1.{step % 27}.0\n",
    "one word": lambda _: "a" * 1000,
}


def import_error(file: str, name: str) -> str:
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return (
        f'Traceback (most recent call last):\n  File "app.py", line 3, in <module>\n    from {module} import {name}\n'
        f"ImportError: cannot import name '{name}' from '{module}' "
        f"(/venv/lib/python3.12/site-packages/{file})\n"
    )


FREEZE = "Python 3.10.12\ntorch==2.1.2\ntorchvision==0.16.2\nxformers==0.0.23\nnumpy==2.0.1\ntransformers==4.40.0\n"
PASTES = {
    "a known failure": FAILURE,
    "a removed name": import_error("huggingface_hub/__init__.py", "cached_download"),
    "a list of versions": FREEZE,
    "a log of 100 kB": "".join(map(training, range(1200))) + FAILURE,
}
CARDS = ("T4", "RTX 3090", "H100", "RTX 5090")
LOOK_UPS = {
    "markupsafe": import_error("markupsafe/__init__.py", "soft_unicode"),
    "werkzeug": import_error("werkzeug/urls.py", "url_quote"),
    "django": import_error("django/utils/encoding.py", "force_text"),
    "jax": import_error("jax/__init__.py", "linear_util"),
}
"""Names that later releases removed, from packages of 20 kB to 8 MB."""


class Timing(NamedTuple):
    wall: float
    cpu: float
    done: subprocess.CompletedProcess[str]


class Installed:
    """The checkout's wheel in a venv of its own, compiled as pip leaves it."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.venv, uv = folder, folder / "venv", find_uv_bin()
        subprocess.run([uv, "build", "-q", "--wheel", "-o", folder, ROOT], check=True)
        (self.wheel,) = folder.glob("*.whl")
        subprocess.run([uv, "venv", "-q", "-p", sys.executable, self.venv], check=True)
        subprocess.run([uv, "pip", "install", "-q", "--compile-bytecode", "-p", self.venv, self.wheel], check=True)

    def timed(self, program: str, *arguments: str | Path) -> Timing:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")}
        environment["TORCHFARM_HOME"] = str(self.folder / "home")
        command = [self.venv / "bin" / program, *arguments]
        start, before = time.perf_counter(), cpu_of_children()
        done = subprocess.run(command, capture_output=True, text=True, env=environment, cwd=self.folder)
        return Timing(time.perf_counter() - start, cpu_of_children() - before, done)

    def file_with(self, name: str, text: str) -> Path:
        path = self.folder / f"{name}.txt"
        path.write_text(text)
        return path

    def double_the_checks(self) -> None:
        (index,) = self.venv.glob("lib/*/site-packages/torchfarm/_bundled/reports/published/index.json")
        results = read_for_answers(index)
        for cell in results.cells:
            cell.checks = [*cell.checks, *(each.model_copy(update={"test": f"{each.test}_2"}) for each in cell.checks)]
        index.write_text(json.dumps(compacted(results)))


def cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def start(installed: Installed, pastes: list[Path]) -> None:
    files = [*(installed.file_with(*each) for each in PASTES.items()), *pastes]
    commands = {f"diagnose {file.stem}": ["diagnose", file.resolve()] for file in files}
    commands |= {f"recommend for {card}": ["recommend", "--gpu", card] for card in CARDS}
    commands["recommend from a list"] = ["recommend", "--from", installed.file_with("freeze", FREEZE)]
    print(f"The wheel has {installed.wheel.stat().st_size / 1e6:.2f} MB.")
    time_each(installed, "The shipped index", commands)
    installed.double_the_checks()
    time_each(installed, "Twice its checks", commands)


def time_each(installed: Installed, title: str, commands: dict[str, list[str | Path]]) -> None:
    """The floor is a program that only imports typer and defines a model of pydantic."""
    floor_code = "import typer, pydantic; pydantic.create_model('Model', name=str)"
    print(f"\n{title:44} first  median     CPU  × floor")
    for name, arguments in commands.items():
        timings, ratios = [], []
        for _ in range(ROUNDS):
            timings.append(installed.timed("torchfarm", *arguments, "--offline"))
            ratios.append(timings[-1].cpu / installed.timed("python", "-c", floor_code).cpu)
        if timings[0].done.stderr or not timings[0].done.stdout:
            sys.exit(f"{name}: gave no answer. {timings[0].done.stderr}")
        wall, cpu = statistics.median(each.wall for each in timings), statistics.median(each.cpu for each in timings)
        print(
            f"{name:43} {timings[0].wall:.2f} s  {wall:.2f} s  {cpu:.2f} s  {statistics.median(ratios):.1f}", flush=True
        )


def look_up(installed: Installed) -> None:
    print(f"\n{'A package that does not ship':30} first     CPU   again  × offline")
    for package, text in LOOK_UPS.items():
        arguments = ["diagnose", installed.file_with(package, text), "--json"]
        first, again = (installed.timed("torchfarm", *arguments) for _ in range(2))
        offline = installed.timed("torchfarm", *arguments, "--offline")
        answer = json.loads(first.done.stdout)
        if answer["not_looked_up"] or package not in (answer["command"] or "").lower():
            sys.exit(f"{package}: the look-up gave no version of it: {answer['command']}")
        seconds = f"{first.wall:5.2f} s {first.cpu:5.2f} s {again.wall:5.2f} s"
        print(f"{package:28} {seconds}  {first.wall / offline.wall:.1f}, {again.wall / offline.wall:.1f}", flush=True)


def logs(installed: Installed) -> None:
    log = installed.folder / "log.txt"
    for name, entry in {"the failure alone": None, **LOGS}.items():
        with log.open("w") as file:
            written = file.write(FAILURE)
            for step in itertools.count():
                if entry is None or written >= SIZE:
                    break
                written += file.write(entry(step))
        timing = installed.timed("torchfarm", "diagnose", log, "--json", "--offline")
        found = [match["suite"] for match in json.loads(timing.done.stdout)["matches"]]
        if found != ["no-operator-on-cpu"]:
            sys.exit(f"{name}: wrong answer {found}")
        print(f"{name:30} {timing.wall:5.1f} s", flush=True)
    with log.open("wb") as past_the_limit:
        past_the_limit.truncate(MAX_BYTES + 1)
    timing = installed.timed("torchfarm", "diagnose", log, "--json", "--offline")
    print(f"{'past the limit':30} {timing.wall:5.1f} s, exit {timing.done.returncode}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=["start", "look-up", "logs"])
    parser.add_argument("pastes", nargs="*", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        installed = Installed(Path(folder))
        if options.part in (None, "look-up"):
            look_up(installed)
        if options.part in (None, "start"):
            start(installed, options.pastes)
        if options.part == "logs":
            logs(installed)


if __name__ == "__main__":
    main()
