"""The venv backend. An environment is hard links into the wheel cache, so it is made for each use and then removed."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from torchfarm.facts.locks import Lock
from torchfarm.farm.environments import cell_variables, host
from torchfarm.farm.environments.backend import Job, Needs, Recipe, python_variables
from torchfarm.farm.environments.wheel_cache import Seal, WheelCache
from torchfarm.farm.resolve.pythons import Python, Pythons, executable_name
from torchfarm.support import processes, system
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, file_digest, remove_tree, temporary_folder
from torchfarm.support.home import Home
from torchfarm.support.layout import python_of, scripts_of, site_packages_of

# Below ~/.cache. The rest of it holds what was compiled, which another cell must not see.
_DOWNLOADS = ("huggingface", "torch", "clip")
# Windows lets only some users make them. There each cell compiles its own bytecode.
_HAS_LINKS = sys.platform != "win32"
_LINKER_CACHE = Path("/etc/ld.so.cache")


class VenvBackend:
    name = "venv"
    limits_memory = False

    def __init__(self, home: Home, scratch: Path, pythons: Pythons, gpus: str | None) -> None:
        if gpus and not host.gpus():
            raise FarmError("--gpus: nvidia-smi finds no GPU on this machine. Check the driver, or leave --gpus out.")
        self.home = home
        self.scratch = scratch
        self.pythons = pythons
        self.cache = WheelCache(home, scratch)
        self.decisive = cell_variables.decisive()
        if gpus not in (None, "all"):
            self.decisive["CUDA_VISIBLE_DEVICES"] = gpus

    def identity(self, python: str) -> str:
        found = self.pythons.get(python)
        return digest(
            self.name, system.NAME, system.wine(), found.version, found.prefix, host.gpus(), self.decisive, self._system
        )

    @cached_property
    def _system(self) -> str:
        """A digest that changes when a library, a program or a header is installed on this machine, or removed."""
        folders = [*cell_variables.system_path(), "/usr/include", *self.decisive.get("LD_LIBRARY_PATH", "").split(":")]
        listings = [
            sorted(os.listdir(folder)) for folder in folders if os.access(folder, os.R_OK) and os.path.isdir(folder)
        ]
        return digest(listings, _LINKER_CACHE.is_file() and file_digest(_LINKER_CACHE))

    def needs(self, lock: Lock) -> Needs:
        return Needs(self.cache.needs(lock.pins))

    def stored(self) -> dict[str, int]:
        return self.cache.stored()

    def drop(self, pieces: Iterable[str]) -> None:
        self.cache.drop(pieces)

    @contextmanager
    def open(self, recipe: Recipe) -> Iterator["Venv"]:
        python = self.pythons.get(recipe.lock.python)
        with temporary_folder(self.scratch) as folder:
            recipe.uv.run("venv", "--no-project", "--no-config", "--python", python.executable, folder / "env")
            seals = self.cache.install(recipe.lock.pins, recipe, folder / "env")
            bytecode = self._share_bytecode(folder, python, seals) if _HAS_LINKS else []
            self._make_home(folder / "home")
            variables = self._variables(folder, recipe.compiler)
            try:
                yield Venv(python_of(folder / "env"), variables, list(seals.values()), self.cache.is_still_intact)
            except (FarmError, OSError):
                # On a full disk Python leaves bytecode half written, and trusts it later.
                for kept in bytecode:
                    remove_tree(kept)
                raise

    def _variables(self, folder: Path, is_for_a_build: bool) -> dict[str, str]:
        return {
            **cell_variables.for_a_cell(folder / "home", scripts_of(folder / "env"), self.home, is_for_a_build),
            **self.decisive,
            "VIRTUAL_ENV": str(folder / "env"),
            "PYTHONNOUSERSITE": "1",
            **({"PYTHONPYCACHEPREFIX": str(folder / "bytecode")} if _HAS_LINKS else {}),
        }

    def _make_home(self, folder: Path) -> None:
        """Makes a cell's home, with links to the shared downloads. Variables would clash with the matrix's `env`."""
        folder.mkdir()
        for name in _DOWNLOADS if _HAS_LINKS else ():
            _link_to_folder(folder / ".cache" / name, self.home.downloads / name)

    def _share_bytecode(self, folder: Path, python: Python, seals: dict[str, Seal]) -> list[Path]:
        """Links the cell's bytecode to the shared folders, and returns those.

        Python mirrors each source's path under its cache prefix. Links there let cells share a wheel's bytecode.
        """
        library = f"lib/{executable_name(python.version)}"
        site_packages = site_packages_of(folder / "env")
        # For each folder of sources, where its bytecode is kept.
        shared = {python.prefix / library: self.home.bytecode / f"python-{digest(python.prefix)}" / "library"}
        wheels_with = Counter(package for seal in seals.values() for package in seal.packages)
        for key, seal in seals.items():
            for package in seal.packages:
                if wheels_with[package] == 1:  # a namespace such as `nvidia` belongs to no one wheel
                    shared[site_packages / package] = self.home.bytecode / key / package
        for source, kept in shared.items():
            _link_to_folder(folder / "bytecode" / source.relative_to("/"), kept)
        return list(shared.values())


@dataclass
class Venv:
    python: Path
    variables: dict[str, str]
    seals: list[Seal]
    survey: Callable[[Seal], bool]

    def run(self, job: Job, on_line: Callable[[str], None]) -> int:
        return processes.stream([self.python, *job.arguments], self._variables(job), job.folder, on_line)

    def shell(self, job: Job) -> int:
        command = " ".join(["cmd.exe", *job.arguments]) if sys.platform == "win32" else ["bash", *job.arguments]
        return processes.run_interactively(command, self._variables(job), job.folder)

    def is_intact(self) -> bool:
        # Every wheel is looked at, so that the cache learns of each damaged one.
        damaged = [seal for seal in self.seals if not self.survey(seal)]
        return not damaged

    def _variables(self, job: Job) -> dict[str, str]:
        variables = self.variables | python_variables(job, job.folder)
        if job.tools:
            variables["PATH"] = f"{job.folder / job.tools}{os.pathsep}{variables['PATH']}"
        return variables


def _link_to_folder(link: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(folder)
