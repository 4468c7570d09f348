"""Makes the wheels that no index has: local projects, and source builds against a cell's own packages."""

import re
import shutil
import tarfile
import zipfile
from collections import deque
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from packaging.version import Version

from torchfarm.facts.findings import InstallFailed
from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.reason import Kind, Reason
from torchfarm.facts.stack import SETUPTOOLS, TORCH, TRITON
from torchfarm.farm.environments import host
from torchfarm.farm.environments.backend import Backend, Job, Recipe, without_source_builds
from torchfarm.farm.matrix.records import Block
from torchfarm.farm.matrix.requirements import project_settings
from torchfarm.farm.resolve import reasons
from torchfarm.farm.resolve.absences import confirming_failures
from torchfarm.farm.resolve.projects import cached_wheel
from torchfarm.farm.resolve.uv import is_trouble, trouble
from torchfarm.farm.resolve.workspace import Workspace
from torchfarm.support import bundled
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, file_digest, unpack_tar, write_lines

_NO_COMPILER = re.compile(
    r"(command|directory:) '[\w/.-]*(gcc|g\+\+|c\+\+|cc)'( failed: No such file|$)|'which', 'c\+\+'", re.M
)
_LOG_LINES = 200
_MEMORY_PER_JOB = 4_000_000_000
_KILLED = (-9, 137)
# What a project without a [build-system] table gets (PEP 517).
_DEFAULT_TOOLS = (SETUPTOOLS, "wheel")
_DEFAULT_BUILD_BACKEND = "setuptools.build_meta:__legacy__"


class Builder:
    def __init__(self, backend: Backend, workspace: Workspace) -> None:
        self.backend = backend
        self.workspace = workspace

    def recipe(self, lock: Lock, block: Block) -> Recipe:
        with confirming_failures(self.workspace.index(block), block.as_of):
            for pin in lock.pins:
                if pin.path and not self.workspace.is_as_locked(pin, lock.python, block):
                    raise FarmError(f"{pin.path} has changed since the cell was resolved. Run again.")
            local = {pin.name: self._local_wheel(pin, lock, block) for pin in lock.pins if pin.path and not pin.source}
            recipe = Recipe(lock, self.workspace.uv(block), local)
            built = {pin.name: self._source_wheel(pin, recipe, block) for pin in lock.pins if pin.source}
        return replace(recipe, wheels=local | built)

    def _local_wheel(self, pin: Pin, lock: Lock, block: Block) -> Path:
        path = self.workspace.folder / str(pin.path)
        if path.is_file():
            return self.workspace.local.copy_of(path)[0]
        return self.workspace.project_wheel(path, lock.python, block)

    def _source_wheel(self, pin: Pin, recipe: Recipe, block: Block) -> Path:
        # Never uv's own cache of builds, which would hand an xformers built for one torch to another.
        # triton compiles nothing ahead of time, so cells that differ only in it share a build.
        against = [other.key for other in recipe.lock.pins if not other.source and other.name != TRITON]
        key = digest(pin.key, against, self.backend.identity(recipe.lock.python))
        build = partial(self._build, pin, recipe, block)
        return cached_wheel(key, build, self.workspace.home, self.workspace.scratch)

    def _build(self, pin: Pin, recipe: Recipe, block: Block, folder: Path) -> None:
        """Builds a package from source, and leaves the wheel in the folder's `dist`."""
        self._get_source(pin, block, folder / "source")
        build_system = project_settings(folder / "source").get("build-system", {})
        tools = build_tools(build_system, with_ninja=TORCH in recipe.lock.versions)
        self._install_tools(tools, recipe.lock, block, folder)
        shutil.copy(bundled.CELL_RUNNER / "build_wheel.py", folder)
        (folder / "tmp").mkdir()
        (folder / "dist").mkdir()
        lines: deque[str] = deque(maxlen=_LOG_LINES)
        build_recipe = replace(recipe, lock=without_source_builds(recipe.lock), compiler=True)
        with self.backend.open(build_recipe) as environment:
            code = environment.run(_build_job(folder, build_system), lines.append)
        if code:
            raise _failure(pin, "".join(lines), code)

    def _get_source(self, pin: Pin, block: Block, target: Path) -> None:
        if pin.path:
            shutil.copytree(self.workspace.local.copy_of(self.workspace.folder / pin.path)[0], target)
            return
        archive = self._download_sdist(pin, block, target.parent)
        try:
            _unpack_sdist(archive, target)
        except (shutil.ReadError, tarfile.TarError, zipfile.BadZipFile) as error:
            raise InstallFailed(f"the source of {pin.name} {pin.version} cannot be unpacked", str(error)) from None
        archive.unlink()

    def _download_sdist(self, pin: Pin, block: Block, folder: Path) -> Path:
        index = self.workspace.index(block)
        sdists = [file for file in index.files(pin.name) if not file.tags and file.version == Version(pin.version)]
        if not sdists:
            raise FarmError(f"the index no longer has the source of {pin.name} {pin.version}. Run again.")
        archive = index.download(sdists[0], folder)
        if pin.hashes and file_digest(archive) not in pin.hashes:
            raise FarmError(f"the download of {archive.name} is damaged. Run again.")
        return archive

    def _install_tools(self, tools: list[str], lock: Lock, block: Block, folder: Path) -> None:
        """Installs into the folder's `tools` the build tools that the cell lacks, or has in an unusable release."""
        if not tools:
            return
        options: list[str | Path] = ["--target", folder / "tools", "-r", write_lines(folder / "tools.txt", tools)]
        options += ["--excludes", write_lines(folder / "present.txt", lock.usable_by_builds)]
        options += ["--constraints", write_lines(folder / "constraints.txt", block.build_constraints)]
        options += ["--python", self.workspace.pythons.get(lock.python).executable, "--link-mode=copy"]
        if block.as_of:
            options.append(f"--exclude-newer={block.as_of}T23:59:59Z")
        with self.workspace.home.locked("wheels", shared=True):
            answer = self.workspace.uv(block).attempt("pip", "install", *options)
        if "No solution found" in answer.stderr and not is_trouble(answer.stderr):
            reason, _ = reasons.from_resolver(answer.stderr, lock.python, {})
            cure = reasons.ABOUT_BUILD_TOOLS if block.build_constraints else ""
            raise InstallFailed(f"the tools for a source build cannot be installed: {reason}{cure}", answer.stderr)
        if answer.returncode:
            raise trouble(answer.stderr)


def _unpack_sdist(archive: Path, target: Path) -> None:
    unpacked = target.with_name("unpacked")
    if archive.suffix == ".zip":
        shutil.unpack_archive(archive, unpacked)
    else:
        unpack_tar(archive, unpacked)
    entries = list(unpacked.iterdir())
    if len(entries) == 1 and entries[0].is_dir():
        entries[0].rename(target)
    else:
        unpacked.rename(target)


def build_tools(build_system: dict[str, Any], with_ninja: bool) -> list[str]:
    """Lists a build's requirements, with ninja if asked: without it, torch compiles an extension on one core."""
    return [*build_system.get("requires", _DEFAULT_TOOLS), *["ninja"] * with_ninja]


def compile_jobs() -> int:
    return min(host.cores(), max(1, host.memory() // _MEMORY_PER_JOB))


def _build_job(folder: Path, build_system: dict[str, Any]) -> Job:
    build_backend = build_system.get("build-backend", _DEFAULT_BUILD_BACKEND)
    return Job(
        folder,
        arguments=["build_wheel.py", build_backend, *build_system.get("backend-path", [])],
        python_path=["tools"],
        variables={"MAX_JOBS": str(compile_jobs())},
        tools="tools/bin",
        output="dist",
    )


def _failure(pin: Pin, log: str, code: int) -> Exception:
    what = f"{pin.name} {pin.version} failed to build"
    if _NO_COMPILER.search(log):
        return FarmError(f"building {pin.name} needs a C++ compiler. Install one (apt install g++), then run again.")
    if is_trouble(log) or code in _KILLED:
        return FarmError(f"{reasons.from_build(what, log)}. Check the disk and the memory, then run again.")
    why = Reason(kind=Kind.BUILD_FAILED, package=pin.name, version=pin.version)
    return InstallFailed(reasons.from_build(what, log), log, why)
