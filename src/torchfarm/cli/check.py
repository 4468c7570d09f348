"""`torchfarm check`."""

from pathlib import Path
from typing import Annotated

import typer

from torchfarm.advice.machine.at_python import machine_at
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.render.check_summary import advise
from torchfarm.advice.sources import load_sources
from torchfarm.cli import options
from torchfarm.cli.ending import exit_code, publish
from torchfarm.cli.options import FailOn
from torchfarm.facts.libraries.catalog import shipped_catalog
from torchfarm.facts.results.changes import with_history
from torchfarm.facts.results.records import Results
from torchfarm.facts.stack import TORCH
from torchfarm.farm.environments.existing import find_python
from torchfarm.farm.run.checking import check_environment
from torchfarm.site.site import open_report
from torchfarm.support.errors import BadInput


def check(
    python: Annotated[
        str | None, typer.Option(metavar="EXE", help="The environment's interpreter. Default: the active one.")
    ] = None,
    out: options.Out = Path("reports/check"),
    suites: options.Suites = None,
    timeout: options.Timeout = 300,
    results: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A results.json to advise from instead of the published one.")
    ] = None,
    simulate_gpus: options.SimulateGpus = None,
    details: options.Details = False,
) -> None:
    simulated = options.simulated_gpus(simulate_gpus) or ()
    folder = open_report(out)
    sources = load_sources(results, shipped_catalog())
    executable = find_python(python)
    machine = _machine_with_torch(executable)
    own = check_environment(executable, dict(machine.packages), suites or (), simulated, timeout)
    for entry in own.cells:
        entry.some_tests = bool(suites)
    folder.forget_other_projects(own)
    publish(with_history(own, folder.earlier), folder, details=details)
    advise(own.cells[0], own, machine, sources)
    raise typer.Exit(exit_code(own, Results(), FailOn.failure))


def _machine_with_torch(python: Path) -> Machine:
    """Describes the environment, and refuses one without torch, which is most likely the wrong one."""
    machine = machine_at(str(python))
    if not machine.has(TORCH):
        raise BadInput(f"{python} has no torch. Activate your environment, or name its Python with --python.")
    return machine
