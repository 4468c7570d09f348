"""Plans for each system that the reader may be on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import Machine, OperatingSystem
from torchfarm.advice.planner.command import Command, command_for
from torchfarm.advice.planner.planner import Plan, plan
from torchfarm.advice.sources import Sources
from torchfarm.support import system as this_system


@dataclass(frozen=True)
class Advice:
    plan: Plan
    command: Command


def possible_machines(machine: Machine) -> list[Machine]:
    """Returns the machine on each system that it may have, with the one that torchfarm runs on first."""
    if machine.os or machine.is_jetson or machine.processor == "arm64":
        return [machine]
    systems: list[OperatingSystem] = ["linux", "windows"]
    if this_system.NAME == "macos" and machine.maker is None:
        systems.append("macos")
    return [replace(machine, os=os) for os in sorted(systems, key=lambda os: os != this_system.NAME)]


def advice_for_each_system(
    machine: Machine, planned: Callable[[Machine], Plan | None], sources: Sources
) -> list[Advice]:
    """Plans for each possible system, and merges the advice if one command is right on all that have a plan."""
    plans = [found for found in map(planned, possible_machines(machine)) if found]
    advice = [Advice(each, command_for(each)) for each in plans]
    on_windows = next((each for each in advice if each.plan.machine.os == "windows"), None)
    if len(advice) < 2 or on_windows is None:
        return advice
    if len({each.command.lines for each in advice}) == 1:
        return [_on_any_system(advice[0])]
    on_linux = _with_the_same_command(on_windows, machine, sources) if len(advice) == 2 else None
    return [_on_any_system(Advice(on_linux, on_windows.command))] if on_linux else advice


def _with_the_same_command(on_windows: Advice, machine: Machine, sources: Sources) -> Plan | None:
    """Finds the plan for Linux that the command for Windows carries out. PyTorch's own index serves both."""
    build = on_windows.plan.build
    if not build or not build.index_url:
        return None
    found = plan(replace(machine, os="linux"), on_windows.plan.constraints & Constraints(build=build.label), sources)
    if not found or not found.build or found.build.label != build.label:
        return None
    found = replace(found, stack=replace(found.stack, build=replace(found.build, index=build.index)))
    return found if command_for(found).lines == on_windows.command.lines else None


def _on_any_system(advice: Advice) -> Advice:
    return replace(advice, command=replace(advice.command, os=None))
