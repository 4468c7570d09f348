"""`torchfarm shell`."""

from dataclasses import replace
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.facts.locks import Lock
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.session import Session, open_session
from torchfarm.farm.run.settings import Settings
from torchfarm.support.errors import BadInput, TorchfarmError


def shell(
    cell: options.CellName,
    command: Annotated[str | None, typer.Option("--command", "-c", help="Run this, not an interactive shell.")] = None,
    matrix: options.Matrix = None,
    profile: options.AnyProfile = None,
    backend: options.Backend = options.BackendName.auto,
    gpus: options.Gpus = None,
    base_image: options.BaseImage = None,
    max_disk: options.MaxDisk = None,
    simulate_gpus: options.SimulateGpus = None,
) -> None:
    gpu = _only_gpu(options.simulated_gpus(simulate_gpus))
    settings = Settings(backend, base_image, gpus, max_disk=options.size(max_disk, "--max-disk"))
    with open_session(matrix) as session:
        chosen = session.cell(cell, profile)
        farm = _farm_for(session, chosen, gpu, settings)
        lock = session.lock(chosen)
        code = _run_shell(farm, chosen, lock, command, gpu)
    raise typer.Exit(code)


def _only_gpu(simulated: tuple[str, ...] | None) -> str | None:
    if not simulated:
        return None
    if len(simulated) > 1:
        raise BadInput(f"--simulate-gpu: a shell has one GPU. Choose one of {', '.join(simulated)}.")
    return simulated[0]


def _farm_for(session: Session, cell: Cell, gpu: str | None, settings: Settings) -> Farm:
    catalog = session.catalog(simulates=bool(gpu), profile=cell.profile)
    # A cell with simulated GPUs opens in the image that its run made, even if this shell has none.
    simulates = bool(gpu or cell.simulate_gpus)
    return session.farm(catalog, replace(settings, simulates=simulates), cells=1)


def _run_shell(farm: Farm, cell: Cell, lock: Lock, command: str | None, gpu: str | None) -> int:
    try:
        return farm.shell(cell, lock, command, gpu)
    except TorchfarmError as error:
        scrubbed = farm.workspace.scrubber(cell.block).log(str(error))
        raise type(error)(scrubbed) from None
