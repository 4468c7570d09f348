"""`torchfarm setup`."""

import datetime
import sys
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.advice.machine.at_python import machine_at
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.repository.survey import read_repository
from torchfarm.advice.sources import load_sources
from torchfarm.cli import options
from torchfarm.farm.libraries import catalog
from torchfarm.setup.report import outcome_json, show_outcome
from torchfarm.setup.session import Session
from torchfarm.support.errors import BadInput
from torchfarm.support.text import printable


def setup(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FOLDER] [-- COMMAND]", help="The repository, by default this folder, and what to run in it."
        ),
    ] = None,
    gpu: options.OnGpu = None,
    os: options.OnOs = None,
    driver: options.OnDriver = None,
    as_of: Annotated[
        str | None,
        typer.Option(metavar="DATE", help="Take what is unpinned from this day. Default: the code's last commit."),
    ] = None,
    venv: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to make it. Default: .venv in the repository.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Plan and resolve. Run and write nothing.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    folder, command = _folder_and_command(words or [])
    day = _day(as_of)
    repository = read_repository(folder)
    sources = load_sources(None, catalog(offline=False))
    here = _this_machine()
    machine = with_options(here, gpu, os, driver, sources.results)
    if machine.gpu != here.gpu and driver is None:  # this machine's driver says nothing of another card's
        machine = replace(machine, driver=None)
    if machine.gpu is None and machine.os == here.os == "windows":  # where CUDA is a build apart, of 3 GB
        machine = replace(machine, gpu=NO_GPU)
    session = Session(
        repository, command, machine, here, sources, day or repository.date or datetime.date.today(), _say
    )
    outcome = session.set_up((venv or repository.folder / ".venv").absolute(), dry_run)
    if as_json:
        print(outcome_json(outcome))
    else:
        show_outcome(outcome)
    raise typer.Exit(0 if outcome.has_succeeded else 1)


def _folder_and_command(words: list[str]) -> tuple[Path, list[str]]:
    command = sys.argv[sys.argv.index("--") + 1 :] if "--" in sys.argv else []
    folders = words[: len(words) - len(command)]
    if len(folders) > 1:
        raise BadInput(f"unexpected argument '{folders[1]}'. Quote the card, and put -- before the command.")
    return Path(folders[0] if folders else "."), command


def _day(text: str | None) -> datetime.date | None:
    try:
        return datetime.date.fromisoformat(text) if text else None
    except ValueError:
        raise BadInput(f"--as-of {text}: is not a date. Write it as in 2023-08-31.") from None


def _this_machine() -> Machine:
    """Describes this machine without its packages, which are torchfarm's own."""
    found = machine_at(sys.executable)
    kept = ("os", "processor", "glibc", "macos", "is_tegra", "gpu", "other_gpus", "driver")
    return Machine(**{name: getattr(found, name) for name in kept})


def _say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)
