"""What a person has to know before they run an install command."""

from collections.abc import Iterator, Mapping

from torchfarm.advice.companions import on_index_of, with_label
from torchfarm.advice.machine import NO_GPU, Machine
from torchfarm.advice.machine_builds import gpus_left_out, is_foreign, wants_cuda
from torchfarm.advice.machine_limits import needed_driver
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.results.answer import places
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.version_order import public
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH, XFORMERS
from torchfarm.facts.systems import LINUX


def about_the_build(build: Build | None, torch: str, machine: Machine) -> Iterator[str]:
    if machine.gpu == NO_GPU or machine.os == "macos" or (build and is_foreign(build.index)):
        return
    if build is None:
        if machine.system != LINUX and wants_cuda(machine):
            yield (
                f"No CUDA build of torch {torch} is recorded for this system, and the default index's may have none. "
                "See https://pytorch.org/get-started/previous-versions/."
            )
        elif machine.knows_driver:
            yield f"Which driver torch {torch} needs is not recorded."
        return
    if build.cuda is None:
        yield "This build of torch has no CUDA. If you have an NVIDIA GPU, add --gpu with its name."
        return
    source = "the default index" if build.is_default else f"PyTorch's {build.index} index"
    facts = list(_facts(build, machine))
    sentence = f"torch {torch} from {source} is built for CUDA {build.cuda}"
    if facts:
        method = "read from its wheel" if build.method == "measured" else "from upstream's documents, not measured"
        sentence += f": {' and '.join(facts)} ({method})"
    yield f"{sentence}."
    if machine.other_gpus:
        for card in gpus_left_out(build, machine):
            yield (
                f"It leaves out your {card.title}: no known build serves all your GPUs. "
                "Hide that one with CUDA_VISIBLE_DEVICES, or give it an environment of its own."
            )


def about_stand_ins(pins: Mapping[str, str], build: Build | None) -> Iterator[str]:
    for name, release in pins.items():
        stand_in = on_index_of(name, release, build)
        if stand_in != release:
            yield f"That index is not known to have {name} {release}, so it names {stand_in}, built for the same CUDA."


def about_extensions(machine: Machine, torch: str, pins: Mapping[str, str]) -> Iterator[str]:
    for name in machine.extensions:
        if name not in pins:
            release = f"{name} {machine.packages.get(name, '')}".strip()
            yield f"{release} is compiled against your present torch. Rebuild it, or get its build for torch {torch}."


def about_xformers_on_their_gpu(machine: Machine, pins: Mapping[str, str], index: Index) -> Iterator[str]:
    """Nothing where the pair was seen to work there, or was not tried."""
    if not machine.capability or XFORMERS not in pins:
        return
    tried = []
    for answer in index.standing(machine.target):
        is_the_pair = all(public(answer.version(name)) == public(pins[name]) for name in (TORCH, XFORMERS))
        if answer.on_gpu and is_the_pair:
            tried.append(answer)
    if tried and all(answer.verdict == "works-with-anyattn" for answer in tried):
        yield (
            f"On {places(tried)}, xformers {pins[XFORMERS]} still fails some checks ({tried[0].brief}). "
            "Run your code through anyattn, or do without xformers."
        )


def about_unseen_companions(
    machine: Machine, companions: Mapping[str, str | None], pins: Mapping[str, str], build: Build | None
) -> Iterator[str]:
    """A traceback does not list them, and nearly everybody has one. A list that has one would have the other."""
    if machine.lists_all or any(machine.packages.get(name) for name in RELEASED_WITH_TORCH):
        return
    unseen = {}
    for name, release in companions.items():
        if release and name not in pins:
            unseen[name] = f"{name}=={with_label(name, release, build)}"
    if unseen:
        yield f"If you have {' or '.join(unseen)}, add {' or '.join(unseen.values())} to keep it in step."


def _facts(build: Build, machine: Machine) -> Iterator[str]:
    if build.architectures and machine.capability:
        left_out = gpus_left_out(build, machine)
        served = [card.target.name for card in machine.cards if card not in left_out]
        if served:
            yield f"it has code for {', '.join(served)}"
    elif build.architectures:
        yield _gpus_served(build)
    if driver := needed_driver(build, machine):
        yield f"it needs driver {driver} or later"


def _gpus_served(build: Build) -> str:
    served, others = [], []
    for architecture in ARCHITECTURES.values():
        if build.serves(architecture.capability):
            served.append(architecture.name)
        else:
            others.append(f"{architecture.name} ({architecture.cards})")
    if not served:
        return f"it has code for {', '.join(build.architectures or ())}"
    if not others:
        return f"it has code for {', '.join(served)}"
    return f"it has code for {', '.join(served)}, but not for {', '.join(others)},"
