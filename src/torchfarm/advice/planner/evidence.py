"""What the results say of one stack on one machine, and by which method."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from torchfarm.advice.constraints import PYTHON
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.sources import Sources
from torchfarm.advice.their_system import SystemRun, compared, nearest_run
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.packages import Supplier
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Combination, Index
from torchfarm.facts.results.knowledge import Part
from torchfarm.facts.results.parts import PartResult, did_work, pins_triton
from torchfarm.facts.results.pooled_parts import PartialAnswer
from torchfarm.facts.results.records import Check, ResolvedCell
from torchfarm.facts.results.targets import CPU, Method, Target
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, USABLE
from torchfarm.facts.results.version_order import ABSENT, public, series
from torchfarm.facts.stack import TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX

_METHODS_ELSEWHERE: dict[str, Method | None] = {"not-resolved": None, "does-not-install": "documented"}
"""The method for each state of resolution on another system. PyTorch's own index may have what the default lacks."""


@dataclass(frozen=True)
class Evidence:
    """The results that speak for a stack, judged by torch and by its xformers. `compiling` tells of triton."""

    index: Index = field(repr=False)
    combination: Combination
    ran: Answer
    """The run on Linux or the user's system, with the stack's Python: on their target if it ran there, else the CPU."""
    answers: Mapping[Target, Answer]
    """The answers that bear on the user. A GPU's may be of the same releases with another Python, and from Linux."""
    method: Method | None
    """The weakest method by which the stack is known to suit the machine. None if not resolved for its system."""
    faults: tuple[Check, ...]
    """The checks that failed there, and that anyattn was seen to step around."""
    is_whole: bool
    """Whether the combination is offered only exactly as it ran."""
    on_their_system: SystemRun | None = None
    """The nearest run on Windows or macOS, for a reader who is there."""
    supplier: Supplier | None = None

    @property
    def ran_on_their_system(self) -> bool:
        return self.on_their_system is not None and self.on_their_system.is_exact

    @property
    def runs(self) -> list[Answer]:
        """The run on the user's system, if there is one, and then `ran`."""
        return list(dict.fromkeys([self.on_their_system.answer, self.ran])) if self.on_their_system else [self.ran]

    @property
    def is_in_doubt(self) -> bool:
        """Whether another build of this torch, or this one with another Python, failed on the user's system."""
        return self.on_their_system is not None and self.on_their_system.failed

    @property
    def failing_suites(self) -> set[str]:
        """The suites whose failure reproduced, or else those of all faults. Beside a repro, a probe is a symptom."""
        repros = [check for check in self.faults if check.role == "repro"]
        return {check.suite for check in repros or self.faults}

    @property
    def is_first_hand(self) -> bool:
        return all(answer.cell.id == self.ran.cell.id for answer in self.answers.values())

    @property
    def fails_on_every_gpu(self) -> bool:
        return {answer.verdict for answer in self.answers.values() if answer.on_gpu} == {"broken"}

    def compiling(self, target: Target, triton: str | None = None) -> PartResult:
        """Returns the result of torch.compile and triton on a target. Linux's stands in for a GPU untried elsewhere.

        Where `triton` is not the one that ran, its own failures in other cells count too.
        """
        answer = self.combination.on(target)
        if answer.cell.host.system != LINUX and isinstance(borrowed := self.answers.get(target), PartialAnswer):
            answer = borrowed.whole
        parts = self.index.parts_for(answer)
        if triton and series(triton) != series(answer.version(TRITON)):
            return parts.failure_of_triton(answer, triton) or parts.result(answer, "compile")
        return parts.result(answer, "compile")

    def is_refused_by_every_torch(self, target: Target) -> bool:
        """Tells whether torch.compile turned the GPU itself down in other cells, and did its work there in none."""
        ran = [answer for answer in self.index.standing(target) if answer.on_gpu]
        if any(did_work("compile", answer) for answer in ran):
            return False
        refusals = (self.index.parts_for(answer).own_result(answer, "compile").refusal for answer in ran)
        return any(refusal and self.index.suites[refusal.suite].device_matters for refusal in refusals)

    def is_free_of(self, suite: str, targets: Collection[str]) -> bool:
        """Tells whether the stack is free of a suite's failure.

        It asks on the user's GPU, on those of `targets` if there are answers for several GPUs, or else on the CPU.
        """
        on_gpus = [answer for answer in self.answers.values() if answer.on_gpu]
        if len(on_gpus) > 1 or not on_gpus:
            on_gpus = [answer for answer in on_gpus if answer.target.name in targets]
        if targets and not on_gpus:
            return False
        is_cured = self.supplier is not None and suite in self.supplier.cures
        return is_cured or all(_is_free_of(suite, answer) for answer in on_gpus or [self._asked_about(suite)])

    def _asked_about(self, suite: str) -> Answer:
        """Picks the run to ask about a suite.

        One of another build counts only where Linux's gave no answer.
        """
        run = self.on_their_system
        if run and run.answer.shows(suite) is not None and (run.is_exact or self.ran.shows(suite) is None):
            return run.answer
        return self.ran


def is_installed_whole(cell: ResolvedCell) -> bool:
    """Tells whether pins alone cannot reproduce a cell, which is then offered only exactly as it ran."""
    is_direct = any(pin.path or pin.url for pin in (cell.lock.pins if cell.lock else ()))
    removes = any(value == ABSENT and name != XFORMERS for name, value in cell.requested.items())
    # On Windows a label is the usual thing, and the planner compares it with the build that it chose.
    is_labelled = "+" in cell.installed.get(TORCH, "") and cell.host.system == LINUX
    return against_metadata(cell) or bool(source_builds(cell)) or is_direct or removes or is_labelled


def evidence_for(
    combination: Combination, versions: Mapping[str, str], build: Build | None, machine: Machine, sources: Sources
) -> Evidence | None:
    """Gathers the evidence that these versions of a combination suit the machine, or returns None if there is none."""
    has_xformers = XFORMERS in versions
    target = machine.target
    nearest_first = sorted(combination.answers.values(), key=lambda each: (each.target != target, each.target != CPU))
    judged = (_judged(answer, has_xformers, sources) for answer in nearest_first)
    ran = next((answer for answer in judged if _vouches(answer, has_xformers)), None)
    if ran is None or (target and ran.target not in (target, CPU)):
        return None
    run = _on_their_system(ran, versions, build, machine, sources)
    if _is_outranked(ran, run):
        return None
    answers = {ran.target: ran}
    method = ran.method
    faults = list(ran.faults)
    if target is None and not (build and build.index == "cpu"):
        answers |= _on_gpus(combination, has_xformers, sources)
    for card in (machine.gpu, *machine.other_gpus):
        if card is None or card.target == CPU:
            continue
        there = _on_gpu(card.target, combination, has_xformers, sources)
        if there and there.verdict in USABLE:
            answers[card.target] = there
            method = there.method if card == machine.gpu and method != "documented" else method
            faults = list(there.faults) or faults
        elif _is_documented_for(card.capability, card.maker, there, build, has_xformers, sources):
            method = "documented"
            faults = faults or _faults_of_its_generation(card.capability, combination, has_xformers, sources)
        else:
            return None
    if machine.system and machine.system != LINUX and method != "documented":
        if run and run.is_exact:
            method = run.answer.method if target in (None, run.answer.target) else "resolved"
        else:
            method = _METHODS_ELSEWHERE.get(combination.on_system(machine.system).state, "resolved")
    is_whole = sources.shared(("is whole", ran.address), lambda: is_installed_whole(ran.cell))
    return Evidence(sources.index, combination, ran, answers, method, tuple(faults), is_whole, run)


def _judged(answer: Answer, has_xformers: bool, sources: Sources) -> Answer:
    """Judges an answer by the parts in use. triton counts only if the cell pins it or anyattn mends it."""
    parts = sources.index.parts_for(answer)
    others: list[Part] = ["xformers"] if has_xformers else []
    if pins_triton(answer.cell) or parts.own_result(answer, "compile").verdict == "works-with-anyattn":
        others.append("compile")
    return parts.answer(answer, others)


def _on_their_system(
    ran: Answer, versions: Mapping[str, str], build: Build | None, machine: Machine, sources: Sources
) -> SystemRun | None:
    if machine.system == LINUX:
        return None
    asked = {PYTHON: series(ran.version(PYTHON)), **versions}
    label = build.label if build else None
    key = ("nearest run", machine.system, machine.target, label, *asked.items())
    nearest = sources.shared(key, lambda: nearest_run(asked, label, machine, sources))
    is_ruled_out = nearest and nearest.is_exact and nearest.failed
    return nearest if ran.cell.host.system == LINUX or is_ruled_out else compared(ran, asked, label)


def _is_outranked(ran: Answer, run: SystemRun | None) -> bool:
    """Tells whether the run on the user's system disqualifies `ran`.

    What exactly these versions did there outranks Linux's result, and speaks for no other versions.
    """
    if run is None:
        return False
    if ran.cell.host.system == LINUX:
        return run.is_exact and run.answer.verdict != "works"
    return run.failed or not run.is_exact


def _is_documented_for(
    capability: str | None,
    maker: str | None,
    there: Answer | None,
    build: Build | None,
    has_xformers: bool,
    sources: Sources,
) -> bool:
    if capability is None:
        return maker == "apple" or (build is not None and maker is not None and build.maker == maker)
    if not build or not build.serves(capability):
        return False
    if there is None:
        return True
    # It failed there with the default build. That says nothing of this one, if the default did not know the GPU.
    default = sources.contents.build(build.torch, LINUX.name)
    if has_xformers or default is None:
        return False
    has_a_newer_compiler = default.compiles_for(capability) is False and build.compiles_for(capability) is True
    return default.serves(capability) is False or has_a_newer_compiler


def _faults_of_its_generation(
    capability: str | None, combination: Combination, has_xformers: bool, sources: Sources
) -> list[Check]:
    """Returns what needed anyattn on a GPU of the same generation. A pass there would vouch for nothing."""
    for target in _gpus(sources):
        if capability and target.name[:-1] == f"sm_{capability.partition('.')[0]}":
            answer = _on_gpu(target, combination, has_xformers, sources)
            if answer and answer.verdict == "works-with-anyattn":
                return answer.faults
    return []


def _gpus(sources: Sources) -> list[Target]:
    tried = {target for index in sources.index.each_system for target in index.gpus}
    return sorted(tried, key=lambda target: target.order)


def _on_gpus(combination: Combination, has_xformers: bool, sources: Sources) -> dict[Target, Answer]:
    def on_each() -> dict[Target, Answer]:
        answers = (_on_gpu(target, combination, has_xformers, sources) for target in _gpus(sources))
        return {answer.target: answer for answer in answers if answer}

    return sources.shared(("on GPUs", combination.sample.cell.plan_key, has_xformers), on_each)


def _on_gpu(target: Target, combination: Combination, has_xformers: bool, sources: Sources) -> Answer | None:
    """Returns the combination's answer on a GPU, or else the best of other combinations with the same releases."""
    plan_key = combination.sample.cell.plan_key

    def doubt(answer: Answer) -> tuple[bool, bool, int]:
        may_be_the_fault_of_xformers = answer.verdict != "works" and not _vouches(answer, has_xformers, LABELS)
        return may_be_the_fault_of_xformers, answer.cell.plan_key != plan_key, list(LABELS).index(answer.verdict)

    def best() -> Answer | None:
        alike = sources.shared(("alike", plan_key, has_xformers), lambda: _alike(combination, has_xformers, sources))
        ran = (each.answers[target] for each in alike if target in each.answers and each.answers[target].on_gpu)
        telling = []
        for answer in (_judged(each, has_xformers, sources) for each in ran):
            if answer.verdict == "works" and answer.cell.plan_key == plan_key:
                return answer
            if answer.verdict in ("works", "broken") or _vouches(answer, has_xformers):
                telling.append(answer)
        if telling or not has_xformers:
            return min(telling, key=doubt, default=None)
        # No xformers mends a GPU on which torch alone fails.
        alone = _on_gpu(target, combination, False, sources)
        return alone if alone and alone.verdict == "broken" else None

    return sources.shared(("on a GPU", target, plan_key, has_xformers), best)


def _alike(combination: Combination, has_xformers: bool, sources: Sources) -> list[Combination]:
    """Lists the combination, and then the plain ones on Linux that have its releases."""
    cell = combination.sample.cell
    torch = cell.installed.get(TORCH, "")
    shared = [XFORMERS] if has_xformers else []
    if cell.host.system == LINUX:
        shared.append(TRITON)
        others = sources.by_torch.get(torch, [])
    else:
        # What fails on Linux without any GPU is Linux's affair.
        on_linux = sources.by_torch.get(public(torch), [])
        others = [each for each in on_linux if _judged(each.on(CPU), has_xformers, sources).verdict != "broken"]

    def is_alike(other: Combination) -> bool:
        its = other.sample.cell
        return all(its.installed.get(name) == cell.installed.get(name) for name in shared) and not is_installed_whole(
            its
        )

    on_gpus = (each for each in others if each is not combination and any(target.is_gpu for target in each.answers))
    return [combination, *filter(is_alike, on_gpus)]


def _vouches(answer: Answer, has_xformers: bool, verdicts: Collection[str] = USABLE) -> bool:
    """Tells whether an answer speaks for a stack.

    One with xformers does for a stack without only if it simply works.
    """
    if not has_xformers and XFORMERS in answer.cell.installed:
        return answer.verdict == "works"
    return answer.verdict in verdicts


def _is_free_of(suite: str, answer: Answer) -> bool:
    is_stepped_around = any(check.suite == suite for check in answer.faults)
    return answer.verdict in USABLE and (answer.shows(suite) is False or is_stepped_around)
