"""Imports an environment's torch, extensions and libraries, and tries its GPU."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from torchfarm.advice.examination.steps import StepResult, take_steps
from torchfarm.advice.examination.unresolved_symbols import unresolved_symbols
from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.rules.checkup import check_packages
from torchfarm.advice.rules.errors import Errors, read_errors
from torchfarm.advice.rules.extensions import undefined_symbol
from torchfarm.advice.rules.lookup import ErrorContext, Explanation
from torchfarm.advice.rules.modules import absent_package
from torchfarm.advice.rules.problems import Problem, by_rule
from torchfarm.advice.sources import Sources
from torchfarm.facts.packages import extensions
from torchfarm.facts.stack import BUILT_FOR_TORCH, TORCH
from torchfarm.support.errors import BadInput

_GPU_STEP = "gpu"
_NO_GPU_TO_TRY = ("driver-absent", "gpu-not-seen")


@dataclass(frozen=True)
class Examination:
    problems: list[Problem]
    unexplained: str | None
    checked: list[str]
    """Each check that passed."""
    unchecked: list[str]
    imported: set[str]
    """The libraries whose imports passed. That outranks what their metadata and their source seem to say."""
    output: str
    """What the steps that failed printed."""

    def shows(self, error: str) -> bool:
        return error in self.output


def examine(python: str, machine: Machine, sources: Sources, needs_torch: bool = True) -> Examination:
    """Examines an interpreter. Without `needs_torch`, as for a program that has none, an absent torch is no fault."""
    (survey,) = take_steps(python, ["survey"])
    if not survey.passed:
        raise BadInput(f"{python}: did not list its packages. Give a Python 3.8 or later.")
    files = survey.answer["packages"]
    by_files = _by_symbols(survey.answer["torch"], files, machine, sources)
    # One whose files or metadata already show a fault is not imported.
    left_behind = {problem.packages[0] for problem in check_packages(machine, sources) if problem.packages[1] == TORCH}
    compiled = [name for name in (*BUILT_FOR_TORCH, *machine.extensions) if name not in (*by_files, *left_behind)]
    modules = [_compiled_part(name, files) for name in compiled if machine.has(name)]
    are_compiled = {name for name, known in extensions().items() if known.kind == "extension"}
    libraries = [name for name in machine.packages if name not in are_compiled]
    entries = {name: sources.catalog.entry_modules(name) for name in libraries if name != TORCH}
    modules += [module for each in entries.values() for module in each]
    of_torch = [f"import {TORCH}", *([_GPU_STEP] if machine.gpu != NO_GPU else [])]
    names = of_torch if survey.answer["torch"] else []
    names += [f"import {module}" for module in dict.fromkeys(modules) if module]
    steps = {step.name: (step, read_errors(step.output, machine, sources)) for step in take_steps(python, names)}

    unchecked = []
    if _GPU_STEP in steps and (why := _why_no_gpu_was_tried(*steps[_GPU_STEP], machine)):
        unchecked.append(why)
        del steps[_GPU_STEP]
    # An import that passes can still warn of a fault, as that of xformers does.
    problems = [*by_files.values(), *(fault for _, errors in steps.values() for fault in errors.faults)]
    if needs_torch and not survey.answer["torch"]:
        problems.insert(0, _torch_is_absent(machine, sources))
    unexplained = next(filter(None, (_unexplained(*each) for each in steps.values())), None)
    checked = [_in_words(step) for step, _ in steps.values() if step.passed]
    output = "\n".join(step.output for step, _ in steps.values() if not step.passed)
    passed = {name.removeprefix("import ") for name, (step, _) in steps.items() if step.passed}
    imported = {name for name, its_modules in entries.items() if its_modules and passed.issuperset(its_modules)}
    return Examination(problems, unexplained, checked, unchecked, imported, output)


def _torch_is_absent(machine: Machine, sources: Sources) -> Problem:
    groups = {"module": TORCH}
    cures = absent_package(TORCH, ErrorContext(machine, sources, groups)).cures
    explanation = Explanation("torch-not-installed", facts=("asked-the-python",), cures=cures)
    return by_rule("package-absent", explanation, groups, evidence=())


def _compiled_part(package: str, files: dict[str, dict[str, list[str]]]) -> str | None:
    """Names the module that loads a package's compiled part: the known one, or the first with a compiled file."""
    known = extensions().get(package)
    tops = (file.partition("/")[0].partition(".")[0] for file in files.get(package, {}).get("files", ()))
    return (known and known.module) or next(filter(str.isidentifier, tops), None)


def _unexplained(step: StepResult, errors: Errors) -> str | None:
    if step.passed or (errors.faults and not errors.unexplained):
        return None
    return f"`{step.name}` failed: {errors.unexplained or step.output.strip().splitlines()[-1]}"


def _why_no_gpu_was_tried(step: StepResult, errors: Errors, machine: Machine) -> str | None:
    """Says why the GPU step does not count. A CUDA build is no fault on a machine without a GPU, like a login node."""
    if step.passed and step.answer is None:
        return "the GPU, since this torch is a build without CUDA."
    found_none = any(problem.id in _NO_GPU_TO_TRY for problem in errors.problems)
    # --driver may describe another machine than this one.
    has_a_driver = machine.driver is not None and shutil.which("nvidia-smi") is not None
    if found_none and not has_a_driver:
        return "a GPU, since none was found here. If there should be one, its driver is absent: try nvidia-smi."
    return None


def _by_symbols(
    torch_folder: str | None, files: dict[str, dict[str, list[str]]], machine: Machine, sources: Sources
) -> dict[str, Problem]:
    paths = {name: list(map(Path, package["paths"])) for name, package in files.items()}
    found = {}
    for name, (file, symbol) in unresolved_symbols(Path(torch_folder), paths).items() if torch_folder else ():
        groups = {"extension": name, "symbol": symbol}
        evidence = f"{file.name} needs {symbol}, which the installed torch does not export"
        explanation = undefined_symbol(ErrorContext(machine, sources, groups))
        found[name] = by_rule("undefined-symbol", explanation, groups, (evidence,))
    return found


def _in_words(step: StepResult) -> str:
    return f"A matrix product ran on {step.answer}." if step.name == _GPU_STEP else f"`{step.name}` passed."
