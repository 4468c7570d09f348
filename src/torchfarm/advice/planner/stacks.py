"""The stacks of Python, torch and xformers that suit a machine, each with its evidence, in the order to try them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from operator import itemgetter
from typing import Any, NamedTuple

from packaging.version import Version

from torchfarm.advice.constraints import ANY, PYTHON, Constraints
from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.planner.builds import BuildChooser, compiles_for_all, cuda_major, objection
from torchfarm.advice.planner.compiling import TritonJudge
from torchfarm.advice.planner.evidence import Evidence, evidence_for, is_installed_whole
from torchfarm.advice.planner.releases import Releases, allows, releases_for
from torchfarm.advice.sources import Sources
from torchfarm.facts.contents.builds import Build, is_at_least
from torchfarm.facts.packages import defect, on_pytorch_index, suppliers
from torchfarm.facts.results.index import Combination
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import ABSENT, is_release, parse, public, series, version_key
from torchfarm.facts.stack import RELEASED_WITH_TORCH, STACK, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX

_LEFT_TO_THE_SOLVER = (PYTHON, TRITON, *RELEASED_WITH_TORCH)
AMPLE_SHARE = 0.9
"""The share of the catalog's compiled libraries that have wheels for a Python that the ecosystem has reached."""
_LAST_SERIES_OF_1 = 13


@dataclass(frozen=True)
class Stack:
    python: str | None
    """The series of Python. None where the user's stays, and is not known."""
    versions: Mapping[str, str] = field(default_factory=dict)
    build: Build | None = None
    """The build of torch. None where nothing is recorded of it, or torch stays as it is."""
    evidence: Evidence | None = None
    """The results behind the stack. None for the user's own, where no constraint puts that in question."""
    drops_xformers: bool = False
    """Whether anyattn stands in for xformers, because no build of that serves the machine."""
    is_of_another_cuda: bool = False
    """Whether its build has another major CUDA than the one for which the default index's xformers is built."""

    @property
    def needs_anyattn(self) -> bool:
        return self.drops_xformers or bool(self.evidence and self.evidence.faults)

    @property
    def is_whole(self) -> bool:
        return self.evidence is not None and self.evidence.is_whole


class _Drawbacks(NamedTuple):
    """What counts against a stack, gravest first."""

    drops_xformers: bool = False
    changes_python: bool = False
    broken_wishes: int = 0
    is_in_doubt: bool = False
    fails_on_every_gpu: bool = False
    cannot_compile: bool = False
    needs_anyattn: bool = False
    is_installed_whole: bool = False
    faults: int = 0
    misses_tritons_kernels: bool = False
    has_too_old_a_compiler: bool = False
    is_only_documented: bool = False
    is_not_resolved: bool = False


def python_allows(constraints: Constraints, python: str) -> bool:
    """Tells whether the constraints allow a Python. A series will do if one of its patches does."""
    return any(allows(constraints.required.get(PYTHON, ANY), patch) for patch in patches_of(python))


def keeps_their_python(machine: Machine, constraints: Constraints) -> bool:
    """Tells whether the user's Python meets the constraints. Where only its series is known, every patch must."""
    if machine.python is None:
        return PYTHON not in constraints.required
    return all(allows(constraints.required.get(PYTHON, ANY), patch) for patch in patches_of(machine.python))


def patches_of(python: str) -> list[str]:
    """Returns the ends of a series of Python, or the one release that is named."""
    return [python] if is_release(python) else [f"{python}.0", f"{python}.99"]


@dataclass(frozen=True)
class StackFinder:
    machine: Machine
    constraints: Constraints
    sources: Sources
    _releases: dict[str | None, Releases] = field(default_factory=dict)

    def releases(self, python: str | None) -> Releases:
        if python not in self._releases:
            self._releases[python] = releases_for(self.machine, python, self.sources)
        return self._releases[python]

    def unchanged(self, python: str | None) -> Stack | None:
        """Returns the stack of the user's own torch and xformers, or None if a constraint rules it out."""
        machine, constraints = self.machine, self.constraints
        about_the_stack = constraints.uses_gpu or constraints.verified or constraints.free_of
        if about_the_stack or constraints.reinstalled & {TORCH, XFORMERS}:
            return None
        versions = {}
        for name in (TORCH, XFORMERS):
            theirs = machine.release_of(name)
            if constraints.asks_for(name) and not (theirs and allows(constraints.required.get(name, ANY), theirs)):
                return None
            if theirs and name not in constraints.absent:
                versions[name] = theirs
        is_checked = XFORMERS in constraints.checked and len(versions) == 2
        if is_checked and not self.releases(python).accepts(XFORMERS, versions[XFORMERS], TORCH, versions[TORCH]):
            return None
        if python != (machine.python and series(machine.python)) and versions:
            return None  # a new environment gets a stack that ran with its Python
        return Stack(python, versions, self.chooser.theirs)

    def pythons(self) -> list[str]:
        """Lists the allowed series of Python: the user's, then those with ample wheels, nearest first."""
        theirs = [series(self.machine.python)] if self.machine.python else []
        known = dict.fromkeys([*theirs, *sorted(self._python_shares, key=self._python_rank)])
        return [python for python in known if python_allows(self.constraints, python)]

    def measured(self) -> Iterator[Stack]:
        """Yields the stacks that the results speak for, best first."""
        if self.machine.system is None:
            return
        seen = set()
        for stack in self._best_first():
            if (key := (stack.python, *sorted(stack.versions.items()))) not in seen:
                seen.add(key)
                yield stack

    def _best_first(self) -> Iterator[Stack]:
        """Yields stacks in order of rank. Those of a farther torch are built only on demand.

        A stack with no avoidable drawback comes before all of those.
        """
        put_off = []
        for combinations in self._nearest_series_first():
            stacks = [stack for each in combinations for stack in self._stacks_of(each)]
            for rank, stack in sorted(((self._rank(stack), stack) for stack in stacks), key=itemgetter(0)):
                if rank[0] > self._unavoidable:
                    put_off.append((rank, stack))
                else:
                    yield stack
        yield from (stack for _, stack in sorted(put_off, key=itemgetter(0)))

    @cached_property
    def _unavoidable(self) -> _Drawbacks:
        """The drawbacks that every stack has. Only documents can speak for a new torch on a GPU that nothing ran on."""
        machine, sources = self.machine, self.sources
        is_untried = all(machine.target not in index.targets for index in sources.index.each_system)
        gets_a_torch = not machine.torch and "" not in sources.by_torch_series(machine.system or LINUX)
        return _Drawbacks(is_only_documented=machine.gpu not in (None, NO_GPU) and is_untried and gets_a_torch)

    def _nearest_series_first(self) -> Iterator[list[Combination]]:
        by_series = self.sources.by_torch_series(self.machine.system or LINUX)
        allowed = self.constraints.required.get(TORCH, ANY)
        for name in sorted(by_series, key=lambda name: (self._distance(TORCH, name), _newest_first(name))):
            is_theirs = name == series(self.machine.torch or "")
            releases = [torch for torch in by_series[name] if is_theirs or allows(allowed, torch)]
            yield [
                each
                for torch in releases
                for each in by_series[name][torch]
                if is_theirs or self._builds_of(torch, each)
            ]

    @cached_property
    def chooser(self) -> BuildChooser:
        return BuildChooser(self.machine, self.constraints, self.sources.contents)

    @cached_property
    def _builds(self) -> dict[str, list[Build | None]]:
        """The chooser's choices by release of torch, which all questions about one machine share."""
        return self.sources.shared(("builds", self.chooser.inputs), dict)

    @cached_property
    def triton(self) -> TritonJudge:
        return TritonJudge(self.chooser, self.constraints, self.sources)

    @cached_property
    def wants_xformers(self) -> bool:
        constraints = self.constraints
        needed = any(XFORMERS in self.sources.index.suites[suite].requires for suite in constraints.free_of)
        has_it = self.machine.has(XFORMERS) or constraints.asks_for(XFORMERS) or needed
        return has_it and XFORMERS not in constraints.absent

    def _stacks_of(self, combination: Combination) -> Iterator[Stack]:
        cell = combination.sample.cell
        if combination.refusal or not cell.installed or not self._takes_python(cell.requested, cell.installed):
            return
        if self.wants_xformers and XFORMERS in self.constraints.required and XFORMERS not in cell.installed:
            return
        python = series(cell.installed.get(PYTHON, "")) or None
        deciding = [name for suite in self.constraints.free_of for name in self.sources.index.suites[suite].packages]
        axes = [name for name in cell.requested if not self.sources.catalog.is_shipped(name)]
        asked = [*deciding, *filter(self.constraints.asks_for, axes)]
        versions = {
            name: public(cell.installed[name])
            for name in dict.fromkeys([TORCH, *asked])
            if name in cell.installed and name not in (XFORMERS, *_LEFT_TO_THE_SOLVER, *self._suppliers)
        }
        theirs = self.machine.torch
        torches = [versions.get(TORCH, "")]
        if theirs and theirs != torches[0] and series(theirs) == series(torches[0]) and is_release(theirs):
            torches.append(theirs)  # a sweep takes one patch of most series
        for torch in torches:
            for build in self._builds_of(torch, combination)[:1]:
                its_versions = versions | {TORCH: torch} if torch else versions
                stack = Stack(python, its_versions, build, is_of_another_cuda=_is_of_another_cuda(build, self.sources))
                variants = self._with_and_without_xformers(stack, combination)
                yield from (variant for variant in variants if self._is_allowed(variant, combination))

    def _with_and_without_xformers(self, stack: Stack, combination: Combination) -> Iterator[Stack]:
        def vouched(stack: Stack) -> Iterator[Stack]:
            machine = self.chooser.machine
            if evidence := evidence_for(combination, stack.versions, stack.build, machine, self.sources):
                yield replace(stack, evidence=evidence)

        xformers = combination.sample.cell.installed.get(XFORMERS, "")
        with_xformers = replace(stack, versions={**stack.versions, XFORMERS: public(xformers)})
        if self.wants_xformers and xformers and self._has_xformers_for(with_xformers, combination):
            for each in vouched(with_xformers):
                yield each
                yield from self._with_supplier(each)
        elif not self.wants_xformers or XFORMERS not in self.constraints.required:
            yield from vouched(replace(stack, drops_xformers=self.wants_xformers))

    def _with_supplier(self, stack: Stack) -> Iterator[Stack]:
        """Yields the stack with each package that, by upstream's documents, cures all that failed in its run."""
        evidence, build, torch = stack.evidence, stack.build, stack.versions.get(TORCH, "")
        if not evidence or not evidence.faults or not build or not build.cuda:
            return
        for supplier in suppliers():
            if not evidence.failing_suites <= set(supplier.cures):
                continue
            for version in supplier.versions:
                fits = self.releases(stack.python).accepts(supplier.package, version, TORCH, torch)
                if fits and on_pytorch_index(supplier.package, Version(version), build):
                    theirs = self.machine.release_of(supplier.package) or ""
                    versions = {supplier.package: theirs if series(theirs) == series(version) else version}
                    cured = replace(evidence, faults=(), method="documented", supplier=supplier)
                    yield replace(stack, versions={**stack.versions, **versions}, evidence=cured)

    def _has_xformers_for(self, stack: Stack, combination: Combination) -> bool:
        """Tells whether the stack's xformers can be had for its build of torch, on their system."""
        build, machine, xformers = stack.build, self.machine, stack.versions[XFORMERS]
        if machine.os == "macos" or (build and build.maker in ("amd", "intel")):
            return False
        releases, torch = self.releases(stack.python), stack.versions.get(TORCH, "")
        ran_beside_it = torch == public(combination.sample.version(TORCH))
        if not ran_beside_it and not releases.accepts(XFORMERS, xformers, TORCH, torch):
            return False
        if combination.sample.cell.host.system != LINUX:
            return True  # such a run counts only for the very build that it had
        if xformers == machine.release_of(XFORMERS) and build == self.chooser.theirs:
            return True
        release = releases.find(XFORMERS, xformers)
        if build and build.index_url and on_pytorch_index(XFORMERS, Version(xformers), build):
            as_on_linux = replace(releases.platform, system=LINUX.name)
            return release is None or release.has_wheel(as_on_linux)
        if release is None or is_installed_whole(combination.sample.cell):
            return machine.system == LINUX or XFORMERS in self._resolved(combination)
        return self._has_a_wheel(XFORMERS, stack) and not (release.is_compiled and stack.is_of_another_cuda)

    def _has_a_wheel(self, package: str, stack: Stack) -> bool:
        """Tells whether the stack's release has a wheel for the machine.

        On Linux its run leaves only glibc to check.
        """
        releases = self.releases(stack.python)
        release = releases.find(package, stack.versions.get(package, ""))
        if release and self.machine.system == LINUX:
            return is_at_least(self.machine.glibc or "9", release.oldest_glibc() or "0")
        return release is None or release.has_wheel(releases.platform)

    def _builds_of(self, torch: str, combination: Combination) -> list[Build | None]:
        if not torch:
            return [None]
        if torch not in self._builds:
            self._builds[torch] = self.chooser.choices(torch)
        # A run on their own GPU outranks what is recorded about the kernels of the build that ran.
        if combination.id in self._worked_on_their_gpu:
            default = self.sources.contents.build(torch, LINUX.name)
            if default is None or objection(default, replace(self.machine, gpu=None)) is None:
                return [default]
        return self._builds[torch]

    @cached_property
    def _worked_on_their_gpu(self) -> set[str]:
        """The ids of the combinations whose torch worked on a real GPU like the user's, if they are on Linux."""
        target, index = self.machine.target, self.sources.on_linux
        if not target or not target.is_gpu or self.machine.system != LINUX:
            return set()
        real = (each for each in index.standing(target) if each.method == "real")
        return {each.cell.id for each in real if index.parts.result(each, "torch").verdict in USABLE}

    def _is_allowed(self, stack: Stack, combination: Combination) -> bool:
        machine, constraints, evidence = self.machine, self.constraints, stack.evidence
        assert evidence is not None and machine.system is not None
        installed = combination.sample.cell.installed
        versions = {**installed, **stack.versions} if stack.is_whole else stack.versions
        bound = (name for name in constraints.required if name in versions and name != PYTHON)
        if not all(allows(constraints.required[name], versions[name]) for name in bound):
            return False
        torch = stack.versions.get(TORCH, "")
        is_another_patch = torch != public(installed.get(TORCH, ""))
        if is_another_patch and TORCH in constraints.required and constraints.verified:
            return False
        if defect(TORCH, torch, machine.system.name, machine.capability):
            return False
        is_installed = torch == machine.torch and stack.python == series(machine.python or "")
        if not is_installed and not self._has_a_wheel(TORCH, stack):
            return False
        is_default = stack.build is None or stack.build.is_default
        if machine.system != LINUX and is_default and combination.on_system(machine.system).state == "does-not-install":
            return False
        if stack.is_whole and not (machine.system == LINUX and is_default and self._asks_for_all_of(combination)):
            return False
        return all(evidence.is_free_of(suite, constraints.targets) for suite in constraints.free_of)

    def _asks_for_all_of(self, combination: Combination) -> bool:
        """Tells whether the user wants all the packages of a forced or built cell, which is offered only whole."""
        cell = combination.sample.cell
        if self.sources.index.project:
            return True
        loses_xformers = XFORMERS in cell.installed and not self.wants_xformers
        return not loses_xformers and not self.constraints.absent & cell.installed.keys()

    def _takes_python(self, requested: Mapping[str, str], installed: Mapping[str, str]) -> bool:
        """Tells whether a cell's Python suits the user. A cell that asked for one patch is about that patch alone."""
        asked = requested.get(PYTHON, "")
        if is_release(asked):
            return asked == self.machine.python and python_allows(self.constraints, asked)
        return PYTHON not in self.constraints.required or python_allows(
            self.constraints, series(installed.get(PYTHON, ""))
        )

    def _resolved(self, combination: Combination) -> Mapping[str, str]:
        return combination.on_system(self.machine.system).packages if self.machine.system else {}

    def _drawbacks(self, stack: Stack) -> _Drawbacks:
        machine, evidence = self.machine, stack.evidence
        assert evidence is not None
        ran = evidence.ran.cell.installed
        installed_with_it = {name: public(ran[name]) for name in STACK if name in ran} if stack.is_whole else {}
        compared = {**installed_with_it, **stack.versions}
        changed = [name for name, version in compared.items() if machine.release_of(name) != version]
        moves = bool(set(changed) - self._suppliers)
        compiles = stack.build is None or compiles_for_all(stack.build, machine)
        return _Drawbacks(
            drops_xformers=stack.drops_xformers,
            changes_python=bool(machine.python and stack.python != series(machine.python)),
            broken_wishes=self._breaks_wishes(stack),
            is_in_doubt=evidence.is_in_doubt,
            fails_on_every_gpu=machine.target is None and evidence.fails_on_every_gpu,
            cannot_compile=TORCH in changed and self.triton.counts_against(evidence),
            needs_anyattn=stack.needs_anyattn,
            is_installed_whole=moves and stack.is_whole,
            faults=len(evidence.faults) if moves else 0,
            misses_tritons_kernels=TORCH in changed and self.triton.misses_its_kernels(evidence),
            has_too_old_a_compiler=TORCH in changed and not compiles,
            is_only_documented=TORCH in changed and evidence.method == "documented",
            is_not_resolved=evidence.method is None,
        )

    def _rank(self, stack: Stack) -> tuple[Any, ...]:
        """Returns a sort key that puts the best stack first."""
        machine, evidence = self.machine, stack.evidence
        assert evidence is not None
        ran = evidence.ran.cell.installed
        torch = stack.versions.get(TORCH, "")
        return (
            self._drawbacks(stack),
            self._distance(TORCH, torch),
            bool(torch) and torch != machine.torch,
            _newest_first(torch),
            self._distance(XFORMERS, stack.versions.get(XFORMERS, "")),
            _newest_first(stack.versions.get(XFORMERS, "")),
            torch != public(ran.get(TORCH, "")),
            not allows(self.constraints.wished.get(PYTHON, ANY), f"{stack.python}.99"),
            evidence.compiling(CPU).verdict == "refused",  # a Python that is too new for this torch
            not evidence.ran_on_their_system,
            not evidence.is_first_hand,
            0 if machine.python else -len(evidence.combination.answers),
            self._python_rank(stack.python or ""),
            (XFORMERS in ran) != (XFORMERS in stack.versions),
            sum(name not in stack.versions and value != ABSENT for name, value in evidence.ran.cell.requested.items()),
        )

    def _breaks_wishes(self, stack: Stack) -> int:
        wished = self.constraints.wished
        return sum(not allows(wished.get(name, ANY), version) for name, version in stack.versions.items())

    def _distance(self, package: str, version: str) -> tuple[int, bool]:
        """Counts the series between a version and its reference. An upgrade is nearer than an equal downgrade."""
        reference = self._references.get(package)
        if not reference or not version:
            return 0, False
        steps = (
            series_between(reference, version)
            if package == TORCH
            else _parsed(version).micro - _parsed(reference).micro
        )
        return abs(steps), steps < 0

    @cached_property
    def _references(self) -> dict[str, str]:
        """The version to stay near, by package. Without one, the newest is best."""
        references = {}
        for name in (TORCH, XFORMERS):
            reference = self.machine.release_of(name) or self.constraints.assumed.get(name)
            day = self.constraints.as_of
            floors = [each.version for each in self.constraints.required.get(name, ANY) if each.operator in (">=", ">")]
            if not reference and floors and not self.constraints.verified:
                reference = floors[0]  # theirs is older than that
            if not reference and day:
                reference = self.sources.catalog.newest(name, day)
            if reference:
                references[name] = reference
        return references

    def _python_rank(self, python: str) -> tuple[object, ...]:
        """Returns a sort key for Pythons: ample wheels first, then the nearest to the user's, or the newest."""
        is_thin = self._python_shares.get(python, 1) < AMPLE_SHARE
        theirs = self.machine.python
        minor = _parsed(python).minor
        return is_thin, abs(minor - _parsed(theirs).minor) if theirs else 0, -minor

    @cached_property
    def _python_shares(self) -> dict[str, float]:
        return self.sources.catalog.pythons((self.machine.system or LINUX).name)

    @cached_property
    def _suppliers(self) -> set[str]:
        return {supplier.package for supplier in suppliers()}


def _is_of_another_cuda(build: Build | None, sources: Sources) -> bool:
    usual = sources.contents.build(build.torch, LINUX.name) if build else None
    return bool(build and build.cuda and usual and usual.cuda and cuda_major(build.cuda) != cuda_major(usual.cuda))


def series_between(one: str, other: str) -> int:
    """Counts torch's series upwards from one release to another, with no gap between 1.13 and 2.0."""
    first, second = _parsed(one), _parsed(other)
    return (second.major - first.major) * (_LAST_SERIES_OF_1 + 1) + second.minor - first.minor


def _parsed(version: str) -> Version:
    return parse(version) or Version("0")


@cache
def _newest_first(version: str) -> tuple[int, ...]:
    parsed = version_key(version)[1]
    return *(-number for number in (*parsed.release, 0, 0)[:3]), -(parsed.post or 0)
