"""What rules a release out on a machine, whichever build it is: the Python, the glibc, or the GPU's own driver."""

from torchfarm.advice.machine import Card, Machine
from torchfarm.facts.contents.builds import Build, first_support, is_at_least
from torchfarm.facts.contents.wheels import oldest_glibc, pythons_for
from torchfarm.facts.results.version_order import public, series, version_key


def python_problem(torch: str, machine: Machine) -> str | None:
    """A sentence, if that release has no wheel for their Python."""
    pythons = pythons_for(torch)
    if not pythons or not machine.python or torch == machine.torch:
        return None
    oldest, newest = pythons
    theirs = series(machine.python)
    if version_key(oldest) <= version_key(theirs) <= version_key(newest):
        return None
    other = "a newer" if version_key(theirs) < version_key(oldest) else "an older"
    return f"torch {torch} needs {other} Python than your {theirs}: it has wheels for {oldest} to {newest}."


def glibc_problem(package: str, release: str, machine: Machine, index: str | None = None) -> str | None:
    """A sentence, if that release's wheels need a newer glibc. What they have already needs no wheel."""
    if not machine.glibc or not machine.system:
        return None
    if index is None and public(machine.packages.get(package, "")) == release:
        return None
    needed = oldest_glibc(package, release, machine.system.name, index)
    if needed is None or is_at_least(machine.glibc, needed):
        return None
    return f"The wheels of {package} {release} need glibc {needed}, and this system has {machine.glibc}."


def driver_problem(machine: Machine) -> str | None:
    """A sentence, if their driver is from before one of their GPUs. Then no build will do."""
    for card in machine.cards:
        if needed := _missed_driver(card, machine):
            return f"The {card.title} needs a newer driver than yours: {needed} or later. Update it first."
    return None


def needed_driver(build: Build, machine: Machine) -> str | None:
    """The build's oldest, or the GPU's if that is later."""
    if build.oldest_driver is None:
        return None
    drivers = [build.oldest_driver]
    for capability in machine.capabilities:
        if first := first_support(capability):
            drivers.append(first.driver)
    return max(drivers, key=version_key)


def _missed_driver(card: Card, machine: Machine) -> str | None:
    first = first_support(card.capability or "")
    if first is None:
        return None
    if machine.driver:
        return None if is_at_least(machine.driver, first.driver) else first.driver
    if machine.driver_cuda and not is_at_least(machine.driver_cuda, first.cuda):
        return first.driver
    return None
