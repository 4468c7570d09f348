"""`torchfarm diagnose`."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.advice import diagnosis, known
from torchfarm.advice.as_json import diagnosis_json
from torchfarm.advice.as_text import show_diagnosis
from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_at_python import machine_at
from torchfarm.advice.machine_in_text import machine_in
from torchfarm.advice.machine_options import with_options
from torchfarm.advice.paste import read_paste
from torchfarm.cli.options import OnDriver, OnGpu, OnOs
from torchfarm.facts.results.records import Results
from torchfarm.support.errors import BadInput


def diagnose(
    file: Annotated[
        str | None, typer.Argument(help="A traceback, a log or a list of packages; - for standard input.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A results.json to go by instead of the published one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, best match first.")] = False,
    gpu: OnGpu = None,
    os: OnOs = None,
    driver: OnDriver = None,
    python: Annotated[
        str | None,
        typer.Option(
            metavar="EXE", help="Take the versions and the machine from this Python. With no file, examine it."
        ),
    ] = None,
) -> None:
    if file is None and python is None:
        raise BadInput("Give a file with the error, - to paste it, or --python EXE to examine an environment.")
    text = None if file is None else read_paste(file)
    measured = known.load(results)
    machine = machine_in(text or "", known.packages_of_interest(measured)) if python is None else machine_at(python)
    machine = with_options(machine, gpu, os, driver, measured)
    answer = _diagnose(text, python, machine, measured)
    if as_json:
        print(diagnosis_json(answer, measured))
    else:
        show_diagnosis(answer, measured)
    raise typer.Exit(0 if answer.found_something else 1)


def _diagnose(text: str | None, python: str | None, machine: Machine, measured: Results) -> diagnosis.Diagnosis:
    """Without a text, the environment of `python` is examined."""
    if text is not None:
        return diagnosis.diagnose(text, measured, machine=machine)
    from torchfarm.advice.examination import examine  # it imports pytest, which a paste need not wait for

    assert python is not None
    return examine(python, measured, machine)
