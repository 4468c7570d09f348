"""The list of commands. A command's module is imported only when it is called, so that `--help` is quick."""

import functools
import importlib
import inspect
import sys
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from torchfarm.support import log, system
from torchfarm.support.secrets.credentials import note_arguments

Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Show each outside command, with its time.")]


@dataclass(frozen=True)
class Command:
    summary: str
    keeps_a_log: bool = False
    needs_linux: bool = False


COMMANDS = {
    "plan": Command("List the cells.", keeps_a_log=True),
    "run": Command("Build each cell, run the suites in it, and write the report.", keeps_a_log=True),
    "report": Command("Merge result files and render the report."),
    "check": Command("Run the suites in an environment that exists, changing nothing in it.", keeps_a_log=True),
    "simulate": Command("Run a command of an environment that exists on a simulated GPU.", needs_linux=True),
    "diagnose": Command("Name the failure in a pasted error or in an environment, with its cause and remedy."),
    "recommend": Command("Give the smallest change to a combination that was seen to work, for your machine."),
    "setup": Command("Make an environment in which a cloned repository has run.", keeps_a_log=True),
    "bisect": Command("Find the release of one package at which a test starts or stops failing.", keeps_a_log=True),
    "bounds": Command(
        "Find the releases of one package between which your tests pass, and say which to declare.", keeps_a_log=True
    ),
    "libraries": Command(
        "Find the newest release of each library that works with each torch.", keeps_a_log=True, needs_linux=True
    ),
    "export": Command("Write a Dockerfile and a lock that build one cell without torchfarm.", keeps_a_log=True),
    "shell": Command(
        "Open a shell inside a cell, in a copy of the project where `pytest` runs its tests.", keeps_a_log=True
    ),
    "init": Command(
        "Start a matrix in a project: a matrix.yaml, a noxfile and two workflows. Files that exist are kept."
    ),
    "clean": Command("Show and free what the farm has stored: its files and its images, and nobody else's."),
}


def load(name: str) -> Any:
    """The command as typer runs it: the function `name` of the module `name`, with `--verbose` and its log."""
    command = COMMANDS[name]
    if command.needs_linux:
        system.require_linux(f"`torchfarm {name}`", "On Windows, use WSL.")
    function = getattr(importlib.import_module(f"torchfarm.cli.{name}"), name)

    @functools.wraps(function)
    def call(context: typer.Context, verbose: bool, **arguments: Any) -> None:
        note_arguments(sys.argv[1:])
        log.begin(verbose or context.find_root().params["verbose"], command.keeps_a_log)
        function(**arguments)

    # typer reads a command's options from its signature.
    signature = inspect.signature(function)
    by_name = inspect.Parameter.KEYWORD_ONLY
    added = [
        inspect.Parameter("context", by_name, annotation=typer.Context),
        inspect.Parameter("verbose", by_name, annotation=Verbose, default=False),
    ]
    call.__signature__ = signature.replace(parameters=[*signature.parameters.values(), *added])  # type: ignore[attr-defined]

    alone = typer.Typer(add_completion=False, rich_markup_mode=None)
    alone.command(name, help=command.summary)(call)
    return typer.main.get_command(alone)
