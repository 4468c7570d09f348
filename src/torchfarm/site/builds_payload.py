"""torch's builds, as the page's script reads them. Whom each serves, and with which driver, is decided here."""

from dataclasses import replace
from typing import Any

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import Machine, card_named
from torchfarm.advice.planner.builds import BuildChooser, needed_driver
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.index import Index
from torchfarm.site.gpu_choices import architectures


def builds_data(index: Index, torches: set[str], contents: Contents) -> dict[str, Any]:
    """Returns the builds' data for the page. Many releases share a kind of build, which is stored once."""
    numbers: dict[Build, int] = {}
    releases = [
        [build.torch, numbers.setdefault(replace(build, torch=""), len(numbers))] for build in contents.builds()
    ]
    machines = {name: Machine(gpu=card_named(name)) for name in architectures(index)}
    instead = {}
    for target in index.gpus:
        if target.name in machines:
            chooser = BuildChooser(machines[target.name], Constraints(compiles_for_gpu=True), contents)
            for torch in sorted(torches):
                best = next(filter(None, chooser.choices(torch)), None)
                if best and not best.is_default:
                    instead[f"{torch} {target.name}"] = best.index
    return {
        "gpus": list(machines),
        "kinds": [_kind_data(kind, machines) for kind in numbers],
        "releases": releases,
        "instead": instead,
    }


def _kind_data(build: Build, machines: dict[str, Machine]) -> dict[str, Any]:
    """Describes a kind of build. `drivers` has each GPU that it serves, with the oldest driver for the two."""
    drivers = None
    if build.cuda is None or build.architectures is not None:
        drivers = {gpu: needed_driver(build, machine) for gpu, machine in machines.items() if build.serves(gpu)}
    return {
        "system": build.system,
        "index": build.index,
        "indexUrl": build.index_url,
        "cuda": build.cuda,
        "architectures": build.architectures,
        "drivers": drivers,
        "oldestDriver": build.oldest_driver,
        "method": build.method,
        "sources": build.sources,
    }
