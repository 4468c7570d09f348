"""When a triton that fails rules a stack out, and when it only counts against it.

Neither holds on a GPU where no triton is known to work, such as a P40: another torch would not help there. Only
somebody who asks for triton itself gets no plan for such a GPU.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.planner.builds import BuildChooser
from torchfarm.advice.planner.evidence import Evidence
from torchfarm.advice.sources import Sources
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.results.parts import PartVerdict, did_work
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.version_order import public
from torchfarm.facts.stack import TORCH, TRITON
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class TritonJudge:
    chooser: BuildChooser
    constraints: Constraints
    sources: Sources

    def rules_out(self, evidence: Evidence, triton: str | None = None) -> bool:
        """`triton` is the release that a plan installs, once that is known."""
        if not self._is_needed:
            return False
        if self._is_indispensable and any(map(self._never_works, self._targets)):
            return True
        failing = (target for target in self._targets if evidence.compiling(target, triton).verdict == "broken")
        return any(map(self._can_work, failing))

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
        has_a_port = any(
            name.startswith(TRITON) for name in (*filter(machine.has, machine.packages), *constraints.required)
        )
        return constraints.uses_triton and (machine.os in ("linux", None) or has_a_port)

    @cached_property
    def _is_indispensable(self) -> bool:
        return self.constraints.verified and bool(built_on_triton(self.constraints, self.sources.catalog))

    def _can_work(self, target: Target) -> bool:
        return target == CPU or "works" in self._verdicts(target)

    def _never_works(self, target: Target) -> bool:
        return not self._can_work(target) and "broken" in self._verdicts(target)

    def _verdicts(self, target: Target) -> set[PartVerdict]:
        return self.sources.shared(("compiling", target, self.chooser.inputs), lambda: set(self._seen_on(target)))

    def _seen_on(self, target: Target) -> Iterator[PartVerdict]:
        """Yields the verdict on the target of each torch that has a build for the machine, until one works."""
        parts = self.sources.on_linux.parts
        for torch, combinations in self.sources.by_torch.items():
            for answer in (each.answers[target] for each in combinations if target in each.answers):
                verdict = parts.result(answer, "compile").verdict
                if (verdict != "works" or did_work("compile", answer)) and self.chooser.choices(public(torch)):
                    yield verdict
                    if verdict == "works":
                        return


def built_on_triton(constraints: Constraints, catalog: Catalog) -> list[str]:
    """Lists the required packages that are of no use without triton: itself, and the libraries that require it."""

    def requires_triton(name: str) -> bool:
        newest = catalog.releases(name)[-1:] if name != TORCH and catalog.is_shipped(name) else []
        declared = (each for release in newest for each in catalog.requirements(release).declared)
        return any(each.name == TRITON and each.marker is None for each in declared)

    return [name for name in constraints.required if name.startswith(TRITON) or requires_triton(name)]


def _cannot_compile(evidence: Evidence, target: Target) -> bool:
    """Tells whether triton fails on the target, or is refused or absent on a GPU. An untried one is no drawback."""
    found = evidence.compiling(target)
    cell = found.seen_in.cell
    has_none = cell.host.system == LINUX and TRITON not in cell.installed
    return found.verdict == "broken" or (target.is_gpu and (found.verdict == "refused" or has_none))
