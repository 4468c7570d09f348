"""When a triton that fails rules a stack out, and when it only counts against it.

Neither holds on a GPU where no triton is known to work, such as a P40: another torch would not help there.
"""

from dataclasses import dataclass
from functools import cached_property

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.planner.builds import BuildChooser
from torchfarm.advice.planner.evidence import Evidence
from torchfarm.advice.sources import Sources
from torchfarm.facts.results.parts import did_work
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.version_order import public
from torchfarm.facts.stack import TRITON
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class TritonJudge:
    chooser: BuildChooser
    constraints: Constraints
    sources: Sources

    def rules_out(self, evidence: Evidence) -> bool:
        failing = (target for target in self._targets if evidence.compiling(target).verdict == "broken")
        return self._is_needed and any(map(self._can_work, failing))

    def counts_against(self, evidence: Evidence) -> bool:
        return any(_cannot_compile(evidence, target) and self._can_work(target) for target in self._targets)

    @cached_property
    def _targets(self) -> list[Target]:
        """The targets on which triton matters. What fails on the CPU, such as its import, fails on every GPU."""
        if TRITON in self.constraints.absent:
            return []
        return [CPU, *(card.target for card in self.chooser.machine.cards)]

    @cached_property
    def _is_needed(self) -> bool:
        """Whether the user needs triton. torch brings one only on Linux, and elsewhere a port has to be installed."""
        machine, constraints = self.chooser.machine, self.constraints
        has_a_port = any(name.startswith(TRITON) for name in filter(machine.has, machine.packages))
        is_asked_for = any(name.startswith(TRITON) for name in constraints.required)
        return is_asked_for or (constraints.uses_triton and (machine.os in ("linux", None) or has_a_port))

    def _can_work(self, target: Target) -> bool:
        key = ("triton can work", target, self.chooser.inputs)
        return target == CPU or self.sources.shared(key, lambda: self._was_seen_to_work(target))

    def _was_seen_to_work(self, target: Target) -> bool:
        """Tells whether torch.compile worked on the target with any torch that has a build for the machine."""
        parts = self.sources.on_linux.parts
        for torch, combinations in self.sources.by_torch.items():
            ran = [each.answers[target] for each in combinations if target in each.answers]
            verdicts = (parts.result(answer, "compile").verdict for answer in ran if did_work("compile", answer))
            if "works" in verdicts and self.chooser.choices(public(torch)):
                return True
        return False


def _cannot_compile(evidence: Evidence, target: Target) -> bool:
    """Tells whether triton fails on the target, or is refused or absent on a GPU. An untried one is no drawback."""
    found = evidence.compiling(target)
    cell = found.seen_in.cell
    has_none = cell.host.system == LINUX and TRITON not in cell.installed
    return found.verdict == "broken" or (target.is_gpu and (found.verdict == "refused" or has_none))
