"""Adds to each step what its cell resolves to on the other systems that the matrix names."""

from collections.abc import Sequence
from dataclasses import replace

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.locks import SystemLock
from torchfarm.facts.reason import Kind, Reason
from torchfarm.facts.systems import OTHER_SYSTEMS
from torchfarm.farm.resolve.other_systems import question_for, resolve_on_system
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.run.plan import Step, resolving_threads
from torchfarm.farm.run.progress import say
from torchfarm.support.errors import BadInput, FarmError
from torchfarm.support.processes import map_in_threads
from torchfarm.support.text import counted


def with_other_systems(steps: Sequence[Step], resolver: Resolver) -> list[Step]:
    resolved = map_in_threads(lambda step: _completed(step, resolver), steps, resolving_threads())
    errors = [found for step in resolved for found in step.systems.values() if found.status == "error"]
    if errors:
        say(f"warning: {counted(len(errors), 'resolution')} for other systems gave no answer: {errors[0].reason}")
    return resolved


def _completed(step: Step, resolver: Resolver) -> Step:
    """Resolves a step for its other systems. What a saved plan holds is kept, unless it is an error."""
    if step.farm_error:
        return step
    systems = dict(step.systems)
    for name in step.cell.resolve_for:
        if name in systems and systems[name].status != "error":
            continue
        if found := _on_system(step, name, resolver):
            scrubber = resolver.workspace.scrubber(step.cell.block)
            found.reason = found.reason and " ".join(scrubber.log(found.reason).split())
            if found.why and found.why.needs:
                found.why.needs = scrubber.log(found.why.needs)
            systems[name] = found
    return replace(step, systems=systems)


def _on_system(step: Step, name: str, resolver: Resolver) -> SystemLock | None:
    try:
        question = question_for(resolver, step.cell, step.lock, not step.metadata_allows, OTHER_SYSTEMS[name])
        return None if question is None else resolve_on_system(resolver, question, step.lock)
    except (FarmError, InstallFailed, BadInput, OSError) as error:
        # A build that fails here, on Linux, is no finding about the other system either.
        return SystemLock(status="error", reason=str(error), why=Reason(kind=Kind.FARM_ERROR))
