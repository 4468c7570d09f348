"""`torchfarm bisect`."""

import json
from dataclasses import asdict
from typing import Annotated

import typer
from packaging.utils import canonicalize_name

from torchfarm.cli import options
from torchfarm.farm.run.session import open_session
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.search.bisection import Bisection, TurningPoint


def bisect(
    cell: Annotated[str, typer.Option(metavar="ID", help="The cell to vary. `torchfarm plan` lists them.")],
    package: Annotated[str, typer.Option(metavar="NAME", help="The package whose releases are tried, or python.")],
    good: Annotated[str, typer.Option(metavar="VERSION", help="A release at which the test passes.")],
    bad: Annotated[str, typer.Option(metavar="VERSION", help="One at which it fails. It may be the older.")],
    matrix: options.Matrix = None,
    profile: options.AnyProfile = None,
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
    settings = Settings(
        backend=options.search_backend(backend, base_image),
        base_image=base_image,
        gpus=gpus,
        timeout=timeout,
        max_disk=options.size(max_disk, "--max-disk"),
    )
    simulated = options.simulated_gpus(simulate_gpus)
    name = canonicalize_name(package)

    with open_session(matrix) as session:
        chosen = session.cell(cell, profile).on_gpus(simulated)
        farm = session.farm_for_variants(chosen, suites or (), arguments, settings)
        found = Bisection(chosen, name, session.resolver, farm).search(good, bad)
    _show_turning_point(found, name, as_json)


def _show_turning_point(found: TurningPoint, package: str, as_json: bool) -> None:
    if as_json:
        print(json.dumps(asdict(found)))
        return
    print(f"Last good: {package} {found.last_good}")
    print(f"First bad: {package} {found.first_bad}")
    print(f"Test:      {found.test}")
    print(f"Error:     {found.error}")
    if found.simulated_gpu:
        print(f"Seen on:   a simulated {found.simulated_gpu}")
    for other, (before, after) in found.moved.items():
        print(f"Moved too: {other} {before or 'absent'} -> {after or 'absent'}")
    for release, why in found.skipped.items():
        print(f"Skipped:   {release}: {why}")
    if found.between:
        print(f"The change may lie in {', '.join(found.between)}, which could not tell.")
