from typing import Annotated

import typer

from torchfarm.commands import options


def shell(
    cell: options.CellName,
    command: Annotated[str | None, typer.Option("--command", "-c", help="Run this, not an interactive shell.")] = None,
    matrix: options.Matrix = None,
    profile: options.AnyProfile = None,
    backend: options.Backend = options.BackendName.auto,
    gpus: options.Gpus = None,
    base_image: options.BaseImage = None,
    max_disk: options.MaxDisk = None,
) -> None:
    """Open a shell inside a cell, with a copy of the suites."""
    from torchfarm.errors import TorchfarmError
    from torchfarm.run.plan import scrubber_for
    from torchfarm.run.session import Settings, open_session

    settings = Settings(backend, base_image, gpus, max_disk=options.size(max_disk, "--max-disk"))
    with open_session(matrix) as session:
        chosen = session.cell(cell, profile)
        farm, lock = session.farm(session.catalog(), settings, 1), session.lock(chosen)
        try:
            code = farm.shell(chosen, lock, ["--norc", *(["-c", command] if command else [])])
        except TorchfarmError as error:
            raise type(error)(scrubber_for(chosen, session.resolver).log(str(error))) from None
    raise typer.Exit(code)
