"""`torchfarm recommend`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from torchfarm.advice import recommendation
from torchfarm.advice.machine.at_python import machine_at
from torchfarm.advice.machine.in_text import machine_in
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.text import read_paste
from torchfarm.advice.render.as_json import recommendation_json
from torchfarm.advice.render.recommendation_text import show_recommendation
from torchfarm.advice.sources import Sources, load_sources
from torchfarm.cli import options
from torchfarm.farm.libraries import catalog
from torchfarm.support.errors import BadInput

if TYPE_CHECKING:
    from torchfarm.advice.repository.declarations import Declared


def recommend(
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME==VERSION", help="A version, series or range that has to stay. Repeatable."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="FILE|-", help="Start from requirements, a lock, or a text such as collect_env's."
        ),
    ] = None,
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="Start from what this interpreter has installed.")
    ] = None,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A results.json to go by instead of the published one.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, best first.")] = False,
    gpu: options.OnGpu = None,
    os: options.OnOs = None,
    driver: options.OnDriver = None,
    offline: options.Offline = False,
    details: options.Reasons = False,
) -> None:
    if source and python:
        raise BadInput("--from and --python both give the starting point. Use one of them.")
    keeps = recommendation.parse_keeps(keep or [])
    sources = load_sources(results, catalog(offline))
    machine, declared = _read(source, sources) if source else (machine_at(python) if python else Machine(), None)
    machine = with_options(machine, gpu, os, driver, sources.results)
    file = Path(source) if source and source != "-" else None
    most = recommendation.MOST_OFFERS if as_json or details else 1
    answer = recommendation.recommend(machine, keeps, sources, declared, file, most)
    if as_json:
        print(recommendation_json(answer))
    else:
        show_recommendation(answer, details)
    raise typer.Exit(0 if answer.offers else 1)


def _read(source: str, sources: Sources) -> tuple[Machine, "Declared | None"]:
    # The readers of every kind of project file are slow to import.
    from torchfarm.advice.repository.declared import read_declared, read_declared_text

    text = read_paste(source)
    declared = read_declared(Path(source)) if source != "-" and Path(source).is_file() else read_declared_text(text)
    if declared:
        return recommendation.machine_behind(declared), declared
    machine = machine_in(text, sources.known_packages)
    if not any(machine.packages.values()) and not (machine.os or machine.gpu or machine.maker):
        raise BadInput(f"--from {source}: has no version of python, torch or xformers. Give the output of pip freeze.")
    return machine, None
