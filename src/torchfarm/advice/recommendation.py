"""The answer of `recommend`: environments that were seen to work, or else why none was and what comes nearest."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from itertools import islice
from operator import and_
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from torchfarm.advice.constraints import ANY, PYTHON, RECOMMENDED, Constraints, require
from torchfarm.advice.machine.in_text import machine_in
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.machine.versions import ALIASES
from torchfarm.advice.measured import answers_at, answers_on_their_system, python_patch_to_avoid
from torchfarm.advice.planner.command import command_for
from torchfarm.advice.planner.obstacles import failing_triton, obstacle, unsuited_library
from torchfarm.advice.planner.planner import Plan, plans
from torchfarm.advice.planner.releases import allows, exact_version, markers_for, without_label
from torchfarm.advice.planner.stacks import patches_of
from torchfarm.advice.rules.checkup import check_build, check_packages
from torchfarm.advice.rules.problems import Problem
from torchfarm.advice.sources import Sources
from torchfarm.advice.systems import Advice, possible_machines
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import ABSENT, public, series
from torchfarm.facts.stack import OF_TORCHS_BUILD, STACK, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX
from torchfarm.support.errors import BadInput, suggestion

if TYPE_CHECKING:
    from torchfarm.advice.repository.declarations import Declared

MOST_OFFERS = 5
_MOST_TRIED = 3
_ANY_RELEASE = ">=0"
_KEEP = re.compile(r"(?P<name>[a-z0-9][\w.-]*)(?:={1,3}(?P<version>[^=]+)|(?P<range>[<>!~].+))?")


@dataclass(frozen=True)
class Keep:
    """A pin that a person gives with `--keep`."""

    name: str
    wanted: str
    """A version, a series, a range or `none`."""

    def __str__(self) -> str:
        if self.wanted == _ANY_RELEASE:
            return self.name
        return f"{self.name}{self.wanted}" if self.wanted[0] in "<>!~" else f"{self.name}=={self.wanted}"

    @property
    def allowed(self) -> SpecifierSet:
        if self.wanted[0] in "<>!~":
            return without_label(SpecifierSet(self.wanted))
        version = series(self.wanted) if self.name == PYTHON else public(self.wanted)
        return SpecifierSet(f"=={version}.*" if re.fullmatch(r"\d+(\.\d+)?", version) else f"=={version}")

    @property
    def constraints(self) -> Constraints:
        if self.wanted == ABSENT:
            return Constraints(absent=frozenset([self.name]))
        label = self.wanted.partition("+")[2] if self.name == TORCH else None
        return require(self.name, self.allowed) & Constraints(build=label or None)

    def on(self, machine: Machine) -> "Keep":
        """Pins a bare name to the release that the machine has, if it has one."""
        theirs = machine.release_of(self.name)
        return replace(self, wanted=theirs) if theirs and self.wanted == _ANY_RELEASE else self

    def takes(self, version: str) -> bool:
        if ABSENT in (version, self.wanted):
            return version == self.wanted
        return version[:1].isdigit() and allows(self.allowed, version)

    def holds_in(self, plan: Plan) -> bool:
        if self.name == PYTHON and plan.stack.python:
            return any(map(self.takes, patches_of(plan.stack.python)))
        return self.takes((plan.triton or ABSENT) if self.name == TRITON else plan.versions.get(self.name, ABSENT))


@dataclass(frozen=True)
class Recommendation:
    machine: Machine
    keeps: Sequence[Keep]
    offers: list[Advice]
    """The recommended environments, best first."""
    elsewhere: list[Advice] = field(default_factory=list)
    """The best offer for each other system that the user may be on."""
    problems: list[Problem] = field(default_factory=list)
    """What is wrong with what they have."""
    reason: str | None = None
    """Why there is no offer."""
    nearest: list[Advice] = field(default_factory=list)
    """The offers that give up a pin, where there is no offer, or none that works without anyattn."""
    at_start: list[Answer] = field(default_factory=list)
    """The results of the cells that ran with the starting versions."""
    declared: "Declared | None" = None
    not_looked_up: list[str] = field(default_factory=list)

    def given_up_by(self, offer: Advice) -> list[str]:
        return [str(keep) for keep in self.keeps if not keep.holds_in(offer.plan)]


def recommend(
    machine: Machine,
    keeps: Sequence[Keep],
    sources: Sources,
    declared: "Declared | None" = None,
    file: Path | None = None,
    most: int = MOST_OFFERS,
) -> Recommendation:
    """Recommends environments for a machine.

    `declared` is what the requirements, settings or lock in `file` ask for.
    """
    first, *others = (_starting_point(each, declared, sources) for each in possible_machines(machine))
    keeps = [keep.on(first[0]) for keep in keeps]
    kept = reduce(and_, (keep.constraints for keep in keeps), Constraints())

    def offers(machine: Machine, constraints: Constraints, most: int) -> list[Advice]:
        found = islice(_one_python_each(plans(machine, constraints, sources), machine), most)
        return [
            Advice(each, command_for(each, [*_unnamed(keeps, each), *_the_rest(each, declared, file)]))
            for each in found
        ]

    machine, wishes = first
    best = [] if _unknown_pin(keeps, sources) else offers(machine, wishes & kept, most)
    nearest = []
    if keeps and (not best or (best[0].plan.stack.needs_anyattn and most > 1)):
        loose = offers(machine, wishes & _as_wishes(keeps, sources), most)
        nearest = [each for each in loose if not all(keep.holds_in(each.plan) for keep in keeps)]
        nearest = [each for each in nearest if not best or not each.plan.stack.needs_anyattn]
    start = {name: version for name in sources.measured_packages if (version := machine.packages.get(name))}
    return Recommendation(
        machine if not others else replace(machine, os=None),
        keeps,
        best,
        elsewhere=[offer for other, its_wishes in others for offer in offers(other, its_wishes & kept, 1)],
        problems=[*check_build(machine, sources), *check_packages(machine, sources)],
        reason=None if best else _why_no_offer(machine, wishes & kept, keeps, sources),
        nearest=nearest,
        at_start=_at_start(start, machine, sources),
        declared=declared,
        not_looked_up=list(sources.catalog.not_looked_up),
    )


def _at_start(versions: dict[str, str], machine: Machine, sources: Sources) -> list[Answer]:
    if machine.system == LINUX and TORCH in versions:
        return answers_at(versions, sources.on_linux, machine.target)
    return answers_on_their_system(versions, machine, sources.index)


def machine_behind(declared: "Declared") -> Machine:
    """Guesses the system on which a list was frozen, from the packages that only one system has."""
    pins = [str(each.requirement) for each in declared.declarations if not each.requirement.marker]
    return Machine(os=machine_in("\n".join(pins)).os)


def wishes_of(declared: "Declared", machine: Machine) -> tuple[dict[str, str], Constraints]:
    """Gives a file's exact pins, which count as what they have, and all its ranges, which are wishes."""
    wanted = declared.on(markers_for((machine.system or LINUX).name, machine.python))
    ranges = {
        ALIASES.get(name, name): without_label(each.requirement.specifier)
        for name, each in wanted.items()
        if not each.requirement.url and not name.startswith(OF_TORCHS_BUILD)
    }
    pins = {name: pin for name, allowed in ranges.items() if name != PYTHON and (pin := exact_version(allowed))}
    return pins, Constraints(wished=ranges, build=declared.build)


def parse_keeps(texts: Iterable[str]) -> list[Keep]:
    keeps: dict[str, Keep] = {}
    for text in texts:
        keep = _parse_keep(text)
        earlier = keeps.setdefault(keep.name, keep)
        if earlier != keep:
            raise BadInput(f"--keep names {keep.name} twice: {earlier} and {keep}. Give one of them.")
    return list(keeps.values())


def _parse_keep(text: str) -> Keep:
    parts = _KEEP.fullmatch("".join(text.lower().split()))
    try:
        if parts is None:
            raise InvalidSpecifier(text)
        name: str = canonicalize_name(parts["name"])
        wanted = parts["range"] or parts["version"] or _ANY_RELEASE
        if not parts["version"]:
            SpecifierSet(wanted)
        elif wanted != ABSENT:
            wanted = str(Version(wanted.removesuffix(".*")))
    except (InvalidSpecifier, InvalidVersion):
        cure = "Write it as in torch==2.5.1, or torch==2.5 for a series."
        raise BadInput(f"--keep {text!r} is not NAME==VERSION. {cure}") from None
    return Keep(ALIASES.get(name, name), wanted)


def _starting_point(machine: Machine, declared: "Declared | None", sources: Sources) -> tuple[Machine, Constraints]:
    constraints = RECOMMENDED
    if declared:
        pins, wishes = wishes_of(declared, machine)
        machine = replace(
            machine, packages={**machine.packages, **pins}, build=declared.build if TORCH in pins else None
        )
        constraints &= wishes & _torch_of_their_time(pins, sources)
        if wishes.wished.get(TORCH) and TRITON not in wishes.wished:  # nothing says that its code needs triton
            constraints = replace(constraints, uses_triton=False)
    if patch := python_patch_to_avoid(machine.packages, sources.on_linux):
        constraints &= require(PYTHON, f"!={patch}")
    return machine, constraints


def _torch_of_their_time(pins: dict[str, str], sources: Sources) -> Constraints:
    """Assumes the torch of the time of the pinned libraries, which are safest beside it."""
    catalog = sources.catalog
    pinned = [each for name in filter(catalog.is_shipped, pins) for each in catalog.releases(name)]
    day = max((each.date for each in pinned if each.date and str(each.version) == pins[each.package]), default=None)
    torch = catalog.newest(TORCH, day) if day and TORCH not in pins else None
    return Constraints(assumed={TORCH: torch} if torch else {})


def _unnamed(keeps: Sequence[Keep], plan: Plan) -> list[str]:
    """Returns the pins that a plan holds to without naming them, since it takes them for installed."""
    left_out = plan.versions.keys() - command_for(plan).packages.keys() - plan.machine.packages.keys() - {PYTHON}
    kept = (keep for keep in keeps if keep.name in left_out and keep.holds_in(plan))
    return [keep.name if keep.wanted == _ANY_RELEASE else f"{keep.name}=={plan.versions[keep.name]}" for keep in kept]


def _the_rest(plan: Plan, declared: "Declared | None", file: Path | None) -> list[str]:
    """Returns the arguments for the user's requirements file, if the plan honours it and it has more to install."""
    if not declared or not file or file.suffix not in (".txt", ".in") or plan.overridden or declared.local:
        return []
    if plan.machine.os not in ("linux", None) and _is_only_for_linux(declared, plan):
        return []
    has_more = {each.requirement.name for each in declared.declarations} - command_for(plan).packages.keys()
    # One hash makes pip demand one of everything.
    return ["-r", str(file)] if has_more and b"--hash" not in file.read_bytes() else []


def _is_only_for_linux(declared: "Declared", plan: Plan) -> bool:
    """Tells whether a file asks the plan's system for what torch brings on Linux, as a list frozen there does."""
    wanted = declared.on(markers_for((plan.machine.system or LINUX).name, plan.stack.python))
    return any(name == TRITON or name.startswith(OF_TORCHS_BUILD) for name in wanted)


def _one_python_each(found: Iterable[Plan], machine: Machine) -> Iterable[Plan]:
    """Drops the plans that repeat an earlier one's releases.

    Another Python counts as new only if the user's is unknown.
    """
    seen = set()
    for plan in found:
        releases = (None if machine.python else plan.stack.python, *sorted(plan.stack.versions.items()))
        if releases not in seen:
            seen.add(releases)
            yield plan


def _as_wishes(keeps: Sequence[Keep], sources: Sources) -> Constraints:
    """Loosens pins into constraints that stay near them, and keep the packages that they name."""
    assumed = {keep.name: public(keep.wanted) for keep in keeps if keep.wanted[0].isdigit()}
    wished: dict[str, SpecifierSet] = {}
    for keep in (each for each in keeps if each.wanted != ABSENT):
        if keep.name == TORCH:
            assumed.update((TORCH, each.version) for each in keep.allowed if each.operator in ("<", "<=", "~="))
        elif keep.name == PYTHON:
            wished[PYTHON] = keep.allowed
        elif sources.catalog.is_shipped(keep.name):
            wished[keep.name] = ANY if keep.name in (*assumed, *STACK) else keep.allowed
    libraries = {name: ANY for name in wished if name not in (PYTHON, *STACK)}  # nothing stands in for those
    absent = frozenset(keep.name for keep in keeps if keep.wanted == ABSENT and keep.name in (TRITON, XFORMERS))
    return Constraints(assumed=assumed, wished=wished, required=libraries, absent=absent)


def _unknown_pin(keeps: Sequence[Keep], sources: Sources) -> str | None:
    known = {name for cell in sources.results.cells for name in (*cell.installed, *cell.requested)}
    for keep in keeps:
        if keep.name not in known and keep.wanted != ABSENT and not sources.catalog.is_shipped(keep.name):
            return f"No measured combination has {keep.name}. {suggestion(keep.name, sorted(known))}"
    return None


def _why_no_offer(machine: Machine, constraints: Constraints, keeps: Sequence[Keep], sources: Sources) -> str:
    if not sources.results.cells:
        return "There are no measured results. Give some with --results, or measure them with `torchfarm run`."
    there = f" on {description}" if (description := replace(machine, packages={}).description) else ""
    if not keeps:
        in_the_way = obstacle(machine, constraints, sources) or unsuited_library(machine, constraints, sources)
        return in_the_way or f"No measured combination was seen to work{there}."
    if reason := _unknown_pin(keeps, sources):
        return reason
    pins = ", ".join(map(str, keeps))
    if reason := failing_triton(machine, constraints, sources):
        return f"Nothing with {pins} works in full{there}. {reason}"
    tried: dict[str, str] = {}
    elsewhere = [] if machine.system in (LINUX, None) else sources.index.under(machine.system).standing()
    on_linux = sorted(sources.on_linux.standing(machine.target), key=lambda answer: answer.verdict not in USABLE)
    for answer in [*(each for each in elsewhere if each.verdict not in USABLE), *on_linux]:
        was_run = answer.status not in ("error", "missing")
        if was_run and all(keep.takes(answer.version(keep.name) or ABSENT) for keep in keeps):
            failure = answer.brief and f"on {places([answer])}: {answer.brief}"
            tried.setdefault(
                answer.cell.id, answer.reason or failure or "no recorded build of its torch suits this machine"
            )
    if not tried and (reason := unsuited_library(machine, constraints, sources)):
        return f"Nothing with {pins} is recommended{there}. {reason}"
    if not tried:
        return f"Nothing was measured with {pins}{there}. It may work: `torchfarm check` tests your environment."
    listed = [f"{name} ({why})" for name, why in islice(tried.items(), _MOST_TRIED)]
    more = ", ..." if len(tried) > _MOST_TRIED else ""
    in_the_way = obstacle(machine, constraints, sources) or f"Tried: {', '.join(listed)}{more}."
    return f"Nothing with {pins} was seen to work{there}. {in_the_way}"
