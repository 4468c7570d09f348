"""What `setup` says at its end, for a person and as JSON."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet

from torchfarm.advice.constraints import PYTHON
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.releases import allows
from torchfarm.advice.render.wrapping import bullet, heading, line, paragraph
from torchfarm.facts.results.version_order import public, version_key
from torchfarm.facts.shell_words import command_line
from torchfarm.facts.stack import TORCH, XFORMERS
from torchfarm.setup.attempts import Step
from torchfarm.setup.files import DOCKERFILE, REQUIREMENTS, further_steps
from torchfarm.setup.locking import Lock
from torchfarm.setup.needs import Needs
from torchfarm.setup.proof import Proof
from torchfarm.setup.toolkit import lacking_toolkit
from torchfarm.support.grouping import grouped
from torchfarm.support.layout import scripts_of
from torchfarm.support.text import counted, one_line

_ERRORS_SHOWN = 4
_ANOTHER_BUILD = "The release is the same. The pinned build is out of reach from here, or is not for this machine."
_FIRST_TORCH_WITH_VALUES = "1.13"


@dataclass(frozen=True)
class Outcome:
    needs: Needs
    lock: Lock
    machine: Machine
    proof: Proof | None = None
    not_run: str | None = None
    """Why nothing ran."""
    steps: list[Step] = field(default_factory=list)
    venv: Path | None = None
    files: Path | None = None
    needs_no_deps: bool = False
    """Whether some package's metadata is overruled, so that pip's resolver would refuse the file."""

    @property
    def has_succeeded(self) -> bool:
        return self.proof is None or self.proof.has_passed

    @property
    def overridden(self) -> dict[str, str]:
        """Gives the reason for each of the repository's own ranges that does not hold."""
        recipe, reasons = self.lock.recipe, {}
        for name, asked in sorted(self.needs.recipe.requirements.items(), key=lambda item: item[0] != TORCH):
            version, choice = self.lock.versions.get(name), recipe.choices.get(name)
            if version and choice and asked.url:
                reasons[name] = f"{version} from the index instead of its link. {choice.reason}"
            elif version and choice and not asked.specifier.contains(version, prereleases=True):
                is_only_the_label = allows(SpecifierSet(public(str(asked.specifier))), version)
                why = _ANOTHER_BUILD if is_only_the_label else choice.reason
                reasons[name] = f"{_instead_of(version, asked.specifier)}. {why}"
        if not self.needs.allows_python(recipe.python):
            reasons[PYTHON] = f"{_instead_of(recipe.python, self.needs.python)}. {recipe.why_this_python}"
        return reasons

    @property
    def left_out(self) -> dict[str, str]:
        causes = self.lock.not_compiled
        own = {f"{name}'s C++ or CUDA": f"It does not compile here ({cause})." for name, cause in causes.items()}
        return {**self.lock.recipe.left_out, **own}


def _instead_of(version: str, asked: SpecifierSet) -> str:
    """Names only the parts of the range that the version breaks."""
    broken = sorted(str(each) for each in asked if not each.contains(version, prereleases=True))
    return f"{version} instead of {','.join(broken).removeprefix('==').removesuffix('.*')}"


def outcome_json(outcome: Outcome) -> str:
    proof, recipe = outcome.proof, outcome.lock.recipe
    ran = None
    if proof:
        ran = {
            "on": proof.device,
            "imported": proof.imported,
            "not_imported": {name: failure.error for name, failure in proof.not_imported.items()},
            "command": proof.command or None,
            "ending": proof.ending,
            "error": proof.failure.error if proof.failure else None,
            "gaps": proof.gaps,
        }
    document = {
        "python": recipe.python,
        "packages": outcome.lock.versions,
        "overridden": outcome.overridden,
        "left_out": outcome.left_out,
        "not_read": outcome.needs.unread,
        "proved": ran if proof and proof.has_passed else None,
        "ran": ran,
        "not_run": outcome.not_run,
        "steps": list(map(asdict, outcome.steps)),
        "as_of": recipe.date.isoformat(),
        "anyattn": None if recipe.anyattn is None else sorted(recipe.anyattn),
        "venv": outcome.venv and str(outcome.venv),
        "files": outcome.files and str(outcome.files),
    }
    return json.dumps(document, indent=2)


def show_outcome(outcome: Outcome) -> None:
    recipe, versions = outcome.lock.recipe, outcome.lock.versions
    stack = [f"Python {recipe.python}", *(f"{name} {versions[name]}" for name in (TORCH, XFORMERS) if name in versions)]
    if recipe.anyattn is not None:
        stack.append(" ".join(["anyattn", *sorted(recipe.anyattn)]))
    size = counted(len(versions), "package")
    paragraph(f"For {outcome.machine.description}: {', '.join(stack)}. {size}, as of {recipe.date}.")
    for title, reasons in (("Overridden", outcome.overridden), ("Left out", outcome.left_out)):
        if reasons:
            heading(f"{title}:")
        for name, reason in reasons.items():
            bullet(f"{name}: {reason}")
    if outcome.needs.unread:
        heading("Ignored in the repository's files:")
    for first, *others in grouped(outcome.needs.unread, lambda each: each.partition(":")[0]).values():
        bullet(first + f", and {len(others)} more in that file" * bool(others))
    line()
    for sentence in _what_ran(outcome.proof) if outcome.proof else [f"Nothing ran: {outcome.not_run}"]:
        paragraph(sentence, rest="    " if sentence.startswith(" ") else "")
    is_too_old = version_key(versions.get(TORCH, _FIRST_TORCH_WITH_VALUES)) < version_key(_FIRST_TORCH_WITH_VALUES)
    if outcome.proof and outcome.proof.is_simulated and is_too_old:
        paragraph(f"Before torch {_FIRST_TORCH_WITH_VALUES} the simulator checks each call, but computes no values.")
    if outcome.needs.has_extensions and not outcome.proof and outcome.files:
        paragraph("The repository's own C++ or CUDA has to be compiled there. `torchfarm setup` does that.")
    compiles = outcome.needs.has_extensions or recipe.built_last
    if outcome.proof and compiles and (cuda := lacking_toolkit(recipe.build, outcome.machine)):
        paragraph(f"No CUDA kernel was compiled. Install the toolkit of CUDA {cuda}, and run this again.")
    _show_files(outcome)


def _what_ran(proof: Proof) -> Iterator[str]:
    total = len(proof.imported) + len(proof.not_imported)
    if total:
        yield f"On {proof.device}, {len(proof.imported)} of {counted(total, 'module')} imported."
    by_error = grouped(proof.not_imported, lambda name: proof.not_imported[name].error)
    for error, names in list(by_error.items())[:_ERRORS_SHOWN]:
        yield f"  {names[0]}{f' and {len(names) - 1} more' if names[1:] else ''}: {one_line(error, 160)}"
    command = f"`{shlex.join(proof.command)}`"
    error = one_line(proof.failure.error, 300) if proof.failure else ""
    if proof.ending == "passed":
        yield f"{command} ran to its end on {proof.device}."
    elif proof.ending == "missing-file":
        yield f"{command} stopped for want of a file, such as a checkpoint or data. The environment is not at fault:"
        yield f"  {error}"
    elif proof.ending == "needs-gpu":
        yield f"{command} went beyond the simulator, so only a real GPU can tell whether it works:"
        yield f"  {proof.gaps[0]}"
    elif proof.ending == "failed":
        yield f"{command} fails on {proof.device}, and torchfarm found no cure:"
        yield f"  {error}"
    elif total:
        yield "No command ran. Give one after --, to prove more than the imports."
    else:
        yield "Nothing was proved: the repository has only scripts. Give one after --, as in `-- python demo.py`."


def _show_files(outcome: Outcome) -> None:
    if outcome.files is None:
        return
    os = outcome.machine.os
    line()
    if outcome.venv:
        activate = _relative_to_cwd(scripts_of(outcome.venv) / "activate")
        line(f"  {command_line([activate] if os == 'windows' else ['.', activate], os)}")
        line()
    pip = ["python", "-m", "pip", "install", *["--no-deps"] * outcome.needs_no_deps, "-r"]
    paragraph(f"To make it {'elsewhere' if outcome.venv else 'there'}, with Python {outcome.lock.recipe.python}:")
    for step in (
        command_line([*pip, _relative_to_cwd(outcome.files / REQUIREMENTS)], os),
        *further_steps(outcome.lock, os),
    ):
        line(f"  {step}")
    if (outcome.files / DOCKERFILE).exists():
        paragraph(f"Or build {_relative_to_cwd(outcome.files / DOCKERFILE)}.")


def _relative_to_cwd(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)
