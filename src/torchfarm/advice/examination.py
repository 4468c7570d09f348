"""`diagnose --python EXE`: checks an environment's extensions against its torch, and that against the GPU."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from torchfarm.advice.checkup import check_build, with_mixed_builds
from torchfarm.advice.diagnosis import Diagnosis, read_errors, versions_of_interest
from torchfarm.advice.examination_steps import StepResult, take_steps
from torchfarm.advice.general import extensions, installers
from torchfarm.advice.general.clue import Clue, Ruling
from torchfarm.advice.machine import NO_GPU, Machine
from torchfarm.advice.matches import Match, Sources, by_rule
from torchfarm.advice.unresolved_symbols import unresolved_symbols
from torchfarm.facts.contents.lookup import published
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.version_order import parse
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH, TORCHAUDIO, TORCHVISION, XFORMERS
from torchfarm.support.errors import BadInput

_MODULES = {
    TORCHVISION: "torchvision",
    TORCHAUDIO: "torchaudio",
    XFORMERS: "xformers.ops",
    "flash-attn": "flash_attn",
    "vllm": "vllm._C",
    "mmcv": "mmcv.ops",
    "mmcv-full": "mmcv.ops",
}
"""The import that loads a package's compiled part. For any other package, its compiled files tell."""
_GPU_STEP = "gpu"
_NO_GPU_TO_TRY = ("driver-absent", "gpu-not-seen")


@dataclass(frozen=True)
class _Distribution:
    files: list[str]
    """Its compiled files, as its RECORD names them."""
    paths: list[str]
    torch: str
    """The range that it requires, if any."""


@dataclass(frozen=True)
class _DiagnosedStep:
    step: StepResult
    diagnosis: Diagnosis
    """What the step printed, read as a paste."""

    @property
    def unexplained(self) -> str | None:
        if self.step.passed or (self.diagnosis.faults and self.diagnosis.found_something):
            return None
        last_line = self.step.output.strip().rpartition("\n")[2]
        return f"`{self.step.name}` failed: {self.diagnosis.unexplained or last_line}"


def examine(python: str, results: Results, machine: Machine) -> Diagnosis:
    sources = Sources(machine, index_of(results), published())
    torch_folder, packages = _survey(python)
    by_files = _by_requirements(packages, sources) | _by_symbols(torch_folder, packages, sources)
    # One whose files already show a fault is not imported.
    to_try = [name for name in (*BUILT_FOR_TORCH, *machine.extensions) if name not in by_files]
    modules = _modules_to_import(to_try, packages, machine)
    steps = _try_out(python, modules, sources)

    unchecked = []
    if why := _why_no_gpu_was_tried(steps.get(_GPU_STEP), machine):
        unchecked.append(why)
        del steps[_GPU_STEP]

    matches = [*by_files.values(), *check_build(sources)]
    unexplained = None
    checked = []
    for each in steps.values():
        # An import that passes can still warn of a fault, as that of xformers does.
        matches += each.diagnosis.faults
        unexplained = unexplained or each.unexplained
        if each.step.passed:
            checked.append(_in_words(each.step))
    return Diagnosis(
        findings=[],
        matches=_each_once(with_mixed_builds(matches, sources)),
        environment=versions_of_interest(machine, results),
        machine=machine,
        target=machine.target,
        has_an_error=bool(matches or unexplained),
        unexplained=unexplained,
        was_examined=True,
        checked=checked,
        unchecked=unchecked,
    )


def _survey(python: str) -> tuple[Path | None, dict[str, _Distribution]]:
    (step,) = take_steps(python, ["survey"])
    if not step.passed:
        raise BadInput(f"{python}: did not list its packages. Give a Python 3.8 or later.")
    packages = {name: _Distribution(**fields) for name, fields in step.answer["packages"].items()}
    torch_folder = step.answer["torch"]
    if not torch_folder:
        return None, packages
    return Path(torch_folder), packages


def _modules_to_import(names: list[str], packages: dict[str, _Distribution], machine: Machine) -> list[str]:
    """For each that is installed, the module that loads its compiled part."""
    modules = []
    for name in filter(machine.has, names):
        module = _MODULES.get(name) or _top_module(packages.get(name))
        if module and module not in modules:
            modules.append(module)
    return modules


def _top_module(package: _Distribution | None) -> str | None:
    """The first that holds a compiled file, or is one."""
    if package is None:
        return None
    for file in package.files:
        top = file.partition("/")[0]
        module = top.partition(".")[0]
        if module.isidentifier():
            return module
    return None


def _try_out(python: str, modules: list[str], sources: Sources) -> dict[str, _DiagnosedStep]:
    names = [f"import {TORCH}"]
    if sources.machine.gpu != NO_GPU:
        names.append(_GPU_STEP)
    names += [f"import {module}" for module in modules]
    diagnosed = {}
    for step in take_steps(python, names):
        diagnosed[step.name] = _DiagnosedStep(step, read_errors(step.output, sources))
    return diagnosed


def _why_no_gpu_was_tried(gpu: _DiagnosedStep | None, machine: Machine) -> str | None:
    """A CUDA build is no fault on a machine without a GPU, such as a login node."""
    if gpu is None:
        return None
    if gpu.step.passed and gpu.step.answer is None:
        return "the GPU, since this torch is a build without CUDA."
    found_none = any(match.id in _NO_GPU_TO_TRY for match in gpu.diagnosis.matches)
    # --driver may describe another machine than this one.
    has_a_driver = machine.driver is not None and shutil.which("nvidia-smi") is not None
    if found_none and not has_a_driver:
        return "a GPU, since none was found here. If there should be one, its driver is absent: try nvidia-smi."
    return None


def _by_symbols(torch_folder: Path | None, packages: dict[str, _Distribution], sources: Sources) -> dict[str, Match]:
    if torch_folder is None:
        return {}
    files = {name: list(map(Path, package.paths)) for name, package in packages.items()}
    found = {}
    for name, (file, symbol) in unresolved_symbols(torch_folder, files).items():
        groups = {"extension": name, "symbol": symbol}
        ruling = extensions.undefined_symbol(Clue(sources.machine, sources.contents, groups))
        evidence = f"{file.name} needs {symbol}, which the installed torch does not export"
        found[name] = by_rule("undefined-symbol", ruling, groups, (evidence,), sources)
    return found


def _by_requirements(packages: dict[str, _Distribution], sources: Sources) -> dict[str, Match]:
    """Only compiled packages are held to their metadata: others often run with a torch that they do not name."""
    machine = sources.machine
    found = {}
    for name, package in packages.items():
        is_compiled = name in BUILT_FOR_TORCH or name in machine.extensions
        if not is_compiled or not machine.torch or _allows(package.torch, machine):
            continue
        version = machine.packages.get(name, "")
        groups = {
            "package": name,
            "version": version,
            "needed": TORCH,
            "range": package.torch,
            "installed": machine.packages[TORCH],
        }
        ruling = installers.installed_conflict(Clue(machine, sources.contents, groups)) or Ruling()
        evidence = f"{name} {version} requires torch{package.torch}"
        found[name] = by_rule("installed-conflict", ruling, groups, (evidence,), sources)
    return found


def _allows(requirement: str, machine: Machine) -> bool:
    version = parse(machine.packages[TORCH])
    try:
        return version is None or SpecifierSet(requirement).contains(version, prereleases=True)
    except InvalidSpecifier:
        return True


def _each_once(matches: list[Match]) -> list[Match]:
    distinct: dict[str, Match] = {}
    for match in matches:
        distinct.setdefault(match.knowledge.title, match)
    return list(distinct.values())


def _in_words(step: StepResult) -> str:
    if step.name == _GPU_STEP:
        return f"A matrix product ran on {step.answer}."
    return f"`{step.name}` passed."
