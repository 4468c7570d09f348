"""`torchfarm bounds`."""

import json
from dataclasses import asdict, replace
from typing import Annotated

import typer
from packaging.utils import InvalidName, canonicalize_name

from torchfarm.cli import options
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.session import Session, open_session
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.search.bounds import Bounds, bounds_of
from torchfarm.farm.search.bounds_search import search
from torchfarm.farm.search.bounds_text import bounds_text
from torchfarm.farm.search.bounds_trials import Trials, outer_cells
from torchfarm.farm.search.declarations import Declarations
from torchfarm.support import bundled
from torchfarm.support.errors import BadInput


def bounds(
    package: Annotated[str, typer.Option(metavar="NAME", help="A dependency of the project, or python.")],
    cell: Annotated[
        str | None, typer.Option(metavar="ID", help="The cell to vary. Default: the profile's oldest and newest.")
    ] = None,
    matrix: options.Matrix = None,
    profile: Annotated[
        str | None, typer.Option(metavar="NAME", help="Default: default; with --cell, the first that has it.")
    ] = None,
    suites: options.Suites = None,
    backend: options.SearchBackend = None,
    timeout: options.Timeout = 300,
    gpus: options.Gpus = None,
    base_image: options.BaseImage = None,
    max_disk: options.MaxDisk = None,
    as_json: options.Json = False,
    simulate_gpus: options.SimulateGpus = None,
    pytest_args: options.PytestArguments = None,
) -> None:
    arguments = options.pytest_arguments(pytest_args)
    name = _package_name(package)
    simulated = options.simulated_gpus(simulate_gpus) or ()
    settings = Settings(
        backend=options.search_backend(backend, base_image),
        base_image=base_image,
        gpus=gpus,
        timeout=timeout,
        max_disk=options.size(max_disk, "--max-disk"),
    )

    with open_session(matrix) as session:
        if not suites:
            session = _without_built_in_suites(session)
        cells = _cells_for_bounds(session, cell, profile, name, simulated)
        farm = session.farm_for_variants(cells[0], suites or (), arguments, settings)
        found = _find_bounds(session, farm, cells, name)
    print(json.dumps(asdict(found)) if as_json else bounds_text(found))
    raise typer.Exit(1 if found.oldest is None else 0)


def _package_name(typed: str) -> str:
    try:
        return canonicalize_name(typed, validate=True)
    except InvalidName:
        raise BadInput(f"--package {typed!r}: is not a package's name. Give the name alone, as in numpy.") from None


def _without_built_in_suites(session: Session) -> Session:
    own = [folder for folder in session.matrix.suites if not folder.is_relative_to(bundled.SUITES)]
    if not own:
        raise BadInput("the matrix names no tests of yours under `suites`. Run `torchfarm init` first.")
    return replace(session, matrix=replace(session.matrix, suites=own))


def _cells_for_bounds(
    session: Session, glob: str | None, profile: str | None, package: str, simulated: tuple[str, ...]
) -> list[Cell]:
    offered = [session.cell(glob, profile)] if glob else session.cells(profile or "default")
    return [replace(cell, simulate_gpus=simulated) for cell in outer_cells(offered, package)]


def _find_bounds(session: Session, farm: Farm, cells: list[Cell], package: str) -> Bounds:
    trials = [
        Trials(cell, package, session.resolver, farm, Declarations(cell, package, session.workspace)) for cell in cells
    ]
    found = search([each.cell_search() for each in trials])
    return bounds_of(found, package, trials[0].declarations.declared)
