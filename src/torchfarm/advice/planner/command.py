"""Writes a plan's command, so that sh, cmd.exe and PowerShell all read it alike."""

import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from packaging.version import Version

from torchfarm.advice.constraints import ANY, PYTHON
from torchfarm.advice.planner.packages import UNKNOWN, follows_torch
from torchfarm.advice.planner.planner import Plan
from torchfarm.advice.planner.releases import allows
from torchfarm.facts.packages import on_pytorch_index, suppliers
from torchfarm.facts.results.tested_install import install_command
from torchfarm.facts.results.version_order import is_release, parse, series
from torchfarm.facts.shell_words import command_line, in_sequence
from torchfarm.facts.stack import NUMPY, RELEASED_WITH_TORCH, TORCH, TORCH_FAMILY, TRITON, XFORMERS
from torchfarm.support import bundled

ANYATTN_FOLDER = str(bundled.ANYATTN.parents[1])


@dataclass(frozen=True)
class Command:
    lines: tuple[str, ...]
    packages: dict[str, str]
    """The packages that it installs, each with its release, or with its range where the installer chooses."""
    os: str | None

    @property
    def text(self) -> str:
        return in_sequence(self.lines, self.os)


def command_for(plan: Plan, also: Sequence[str] = (), anyattn_folder: str = ANYATTN_FOLDER) -> Command:
    """Writes a plan's command. `also` has further arguments for the installer, such as a requirements file."""
    shell = _Shell(plan.machine.interpreter, plan.machine.has_pip, plan.machine.os)
    lines: list[str] = []
    if plan.is_new_environment:
        lines, shell = _new_environment(plan, shell)
    if plan.removed:
        lines.append(shell.uninstall(plan.removed))
    requirements = requirements_of(plan)
    if plan.stack.is_whole and plan.stack.evidence:
        as_it_ran = install_command(plan.stack.evidence.ran.cell).split(" && ")
        lines += [step.replace(PYTHON, shell.line([shell.python]), 1) for step in as_it_ran]
    else:
        lines += _install_steps(plan, requirements, also, shell)
    if plan.anyattn is not None:
        lines += _installing_anyattn(anyattn_folder, plan.machine.is_portable, shell)
        lines.append(shell.run("anyattn", *plan.anyattn, "--enable"))
    packages = {name: plan.versions.get(name) or text.removeprefix(name) for name, text in requirements.items()}
    return Command(tuple(lines), packages | dict.fromkeys(plan.removed, "none"), plan.machine.os)


def _installing_anyattn(folder: str, is_embedded: bool, shell: "_Shell") -> list[str]:
    """Returns the lines that install anyattn.

    An embedded Python gets no isolated build, since it ignores PYTHONPATH, by which pip lends a build its tools.
    """
    if is_embedded:
        return [shell.install(["hatchling"]), shell.install(["--no-deps", "--no-build-isolation", folder])]
    return [shell.install(["--no-deps", folder])]


def requirements_of(plan: Plan) -> dict[str, str]:
    """Returns the requirements to give the installer, torch first. It finds the rest itself, or leaves it alone."""
    constraints, solution, catalog = plan.constraints, plan.solution, plan.releases.catalog
    names = [*solution.moved, *constraints.reinstalled, *constraints.extras]
    if plan.is_new_environment:
        theirs = [name for name in solution.versions if catalog.is_shipped(name) and name not in solution.brought]
        names += [*constraints.required, *theirs]
    if _names_the_stack(plan):
        companions = [name for name, version in plan.versions.items() if follows_torch(name) and version]
        chosen = {*solution.moved, *plan.stack.versions}
        names = [
            name for name in (*names, *plan.stack.versions, *companions) if catalog.is_shipped(name) or name in chosen
        ]
    requirements = {name: _requirement(name, plan) for name in names if name in plan.versions}
    for name, extras in constraints.extras.items():
        requirements[name] = requirements[name].replace(name, f"{name}[{','.join(sorted(extras))}]", 1)
    requirements |= constraints.links
    if not all(map(catalog.is_shipped, requirements)):
        requirements = _holds(plan) | requirements
    in_order = sorted(requirements, key=lambda name: [name != first for first in (*TORCH_FAMILY, XFORMERS)])
    return {name: requirements[name] for name in in_order}


def index_url_of(plan: Plan) -> str | None:
    """Names the index of PyTorch's that the plan takes packages from, if it does."""
    build = plan.build
    names = requirements_of(plan)
    is_supplied = any(supplier.package in names for supplier in suppliers())
    takes_from_it = _names_the_stack(plan) or any(follows_torch(name) for name in names)
    if build is None or not takes_from_it or (build.is_default and not is_supplied):
        return None
    return replace(build, index=build.label).index_url


def _names_the_stack(plan: Plan) -> bool:
    """Tells whether the command names the stack: a recommendation always does, and a cure only if that changes."""
    is_changed = plan.replaces_torch or plan.changes.keys() & plan.stack.versions.keys()
    return plan.stack.evidence is not None and bool(is_changed or plan.constraints.verified)


def _requirement(name: str, plan: Plan) -> str:
    version = plan.versions[name]
    required = plan.constraints.required.get(name, ANY)
    if version == UNKNOWN:
        return f"{name}{required}"
    if name in plan.stack.versions or follows_torch(name) or name == TRITON:
        return f"{name}=={labelled(name, plan)}"
    chosen = Version(version)
    later = [each.version for each in plan.releases.of(name) if each.version > chosen]
    theirs = parse(plan.machine.release_of(name) or "")
    near = theirs or parse(plan.constraints.assumed.get(name, ""))
    if near and near <= chosen:
        return f"{name}=={version}"
    # A range lets the installer take an earlier release, where their Python is older than we know.
    asked = required & plan.constraints.wished.get(name, ANY) if name not in plan.overridden else required
    floors = [str(each) for each in asked if each.operator in (">=", ">") and each.version != "0" and not theirs]
    limits = [*floors, *([f"<{_round_number(later[0], chosen)}"] if later else [])]
    is_pinned = any(each.operator == "==" and "*" not in each.version for each in required)
    return f"{name}=={version}" if is_pinned else name + ",".join(limits)


def labelled(name: str, plan: Plan) -> str:
    """Gives a package's version as its index names it, such as 0.23.0+cu128."""
    version, build = plan.versions[name], plan.build
    is_supplier = any(supplier.package == name for supplier in suppliers())
    if build is None or not is_release(version) or not (is_supplier or (name in TORCH_FAMILY and build.index_url)):
        return version
    return f"{version}+{build.label}" if on_pytorch_index(name, Version(version), build) == "labelled" else version


def _round_number(later: Version, chosen: Version) -> str:
    """Returns the shortest version that parts two releases: 4.52 for 4.52.1 and 4.51.3."""
    for length in range(1, len(later.release) + 1):
        short = ".".join(map(str, later.release[:length]))
        if Version(short) > chosen:
            return short
    return str(later)


def _holds(plan: Plan) -> dict[str, str]:
    """Returns requirements that keep torch and numpy 1.x in place, which an uncatalogued package could move."""
    holds = {}
    if is_release(torch := plan.versions.get(TORCH, "")) and plan.versions[TORCH] == plan.machine.torch:
        holds[TORCH] = f"{TORCH}=={torch}"
    if (numpy := parse(plan.versions.get(NUMPY, ""))) and numpy.major < 2:
        holds[NUMPY] = f"{NUMPY}<2"
    return holds


def _install_steps(plan: Plan, requirements: dict[str, str], also: Sequence[str], shell: "_Shell") -> list[str]:
    url = index_url_of(plan)
    # PyTorch's index is only an extra one, since it has stale copies of ordinary packages. The labels choose it.
    sources = ["--extra-index-url", url] if url else []
    for link in sorted(plan.constraints.find_links):
        sources += ["--find-links", link]
    by_index = [name for name in requirements if url and _only_its_index_tells(name, plan)]
    forced = [name for name in requirements if name not in by_index and _would_stay(name, plan)]
    steps = []
    if also or plan.replaces_torch or not all(_would_stay(name, plan) for name in requirements):
        steps.append([*requirements.values(), *also, *sources])
    if forced:
        steps.append(["--force-reinstall", "--no-deps", *(requirements[name] for name in forced), *sources])
    if url and by_index:
        steps.append(["--force-reinstall", "--no-deps", *(requirements[name] for name in by_index), "--index-url", url])
    return list(map(shell.install, steps))


def _only_its_index_tells(name: str, plan: Plan) -> bool:
    """Tells whether only --index-url gets the package's right build: no label names it, nor will the default do."""
    build, version = plan.build, parse(plan.versions.get(name, ""))
    naming = on_pytorch_index(name, version, build) if build and version else None
    if not build or not naming:
        return False
    if name == XFORMERS:
        return plan.stack.is_of_another_cuda or _would_stay(name, plan)
    return naming == "plain" and bool(build.cuda) and not build.is_default and name in RELEASED_WITH_TORCH


def _would_stay(name: str, plan: Plan) -> bool:
    """Tells whether the package needs a forced reinstall, since pip takes any build of a release as the right one."""
    if name in plan.constraints.reinstalled and plan.machine.release_of(name) in (None, plan.versions[name]):
        return True
    return _stays_in_another_build(name, plan)


def _stays_in_another_build(name: str, plan: Plan) -> bool:
    """Tells whether torch goes to other hardware or another CUDA, while the package keeps its unlabelled release."""
    machine, build = plan.machine, plan.build
    if not build or not plan.replaces_torch or plan.is_new_environment or not follows_torch(name):
        return False
    label = machine.packages.get(name, "").partition("+")[2] or machine.build or build.label
    return labelled(name, plan) == machine.release_of(name) and label[:-1] != build.label[:-1]


def _new_environment(plan: Plan, shell: "_Shell") -> tuple[list[str], "_Shell"]:
    """Returns the lines that make a venv, and a shell inside it. uv finds the plan's Python, or downloads it."""
    python = plan.stack.python or ""
    required = plan.constraints.required.get(PYTHON, ANY)
    will_any_patch_do = allows(required, f"{python}.0") and python != series(plan.machine.python or "")
    wanted = python if will_any_patch_do else f"=={python}.*,{required}"
    folder = f"venv-{python}"
    make = ["venv", "--seed", "--python", wanted, folder]
    lines = [shell.install(["uv"]), shell.run("uv", *make)] if shell.has_pip else [shell.line([_uv(), *make])]
    inside = rf".\{folder}\Scripts\python.exe" if shell.os == "windows" else f"{folder}/bin/python"
    return lines, _Shell(inside, True, shell.os)


@dataclass(frozen=True)
class _Shell:
    python: str
    has_pip: bool
    os: str | None

    def install(self, arguments: list[str]) -> str:
        if self.has_pip:
            return self.run("pip", "install", *arguments)
        strategy = ["--index-strategy", "unsafe-best-match"] if "--extra-index-url" in arguments else []
        return self.line([_uv(), "pip", "install", "--python", self.python, *arguments, *strategy])

    def uninstall(self, names: list[str]) -> str:
        if self.has_pip:
            return self.run("pip", "uninstall", "--yes", *names)
        return self.line([_uv(), "pip", "uninstall", "--python", self.python, *names])

    def run(self, module: str, *arguments: str) -> str:
        return self.line([self.python, "-m", module, *arguments])

    def line(self, words: Iterable[str]) -> str:
        return command_line(words, self.os)


def _uv() -> str:
    """Returns the uv for an environment without pip: the one on PATH, or else torchfarm's own copy."""
    from uv import find_uv_bin

    return "uv" if shutil.which("uv") else find_uv_bin()
