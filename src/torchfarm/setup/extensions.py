"""Compiles C++ and CUDA against the venv's torch: that of other packages, and the repository's own."""

import os
import zipfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchfarm.advice.repository.survey import Repository
from torchfarm.facts.stack import TORCH
from torchfarm.farm.environments.building import build_tools, compile_jobs
from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.farm.resolve.uv import Uv
from torchfarm.setup.locking import Lock, cause_in
from torchfarm.setup.recipe import Recipe
from torchfarm.setup.toolkit import cuda_variables
from torchfarm.setup.venv import Venv
from torchfarm.setup.wheels import Wheel, compiled_wheel
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, temporary_folder, write_lines
from torchfarm.support.home import Home
from torchfarm.support.layout import scripts_of, site_packages_of

_BUILD_SECONDS = 3600


@dataclass(frozen=True)
class OwnExtensions:
    wheels: tuple[Wheel, ...]
    failures: Mapping[str, str]
    """The cause, for each project that did not compile."""


@dataclass
class Compiler:
    venv: Venv
    home: Home
    say: Callable[[str], None]
    _compiled: dict[str, OwnExtensions] = field(default_factory=dict)

    def install_package(self, name: str, lock: Lock) -> str | None:
        """Installs one of the recipe's `built_last`, and moves nothing that is there. Gives the cause if it fails."""
        self.say(f"Building {name} against this torch, which can take many minutes")
        requirement = str(lock.recipe.built_last[name])
        # uv's cache would give the wheel that was built for another torch or card.
        cache = self.home.built / f"extensions-{self._target(lock)}"
        cache.mkdir(parents=True, exist_ok=True)
        cache.touch()
        try:
            uv, held = self._with_tools(build_tools({}, with_ninja=True), lock)
            options = [
                "--python",
                str(self.venv.python),
                "--no-build-isolation",
                *self.venv.locker.options(lock.recipe),
            ]
            answer = replace(uv, cache=cache).attempt(
                "pip", "install", *options, "--overrides", held, requirement, timeout=_BUILD_SECONDS
            )
        except FarmError as error:
            return cause_in(str(error))
        return cause_in(answer.stderr) if answer.returncode else None

    def own_extensions(self, lock: Lock) -> OwnExtensions:
        """Compiles copies of the repository's projects. It leaves build tools in the venv."""
        target = digest(self._target(lock), lock.recipe.builds_itself)
        if target not in self._compiled:
            self._compiled[target] = self._compile_projects(lock)
        return self._compiled[target]

    def _compile_projects(self, lock: Lock) -> OwnExtensions:
        repository = self.venv.repository
        files: dict[str, bytes] = {}
        failures = {}
        for project in projects_to_build(repository, lock.recipe):
            self.say(f"Building {project.name}, whose C++ or CUDA can take many minutes")
            with temporary_folder(self.venv.locker.folder) as folder:
                try:
                    wheel = self._built(project, folder, lock)
                except FarmError as error:
                    failures[project.name] = cause_in(str(error))
                    continue
                files |= _made_by_the_build(wheel, repository.import_roots)
        return OwnExtensions((compiled_wheel(files, lock.recipe.python),) if files else (), failures)

    def _built(self, project: Path, folder: Path, lock: Lock) -> Path:
        tools = build_tools(project_settings(project).get("build-system", {}), with_ninja=TORCH in lock.versions)
        uv, _ = self._with_tools(tools, lock, compiles=project in self.venv.repository.compiled_projects)
        copy = self.venv.copy_of(project, folder)
        options: list[str | Path] = ["--wheel", "--no-build-isolation", "--python", self.venv.python]
        answer = uv.attempt("build", *options, "--out-dir", folder / "wheels", copy, timeout=_BUILD_SECONDS)
        if answer.returncode:
            raise FarmError(answer.stderr)
        return next(folder.glob("wheels/*.whl"))

    def _with_tools(self, tools: list[str], lock: Lock, compiles: bool = True) -> tuple[Uv, Path]:
        """Installs the build tools. Returns a uv that finds the compiler, and a file that pins what is installed."""
        locker, recipe = self.venv.locker, lock.recipe
        uv = locker.uv(recipe)
        held = write_lines(locker.folder / "held.txt", self.venv.frozen(recipe))
        if tools:
            options = ["--python", str(self.venv.python), "--overrides", str(held), *locker.options(recipe)]
            uv.run("pip", "install", *options, "-r", write_lines(locker.folder / "tools.txt", tools))
        packages, build = site_packages_of(self.venv.folder), recipe.build if compiles else None
        variables = cuda_variables(build, locker.machine, packages, self.home, locker.folder, self.say)
        path = os.pathsep.join([str(scripts_of(self.venv.folder)), variables.get("PATH", os.environ.get("PATH", ""))])
        return replace(uv, for_builds=variables | {"PATH": path, "MAX_JOBS": str(compile_jobs())}), held

    def _target(self, lock: Lock) -> str:
        gpu = self.venv.locker.machine.gpu
        compiled_against = [lock.versions.get(name) for name in (TORCH, "numpy")]
        return digest(lock.recipe.python, compiled_against, gpu and gpu.capability)


def projects_to_build(repository: Repository, recipe: Recipe) -> list[Path]:
    return list(dict.fromkeys([*repository.compiled_projects, *[repository.folder] * recipe.builds_itself]))


def _made_by_the_build(wheel: Path, roots: tuple[Path, ...]) -> dict[str, bytes]:
    """Gives the files that the repository's folders lack: compiled modules, and generated ones such as version.py."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if not name.partition("/")[0].endswith((".dist-info", ".data"))]
        return {name: archive.read(name) for name in names if not any((root / name).exists() for root in roots)}
