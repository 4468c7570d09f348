"""The machine and the versions that `recommend` starts from."""

from collections.abc import Sequence

from torchfarm.advice.machine import Machine
from torchfarm.advice.machine_at_python import machine_at
from torchfarm.advice.machine_in_text import machine_in
from torchfarm.advice.paste import read_paste
from torchfarm.advice.reported_versions import inventory
from torchfarm.facts.results.version_order import ABSENT
from torchfarm.facts.stack import STACK, SUPPORTING, TORCH, XFORMERS
from torchfarm.support.errors import BadInput


def starting_point(source: str | None, python: str | None, names: Sequence[str]) -> tuple[Machine, dict[str, str]]:
    if python:
        return _from_an_interpreter(python, names)
    if source:
        return _from_a_paste(source, names)
    return Machine(), {}


def _from_an_interpreter(python: str, names: Sequence[str]) -> tuple[Machine, dict[str, str]]:
    """Only of the usual packages does it matter that one is absent."""
    machine = machine_at(python)
    telling = [name for name in names if name in machine.packages or name in (*STACK, *SUPPORTING)]
    return machine, inventory(dict(machine.packages), telling)


def _from_a_paste(source: str, names: Sequence[str]) -> tuple[Machine, dict[str, str]]:
    machine = machine_in(read_paste(source), names)
    versions = {name: machine.packages[name] for name in names if machine.packages.get(name)}
    if not versions and not (machine.os or machine.gpu or machine.shows_cuda):
        raise BadInput(f"--from {source}: has no version of {', '.join(names[:4])}. Give the output of pip freeze.")
    if TORCH in versions and not machine.has(XFORMERS):
        versions[XFORMERS] = ABSENT
    return machine, versions
