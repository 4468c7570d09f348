"""When a triton that fails rules a stack out, and when it only counts against it.

It rules one out where torch.compile is known to work with another, or where the user asks for triton itself. On a GPU
that torch.compile refuses, such as a P40, only kernels written in triton are at stake, so it only counts against it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.planner.builds import BuildChooser
from torchfarm.advice.planner.evidence import Evidence
from torchfarm.advice.sources import Sources
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.results.parts import PartResult, did_work
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.version_order import public
from torchfarm.facts.stack import TORCH, TRITON, is_triton
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class TritonJudge:
    chooser: BuildChooser
    constraints: Constraints
    sources: Sources

    def rules_out(self, evidence: Evidence, triton: str | None = None) -> bool:
        """`triton` is the release that a plan installs, once that is known."""
        failing = (target for target in self._targets if evidence.compiling(target, triton).verdict == "broken")
        return self._is_needed and any(map(self._is_at_stake, failing))

    def is_no_better(self, evidence: Evidence) -> bool:
        """Tells whether a stack is no way around one that was ruled out: its triton fails too, or it has none."""
        return any(map(self._is_at_stake, self._without_kernels(evidence))) or self.counts_against(evidence)

    def counts_against(self, evidence: Evidence) -> bool:
        """Tells whether a stack cannot compile where another can. An untried one is no drawback."""
        refused = (each for each in self._targets if each.is_gpu and evidence.compiling(each).verdict == "refused")
        return any(map(self._can_compile, chain(self._without_kernels(evidence), refused)))

    def misses_its_kernels(self, evidence: Evidence) -> bool:
        """Tells whether a stack has no sound triton for a GPU that torch.compile refuses, where another has."""
        return self._is_needed and any(map(self._can_run_kernels, self._without_kernels(evidence)))

    def _without_kernels(self, evidence: Evidence) -> Iterator[Target]:
        """Yields the targets on which triton fails, and the GPUs for which there is none."""
        for target in self._targets:
            found = evidence.compiling(target)
            cell = found.seen_in.cell
            has_none = cell.host.system == LINUX and TRITON not in cell.installed
            if found.verdict == "broken" or (target.is_gpu and has_none):
                yield target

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
        packages = (*filter(machine.has, machine.packages), *constraints.required, *constraints.wished)
        return constraints.uses_triton and (machine.os in ("linux", None) or any(map(is_triton, packages)))

    @cached_property
    def _is_indispensable(self) -> bool:
        return self.constraints.verified and bool(built_on_triton(self.constraints, self.sources.catalog))

    def _is_at_stake(self, target: Target) -> bool:
        return self._is_indispensable or self._can_compile(target)

    def _can_compile(self, target: Target) -> bool:
        """Tells whether torch.compile worked on the target with any torch that has a build for the machine."""

        def was_seen() -> bool:
            working = (each.seen_in for each in self._results_on(target) if each.verdict == "works")
            torches = (public(answer.version(TORCH)) for answer in working if did_work("compile", answer))
            return any(map(self.chooser.choices, torches))

        return target == CPU or self.sources.shared(("can compile", target, self.chooser.inputs), was_seen)

    def _can_run_kernels(self, target: Target) -> bool:
        """Tells whether a triton failed at nothing on a target that torch.compile refuses."""

        def was_seen() -> bool:
            refused = (each.seen_in for each in self._results_on(target) if each.verdict == "refused")
            return any(answer.on_gpu and TRITON in answer.cell.installed for answer in refused)

        return self.sources.shared(("can run kernels", target), was_seen)

    def _results_on(self, target: Target) -> Iterator[PartResult]:
        index = self.sources.on_linux
        return (index.parts.result(answer, "compile") for answer in index.standing(target))


def built_on_triton(constraints: Constraints, catalog: Catalog) -> list[str]:
    """Lists the required packages that are of no use without triton: itself, and the libraries that require it."""

    def requires_triton(name: str) -> bool:
        newest = catalog.releases(name)[-1:] if name != TORCH and catalog.is_shipped(name) else []
        declared = (each for release in newest for each in catalog.requirements(release).declared)
        return any(each.name == TRITON and each.marker is None for each in declared)

    return [name for name in constraints.required if is_triton(name) or requires_triton(name)]
