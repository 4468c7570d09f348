"""Builds a recipe, tries it, and gives each failure to `diagnose`, until the code runs or nothing more helps."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from torchfarm.advice.constraints import PYTHON, Constraints
from torchfarm.advice.diagnosis import cure, diagnose
from torchfarm.advice.machine.at_python import machine_at
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.planner import Plan
from torchfarm.advice.rules.modules import STAND_INS
from torchfarm.advice.sources import Sources
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.farm.resolve.uv import trouble
from torchfarm.setup.extensions import Compiler, projects_to_build
from torchfarm.setup.locking import CannotResolve, Lock, Locker
from torchfarm.setup.needs import Needs
from torchfarm.setup.planning import mended_by_the_catalog, planned, with_plan
from torchfarm.setup.proof import Failure, Proof, Prover
from torchfarm.setup.recipe import Recipe
from torchfarm.setup.wheels import repacked
from torchfarm.support.layout import site_packages_of
from torchfarm.support.text import counted, one_line

MOST_ATTEMPTS = 10
_MISSING_SUBMODULE = re.compile(r"(?:No module named|cannot import name '\w+' from[\w ]*) '(\w+)")


@dataclass(frozen=True)
class Step:
    """One change that was made for a failure."""

    error: str
    change: str
    helped: bool


@dataclass(frozen=True)
class Attempt:
    lock: Lock
    proof: Proof


def locked(recipe: Recipe, needs: Needs, locker: Locker, python: str, sources: Sources) -> Lock:
    """Resolves, and again if the catalog knows of a fault in the result that no metadata shows."""
    lock = locker.lock(recipe, python)
    mended = mended_by_the_catalog(needs, lock, locker.machine, sources)
    has_the_same_packages = replace(mended, anyattn=lock.recipe.anyattn) == lock.recipe
    return replace(lock, recipe=mended) if has_the_same_packages else locker.lock(mended, python)


@dataclass
class Attempts:
    needs: Needs
    prover: Prover
    compiler: Compiler
    pythons: Pythons
    sources: Sources
    is_reachable: Callable[[str], bool]
    say: Callable[[str], None]
    steps: list[Step] = field(default_factory=list)
    _python: str = ""
    _installed: Lock | None = None

    def run(self, recipe: Recipe) -> Attempt:
        """Tries cures until the code runs or none is left, and leaves the venv as the best attempt had it."""
        best = self._attempt(recipe)
        tried: set[str] = set()
        while len(self.steps) < MOST_ATTEMPTS - 1:
            failure = next((each for each in best.proof.faults if each.error not in tried), None)
            if failure is None:
                break
            tried.add(failure.error)
            if cured := self._cured(best.lock, failure) or self._guessed(best.lock.recipe, failure):
                best = self._better(best, failure, *cured)
        if self._installed != best.lock:
            self._install(best.lock)
        return best

    def _better(self, best: Attempt, failure: Failure, recipe: Recipe, change: str) -> Attempt:
        self.say(f"{one_line(failure.error, 100)}\n  Trying: {change}")
        try:
            attempt = self._attempt(recipe)
        except CannotResolve:
            attempt = best
        helped = _has_helped(failure, best.proof, attempt.proof)
        self.steps.append(Step(failure.error, change, helped))
        if not helped:
            self.say("  That did not help, and is undone.")
        return attempt if helped else best

    def _attempt(self, recipe: Recipe) -> Attempt:
        python = str(self.pythons.get(recipe.python).executable)
        lock = self._install(locked(recipe, self.needs, self.prover.venv.locker, python, self.sources))
        tasks = [counted(len(self.prover.modules), "module")] * bool(self.prover.modules)
        tasks += ["the command"] * bool(self.prover.command)
        if tasks:
            self.say(f"Trying {' and '.join(tasks)} on {self.prover.device}")
        return Attempt(lock, self.prover.prove())

    def _install(self, lock: Lock) -> Lock:
        """Installs a lock, with any changes that this takes, and returns the lock that was installed."""
        venv, lock = self.prover.venv, replace(lock, compiled=())
        python = self.pythons.get(lock.recipe.python)
        if lock.recipe.python != self._python:
            venv.create(python, lock.recipe)
            self._python = lock.recipe.python
        self.say(f"Installing {counted(len(lock.lines), 'package')} for Python {lock.recipe.python}")
        while log := venv.install(lock):
            mended = venv.locker.mended(lock.recipe, log)
            if mended is None:
                raise trouble(log)
            lock = venv.locker.lock(mended, python.executable)
        if projects_to_build(venv.repository, lock.recipe):
            own = self.compiler.own_extensions(lock)
            lock = replace(lock, compiled=own.wheels, not_compiled=own.failures)
            if log := venv.install(lock):  # which also takes the build tools out
                raise trouble(log)
        lock = replace(lock, in_place=venv.install_in_place(lock))
        for name in lock.recipe.built_last:
            if cause := self.compiler.install_package(name, lock):
                why = f"It could not be fetched or built ({cause})."
                lock = replace(lock, recipe=lock.recipe.leaving_out(name, why))
            else:
                wheel = repacked(name, site_packages_of(venv.folder), lock.recipe.python)
                lock = replace(lock, compiled=(*lock.compiled, wheel))
        if self.prover.command and not self.prover.program() and venv.repository.is_installable:
            venv.install_repository(lock.recipe)
        self._installed = lock
        return lock

    def _cured(self, lock: Lock, failure: Failure) -> tuple[Recipe, str] | None:
        if self._installed != lock:
            self._install(lock)
        recipe = lock.recipe
        machine = self._machine()
        errors = diagnose(failure.output, machine, self.sources).errors
        faults = [] if errors.unexplained else errors.faults[:1]
        plan, _ = cure(faults, machine, self.sources, Constraints(as_of=recipe.date))
        if plan is None or not self._can_follow(plan, recipe):
            return None
        reason = f"{faults[0].knowledge.title}."
        if pythons := plan.constraints.required.get(PYTHON):
            # The first plan knows the repository's pins and time, which a cure does not.
            needs = replace(self.needs, recipe=recipe, python=pythons)
            cured = planned(needs, self.prover.venv.locker.machine, self.sources, self.is_reachable)
            cured = replace(cured, why_this_python=reason)
        else:
            cured = with_plan(recipe, plan, reason)
        return (cured, _difference(recipe, cured)) if cured != recipe else None

    def _guessed(self, recipe: Recipe, failure: Failure) -> tuple[Recipe, str] | None:
        """Gives a step for a failure that only the repository's source explains."""
        repository = self.prover.venv.repository
        missing = _MISSING_SUBMODULE.search(failure.error)
        if missing and missing[1] in repository.own_modules and repository.is_installable:
            return None if recipe.builds_itself else (replace(recipe, builds_itself=True), "the repository's own build")
        served = recipe
        for package in self.needs.optional_attention:
            if package.replace("-", "_") in failure.output:
                served = served.with_anyattn(*STAND_INS[package].anyattn or ())
        return (served, _difference(recipe, served)) if served != recipe else None

    def _can_follow(self, plan: Plan, recipe: Recipe) -> bool:
        url = plan.build.index_url if plan.replaces_torch and plan.build else None
        wanted = {*plan.constraints.required, *plan.constraints.links}
        return (url is None or self.is_reachable(url)) and not wanted & recipe.left_out.keys()

    def _machine(self) -> Machine:
        """Gives the venv's packages on the machine that was asked for."""
        asked = self.prover.venv.locker.machine
        found = machine_at(str(self.prover.venv.python))
        return replace(
            found, gpu=asked.gpu, other_gpus=asked.other_gpus, driver=asked.driver, driver_cuda=asked.driver_cuda
        )


def _has_helped(failure: Failure, before: Proof, after: Proof) -> bool:
    """Tells whether the command now passes, or else the error is gone and no module has stopped importing."""
    if after.ending == "passed":
        return True
    is_gone = all(each.error != failure.error for each in after.faults)
    return is_gone and set(before.imported) <= set(after.imported)


def _allowed(recipe: Recipe, package: str) -> str | None:
    return recipe.choices[package].allowed if package in recipe.choices else None


def _difference(before: Recipe, after: Recipe) -> str:
    words = [name for name in after.requirements if name not in before.requirements and name not in after.choices]
    words += [
        name + choice.allowed for name, choice in after.choices.items() if _allowed(before, name) != choice.allowed
    ]
    words += [f"no {name}" for name in after.left_out.keys() - before.left_out.keys()]
    if after.anyattn != before.anyattn:
        words.append(" ".join(["anyattn", *sorted(after.anyattn or ())]))
    if after.python != before.python:
        words.append(f"Python {after.python}")
    return ", ".join(words)
