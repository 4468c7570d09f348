"""Has the examined interpreter take its steps, and reads what each printed."""

import json
import subprocess
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from torchfarm.support import bundled
from torchfarm.support.processes import run_briefly
from torchfarm_cell.examination import MARK

TIME_LIMIT = 60
"""The seconds that one interpreter may take."""


@dataclass(frozen=True)
class StepResult:
    name: str
    passed: bool
    output: str
    answer: Any = None
    """What the step returned in torchfarm_cell.examination."""


Launcher = Callable[[list[str]], tuple[str, str]]
"""A function that runs a Python command, and returns what it printed and a sentence on how it ended."""


def take_steps(python: str, names: list[str], launch: Launcher | None = None) -> list[StepResult]:
    """Takes the steps, going on in a new interpreter after a crash. It stops if the first step fails."""

    def in_one_interpreter(names: list[str]) -> list[StepResult]:
        printed, ending = (launch or _launch_briefly)([python, str(bundled.CELL_RUNNER / "examination.py"), *names])
        return _read_steps(printed, names, ending)

    steps = in_one_interpreter(names) if names else []
    while len(steps) < len(names) and steps[0].passed:
        remaining = names[len(steps) :]
        # A new interpreter repeats the first step.
        repeated, *others = in_one_interpreter([names[0], *remaining])
        if others:
            steps += others
        else:
            steps.append(replace(repeated, name=remaining[0], passed=False))
    return steps


def _launch_briefly(command: list[str]) -> tuple[str, str]:
    """Runs Python within the time limit, without writing bytecode into the environment."""
    try:
        process = run_briefly([command[0], "-B", *command[1:]], timeout=TIME_LIMIT)
        printed = process.stdout + process.stderr
        ending = f"Python ended with exit code {process.returncode}."
    except subprocess.TimeoutExpired as error:
        printed = error.stdout or b""
        ending = f"It had not finished after {TIME_LIMIT} seconds."
    return printed.decode(errors="replace"), ending


def _read_steps(printed: str, names: list[str], ending: str) -> list[StepResult]:
    """Reads the steps' results from the output. One still under way has failed, and `ending` closes its output."""
    steps: list[StepResult] = []
    output: list[str] = []
    is_under_way = True
    for line in printed.splitlines():
        if not line.startswith(MARK):
            output.append(line)
            continue
        event = json.loads(line.removeprefix(MARK))
        is_under_way = event["state"] == "started"
        if not is_under_way:
            passed = event["state"] == "passed"
            steps.append(StepResult(event["step"], passed, "\n".join(output), event.get("answer")))
            output = []
    if is_under_way:
        steps.append(StepResult(names[len(steps)], passed=False, output="\n".join([*output, ending])))
    return steps
