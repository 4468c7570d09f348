"""`torchfarm plan`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.farm.run.order import parse_shard, shard_of
from torchfarm.farm.run.plan import Step, check_place_for_plan, save_plan
from torchfarm.farm.run.session import open_session
from torchfarm.support.errors import FarmError


def plan(
    matrix: options.Matrix = None,
    profile: options.Profile = "default",
    cells: options.Cells = None,
    shard: Annotated[str | None, typer.Option(metavar="I/N", help="List one of N parts.")] = None,
    as_json: options.Json = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also resolve the cells, and save them for `run --plan`.")
    ] = None,
) -> None:
    part = parse_shard(shard) if shard else None
    if out:
        check_place_for_plan(out)
    with open_session(matrix) as session:
        steps = [Step(cell) for cell in session.cells(profile, cells or ())]
        if out:
            steps = session.resolve(steps)
            save_plan(steps, session.matrix, profile, out)
    _list_cells(steps, part, as_json)
    _raise_errors(steps)


def _list_cells(steps: list[Step], shard: tuple[int, int] | None, as_json: bool) -> None:
    if shard:
        steps = shard_of(steps, *shard)
    if as_json:
        cells = [{"id": step.cell.id, "requested": step.cell.requested} for step in steps]
        print(json.dumps({"cells": cells}))
        return
    for step in steps:
        if step.result:
            print(f"{step.cell.id}  ({step.result.reason})")
        else:
            print(step.cell.id)


def _raise_errors(steps: list[Step]) -> None:
    errors = [step.farm_error for step in steps if step.farm_error]
    if errors:
        raise FarmError(f"{len(errors)} of the cells could not be resolved: {errors[0].reason}")
