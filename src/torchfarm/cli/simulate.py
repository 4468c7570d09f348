"""`torchfarm simulate`."""

import sys
from typing import Annotated

import typer

from torchfarm.facts.gpus.simulated_card import SimulatedCard, simulated_card
from torchfarm.farm.simulate.foreground import end_as, run_in_the_foreground
from torchfarm.farm.simulate.interpreter import find_program, torch_of
from torchfarm.farm.simulate.simulation import open_simulation
from torchfarm.farm.simulate.summary import summary
from torchfarm.support.errors import BadInput
from torchfarm.support.units import parse_size

_EXAMPLE = 'torchfarm simulate --gpu "RTX 3060" -- python train.py'
_SMALLEST_MEMORY = 2**20
_LARGEST_MEMORY = 2**40


def simulate(
    gpu: Annotated[str, typer.Option("--gpu", metavar="NAME", help='The card: "RTX 3060", T4 or sm_86.')],
    gpu_memory: Annotated[
        str | None, typer.Option("--gpu-memory", metavar="SIZE", help="Its memory, as in 8GB. Default: the card's own.")
    ] = None,
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="What to run.")] = None,
) -> None:
    card = _card(gpu, gpu_memory)
    command = _whole_command(command)
    program = find_program(command[0])
    torch = torch_of(program, command[1:])
    with open_simulation(card, torch) as simulation:
        code = run_in_the_foreground(program, command, simulation.variables)
        print(summary(card, simulation.findings(), code), file=sys.stderr, flush=True)
    end_as(code)


def _card(name: str, size: str | None) -> SimulatedCard:
    memory = None if size is None else parse_size(size, "--gpu-memory", is_binary=True)
    if memory is not None and not _SMALLEST_MEMORY <= memory <= _LARGEST_MEMORY:
        raise BadInput(f"--gpu-memory {size}: give a size from 1M to 1T.")
    try:
        return simulated_card(name, memory)
    except ValueError as error:
        raise BadInput(f"--gpu: {error}") from None


def _whole_command(words: list[str] | None) -> list[str]:
    """Returns the command, which must follow `--`, or torchfarm could take its options or half of a card's name."""
    if not words:
        raise BadInput(f"there is no command to run. Give one after --, as in: {_EXAMPLE}")
    if sys.argv[-len(words) - 1 :] != ["--", *words]:
        raise BadInput(f"unexpected argument '{words[0]}'. Quote the card, and put -- before the command: {_EXAMPLE}")
    return words
