import os
import time
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.commands import options
from torchfarm.errors import BadInput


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
) -> None:
    """Run the suites in an environment that exists, changing nothing in it."""
    from torchfarm import bundled
    from torchfarm.advice import known
    from torchfarm.advice.summary import advise
    from torchfarm.advice.versions import installed_at
    from torchfarm.commands.ending import exit_code, publish
    from torchfarm.environments import machine
    from torchfarm.environments.existing import ExistingEnvironment, find_python, lend_pytest
    from torchfarm.home import Home
    from torchfarm.locks.uv import Uv
    from torchfarm.matrix.cells import name_of
    from torchfarm.matrix.reading import MAIN_AXES
    from torchfarm.results.records import CellResult, Results, now
    from torchfarm.run.plan import seconds_since
    from torchfarm.run.progress import Progress
    from torchfarm.run.recorder import earlier_results
    from torchfarm.run.session import only_suites
    from torchfarm.run.testing import Limits, Tester
    from torchfarm.scrub import Scrubber
    from torchfarm.suites.catalog import take_catalog

    earlier_results(out)
    published, executable, home = known.load(results), find_python(python), Home()
    installed = installed_at(str(executable))
    if "torch" not in installed:
        raise BadInput(f"{executable} has no torch. Activate your environment, or name its Python with --python.")
    requested = {name: installed[name] for name in MAIN_AXES if name in installed}
    name = f"{name_of(requested)}-checked"

    with home.scratch() as scratch:
        catalog = only_suites(take_catalog([bundled.SUITES], Path.cwd(), [], scratch / "snapshot"), suites or ())
        lent = lend_pytest(executable, installed, catalog.snapshot / "lent", Uv(Path.cwd(), home.uv_cache))
        limits = Limits(timeout, int(machine.memory() * machine.SHARE_OF_MEMORY), machine.cores())
        variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, filter(None, _python_path())))}
        scrubber = Scrubber({"<project>": Path.cwd(), "<farm>": home.root})
        tester = Tester(catalog, limits, scrubber, variables, ["lent"] if lent else [])
        progress, started = Progress(1, catalog.knowledge), time.monotonic()
        with progress.showing():
            chosen, environment = list(catalog.suites.values()), ExistingEnvironment(executable)
            findings = tester.run(
                environment, chosen, scratch / "job", lambda done: progress.stage(name, "testing", done)
            )

    cell = CellResult(id=name, requested=requested, status="ran", backend="existing", date=now(), **findings.fields())
    cell.stages["test"] = seconds_since(started)
    own = Results(cells=[cell], suites=catalog.knowledge)
    publish(own, out)
    advise(cell, own, published)
    raise typer.Exit(exit_code(own, Results(), options.FailOn.failure))


def _python_path() -> list[str]:
    return os.environ.get("PYTHONPATH", "").split(os.pathsep)
