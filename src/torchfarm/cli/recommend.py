"""`torchfarm recommend`."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.advice import known, recommendation
from torchfarm.advice.machine_options import with_options
from torchfarm.advice.pins import parse_keeps
from torchfarm.advice.recommendation_json import recommendation_json
from torchfarm.advice.recommendation_text import show_recommendation
from torchfarm.advice.starting_point import starting_point
from torchfarm.cli import options
from torchfarm.facts.contents.lookup import Contents
from torchfarm.support.errors import BadInput


def recommend(
    keep: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME==VERSION", help="A version, series or range that has to stay. Repeatable."),
    ] = None,
    source: Annotated[
        str | None,
        typer.Option("--from", metavar="FILE|-", help="Start from a text, such as collect_env's or pip freeze's."),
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
) -> None:
    if source and python:
        raise BadInput("--from and --python both give the starting point. Use one of them.")
    keeps = parse_keeps(keep or [])
    measured = known.load(results)
    machine, versions = starting_point(source, python, known.packages_of_interest(measured))
    machine = with_options(machine, gpu, os, driver, measured)
    contents = Contents.beside(results) if results else None
    answer = recommendation.recommend(measured, versions, keeps, machine=machine, contents=contents)
    if as_json:
        print(recommendation_json(answer, measured))
    else:
        show_recommendation(answer, measured)
    raise typer.Exit(0 if answer.offers else 1)
