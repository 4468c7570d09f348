"""The runs on Windows or macOS that bear on a set of versions there."""

from collections.abc import Mapping
from dataclasses import dataclass

from torchfarm.advice.constraints import PYTHON
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.sources import Sources
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.tested_install import against_metadata, source_builds
from torchfarm.facts.results.verdict import LABELS, USABLE
from torchfarm.facts.results.version_order import ABSENT, is_release, public, same, series
from torchfarm.facts.stack import IMPORTED_DIRECTLY, TORCH, XFORMERS
from torchfarm.facts.systems import LINUX, System
from torchfarm.support.grouping import grouped

DEFAULT_BUILD = "cpu"
"""The build of torch that the default index has for Windows and macOS."""


@dataclass(frozen=True)
class SystemRun:
    answer: Answer
    other_build: str | None
    """The label of the build that ran, if it is not the one in question."""
    other_versions: Mapping[str, str]
    """The versions that the run had in place of those in question, Python among them."""

    @property
    def is_exact(self) -> bool:
        """Whether the run had just these versions and this build, and so can vouch for them or rule them out."""
        return not self.other_build and not self.other_versions

    @property
    def failed(self) -> bool:
        return self.answer.verdict not in USABLE


def build_of(answer: Answer) -> str:
    return answer.version(TORCH).partition("+")[2] or DEFAULT_BUILD


def compared(answer: Answer, versions: Mapping[str, str], build: str | None) -> SystemRun:
    had = {name: public(answer.version(name)) for name in versions}
    differing = {name: version for name, version in had.items() if not same(name, versions[name], version)}
    if PYTHON in differing:
        differing[PYTHON] = series(differing[PYTHON])
    return SystemRun(answer, None if build_of(answer) == (build or DEFAULT_BUILD) else build_of(answer), differing)


def nearest_run(versions: Mapping[str, str], build: str | None, machine: Machine, sources: Sources) -> SystemRun | None:
    """Finds the run with this release of torch that differs least, on the reader's GPU or else on a CPU."""
    system = machine.system
    if system is None or system == LINUX:
        return None
    by_torch = sources.shared(("runs", system), lambda: _plain_runs(system, sources))
    answers = [
        each for each in by_torch.get(public(versions.get(TORCH, "")), []) if each.target in (CPU, machine.target)
    ]
    runs = (compared(answer, versions, build) for answer in answers)
    return min((run for run in runs if _is_telling(run, versions)), key=_distance, default=None)


def _plain_runs(system: System, sources: Sources) -> dict[str, list[Answer]]:
    """Returns a system's runs by release of torch, without those forced, built, or on one patch of Python."""

    def is_plain(answer: Answer) -> bool:
        cell = answer.cell
        is_special = against_metadata(cell) or source_builds(cell) or is_release(cell.requested.get(PYTHON, ""))
        return not is_special and answer.verdict != "not-run" and answer.status != "unresolvable"

    return grouped(filter(is_plain, sources.index.under(system).standing()), lambda each: public(each.version(TORCH)))


def _is_telling(run: SystemRun, versions: Mapping[str, str]) -> bool:
    """Tells whether a run bears on these versions. A failure does not if another package may have caused it."""
    answer = run.answer
    if answer.verdict == "works":
        return True
    # Each xformers is built for a CUDA build of torch, so beside another it may fail for that reason alone.
    is_in_question = XFORMERS in versions and XFORMERS not in run.other_versions and not run.other_build
    if answer.version(XFORMERS) != ABSENT and not is_in_question:
        return False
    pinned = {name for name, value in answer.cell.requested.items() if value != "auto"} - {PYTHON, *IMPORTED_DIRECTLY}
    return pinned <= versions.keys() and run.other_versions.keys() <= {PYTHON, XFORMERS}


def _distance(run: SystemRun) -> tuple[object, ...]:
    answer = run.answer
    return (
        run.other_build is not None,
        len(run.other_versions.keys() - {PYTHON}),
        PYTHON in run.other_versions,
        answer.target == CPU,
        answer.cell.host.is_wine,
        list(LABELS).index(answer.verdict),
    )
