"""Everything that a pasted text and an examination tell: which failure it is, and what cures it."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from torchfarm.advice.constraints import Constraints
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.machine.versions import environments_in
from torchfarm.advice.measured import Measured, measurements_at
from torchfarm.advice.paste.log import Entry
from torchfarm.advice.paste.text import BLOCK, blocks
from torchfarm.advice.planner.command import command_for
from torchfarm.advice.planner.obstacles import obstacle
from torchfarm.advice.planner.planner import Plan, cheapest
from torchfarm.advice.planner.releases import releases_for
from torchfarm.advice.rules.checkup import check_build, check_packages
from torchfarm.advice.rules.errors import Errors, read_errors
from torchfarm.advice.rules.lookup import ErrorContext
from torchfarm.advice.rules.origins import packages_in
from torchfarm.advice.rules.problems import Problem, by_suite
from torchfarm.advice.rules.rulebook import rules
from torchfarm.advice.sources import Sources
from torchfarm.advice.systems import Advice, advice_for_each_system, possible_machines
from torchfarm.advice.their_system import SystemRun, nearest_run
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.records import CellResult
from torchfarm.facts.stack import IMPORTED_DIRECTLY

if TYPE_CHECKING:
    from torchfarm.advice.examination.examine import Examination

_ABOUT_THE_GPU = re.compile(r"cuda|cublas|cudnn|nccl|gpu|kernel", re.IGNORECASE)
_AT_IMPORT = re.compile(r"(?:Import|Attribute|Name|Type)Error|Could not load")
_SMALL_COST = 3.5
"""The cost of moving one package by two or three years. Beyond it, the index is asked for other cures."""


@dataclass(frozen=True)
class Diagnosis:
    machine: Machine
    errors: Errors
    """The text's errors, with the faults that the versions, the machine or an examination show."""
    environment: dict[str, str]
    other_environments: list[dict[str, str]] = field(default_factory=list)
    examination: "Examination | None" = None
    cured: list[Problem] = field(default_factory=list)
    """The faults that the advice is for."""
    advice: list[Advice] = field(default_factory=list)
    """The advice, with one entry for each system if the system is unknown and their commands differ."""
    reason: str | None = None
    """Why there is no command, where the machine or a gap in the text is in the way."""
    measured: list[Measured] = field(default_factory=list)
    not_installable: list[CellResult] = field(default_factory=list)
    at_these_versions: list[Answer] = field(default_factory=list)
    nearest_run: SystemRun | None = None
    """The closest run on the reader's Windows or macOS, if nothing ran there with just these versions."""
    not_looked_up: list[str] = field(default_factory=list)

    @property
    def found_something(self) -> bool:
        """Whether there is an answer. A warning or a failure at the same versions explains no unmatched error."""
        passed = self.examination and self.examination.checked
        has_an_answer = self.errors.problems or self.measured or self.not_installable or passed
        return bool(has_an_answer) and not self.errors.unexplained


def diagnose(text: str, machine: Machine, sources: Sources, examination: "Examination | None" = None) -> Diagnosis:
    errors = read_errors(text, machine, sources)
    errors = _with_faults_of_the_machine(errors, machine, sources)
    if examination:
        errors = _with_examination(errors, examination, has_a_text=bool(text))
    environment = {name: machine.packages[name] for name in sources.measured_packages if machine.packages.get(name)}
    diagnosis = Diagnosis(machine, errors, environment, _other_environments(text, environment, sources), examination)
    if not errors.unexplained and (errors.faults or not errors.problems):
        diagnosis = _with_advice(_with_measurements(diagnosis, sources), sources)
    return replace(diagnosis, not_looked_up=list(sources.catalog.not_looked_up))


def cure(
    problems: list[Problem], machine: Machine, sources: Sources, beside: Constraints
) -> tuple[Plan | None, list[Problem]]:
    """Plans one environment for as many of the problems as it can, in their order. Gives those that add to it."""
    best, cured = None, []
    for problem in problems:
        base = best.constraints if best else beside
        found = cheapest(machine, [base & each for each in problem.cures], sources)
        is_small = found is not None and found.cost - (best.cost if best else 0) <= _SMALL_COST
        if problem.slow_cures and not is_small:
            further = [each for look_up in problem.slow_cures for each in look_up()]
            found = cheapest(machine, [base & each for each in (*problem.cures, *further)], sources)
        if found and (best is None or command_for(found) != command_for(best)):
            best = found
            cured.append(problem)
    return best, cured


def _with_faults_of_the_machine(errors: Errors, machine: Machine, sources: Sources) -> Errors:
    conflicts = check_packages(machine, sources)
    if not errors.faults and not errors.unexplained:
        return replace(errors, problems=[*check_build(machine, sources), *conflicts, *errors.problems])
    entry = errors.faults[0].occurrence.entry if errors.faults and errors.faults[0].occurrence else errors.last
    if errors.unexplained and _ABOUT_THE_GPU.search(errors.unexplained):
        of_the_build = check_build(machine, sources)
        # A build that does not suit the machine settles a message that could have several causes.
        causes = rules()[errors.hints[0].id].symptom_of if errors.hints else []
        errors = replace(errors, problems=[*of_the_build, *errors.problems])
        if any(problem.id in causes for problem in of_the_build):
            return replace(errors, unexplained=None, hints=[])
    return _with_conflicts(errors, entry, conflicts, ErrorContext(machine, sources)) if entry else errors


def _with_conflicts(errors: Errors, entry: Entry, conflicts: list[Problem], context: ErrorContext) -> Errors:
    """Adds the version conflicts that concern an error's packages, in first place if they are its likely cause."""
    involved = packages_in(entry.frames, context)
    message = entry.message.lower().replace("_", "-")
    concerned = [each for each in conflicts if each.packages[0] in involved or each.packages[0] in message]
    if not concerned:
        return errors
    leader = errors.faults[0] if errors.faults and not errors.unexplained else None
    if leader:
        is_the_cause = not (leader.cures or leader.slow_cures) or concerned[0].id == "mixed-builds"
    else:
        is_the_cause = bool(_AT_IMPORT.search(entry.headline)) or _is_shown_by(entry, concerned[0], context)
    if not is_the_cause:
        return replace(errors, problems=_distinct([*errors.problems, *concerned]))
    evidence = (*(leader.evidence if leader else [errors.unexplained or ""]), *concerned[0].evidence)
    problems = [replace(concerned[0], evidence=evidence), *concerned[1:], *errors.problems]
    return replace(errors, problems=problems, unexplained=None, hints=[], doubts=[])


def _is_shown_by(entry: Entry, conflict: Problem, context: ErrorContext) -> bool:
    """Tells whether an error came while the conflict's package was imported, or is the one that its job ended in."""
    package, machine = conflict.packages[0], context.machine
    if package in packages_in([frame for frame in entry.frames if frame.function == "<module>"], context):
        return True
    limits = releases_for(machine, machine.python, context.sources).limits(package, machine.packages[package])
    return any(limit.failure and limit.failure.message.startswith(entry.headline) for limit in limits)


def _distinct(problems: Iterable[Problem]) -> list[Problem]:
    """Keeps the first problem of each title."""
    by_title: dict[str, Problem] = {}
    for problem in problems:
        by_title.setdefault(problem.knowledge.title, problem)
    return list(by_title.values())


def _with_examination(errors: Errors, examination: "Examination", has_a_text: bool) -> Errors:
    """Adds an examination's problems after the text's own, or before them if the text shows nothing known."""
    if errors.unexplained and examination.problems and examination.shows(errors.unexplained):
        return replace(errors, problems=[*examination.problems, *errors.problems], unexplained=None, hints=[])
    if has_a_text:
        problems = [*errors.problems, *examination.problems]
    else:
        standing = [each for each in errors.problems if examination.imported.isdisjoint(each.packages[:1])]
        problems = [*examination.problems, *standing]
    errors = replace(errors, problems=sorted(_distinct(problems), key=lambda problem: problem.knowledge.harmless))
    # Where torch itself fails in an unknown way, no other fault accounts for that.
    is_answered = errors.faults and (has_a_text or examination.checked)
    return errors if errors.unexplained or is_answered else replace(errors, unexplained=examination.unexplained)


def _other_environments(text: str, environment: dict[str, str], sources: Sources) -> list[dict[str, str]]:
    if len(text) > BLOCK:  # a long log is not read a second time for this
        return []
    found = environments_in(blocks(text), sources.measured_packages)
    return [each for each in found if not each.items() <= environment.items()] if len(found) > 1 else []


def _with_measurements(diagnosis: Diagnosis, sources: Sources) -> Diagnosis:
    versions, machine = diagnosis.environment, diagnosis.machine
    has_an_error = any(fault.occurrence for fault in diagnosis.errors.faults)
    if has_an_error or not versions.keys() - {"python"}:
        return diagnosis
    found = measurements_at(versions, machine, sources.index)
    stack = {name: versions[name] for name in ("python", *IMPORTED_DIRECTLY) if name in versions}
    return replace(
        diagnosis,
        measured=found.failures,
        not_installable=found.refusals,
        at_these_versions=found.answers,
        nearest_run=None if found.is_of_their_system else nearest_run(stack, machine.build, machine, sources),
    )


def _with_advice(diagnosis: Diagnosis, sources: Sources) -> Diagnosis:
    """Cures the leading fault and those of the environment. An earlier error in a log may be long past."""
    machine, faults = diagnosis.machine, diagnosis.errors.faults
    examined = diagnosis.examination.problems if diagnosis.examination else []
    problems = [each for each in faults if each is faults[0] or each.occurrence is None or each in examined]
    if not faults and not diagnosis.examination:
        certain = [each.suite for each in diagnosis.measured if each.is_certain(sources.index, machine.target)]
        problems = [by_suite(suite, (), machine, sources) for suite in certain]
    cured: list[list[Problem]] = []

    def planned(machine: Machine) -> Plan | None:
        found, its_problems = cure(problems, machine, sources, Constraints())
        cured.append(its_problems)
        return found

    advice = advice_for_each_system(machine, planned, sources)
    is_left = problems and problems[0] not in cured[0]
    reason = _why_no_command(problems[0], machine, sources) if is_left else None
    return replace(diagnosis, cured=next(filter(None, cured), []), advice=advice, reason=reason)


def _why_no_command(problem: Problem, machine: Machine, sources: Sources) -> str | None:
    if not problem.cures:
        return None
    first = problem.cures[0]
    if reason := obstacle(possible_machines(machine)[0], first, sources):
        return reason
    if first.free_of or (first.uses_gpu and machine.capability):
        there = f" on {machine.description}" if machine.description else ""
        return f"No combination without it is known to work{there}."
    return None
