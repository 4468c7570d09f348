"""`torchfarm libraries`."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.facts.results.library_searches import LibrarySearch, newest_searches
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import Results
from torchfarm.facts.stack import TORCH
from torchfarm.farm.matrix.cells import select
from torchfarm.farm.run.order import parse_shard, shard_of
from torchfarm.farm.run.plan import Step
from torchfarm.farm.run.session import Session, open_session
from torchfarm.farm.run.settings import Settings
from torchfarm.farm.search.libraries import search_libraries
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.farm.suites.selection import only_suites
from torchfarm.site.libraries import libraries_text
from torchfarm.site.site import open_report, write_site
from torchfarm.support.errors import BadInput


def libraries(
    matrix: options.Matrix = None,
    profile: options.Profile = "libraries",
    cells: options.Cells = None,
    names: Annotated[
        list[str] | None, typer.Option("--library", metavar="GLOB", help="Only these libraries. Repeatable.")
    ] = None,
    backend: options.SearchBackend = None,
    out: options.Out = Path("reports"),
    jobs: options.Jobs = None,
    timeout: options.Timeout = 300,
    shard: options.Shard = None,
    max_disk: options.MaxDisk = None,
    base_image: options.BaseImage = None,
    simulate_gpus: options.SimulateGpus = None,
) -> None:
    simulated = options.simulated_gpus(simulate_gpus)
    part = parse_shard(shard) if shard else None
    folder = open_report(out)
    found: list[LibrarySearch] = []

    with open_session(matrix) as session:
        steps = [Step(cell.on_gpus(simulated)) for cell in session.cells(profile, cells or [])]
        settings = Settings(
            backend=options.search_backend(backend, base_image),
            base_image=base_image,
            jobs=jobs,
            timeout=timeout,
            max_disk=options.size(max_disk, "--max-disk"),
            simulates=any(step.cell.simulate_gpus for step in steps),
        )
        catalog = session.catalog((), settings.simulates, profile)
        chosen = _jobs(catalog, names or [], profile)
        farm = session.farm(only_suites(catalog, [job.name for job in chosen.values()], profile), settings, len(chosen))
        farm.check_devices(step.cell for step in steps)
        for base in [_with_its_torch(step, session) for step in (shard_of(steps, *part) if part else steps)]:
            found += search_libraries(base, chosen, session.resolver, farm)
            _keep(found, folder)  # a torch takes minutes, so an interruption keeps those that are done

    with folder.writing(Results(libraries=newest_searches(found)), adds=True) as held:
        site = write_site(held, out)
    print(libraries_text(found))
    print(f"Report: {site.page}#view=libraries")


def _jobs(catalog: Catalog, globs: list[str], profile: str) -> dict[str, Suite]:
    """Returns the suite of each chosen library, and of each library that those require."""
    jobs = {suite.library: suite for suite in catalog.suites.values() if suite.library}
    if not jobs:
        raise BadInput(f"the profile '{profile}' has no library's job. Write `library: NAME` in a suite.yaml.")
    chosen = list(select(list(jobs), globs, "--library"))
    for library in chosen:
        chosen += [name for name in jobs[library].requires if name in jobs and name not in chosen]
    return {library: suite for library, suite in jobs.items() if library in chosen}


def _with_its_torch(step: Step, session: Session) -> Step:
    if step.cell.requested.get(TORCH, "auto") in ("auto", "none"):
        raise BadInput(f'{step.cell.id}: names no release of torch. Give its block one, as in `torch: "2.8"`.')
    return Step(step.cell, session.lock(step.cell))


def _keep(found: list[LibrarySearch], folder: OutFolder) -> None:
    with folder.writing(Results(libraries=newest_searches(found)), adds=True):
        pass
