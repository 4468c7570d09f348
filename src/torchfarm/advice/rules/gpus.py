"""Whether it is torch's build that lacks the GPU or outruns the driver, or something else."""

import re
from collections.abc import Callable

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import NO_GPU, Card
from torchfarm.advice.planner.builds import BuildChooser, gpus_left_out, needed_driver, objection, their_build
from torchfarm.advice.rules.lookup import ErrorContext, Explanation, runs
from torchfarm.advice.rules.origins import module_of, name_for
from torchfarm.facts.contents.builds import DEFAULT_INDEX, Build, driver_of_toolkit
from torchfarm.facts.packages import extensions
from torchfarm.facts.stack import TORCH
from torchfarm.support.grouping import grouped

_TORCH_COMPLAINS = re.compile(
    r"is not compatible with the current PyTorch|PyTorch no longer supports this GPU"
    r"|capability supported by this version of PyTorch|this version of PyTorch was built for"
)
_NEWEST_GPU = "12.0"
_OLDEST_GPU = "6.1"
_AMPERE = 8.0
_INDEXES_SHOWN = 4
_USES_GPU = Constraints(uses_gpu=True)


def no_kernels(context: ErrorContext) -> Explanation | None:
    machine = context.machine
    theirs = their_build(machine, context.sources.contents)
    left_out = gpus_left_out(theirs, machine) if theirs else []
    torch_complains = _TORCH_COMPLAINS.search(context.surroundings)
    if not left_out and not torch_complains and (extension := _extension_that_failed(context)):
        return Explanation("kernels-of-extension", {"extension": extension})
    if machine.is_jetson:
        return Explanation("not-for-this-jetson")
    if machine.capability is None:
        return _for_an_unknown_gpu(context)
    card = (left_out or machine.cards)[0]
    capability = card.capability or ""
    values = _about_the_machine(context, card)
    facts: tuple[str, ...] = ("their-build",) if "their_cuda" in values else ()
    if theirs and theirs.serves(capability) and not torch_complains:
        return Explanation("kernels-of-some-extension", values, facts)
    if serving := _builds_that(lambda build: build.serves(capability), context):
        values["serving"] = serving
        facts += ("builds-for-gpu",)
    if card not in BuildChooser(machine, _USES_GPU, context.sources.contents).machine.cards:
        return Explanation("kernels-not-for-both", values | {"other_gpu": machine.cards[0].name}, facts)
    # Whoever gives no version has one of those that lack the GPU.
    lacking = [build.torch for build in _builds(context, "linux") if build.is_default and not build.serves(capability)]
    near = Constraints(assumed={TORCH: lacking[-1]} if lacking else {})
    return Explanation("kernels-elsewhere", values, facts, cures=(_USES_GPU & near,))


def compiler_lacks_gpu(context: ErrorContext) -> Explanation | None:
    """Explains that torch's run-time compiler is too old for the GPU. Returns None unless that is known to be so."""
    machine = context.machine
    theirs = their_build(machine, context.sources.contents)
    if not machine.gpu or not theirs or theirs.compiles_for(machine.capability or "") is not False:
        return None
    cure = Constraints(uses_gpu=True, compiles_for_gpu=True)
    return Explanation("torch-compiler-lacks-gpu", _about_the_machine(context, machine.gpu), cures=(cure,))


def flash_attn_on_a_new_gpu(context: ErrorContext) -> Explanation | None:
    capability = context.machine.capability
    return Explanation() if capability and float(capability) >= _AMPERE else None


def old_driver(context: ErrorContext) -> Explanation | None:
    machine = context.machine
    if machine.is_jetson:
        return Explanation("not-for-this-jetson")
    values = _about_the_machine(context, machine.gpu)
    known = {"driver-supports": "driver_cuda", "their-build": "their_cuda", "driver-needed": "needed_driver"}
    facts = tuple(fact for fact, value in known.items() if value in values)
    theirs = their_build(machine, context.sources.contents)
    is_another_packages = theirs is not None and theirs.cuda is not None and objection(theirs, machine) is None
    if not machine.knows_driver or is_another_packages:
        return Explanation(None, values, facts)
    if running := _builds_that(lambda build: build.cuda is not None and objection(build, machine) is None, context):
        values["running"] = running
        facts += ("builds-for-driver",)
    return Explanation(None, values, facts, cures=(_USES_GPU,))


def container_needs_driver(context: ErrorContext) -> Explanation:
    driver = driver_of_toolkit(context.groups["cuda"])
    values = _about_the_machine(context, None) | {"driver": f"{driver} or later" if driver else "a newer one"}
    return Explanation(None, values, ("driver-supports",) if "driver_cuda" in values else ())


def no_cuda(context: ErrorContext) -> Explanation | None:
    machine = context.machine
    if machine.os == "macos":
        return Explanation("cuda-on-a-mac")
    if machine.gpu and machine.maker in ("amd", "intel") and not (machine.build or "").startswith("rocm"):
        # A ROCm build answers to "cuda", and Intel's does not.
        cures = (_USES_GPU,) if machine.maker == "amd" else ()
        return Explanation("cuda-without-nvidia", {"gpu": machine.gpu.name}, cures=cures)
    if machine.build != "cpu":
        return None
    if machine.is_jetson:
        return Explanation("not-for-this-jetson")
    # collect_env reports no GPU wherever nvidia-smi is not on the path.
    if machine.gpu == NO_GPU:
        return Explanation("cpu-build-no-gpu")
    return Explanation("cpu-build-replace", cures=(_USES_GPU,))


def _extension_that_failed(context: ErrorContext) -> str | None:
    for frame in reversed(context.entry.frames):
        # An extension's operator is called through these.
        if frame.package != TORCH or frame.file not in ("_ops.py", "function.py"):
            name = name_for(module_of(frame), context) if frame.package else ""
            known = extensions().get(name)
            return name if known and known.kind in ("extension", "kernels") else None
    return None


def _for_an_unknown_gpu(context: ErrorContext) -> Explanation | None:
    for_new = [build for build in _builds(context) if build.serves(_NEWEST_GPU)]
    for_old = [build for build in _builds(context) if build.serves(_OLDEST_GPU)]
    if not for_new or not for_old:
        return None
    first, last = for_new[0], for_old[-1]
    values = {"first_torch": first.torch, "first_cuda": first.cuda, "last_torch": last.torch, "last_cuda": last.cuda}
    return Explanation("kernels-of-unknown-gpu", {name: value or "" for name, value in values.items()})


def _builds(context: ErrorContext, system: str | None = None) -> list[Build]:
    theirs = context.machine.system
    return context.sources.contents.builds(system=system or theirs.name) if theirs else []


def _builds_that(suits: Callable[[Build], bool | None], context: ErrorContext) -> str:
    """Words the suitable builds by index, as in "2.7.0 to 2.9.1 from cu128; 2.8.0 from the default index"."""
    by_index = grouped(_builds(context), lambda build: build.index)
    suiting = {index: {build.torch for build in builds if suits(build)} for index, builds in by_index.items()}
    fullest = sorted(filter(suiting.get, suiting), key=lambda index: len(suiting[index]))[-_INDEXES_SHOWN:]
    parts = []
    for index in sorted(fullest):
        title = "the default index" if index == DEFAULT_INDEX else index
        parts.append(f"{runs(suiting[index], [build.torch for build in by_index[index]])} from {title}")
    return "; ".join(parts)


def _about_the_machine(context: ErrorContext, card: Card | None) -> dict[str, str]:
    """Returns those values for the texts' placeholders that are known of the machine and the card."""
    machine = context.machine
    theirs = their_build(machine, context.sources.contents)
    values = {
        "system": machine.system_title,
        "driver_cuda": machine.driver_cuda,
        "torch": machine.packages.get(TORCH),
        "gpu": card and card.name,
        "capability": card and card.capability,
        "architecture": card and card.target.name,
        "their_cuda": theirs and theirs.cuda,
        "needed_driver": theirs and needed_driver(theirs, machine),
    }
    return {name: value for name, value in values.items() if isinstance(value, str)}
