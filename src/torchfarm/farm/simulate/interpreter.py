"""Finds a command's program, the Python that runs it, and that Python's torch."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

from torchfarm.support.errors import BadInput
from torchfarm.support.processes import run_briefly

_PYTHON = re.compile(r"python[\d.]*t?")
# How pip and uv start a Python whose path is too long for a first line, or has a space.
_TRAMPOLINE = re.compile(r"#!/bin/sh\n'''exec' (.*)")
_ISOLATING_OPTION = re.compile(r"-[bBdiOPqRsuvx]*[EIS]\w*")
_OPTIONS_WITH_A_VALUE = ("-W", "-X")
_LONGEST_HEAD = 8192
_ASK_FOR_TORCH = """
import sys
sys.path[:] = filter(None, sys.path)
import importlib.util, json
assert sys.version_info >= (3, 8)
spec = importlib.util.find_spec("torch")
print("\\n" + json.dumps(spec and spec.origin))
"""


def find_program(name: str) -> Path:
    """Finds a program as a shell does. It follows no links, since a venv's python is one."""
    if found := shutil.which(name):
        return Path(found)
    if os.path.isfile(name):
        example = f"python {shlex.quote(name)}" if name.endswith(".py") else f"bash {shlex.quote(name)}"
        raise BadInput(f"{name}: is not a program that can be started by that name. Try `-- {example}`.")
    raise BadInput(f"{name}: command not found. Activate its environment, or give its path.")


def torch_of(program: Path, arguments: list[str]) -> Path | None:
    """Finds the folder of the program's torch, or None for one such as bash, whose Pythons are not yet known."""
    python, *options = [str(program), *arguments] if _is_python(str(program)) else _interpreter_of(program)
    if not _is_python(python):
        return None
    _refuse_isolation(python, options)
    try:
        answer = run_briefly([python, "-B", "-c", _ASK_FOR_TORCH], timeout=60)
        answer.check_returncode()
        origin = json.loads(answer.stdout.splitlines()[-1])
    except OSError as error:
        raise BadInput(f"{program}: its Python, {python}, cannot be run ({error.strerror}).") from None
    except (subprocess.SubprocessError, ValueError, IndexError):
        raise BadInput(f"{python}: did not say where its torch is. Use a Python 3.8 or later.") from None
    if origin is None:
        raise BadInput(
            f"{python} has no torch. Activate your environment, or give the path of its program. "
            "If the command starts another environment, as tox does, put `env` before it."
        )
    return Path(origin).parent


def _is_python(path: str) -> bool:
    return _PYTHON.fullmatch(os.path.basename(path)) is not None


def _interpreter_of(program: Path) -> list[str]:
    """Returns a script's interpreter with its options, or the program itself if it is a binary."""
    try:
        with program.open("rb") as file:
            head = os.fsdecode(file.read(_LONGEST_HEAD))
        if trampoline := _TRAMPOLINE.match(head):
            # A relocatable venv's scripts compute the path, which is that of the python beside them.
            python = shlex.split(trampoline[1])[0]
            return [str(program.resolve().with_name("python")) if "$(" in python else python]
    except (OSError, ValueError):
        return [str(program)]
    words = head[2:].partition("\n")[0].split() if head.startswith("#!") else []
    if words and os.path.basename(words[0]) == "env":
        words = [word for word in words[1:] if word != "-S"]
    return words or [str(program)]


def _refuse_isolation(python: str, arguments: list[str]) -> None:
    """Refuses the options with which Python would skip the simulator's `sitecustomize` on PYTHONPATH."""
    words = iter(arguments)
    for word in words:
        if _ISOLATING_OPTION.fullmatch(word):
            raise BadInput(f"{python} {word}: keeps the simulator from starting. Run Python without -E, -I and -S.")
        if word in _OPTIONS_WITH_A_VALUE:
            next(words, None)
        elif word == "-" or not word.startswith("-") or word.startswith(("-c", "-m")):
            return
