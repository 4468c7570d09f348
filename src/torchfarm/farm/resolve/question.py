"""One question to uv's resolver, and its answer."""

import os
import re
import subprocess
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchfarm.facts.reason import Reason
from torchfarm.facts.systems import System
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.requirement_files import inlined
from torchfarm.farm.matrix.values import LATE_PATCH
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pin_reader import PackageTable
from torchfarm.farm.resolve.reasons import missing_file
from torchfarm.farm.resolve.uv import RESOLVER_LOG, Uv, is_trouble, without_logging
from torchfarm.farm.resolve.uv_log import consulted_packages, packages_without_wheels
from torchfarm.farm.resolve.uv_pages import UvPages, fetch_pages
from torchfarm.farm.resolve.wheel_tags import system_of_cells
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest, temporary_folder, write_lines
from torchfarm.support.requirement_files import local_path

RUNNER_NEEDS = "pytest>=7"
PYTEST_AND_ITS_PARTS = ("pytest", "pluggy", "iniconfig", "pygments", "packaging", "exceptiongroup", "tomli")
_RESOLVE_SECONDS = 900
_WITH_A_HASH_SIGN = re.compile(r"(?:-e )?(?P<url>file:[^\[]*%23[^\[]*)(?P<extras>.*)")
_AT_A_LINE = re.compile(r"/(wanted\.txt|constraints\.txt):(\d+):\d+$", re.M)
_PASSED_OVER = re.compile(r"^WARN (.* has (?:an )?invalid .*)", re.M)


@dataclass(frozen=True)
class Question:
    cell: Cell
    pins: dict[str, str]
    force: bool = False
    constraints: tuple[str, ...] = ()
    options: tuple[str, ...] = ()
    is_aside: bool = False
    """Whether it follows a question about the whole cell, and so needs no pytest."""
    system: System | None = None
    """The system to resolve for, if that is not the one that cells run on."""
    preferred: dict[str, str] = field(default_factory=dict)
    """Versions that are kept wherever they can be."""
    consulted: set[str] = field(default_factory=set, compare=False)
    """The packages whose pages decided the answer. Questions that are derived from this one share it."""

    def with_options(self, options: list[str]) -> "Question":
        return replace(self, options=(*self.options, *options))

    def from_source(self, names: list[str]) -> "Question":
        """Returns the question with these packages built from source, which is an equal one if they already are."""
        options = [f"--no-binary={name}" for name in names]
        return self.with_options([option for option in options if option not in self.options])

    def missing_files(self, index: PackageIndex) -> Iterator[Reason]:
        """Gives a reason for each pin for which the index has nothing to install."""
        for name, version in self.pins.items():
            if why := missing_file(self.cell, name, version, index, self.system):
                yield why

    @property
    def cache_key(self) -> str:
        """A digest without what cannot change an answer, so that blocks share one. The order of the axes can."""
        block = replace(self.cell.block, place=(), axes={}, name=None, env={})
        block = replace(block, simulate_gpus=(), resolve_for=(), cpu=True, gpu_args=())
        asked = self.pins, self.force, self.constraints, self.options, self.is_aside, self.system, self.preferred
        return digest(list(self.cell.requested.items()), block, asked)

    @property
    def runs_builds(self) -> bool:
        return bool(self.options) or self.cell.block.has_files_or_links


@dataclass(frozen=True)
class UvAnswer:
    packages: list[PackageTable] | None
    """The resolved packages, or None if uv failed."""
    log: str
    without_wheels: dict[str, str]
    """What uv wanted and found no wheel of, with the range of versions. It may have found a way around them."""


def ask(question: Question, uv: Uv, pages: UvPages, python: Path | str, scratch: Path) -> UvAnswer:
    uv = replace(uv, log=RESOLVER_LOG)  # only its log tells what the resolver gave up on
    target = [f"--python={python}", *_target_options(question)]
    with temporary_folder(scratch) as folder:

        def run_uv(*cache_options: str) -> subprocess.CompletedProcess[str]:
            # Each run needs its inputs anew, since uv overwrites the file of preferred versions.
            options = [*target, *_options(question), *_write_inputs(question, folder, uv.folder)]
            command = ["pip", "compile", "--format=pylock.toml", *options, *cache_options]
            return uv.attempt(*command, timeout=_RESOLVE_SECONDS)

        if not question.cell.block.has_files_or_links:
            likely = [*question.pins, *question.cell.axes_of_kind("auto"), *PYTEST_AND_ITS_PARTS]
            process = pages.resolve(
                likely, run_uv, lambda names: fetch_pages(uv, names, [*target, "--refresh"], folder)
            )
        elif question.is_aside or question.system:  # the cell's first question has refreshed them
            process = run_uv()
        else:  # files and links change without the index
            process = run_uv("--refresh")
        at = _AT_A_LINE.search(process.stderr)
        if at and (folder / at[1]).exists():  # it is about to go, so the log gets the line
            process.stderr += (folder / at[1]).read_text(encoding="utf-8").split("\n")[int(at[2]) - 1]
    without_wheels = packages_without_wheels(process.stderr)
    question.consulted.update(question.pins, without_wheels, consulted_packages(process.stderr))
    for warning in _PASSED_OVER.findall(process.stderr):
        if is_trouble(warning):  # uv has gone on to an older release
            return UvAnswer(None, f"error: {warning}\n", {})
    packages = None if process.returncode else tomllib.loads(process.stdout).get("packages", [])
    return UvAnswer(packages, without_logging(process.stderr), without_wheels)


def _write_inputs(question: Question, folder: Path, cwd: Path) -> list[str]:
    """Writes uv's input files, and returns the arguments that name them."""
    cell = question.cell
    pinned = [f"{name}=={version}" for name, version in question.pins.items()]
    # The order decides which package gives way: the axes get their newest releases first.
    packages, constraints = inlined(cell.block.packages)
    requirements = [*pinned, *cell.axes_of_kind("auto"), *(_for_uv(line, cwd) for line in packages)]
    constraints += question.constraints
    if not question.is_aside:
        requirements.append(RUNNER_NEEDS)

    arguments = [str(write_lines(folder / "wanted.txt", requirements))]
    if question.force and pinned:
        arguments.append(f"--overrides={write_lines(folder / 'overrides.txt', pinned)}")
    if excluded := cell.axes_of_kind("none"):
        arguments.append(f"--excludes={write_lines(folder / 'excludes.txt', excluded)}")
    if constraints:
        arguments.append(f"--constraints={write_lines(folder / 'constraints.txt', constraints)}")
    if question.preferred:
        arguments.append(f"--output-file={_earlier_output(question.preferred, folder)}")
    return arguments


def _for_uv(line: str, cwd: Path) -> str:
    """Rewrites a line whose path has a #, at which uv would end the path unless a name comes first."""
    if "#" in line and os.path.exists(written := cwd / line.removeprefix("-e ")):
        line = written.resolve().as_uri()
    found = _WITH_A_HASH_SIGN.fullmatch(line)
    if not found or not (path := local_path(found["url"])):
        return line
    if path.is_file():
        return f"{path.name.partition('-')[0]}{found['extras']} @ {found['url']}"
    relative = os.path.relpath(path, cwd)
    if "#" in relative:
        raise BadInput(f"{relative}: uv cannot build a project from a path with # in it. Rename that folder.")
    return f"-e ./{relative}{found['extras']}"


def _earlier_output(versions: dict[str, str], folder: Path) -> Path:
    """Writes the preferred versions as an output file, since uv prefers what that already has."""
    tables = [f'[[packages]]\nname = "{name}"\nversion = "{version}"\n' for name, version in versions.items()]
    return write_lines(folder / "pylock.toml", ['lock-version = "1.0"', 'created-by = "torchfarm"', *tables])


def _target_options(question: Question) -> list[str]:
    cell = question.cell
    version = cell.python
    if cell.values["python"].kind != "exact":
        # A bare 3.12 would mean 3.12.0, and rule out releases that ask for a later patch.
        version += f".{LATE_PATCH}"
    options = [f"--python-version={version}"]
    if system := question.system or system_of_cells():
        options.append(f"--python-platform={system.uv_platform}")
    return options


def _options(question: Question) -> list[str]:
    cell = question.cell
    options = [*question.options, "--only-binary=:all:"]
    if cell.block.as_of:
        options.append(f"--exclude-newer={cell.block.as_of}T23:59:59Z")
    if cell.block.prerelease:
        options.append("--prerelease=allow")
    return options
