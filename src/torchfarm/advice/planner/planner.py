"""Chooses a whole environment for a machine and its constraints."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TypeVar

from torchfarm.advice.constraints import PYTHON, Constraints
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.packages import UNKNOWN, Solution, Solver, follows_torch
from torchfarm.advice.planner.releases import Limit, Releases, allows
from torchfarm.advice.planner.stacks import Stack, StackFinder, keeps_their_python, series_between
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.packages import port_of
from torchfarm.facts.results.version_order import ABSENT, public, series
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH, TRITON, XFORMERS, is_triton

# Beside one for each other package. A new Python means a new environment, and a new torch gigabytes.
_COST_OF_A_PYTHON = 12
_COST_OF_A_TORCH = 4
_COST_OF_ANYATTN = 6
_MOST_STACKS = 40

Value = TypeVar("Value")


@dataclass(frozen=True)
class Change:
    now: str
    """The version that the user has, or `ABSENT` or `UNKNOWN`."""
    then: str
    because: Limit | None = None
    """The requirement that it made way for, if it was not the constraints themselves that moved it."""


@dataclass(frozen=True)
class Plan:
    machine: Machine
    constraints: Constraints
    stack: Stack
    solution: Solution
    releases: Releases
    replaces_torch: bool
    is_new_environment: bool

    @property
    def build(self) -> Build | None:
        return self.stack.build

    @property
    def versions(self) -> Mapping[str, str]:
        return self.solution.versions

    @property
    def triton(self) -> str | None:
        """The release of triton or of its port, if the plan settles one."""
        return next((version for name, version in self.versions.items() if is_triton(name)), None) or None

    @property
    def anyattn(self) -> list[str] | None:
        """The options with which anyattn has to be turned on. None if the plan does not use it."""
        if self.constraints.anyattn is None and not self.stack.needs_anyattn:
            return None
        return sorted(self.constraints.anyattn or ())

    @property
    def removed(self) -> list[str]:
        unwanted = {*self.constraints.absent, *([XFORMERS] if self.stack.drops_xformers else [])}
        is_there = self.machine.has if self.machine.lists_all or self.constraints.verified else bool
        return [] if self.is_new_environment else sorted(filter(is_there, unwanted))

    @property
    def changes(self) -> dict[str, Change]:
        """The changes to the packages that the user has or must get, by name."""
        machine, build = self.machine, self.build
        supplier = self.stack.evidence.supplier if self.stack.evidence else None
        supplied = supplier.package if supplier else None
        changes = {}
        if self.is_new_environment:
            changes[PYTHON] = Change(machine.python or UNKNOWN, self.stack.python or UNKNOWN)
        for name, version in self.versions.items():
            is_chosen = name in self.solution.moved or name in self.stack.versions
            is_theirs = machine.has(name) or name in self.constraints.required or name == supplied
            if is_chosen and is_theirs and version != machine.release_of(name):
                changes[name] = Change(machine.packages.get(name, ABSENT), version, self.solution.moved.get(name))
        if self.replaces_torch and machine.torch and build and (TORCH not in changes or not build.is_default):
            now = f"{machine.torch}+{machine.build}" if machine.build else machine.torch
            changes[TORCH] = Change(now, f"{self.versions[TORCH]}+{build.label}")
        return changes | {name: Change(machine.packages.get(name, UNKNOWN), ABSENT) for name in self.removed}

    @property
    def overridden(self) -> list[str]:
        """The wished packages whose ranges the plan does not honour."""
        versions = {**self.versions, PYTHON: f"{self.stack.python}.99"}
        dropped = [XFORMERS] if self.stack.drops_xformers and XFORMERS in self.constraints.wished else []
        wished = self.constraints.wished
        return [*(name for name in wished if not allows(wished[name], versions.get(name, UNKNOWN))), *dropped]

    @property
    def does_something(self) -> bool:
        is_capped = any(name in self.solution.moved for name in self.solution.capped)
        constraints = self.constraints
        is_installed = self.replaces_torch or constraints.reinstalled or constraints.links or constraints.extras
        return bool(self.changes or is_capped or is_installed or self.anyattn is not None)

    @property
    def cost(self) -> float:
        """The size of the change, for comparing cures. Each series that torch moves by counts as one change."""
        cost = self.solution.cost + len(self.removed) + (XFORMERS in self.changes)
        if self.replaces_torch:
            near = self.machine.torch or self.constraints.assumed.get(TORCH) or self.versions[TORCH]
            cost += _COST_OF_A_TORCH + abs(series_between(near, self.versions[TORCH]))
        return cost + self.is_new_environment * _COST_OF_A_PYTHON + (self.anyattn is not None) * _COST_OF_ANYATTN


def plans(machine: Machine, constraints: Constraints, sources: Sources) -> Iterator[Plan]:
    """Yields the environments that meet the constraints, best first. It yields none if they cannot be met."""
    machine = with_ports(machine)
    if constraints.verified and lacks_triton(machine, constraints):
        return
    required, wished = _ported(constraints.required, machine), _ported(constraints.wished, machine)
    checked = _ported(dict.fromkeys(constraints.checked), machine)
    constraints = replace(constraints, required=required, wished=wished, checked=frozenset(checked))
    if depends_on_unknown_torch(machine, constraints):
        return
    finder = StackFinder(machine, constraints, sources)
    deferred = []
    for plan in _without_a_failing_triton(finder):
        if plan.overridden:
            deferred.append(plan)
        else:
            yield plan
        if len(deferred) >= _MOST_STACKS:
            break
    yield from sorted(deferred, key=lambda plan: sum(1 + (name == TORCH) for name in plan.overridden))


def plan(machine: Machine, constraints: Constraints, sources: Sources) -> Plan | None:
    return next(plans(machine, constraints, sources), None)


def cheapest(machine: Machine, cures: Iterable[Constraints], sources: Sources) -> Plan | None:
    """Plans each cure, and takes the least change. One that changes nothing is no cure: that is what failed."""

    def with_any_triton(cure: Constraints) -> Plan | None:
        """A triton that fails at other work may still end this error."""
        return plan(machine, replace(cure, uses_triton=False), sources) if cure.uses_triton else None

    planned = (plan(machine, cure, sources) or with_any_triton(cure) for cure in cures)
    return min((each for each in planned if each and each.does_something), key=lambda each: each.cost, default=None)


def depends_on_unknown_torch(machine: Machine, constraints: Constraints) -> bool:
    """Tells whether a package has to go with a torch that nothing names. A guess might replace a sound one."""
    in_any_release = [name for name, allowed in constraints.required.items() if not allowed]
    follows = any(follows_torch(name) or is_triton(name) for name in in_any_release)
    moves_torch = TORCH in (*constraints.required, *constraints.assumed) or constraints.verified or constraints.uses_gpu
    return follows and not machine.torch and not moves_torch


def lacks_triton(machine: Machine, constraints: Constraints) -> bool:
    """Tells whether triton is required on a system that has neither it nor a port."""
    return TRITON in constraints.required and machine.os not in ("linux", None) and not port_of(TRITON, machine.os)


def _without_a_failing_triton(finder: StackFinder) -> Iterator[Plan]:
    judge, has_ruled_out = finder.triton, False
    for stack in _stacks(finder):
        evidence = stack.evidence
        if has_ruled_out and evidence and judge.is_no_better(evidence):
            continue
        plan = _plan_with(stack, finder)
        if plan and evidence and judge.rules_out(evidence, plan.triton):
            has_ruled_out = True
        elif plan:
            yield plan


def _stacks(finder: StackFinder) -> Iterator[Stack]:
    """Yields the stacks to try, the user's own first. The results are read only if that one does not do."""
    machine, constraints = finder.machine, finder.constraints
    theirs = series(machine.python) if machine.python else None
    unchanged = finder.unchanged(theirs)
    if unchanged and keeps_their_python(machine, constraints):
        yield unchanged
    if machine.torch or not unchanged:
        yield from finder.measured()
    else:
        yield from map(Stack, finder.pythons())


def _plan_with(stack: Stack, finder: StackFinder) -> Plan | None:
    machine, constraints = finder.machine, finder.constraints
    is_new_environment = _is_new_environment(stack, machine, constraints)
    if is_new_environment and machine.is_portable:
        return None
    torch = stack.versions.get(TORCH)
    is_another_torch = torch != machine.torch or stack.build != finder.chooser.theirs
    replaces_torch = bool(stack.evidence and torch) and (is_another_torch or is_new_environment)

    optional = _unseen_companions(machine, constraints) if replaces_torch else set()
    start = _starting_versions(stack, machine, constraints, optional, is_new_environment)
    releases = finder.releases(stack.python)
    renewed = {name for name in start if replaces_torch and (follows_torch(name) or is_triton(name))}
    if is_new_environment or constraints.wished:
        renewed |= {name for name in start if releases.catalog.is_shipped(name) and start[name] != UNKNOWN}
    ran = stack.evidence.ran.cell.installed if stack.evidence else {}
    fixed = dict(stack.versions)
    if stack.is_whole:
        fixed = {name: public(ran[name]) for name in start if name in ran} | fixed
    tested = {name: ran[name] for name in RELEASED_WITH_TORCH if name in ran and torch != machine.torch}
    companions = filter(follows_torch, start) if stack.evidence else ()
    listed = filter(releases.catalog.is_shipped, constraints.wished)
    named = frozenset([*start, *fixed] if is_new_environment else [*companions, *listed])
    solver = Solver(releases, constraints, fixed, stack.build, frozenset(renewed), frozenset(optional), tested, named)
    # The card and the driver only choose the stack, so many machines ask the solver the same.
    question = ("solution", id(releases), repr(solver), *start.items())
    solution = finder.sources.shared(question, lambda: solver.solve(start))
    if solution is None:
        return None
    found = Plan(machine, constraints, stack, solution, releases, replaces_torch, is_new_environment)
    return None if _installs_a_failing_library(found) else found


def _installs_a_failing_library(plan: Plan) -> bool:
    """Tells whether the plan chooses a release of a library of which none did its job with that torch.

    One that a file merely lists may never be imported, so it does not move the file's torch.
    """
    libraries, torch = plan.releases.libraries, plan.versions.get(TORCH, UNKNOWN)
    listed = plan.constraints.wished.keys() - plan.constraints.required.keys()
    return bool(torch) and any(libraries.has_none_for(name, torch) for name in plan.solution.moved.keys() - listed)


def _starting_versions(
    stack: Stack, machine: Machine, constraints: Constraints, optional: set[str], is_new_environment: bool
) -> dict[str, str]:
    """Returns the solver's starting versions: what the user has and asks for, without what the stack decides."""
    start = {name: public(version) for name, version in machine.packages.items() if version != ABSENT}
    if is_new_environment and not constraints.verified:
        start = {name: start[name] for name in RELEASED_WITH_TORCH if name in start and TORCH in stack.versions}
    for name in (*constraints.wished, *constraints.required, *constraints.checked, *sorted(optional, reverse=True)):
        start.setdefault(name, UNKNOWN)
    left_out = {PYTHON, *constraints.absent}
    if stack.evidence:
        left_out.add(XFORMERS)
    if stack.build and stack.build.maker in ("amd", "intel"):
        left_out.add(TRITON)  # these bring their own
    return {name: version for name, version in start.items() if name not in left_out}


def _is_new_environment(stack: Stack, machine: Machine, constraints: Constraints) -> bool:
    if machine.python:
        return stack.python != series(machine.python) or not keeps_their_python(machine, constraints)
    return PYTHON in constraints.required and not constraints.verified


def _unseen_companions(machine: Machine, constraints: Constraints) -> set[str]:
    """Returns the companions of torch to assume where no list of packages tells.

    A traceback names neither, nearly everybody has one, and another torch would break it.
    """
    is_listed = machine.lists_all or constraints.wished or any(map(machine.release_of, RELEASED_WITH_TORCH))
    unseen = {name for name in RELEASED_WITH_TORCH if not machine.has(name) and not constraints.asks_for(name)}
    return set() if is_listed else unseen - constraints.absent


def with_ports(machine: Machine) -> Machine:
    """Renames the machine's triton to its port on that system. A paste's reader takes the two for one."""
    return replace(machine, packages=_ported(machine.packages, machine))


def _ported(by_name: Mapping[str, Value], machine: Machine) -> dict[str, Value]:
    if machine.os in ("linux", None) or TRITON not in by_name:
        return dict(by_name)
    port = port_of(TRITON, machine.os)
    rest = {name: value for name, value in by_name.items() if name != TRITON}
    return {port: by_name[TRITON]} | rest if port else rest
