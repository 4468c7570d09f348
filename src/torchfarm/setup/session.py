"""The steps of `setup`, in order."""

import datetime
import functools
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import requests

from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.repository.survey import Repository
from torchfarm.advice.sources import Sources
from torchfarm.facts.gpus.simulated_card import SimulatedCard, simulated_card
from torchfarm.facts.systems import LINUX
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.setup import files
from torchfarm.setup.attempts import Attempts, locked
from torchfarm.setup.extensions import Compiler
from torchfarm.setup.git_links import with_commits_of_its_day
from torchfarm.setup.locking import Locker
from torchfarm.setup.needs import Needs, needs_of
from torchfarm.setup.planning import planned, pythons_of_the_time
from torchfarm.setup.proof import SIMULATED, Prover
from torchfarm.setup.recipe import Recipe
from torchfarm.setup.report import Outcome
from torchfarm.setup.venv import Venv, check_replaceable
from torchfarm.support.errors import FarmError
from torchfarm.support.home import Home

_SECONDS_TO_CONNECT = 3


@dataclass(frozen=True)
class Session:
    repository: Repository
    command: Sequence[str]
    machine: Machine
    """The machine that the environment is for."""
    here: Machine
    sources: Sources
    day: datetime.date
    say: Callable[[str], None]

    def set_up(self, venv: Path, is_dry: bool) -> Outcome:
        folder = self.repository.folder / files.FOLDER
        not_run = "this is a dry run." if is_dry else self._why_it_cannot_run_here()
        if not is_dry:
            files.check_writable(folder)
        if not not_run:
            check_replaceable(venv)
        home = Home()
        with home.scratch() as scratch:
            needs, recipe = self._plan()
            recipe = with_commits_of_its_day(recipe, scratch)
            url = recipe.build.index_url if recipe.build else None
            locker = Locker(
                scratch, home.uv_cache, self.machine, self.sources.catalog, url is None or is_reachable(url)
            )
            if not not_run and not locker.reaches_pytorch_index:
                cure = "Check the network, or pass --gpu none for the CPU's build."
                raise FarmError(f"{url} is out of reach, and only it has torch for this GPU. {cure}")
            if not not_run:
                return self._build(needs, recipe, Venv(venv, self.repository, locker), home)
            lock = locked(recipe, needs, locker, sys.executable, self.sources)
        if not locker.reaches_pytorch_index:
            not_run += (
                " PyTorch's index is out of reach, so the default index's wheels of the same releases were resolved."
            )
        outcome = Outcome(needs, lock, self.machine, not_run=not_run)
        if is_dry:
            return outcome
        files.write_files(folder, lock, self.repository, self.command, self.machine.os)
        return replace(outcome, files=folder, needs_no_deps=bool(lock.recipe.choices or lock.recipe.left_out))

    def _plan(self) -> tuple[Needs, Recipe]:
        """Plans the recipe, and again if the markers read differently for the Python that was chosen."""
        self.say(f"Planning {self.repository.folder.name} as of {self.day}, for {self.machine.description}")
        # Only Linux's default index has CUDA builds, so no other system can do without PyTorch's.
        can_use = is_reachable if self.machine.system == LINUX and self.machine.maker in ("nvidia", None) else bool
        python = pythons_of_the_time(self.day, self.machine, self.sources)[0]
        needs = needs_of(self.repository, self.command, self.day, self.machine, python, self.sources)
        recipe = planned(needs, self.machine, self.sources, can_use)
        again = needs_of(self.repository, self.command, self.day, self.machine, recipe.python, self.sources)
        if again != needs:
            needs, recipe = again, planned(again, self.machine, self.sources, can_use)
        indexes, find_links = (tuple(filter(is_reachable, each)) for each in (recipe.indexes, recipe.find_links))
        return needs, replace(recipe, indexes=indexes, find_links=find_links)

    def _build(self, needs: Needs, recipe: Recipe, venv: Venv, home: Home) -> Outcome:
        card, device = self._device()
        prover = Prover(venv, self.command, card, device, lambda line: self.say(f"  | {line.rstrip()}"))
        compiler, pythons = Compiler(venv, home, self.say), Pythons(home, venv.locker.folder)
        attempts = Attempts(needs, prover, compiler, pythons, self.sources, is_reachable, self.say)
        best = attempts.run(recipe)
        lock = best.lock
        if lock.recipe.built_last:  # they brought packages of their own
            lines = venv.frozen(lock.recipe)
            pins = dict(line.split("==") for line in lines if "==" in line)
            lock = replace(lock, versions={**pins, **lock.versions}, lines=tuple(lines))
        folder = self.repository.folder / files.FOLDER
        files.write_files(folder, lock, self.repository, self.command, self.machine.os)
        is_consistent = venv.is_consistent(lock.recipe)
        return Outcome(
            needs,
            lock,
            self.machine,
            best.proof,
            None,
            attempts.steps,
            venv.folder,
            folder,
            not is_consistent,
        )

    def _why_it_cannot_run_here(self) -> str | None:
        if self.machine.system != self.here.system:
            return f"it is for {self.machine.system_title}, and this is {self.here.system_title}."
        return None

    def _device(self) -> tuple[SimulatedCard | None, str]:
        asked, real = self.machine.gpu, self.here.gpu
        if asked is None or asked == NO_GPU:
            return None, f"the {real.name}" if real else "the CPU"
        if real and real.target == asked.target:
            return None, f"the {real.name}"
        if self.here.system != LINUX:
            return None, f"the CPU, since the {asked.name} is not here and only Linux simulates GPUs"
        try:
            card = simulated_card(asked.name)
        except ValueError:
            card = None
        return card, f"{SIMULATED} {card.name}" if card else f"the CPU, since the {asked.name} cannot be simulated"


@functools.cache
def is_reachable(url: str) -> bool:
    """Tells whether an address answers at all. Many networks let only a mirror of the default index through."""
    if not url.startswith(("http:", "https:")):
        return True
    try:
        requests.head(url, timeout=_SECONDS_TO_CONNECT)
    except requests.RequestException:
        return False
    return True
