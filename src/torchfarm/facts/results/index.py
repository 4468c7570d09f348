"""The answer for each combination on each target. The commands and the site read results through this alone.

Each system has an index of its own, so that no result of one can vouch for another, or veto it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from torchfarm.facts.results.answer import Answer, Criteria, release_without_wheel
from torchfarm.facts.results.installs_elsewhere import SystemAnswer, on_system, systems_of
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.pooled_parts import PooledParts
from torchfarm.facts.results.records import CellResult, PlannedCell, ResolvedCell, Results
from torchfarm.facts.results.shared_checks import shared_checks_of
from torchfarm.facts.results.targets import CPU, METHODS, Target
from torchfarm.facts.results.verdict import LABELS, Verdict
from torchfarm.facts.results.version_order import ABSENT, is_release, series
from torchfarm.facts.stack import IMPORTED_DIRECTLY
from torchfarm.facts.systems import LINUX, ON_LINUX, SYSTEMS, Host, System
from torchfarm.support.grouping import grouped

NO_RESULT = "It was planned, but no result arrived."
NOT_TRIED = "It was not run there."


@dataclass
class Combination:
    id: str
    entries: list[Answer] = field(default_factory=list)
    answers: dict[Target, Answer] = field(default_factory=dict)
    """The entry that stands, for each target that was tried or planned."""
    refusal: Answer | None = None
    """The entry that shows that it cannot be installed, which holds for every target of its system."""
    _untried: dict[Target, Answer] = field(default_factory=dict, init=False, repr=False, compare=False)
    _on_systems: dict[System, SystemAnswer] = field(default_factory=dict, init=False, repr=False, compare=False)

    @property
    def sample(self) -> Answer:
        """An entry that tells which versions it has."""
        return self.refusal or _first_installed(self.entries)

    @property
    def summary(self) -> Answer:
        """Its answer on the CPU, or else on its first GPU."""
        return self.refusal or next(iter(self.answers.values()))

    def on(self, target: Target) -> Answer:
        if self.refusal:
            return replace(self.refusal, target=target)
        if target not in self.answers and target not in self._untried:
            self._untried[target] = _unanswered(self._versions, target, NOT_TRIED)
        return self.answers.get(target) or self._untried[target]

    @cached_property
    def _versions(self) -> ResolvedCell:
        return _versions_of(self.sample.cell)

    def on_system(self, system: System) -> SystemAnswer:
        """Returns how the combination resolves for another system than its own."""
        if system not in self._on_systems:
            self._on_systems[system] = on_system((each.stored for each in self.entries if each.stored), system)
        return self._on_systems[system]


@dataclass(frozen=True)
class Index:
    suites: Mapping[str, Knowledge]
    combinations: dict[str, Combination]
    targets: list[Target]
    """The targets on which something was tried or planned, in order."""
    project: str | None = None
    """The project whose tests these are. None for the built-in suites alone."""
    project_source: str | None = None
    system: System = LINUX
    others: Sequence["Index"] = ()
    """The indexes of the further systems on which something was tried or planned. Only the first index has any."""

    @property
    def each_system(self) -> list["Index"]:
        return [self, *self.others]

    def under(self, system: System | None) -> "Index":
        """Gives that system's index, which is empty if nothing was tried there."""
        for index in self.each_system:
            if index.system == system:
                return index
        return replace(self, combinations={}, targets=[CPU], system=system or LINUX, others=())

    @cached_property
    def parts(self) -> PooledParts:
        """The verdicts of torch, torch.compile and xformers, for this system's answers."""
        return PooledParts((each.answers for each in self.combinations.values()), bool(self.project))

    def parts_for(self, answer: Answer) -> PooledParts:
        """Returns the verdicts of the parts for the answer's own system."""
        return self.under(answer.cell.host.system).parts

    @cached_property
    def host(self) -> Host:
        """The host of this system's results. It is Wine only if no result is from the real system."""
        entries = [answer for answer in self.entries if answer.stored] or self.entries
        return min((answer.cell.host for answer in entries), default=ON_LINUX)

    @property
    def all_entries(self) -> list[Answer]:
        """The entries of every system."""
        return [answer for index in self.each_system for answer in index.entries]

    def all_standing(self) -> Iterator[Answer]:
        """Yields the standing answers of every system."""
        for index in self.each_system:
            yield from index.standing()

    def counterpart(self, combination: Combination, system: System) -> Combination | None:
        """Finds the run on another system that has what this combination gets there. It outranks a resolution."""
        there, resolved = self.under(system), combination.on_system(system)
        namesake = there.combinations.get(combination.id)
        if namesake and not namesake.sample.cell.installed:
            return namesake if namesake.refusal or resolved.method is None else None
        ours = combination.sample.cell
        alike = [
            each
            for each in there._by_python.get(series(ours.installed.get("python", "")), [])
            if _has_the_same_releases(each.sample.cell, ours, resolved.lacking)
            and (each.summary.verdict != "not-run" or resolved.method is None)
        ]
        return max(alike, key=lambda each: (_strength(each.summary)[:3], each is namesake), default=None)

    @cached_property
    def _by_python(self) -> dict[str, list[Combination]]:
        installed = [each for each in self.combinations.values() if each.sample.cell.installed and not each.refusal]
        return grouped(installed, lambda each: series(each.sample.version("python")))

    @property
    def entries(self) -> list[Answer]:
        """An answer for each result, outranked or not, and one for each that was planned and is missing."""
        return [answer for combination in self.combinations.values() for answer in combination.entries]

    @property
    def gpus(self) -> list[Target]:
        return [target for target in self.targets if target.is_gpu]

    @property
    def systems(self) -> list[System]:
        """The systems other than its own for which anything was resolved, tried or planned."""
        known = {*self.resolved_systems, *(index.system for index in self.others)}
        return [system for system in SYSTEMS.values() if system in known]

    @property
    def resolved_systems(self) -> list[System]:
        results = (answer.stored for answer in self.entries if answer.stored)
        return [system for system in systems_of(results) if system != self.system]

    @cached_property
    def has_gpus(self) -> bool:
        """Whether a report speaks of GPUs. A project's leaves them out if they had no part in its run."""
        if not self.project or any(index.gpus for index in self.each_system):
            return True
        checks = (check for answer in self.all_entries for check in answer.checks)
        return any(check.outcome == "needs-gpu" or check.stand_in for check in checks)

    @cached_property
    def has_anyattn(self) -> bool:
        """Whether a report speaks of anyattn. A project's leaves it out if it had no part in its run."""
        return not self.project or any(check.role == "fix" for answer in self.all_entries for check in answer.checks)

    @property
    def verdicts(self) -> list[Verdict]:
        """The verdicts that a legend explains."""
        return [name for name in LABELS if self.has_anyattn or name != "works-with-anyattn"]

    def on(self, target: Target) -> list[Answer]:
        """Returns each combination's answer on a target."""
        return [combination.on(target) for combination in self.combinations.values()]

    def standing(self, target: Target | None = None) -> Iterator[Answer]:
        """Yields the answers that were tried or planned on this target, or on any, and are not outranked."""
        for combination in self.combinations.values():
            if combination.refusal:
                yield combination.refusal
            elif target is None:
                yield from combination.answers.values()
            elif target in combination.answers:
                yield combination.answers[target]


def index_of(results: Results) -> Index:
    """Builds Linux's index, or the first system's if nothing was meant for Linux. It holds those of the others."""
    cells = grouped(results.cells, lambda cell: cell.host.system)
    plans = grouped(results.planned, lambda cell: cell.host.system)
    systems = [system for system in SYSTEMS.values() if system in cells or system in plans] or [LINUX]
    first, *others = (
        _index_of(results.model_copy(update={"cells": cells.get(each, []), "planned": plans.get(each, [])}), each)
        for each in systems
    )
    return replace(first, others=others)


def _index_of(results: Results, system: System) -> Index:
    cells_by_id = grouped(results.cells, lambda cell: cell.id)
    plans = {cell.id: cell for cell in results.planned}
    criteria = Criteria(results.suites, of_a_project=bool(results.project))
    combinations = {}
    for name in dict.fromkeys([*cells_by_id, *plans]):
        cells = cells_by_id.get(name, [])
        entries = _answers(cells, results, criteria) or [
            _unanswered(_versions_of(plans[name]), _first_target(plans[name]), NO_RESULT)
        ]
        if refusal := _refusal(entries):
            combinations[name] = Combination(name, entries, refusal=refusal)
        else:
            combinations[name] = _combination(name, entries + _missing_gpus(entries, cells, plans.get(name)))
    targets = {target for combination in combinations.values() for target in combination.answers}
    in_order = sorted(targets or {CPU}, key=lambda target: target.order)
    return Index(results.suites, combinations, in_order, results.project, results.project_source, system)


def _has_the_same_releases(run: ResolvedCell, ours: ResolvedCell, lacking: Sequence[str]) -> bool:
    """Tells whether a run on another system has our releases, apart from those in `lacking`, which have no wheel there.

    A cell of another name must be a plain install.
    """
    if run.id != ours.id and (_is_special(run) or _is_special(ours)):
        return False
    names = {*IMPORTED_DIRECTLY, *run.requested, *ours.requested} - {"python"}
    expected = {name: version for name, version in ours.installed.items() if name not in lacking}
    return all(run.installed.get(name, ABSENT) == expected.get(name, ABSENT) for name in names)


def _is_special(cell: ResolvedCell) -> bool:
    return cell.force or cell.as_of is not None or is_release(cell.requested.get("python", ""))


def _first_target(plan: PlannedCell) -> Target:
    return CPU if plan.cpu or not plan.simulate_gpus else Target(plan.simulate_gpus[0])


def _answers(cells: list[CellResult], results: Results, criteria: Criteria) -> list[Answer]:
    """Returns an answer for each result of a combination."""
    answers = []
    shared = shared_checks_of(cells, results.suites)
    for cell in cells:
        answer = criteria.answer(cell, shared if shared and shared.hold_for(cell) else None)
        if results.project and not cell.installed:
            answer = replace(answer, presumed=_presumed(cell, results.cells))
        answers.append(answer)
    return _with_selections(answers) if any(cell.some_tests for cell in cells) else answers


def _with_selections(answers: list[Answer]) -> list[Answer]:
    """Ties each selection of the tests to the whole run on the same device."""
    whole = {answer.key for answer in answers if not answer.is_selection}
    for number, answer in enumerate(list(answers)):
        if answer.is_selection and answer.key in whole:
            selection = answers[number] = replace(answer, is_beside_a_whole_run=True)
            answers = [_with_later(each, selection) for each in answers]
    return answers


def _with_later(answer: Answer, selection: Answer) -> Answer:
    """Attaches a later selection to its whole run.

    What passes in a selection cures nothing. What fails there, with the same versions, breaks the whole.
    """
    if answer.is_selection or answer.key != selection.key or answer.status != "ran":
        return answer
    answer = replace(answer, later=selection)
    if selection.verdict == "broken" != answer.verdict and selection.cell.installed == answer.cell.installed:
        return replace(answer, broken_by=selection)
    return answer


def _missing_gpus(entries: list[Answer], cells: list[CellResult], plan: PlannedCell | None) -> list[Answer]:
    """Returns an answer for each simulated GPU that the combination was meant for, and that has no entry."""
    meant = list(plan.simulate_gpus) if plan else []
    for cell in cells:
        meant += cell.simulate_gpus
    tried = {answer.target for answer in entries}
    sample = _first_installed(entries).cell
    targets = [Target(name) for name in dict.fromkeys(meant)]
    return [_unanswered(_versions_of(sample), target, NO_RESULT) for target in targets if target not in tried]


def _combination(name: str, entries: list[Answer]) -> Combination:
    entries = sorted(entries, key=lambda answer: (answer.target.order, answer.cell.host))
    by_target = grouped(entries, lambda answer: answer.target)
    return Combination(name, entries, {target: _strongest(rivals) for target, rivals in by_target.items()})


def _strongest(rivals: list[Answer]) -> Answer:
    """Picks the strongest answer. A lone one is returned without working out its verdict."""
    return max(rivals, key=_strength) if len(rivals) > 1 else rivals[0]


def _first_installed(entries: list[Answer]) -> Answer:
    """Returns the first entry that was installed, or the first of all if none was."""
    for answer in entries:
        if answer.cell.installed:
            return answer
    return entries[0]


def _presumed(cell: CellResult, cells: list[CellResult]) -> dict[str, str]:
    """Returns the releases that a cell's requests gave in other cells, where those agree.

    Without them, a cell that asked for `latest` or a series in vain would get a line of the grid to itself.
    """
    presumed = {}
    for name, value in cell.requested.items():
        if name == "python" or value == "auto":
            continue
        releases = set()
        for other in cells:
            if other.requested.get(name) == value and other.as_of == cell.as_of:
                releases.add(other.installed.get(name) or release_without_wheel(other.why, name))
        releases.discard("")
        if len(releases) == 1:
            presumed[name] = releases.pop()
    return presumed


def _strength(answer: Answer) -> tuple[object, ...]:
    """Ranks an answer: a whole run over a selection, any verdict over none, then by method, recency and badness."""
    weakness = METHODS.index(answer.method) if answer.method else len(METHODS)
    badness = list(LABELS).index(answer.verdict)
    is_whole = answer.status == "ran" and not answer.is_selection
    return is_whole, answer.verdict != "not-run", -weakness, answer.recency, badness


def _refusal(entries: list[Answer]) -> Answer | None:
    """Returns the entry that shows a combination not to install, unless it has been installed since.

    Wine counts only where real Windows has found nothing.
    """
    findings = [answer for answer in entries if answer.status not in ("error", "missing")]
    if not any(answer.is_refused for answer in findings):
        return None
    newest = max(findings, key=lambda each: (not each.cell.host.is_wine, each.recency, each.status == "ran"))
    return newest if newest.is_refused else None


def _versions_of(known: PlannedCell) -> ResolvedCell:
    """Keeps the combination's versions, and nothing of what happened on another target."""
    return ResolvedCell(**{name: value for name, value in known if name in ResolvedCell.model_fields})


def _unanswered(cell: ResolvedCell, target: Target, reason: str) -> Answer:
    return Answer(cell, stored=None, target=target, method=None, criteria=Criteria({}), absence=reason)
