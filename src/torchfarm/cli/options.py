"""The options that several commands share."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.facts.gpus.gpu_list import architectures_named, in_order
from torchfarm.support.errors import BadInput
from torchfarm.support.system import require_linux
from torchfarm.support.units import parse_size


class BackendName(StrEnum):
    auto = "auto"
    docker = "docker"
    venv = "venv"


class FailOn(StrEnum):
    failure = "failure"
    regression = "regression"
    never = "never"


def size(text: str | None, option: str) -> int | None:
    return None if text is None else parse_size(text, option)


def simulated_gpus(names: list[str] | None) -> tuple[str, ...] | None:
    """Gives the architectures that the names stand for, or None where the option was not given."""
    if not names:
        return None
    try:
        gpus = in_order(gpu for name in names for gpu in architectures_named(name))
    except ValueError as error:
        raise BadInput(f"--simulate-gpu: {error}") from None
    if gpus:
        require_linux("--simulate-gpu", "Leave it out, or on Windows use WSL.")
    return gpus


def pytest_arguments(arguments: list[str] | None) -> list[str]:
    """Returns the arguments after `--`, and refuses a stray word, as from a glob that the shell expanded."""
    if not arguments:
        return []
    expected_end = ["--", *arguments]
    if sys.argv[-len(expected_end) :] != expected_end:
        raise BadInput(f"unexpected extra argument '{arguments[0]}'. Arguments for pytest come after --.")
    return arguments


def patterns_to_collect(patterns: list[str] | None) -> tuple[str, ...]:
    for pattern in patterns or ():
        parts = Path(pattern).parts
        stays_inside = bool(parts) and parts[0] != "/" and ".." not in parts
        misplaces_stars = any("**" in part and part != "**" for part in parts)
        if not stays_inside or misplaces_stars:
            raise BadInput(f"--collect {pattern}: give a pattern below the folder that pytest runs in, as in 'logs/*'.")
    return tuple(patterns or ())


def for_shell(matrix: Path | None, backend: BackendName, gpus: str | None) -> tuple[str, ...]:
    """Returns the options with which `shell` opens a run's cells. They are published, so they hold no local path."""
    options = []
    if matrix:
        options += ["--matrix", _without_local_folders(matrix)]
    if backend != BackendName.auto:
        options += ["--backend", backend.value]
    if gpus:
        options += ["--gpus", gpus]
    return tuple(options)


def _without_local_folders(path: Path) -> str:
    if path.resolve().is_relative_to(Path.cwd()):
        return str(path.resolve().relative_to(Path.cwd()))
    if path.is_absolute():
        return path.name
    return str(path)


def search_backend(chosen: BackendName | None, base_image: str | None) -> BackendName:
    """Chooses the backend for a search: venvs by default, since it uses each environment once.

    An image named for this command asks for containers. The default one, from the environment, does not.
    """
    if chosen:
        return chosen
    if base_image and base_image != os.environ.get("TORCHFARM_BASE_IMAGE"):
        return BackendName.auto
    return BackendName.venv


def _positive(seconds: float) -> float:
    if not 0 < seconds < 1e9:
        raise typer.BadParameter("give a number of seconds above 0.")
    return seconds


Matrix = Annotated[
    Path | None,
    typer.Option("--matrix", metavar="FILE", help="The matrix. Default: ./matrix.yaml, or else the built-in one."),
]
Profile = Annotated[str, typer.Option("--profile", metavar="NAME", help="A profile of the matrix.")]
AnyProfile = Annotated[
    str | None, typer.Option("--profile", metavar="NAME", help="Default: the first profile that has the cell.")
]
Cells = Annotated[list[str] | None, typer.Option("--cell", metavar="GLOB", help="Only these cells. Repeatable.")]
Suites = Annotated[list[str] | None, typer.Option("--suite", metavar="GLOB", help="Only these suites. Repeatable.")]
CellName = Annotated[str, typer.Argument(metavar="CELL", help="An id from `torchfarm plan`, or a glob that fits one.")]
Backend = Annotated[BackendName, typer.Option("--backend", envvar="TORCHFARM_BACKEND", help="Containers or venvs.")]
SearchBackend = Annotated[
    BackendName | None,
    typer.Option("--backend", envvar="TORCHFARM_BACKEND", help="Containers or venvs. Default: venv, the quickest."),
]
BaseImage = Annotated[
    str | None,
    typer.Option("--base-image", metavar="IMAGE", envvar="TORCHFARM_BASE_IMAGE", help="What cell images start from."),
]
Gpus = Annotated[str | None, typer.Option("--gpus", metavar="all|IDS", help="Run on these GPUs, or fail.")]
SimulateGpus = Annotated[
    list[str] | None,
    typer.Option(
        "--simulate-gpu", metavar="NAME", help="sm_86, 'RTX 5090', all or none. Replaces the matrix's. Repeatable."
    ),
]
Jobs = Annotated[
    int | None,
    typer.Option(
        "--jobs",
        min=1,
        max=1024,
        metavar="N",
        help="Cells tested at once. Default: one for each core and 3 GB, or 1 on a GPU.",
    ),
]
Shard = Annotated[str | None, typer.Option("--shard", metavar="I/N", help="Run one of N parts, counting from 1.")]
Timeout = Annotated[float, typer.Option("--timeout", metavar="SECONDS", callback=_positive, help="For one test.")]
MaxDisk = Annotated[
    str | None,
    typer.Option(
        "--max-disk",
        metavar="SIZE",
        envvar="TORCHFARM_MAX_DISK",
        help="For all that is stored. G is decimal, GiB binary. Default: 40G, or what is free.",
    ),
]
Out = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write to.")]
Previous = Annotated[
    str | None,
    typer.Option("--previous", metavar="RESULTS", help="Earlier results (a path or a URL), to show what changed."),
]
Failing = Annotated[FailOn, typer.Option("--fail-on", help="What makes the exit code 1.")]
Strict = Annotated[
    bool,
    typer.Option(
        "--strict",
        help="Exit 1 also if a cell did not install or passed no test, or a test that passed in --previous is skipped.",
    ),
]
Collect = Annotated[
    list[str] | None,
    typer.Option(
        "--collect", metavar="GLOB", help="Keep the matching files that tests write, in OUT/files/CELL. Repeatable."
    ),
]
PytestArguments = Annotated[list[str] | None, typer.Argument(metavar="[-- PYTEST_ARGS]", help="Go to pytest.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Details = Annotated[bool, typer.Option("--details", help="Under the table, say what each cell showed.")]
OnGpu = Annotated[
    str | None,
    typer.Option("--gpu", metavar="NAME", help='Answer for this GPU: "RTX 5090", sm_120, or none for a CPU.'),
]
OnOs = Annotated[
    str | None, typer.Option("--os", metavar="linux|windows|macos|linux-arm", help="Answer for this system.")
]
OnDriver = Annotated[
    str | None, typer.Option("--driver", metavar="VERSION", help="Answer for this NVIDIA driver, as in 550.54.")
]
Offline = Annotated[bool, typer.Option("--offline", help="Ask no package index, and go by what ships with torchfarm.")]
Reasons = Annotated[
    bool, typer.Option("--details", help="Print the evidence, the limits and the alternatives in full.")
]
