"""What a plan changes, what is known of it and by which method, and what a reader must know before running it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import PureWindowsPath

from torchfarm.advice.constraints import PYTHON
from torchfarm.advice.machine.record import NO_GPU, Machine
from torchfarm.advice.planner.builds import gpus_left_out, needed_driver
from torchfarm.advice.planner.evidence import Evidence
from torchfarm.advice.planner.planner import Plan
from torchfarm.advice.render import library_words
from torchfarm.advice.systems import Advice
from torchfarm.advice.their_system import DEFAULT_BUILD, SystemRun
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.results.answer import Answer, places
from torchfarm.facts.results.pooled_parts import PartialAnswer
from torchfarm.facts.results.records import ResolvedCell
from torchfarm.facts.results.targets import BY_RUNNING
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, USABLE
from torchfarm.facts.results.version_order import ABSENT, public, series
from torchfarm.facts.stack import STACK, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX

_MAKERS = {"amd": "ROCm", "intel": "XPU"}


def listing(versions: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {version}" for name, version in versions.items())


def combination(cell: ResolvedCell) -> str:
    names = dict.fromkeys([PYTHON, *STACK, *cell.requested])
    known = [name for name in names if name in cell.installed or name in cell.requested]
    return ", ".join(f"{name} {cell.installed[name]}" if name in cell.installed else f"no {name}" for name in known)


def headline(plan: Plan) -> str:
    """Names the stack, as in "Python 3.12, torch 2.8.0 for CUDA 12.8, xformers 0.0.32"."""
    versions = dict(plan.stack.versions)
    if plan.build and plan.build.maker and TORCH in versions:
        versions[TORCH] += f" for {_MAKERS.get(plan.build.maker) or f'CUDA {plan.build.cuda}'}"
    words = listing({"Python": plan.stack.python, **versions} if plan.stack.python else versions)
    return f"{words}, with anyattn" if plan.anyattn is not None else words


def changes(plan: Plan) -> list[str]:
    words = []
    for name, change in plan.changes.items():
        if change.then == ABSENT:
            words.append(f"{name} removed")
        elif change.now not in ("", ABSENT):
            words.append(f"{name} {change.now} -> {change.then}")
    return words


def verdicts(answers: Iterable[Answer], with_causes: bool = True) -> list[str]:
    """Gives each verdict with where it holds, as in "broken on simulated sm_120 (no kernels for this GPU)"."""
    groups: dict[tuple[str, str], list[Answer]] = {}
    for answer in sorted(answers, key=lambda answer: list(LABELS).index(answer.verdict)):
        cause = f" ({answer.brief})" if with_causes and answer.verdict == "broken" else ""
        groups.setdefault((_label(answer), cause), []).append(answer)
    return [f"{label} on {places(group)}{cause}" for (label, cause), group in groups.items()]


def _label(answer: Answer) -> str:
    parts = answer.parts if isinstance(answer, PartialAnswer) else ()
    if [each.part for each in parts if each.verdict == "broken"] == ["compile"]:
        return "torch works but triton fails"
    return LABELS[answer.verdict]


def result(plan: Plan, with_causes: bool = False) -> str:
    """Says what ran where. What is about the user's own machine comes first."""
    evidence, machine, build = plan.stack.evidence, plan.machine, plan.build
    if evidence is None:
        return "the command was not run"
    ran = public(evidence.ran.version(TORCH))
    differences = {
        "on Linux": machine.system != LINUX,
        "with the default build": machine.system == LINUX and build is not None and not build.is_default,
        f"with torch {ran}": ran != plan.versions.get(TORCH, ran),
        "without triton": machine.system == LINUX and bool(plan.triton) and TRITON not in evidence.ran.cell.installed,
        f"without {evidence.supplier and evidence.supplier.package}": evidence.supplier is not None,
    }
    where = " ".join(words for words, holds in differences.items() if holds)
    answers = [answer for answer in evidence.answers.values() if answer.cell.host.system == LINUX]
    if evidence.ran_on_their_system:  # Linux can then add only what its GPUs did
        answers = [answer for answer in answers if answer.on_gpu and not evidence.runs[0].on_gpu]
    on_their_gpus = [answer for answer in answers if answer.on_gpu and machine.gpu]
    seen = "; ".join(verdicts(on_their_gpus or answers, with_causes))
    if not machine.gpu:  # a note tells of their own
        compiling = (evidence.compiling(answer.target, plan.triton) for answer in answers if answer.verdict in USABLE)
        if failing := [each.seen_in for each in compiling if each.verdict == "broken"]:
            seen += f"; triton fails on {places(failing)}"
    on_linux = f"{where}: {seen}" if where and seen else seen
    return "; ".join(
        filter(None, [_what_was_not_run(evidence, machine), run_in_words(evidence.on_their_system), on_linux])
    )


def run_in_words(run: SystemRun | None) -> str:
    """Describes a run on Windows or macOS, as in "with the CPU build: works on a CPU under Wine"."""
    if run is None:
        return ""
    differences = []
    if run.other_build:
        differences.append("the CPU build" if run.other_build == DEFAULT_BUILD else f"the +{run.other_build} build")
    for name, version in run.other_versions.items():
        differences.append(f"no {name}" if version == ABSENT else f"{'Python' if name == PYTHON else name} {version}")
    (seen,) = verdicts([run.answer])
    return f"with {' and '.join(differences)}: {seen}" if differences else seen


def at_these_versions(answers: list[Answer], nearest: SystemRun | None, machine: Machine) -> str:
    """Words the verdicts at the user's versions. Linux's are named as such to a user who is elsewhere."""
    seen = "; ".join(verdicts(answers))
    if answers and answers[0].cell.host.system != machine.system:
        seen = f"on Linux: {seen}"
    return "; ".join(filter(None, [run_in_words(nearest), seen]))


def _what_was_not_run(evidence: Evidence, machine: Machine) -> str | None:
    if evidence.supplier:
        return f"{evidence.supplier.package} is by upstream's documents, not run"
    if evidence.method == "documented" and machine.gpu:
        return f"not run on {machine.gpu.target.name}, which this build serves by upstream's documents"
    if evidence.method == "documented":
        return f"not run on {machine.system_title}, where this build is known from upstream's documents"
    if machine.system == LINUX or evidence.method in BY_RUNNING:
        return None
    if evidence.ran_on_their_system:
        return f"not run with a GPU on {machine.system_title}"
    state = "installs, not run," if evidence.method else "not resolved and not run"
    return f"{state} on {machine.system_title}"


def results(advice: Sequence[Advice]) -> str:
    """Gives the first system's result, and in brief what ran on the others."""
    others = [each.plan for each in advice[1:] if each.plan.machine.system != LINUX]
    return "; ".join([result(advice[0].plan), *filter(None, (words for plan in others for words in _in_brief(plan)))])


def _in_brief(plan: Plan) -> Iterator[str]:
    evidence = plan.stack.evidence
    if not evidence or not evidence.ran_on_their_system:
        yield f"not run on {plan.machine.system_title}"
    yield run_in_words(evidence.on_their_system if evidence else None)


def notes(plan: Plan) -> Iterator[str]:
    """Yields the notes on a plan that a person has to act on."""
    machine, build = plan.machine, plan.build
    if machine.is_portable and machine.interpreter.startswith("."):
        yield f"Run it in the folder that holds {PureWindowsPath(machine.interpreter).parts[0]}."
    elif machine.os == "windows" and " " in machine.interpreter:
        yield "In PowerShell, put & before each line."
    if plan.is_new_environment:
        yield f"That makes the environment venv-{plan.stack.python}. Install your other packages there, and use it."
    is_a_guess = TORCH in plan.constraints.assumed and not machine.torch and not plan.constraints.verified
    if is_a_guess and plan.replaces_torch:
        yield "The text gives no torch version. Add the output of `pip freeze` to stay near your own."
    rebuilt = [f"{name} {machine.packages[name]}".strip() for name in machine.extensions if name not in plan.changes]
    if plan.replaces_torch and machine.torch and rebuilt:
        yield f"These are compiled against your present torch, so rebuild or reinstall them: {', '.join(rebuilt)}."
    asked = plan.constraints.build
    if asked and plan.stack.evidence and (build is None or build.label != asked):
        yield f"It is not the +{asked} build that was asked for: no such one is known to suit this machine."
    if plan.replaces_torch and build:
        yield from _about_the_gpu(build, plan)
    if machine.gpu and machine.gpu.target.needs_arm and machine.processor != "arm64":
        yield f"The {machine.gpu.target.cards} comes only in Arm machines, so ask for Linux on Arm (--os linux-arm)."
    yield from about_compiling(plan)
    yield from library_words.notes(plan)
    if plan.anyattn is not None:
        does = "stands in for xformers, which has no build here" if plan.stack.drops_xformers else "is then on"
        yield f"anyattn {does}, for every program of the environment. `-m anyattn --disable` turns it off."


def about_compiling(plan: Plan) -> Iterator[str]:
    """Yields a line for each of their GPUs on which triton or torch.compile is known not to work."""
    evidence = plan.stack.evidence
    if evidence is None:
        return
    for card in plan.machine.cards:
        found = evidence.compiling(card.target, plan.triton)
        where = f"your {card.name}" + ("" if found.seen_in.cell.host.system == plan.machine.system else " under Linux")
        if found.verdict == "broken" and found.refusal:
            yield f"Its triton fails on {where}, and torch.compile does not work. The rest of torch needs neither."
        elif found.verdict == "broken":
            yield f"Its triton fails on {where}, so triton kernels and torch.compile may not work."
        elif found.verdict == "refused":
            yield f"torch.compile does not work on {where}: {found.reason}."
        elif found.verdict == "not-run" and evidence.is_refused_by_every_torch(card.target):
            yield f"torch.compile refused {where} in every torch that was tried on it."


def _about_the_gpu(build: Build, plan: Plan) -> Iterator[str]:
    machine = plan.machine
    for card in gpus_left_out(build, machine):
        yield f"It leaves out your {card.title}: no known build serves all your GPUs. Set CUDA_VISIBLE_DEVICES."
    if machine.gpu == NO_GPU or machine.os == "macos" or build.maker in _MAKERS:
        return
    if build.cuda is None:
        yield "This build of torch has no CUDA. If you have an NVIDIA GPU, add --gpu with its name."
        return
    driver = None if machine.knows_driver else needed_driver(build, machine)
    words = [f"It needs driver {driver.partition('.')[0]} or later."] if driver else []
    unserved = [each.cards for each in ARCHITECTURES.values() if build.serves(each.capability) is False]
    if not machine.gpu and unserved:
        words.append(f"It has no code for {', '.join(unserved)}: add --gpu to be sure.")
    if words:
        yield " ".join(words)


def ran_in_words(answer: Answer) -> str:
    outcomes = Counter(check.outcome for check in answer.own_checks)
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.most_common())
    date = f" on {answer.date:%Y-%m-%d}" if answer.date else ""
    return f"{answer.cell.id} ran on {places([answer])}{date}: {counts}."


def limits(plan: Plan) -> Iterator[str]:
    """Yields what the evidence does not show."""
    evidence, build = plan.stack.evidence, plan.build
    if evidence is None:
        return
    ran, answers = evidence.ran, list(evidence.answers.values())
    if others := dict.fromkeys(answer.cell.id for answer in answers if answer.cell.id != ran.cell.id):
        yield f"The GPU's result is that of the same releases in {', '.join(others)}."
    if evidence.faults:
        yield f"It works only through anyattn, which steps around: {', '.join(sorted(evidence.failing_suites))}."
    suites = evidence.index.suites
    pitfalls = [name for name in ran.reproduced if name in suites and suites[name].kind == "usage"]
    if pitfalls:
        yield f"On {places([ran])}, calling code can still run into: {', '.join(pitfalls)}."
    if against_metadata(ran.cell):
        yield "The packages' metadata forbids this combination, so a later pip install may undo it."
    if built := source_builds(ran.cell):
        yield f"{', '.join(built)} is built from source, which takes a compiler and minutes."
    tested = {name: public(version) for name, version in ran.cell.installed.items() if plan.versions.get(name)}
    differing = {name: version for name, version in tested.items() if series(version) != series(plan.versions[name])}
    if differing:
        yield f"It ran with {listing(differing)}."
    if build and build.maker:
        yield _about_the_build(build)
    if XFORMERS in plan.stack.versions and evidence.method == "documented" and not evidence.supplier:
        yield "No document says which GPUs a build of xformers serves."
    for card in plan.machine.cards:
        if (compiling := evidence.compiling(card.target, plan.triton)).verdict == "not-run":
            yield f"torch.compile was not tried on {card.target.name} with these releases."
        elif compiling.verdict == "broken":
            yield f"On {places([compiling.seen_in])}, in {compiling.seen_in.cell.id}: {compiling.brief}."
    if run := evidence.on_their_system:
        yield from _limits_of_their_system(run, plan)
    yield from _limits_of_the_method(answers, plan)


def _limits_of_their_system(run: SystemRun, plan: Plan) -> Iterator[str]:
    if run.answer.cell.host.is_wine:
        yield "Wine runs Windows' own Python and wheels on Linux. Real Windows may have other system libraries."
    if run.other_build:
        yield f"Another build of this torch ran{run.answer.cell.host.under}, which says nothing certain of this one."
    if plan.build and plan.build.maker and not run.answer.on_gpu:
        yield f"No GPU was tried on {plan.machine.system_title}."


def _about_the_build(build: Build) -> str:
    source = "the default index" if build.is_default else f"PyTorch's {build.index} index"
    method = "read from its wheel" if build.method == "measured" else "from upstream's documents, not measured"
    code = f" has code for {', '.join(build.architectures)}" if build.architectures else " is listed"
    return f"torch {build.torch}+{build.label} from {source}{code} ({method})."


def _limits_of_the_method(answers: list[Answer], plan: Plan) -> Iterator[str]:
    on_gpus = [answer for answer in answers if answer.on_gpu and answer.verdict in USABLE]
    advice = " `torchfarm check` tests it on yours." if plan.machine.os else ""
    if plan.machine.os == "macos":
        yield "Nothing ran on Apple's GPU (MPS)."
    elif not on_gpus:
        yield f"It ran on no GPU, and a CPU's result says nothing about one.{advice}"
    elif any(answer.has_unchecked_numbers for answer in on_gpus):
        yield f"On the simulated GPU, some checks had no values, and compared shapes in the place of numbers.{advice}"
    elif all(answer.method == "simulated" for answer in on_gpus):
        yield f"A simulated GPU's values come from the CPU, so a fault inside a precompiled kernel is unseen.{advice}"
    for answer in on_gpus:
        if answer.method == "simulated" and answer.target.needs_arm and answer.target == plan.machine.target:
            yield f"The {answer.target.cards} was simulated with the builds for x86-64, and not with those for Arm."
    if gaps := dict.fromkeys(gap for answer in answers for gap in answer.gaps):
        yield f"Some checks gave no answer, since the simulator lacks {', '.join(gaps)}."
