"""Turns what the patterns found into one problem for each error, whether a suite or a rule knows it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Literal

from packaging.specifiers import InvalidSpecifier
from packaging.version import InvalidVersion

from torchfarm.advice.constraints import Constraints, parse_cure, require
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.log import Log
from torchfarm.advice.paste.matching import Occurrence, SignatureMatch
from torchfarm.advice.rules import callables, demands, extensions, gpus, installers, modules, names
from torchfarm.advice.rules.lookup import ErrorContext, Explanation, SlowCures
from torchfarm.advice.rules.rulebook import ANY_OTHER, Rule, rulebook, rules
from torchfarm.advice.sources import Sources
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.version_order import ABSENT, same, version_key
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH, TRITON, XFORMERS
from torchfarm.facts.systems import LINUX
from torchfarm.support.errors import BadInput

Basis = Literal["reproduced", "not-run", "reported", "general"]
"""How a problem is known: results show it; a test exists, without that result; no test exists; or by a rule."""

LOOKUPS: dict[str, Callable[[ErrorContext], Explanation | None]] = {
    "module": modules.absent_module,
    "distribution": modules.absent_distribution,
    "name": names.missing_name,
    "attribute": callables.missing_attribute,
    "parameter": callables.changed_parameter,
    "demand": demands.demanded_release,
    "advised-command": demands.advised_command,
    "caller": demands.outdated_caller,
    "xformers-unused": extensions.xformers_unused,
    "symbol": extensions.undefined_symbol,
    "extension": extensions.extension_at_fault,
    "xformers-build": extensions.xformers_for_their_torch,
    "library": extensions.absent_library,
    "kernels": gpus.no_kernels,
    "compiler": gpus.compiler_lacks_gpu,
    "flash-attn": gpus.flash_attn_on_a_new_gpu,
    "driver": gpus.old_driver,
    "container": gpus.container_needs_driver,
    "cpu-build": gpus.no_cuda,
    "installed-conflict": installers.installed_conflict,
    "requested-conflict": installers.requested_conflict,
    "build-label": installers.build_label,
    "extension-label": installers.extension_label,
    "no-wheel": installers.no_wheel,
    "wheel-elsewhere": installers.wheel_for_another_python,
    "source-build": installers.source_build,
}
"""The lookups, by the name that a rule gives as its `lookup`."""
_KNOW_THE_GPU = ("kernels", "compiler", "flash-attn")
"""The lookups whose words replace a suite's."""


@dataclass(frozen=True, eq=False)
class Problem:
    id: str
    """A suite's name, or a rule's."""
    knowledge: Knowledge
    basis: Basis
    evidence: tuple[str, ...]
    """The lines that show it."""
    facts: tuple[str, ...] = ()
    cures: tuple[Constraints, ...] = ()
    slow_cures: tuple[SlowCures, ...] = ()
    seen_on: list[Answer] = field(default_factory=list)
    occurrence: Occurrence | None = None
    """Where the text shows it. None where the versions and the machine show it, and no error does."""
    symptoms: tuple[Occurrence, ...] = ()
    """Other errors in the text that follow from it."""
    packages: tuple[str, ...] = ()
    """The two packages that do not go together, where the versions show it."""

    @property
    def rule(self) -> Rule | None:
        return rules()[self.id] if self.basis == "general" else None

    @property
    def is_a_hint(self) -> bool:
        return self.rule is not None and self.rule.hint

    @property
    def is_a_fault(self) -> bool:
        return not self.knowledge.harmless


def problems_in(
    log: Log, of_suites: list[SignatureMatch], of_rules: list[SignatureMatch], machine: Machine, sources: Sources
) -> list[Problem]:
    """Lists the problems that the matches show, best first, and the harmless ones last."""
    problems = []
    for match in sorted([*of_suites, *of_rules], key=lambda match: match.rank):
        if match.fit != "match":
            continue
        if match in of_suites:
            problem = by_suite(match.suite, match.evidence, machine, sources)
            problems.append(replace(problem, occurrence=match.occurrence))
        elif found := _of_a_rule(match, log, machine, sources):
            problems.append(found)
    return sorted(_without_symptoms(_one_for_each_error(problems)), key=lambda problem: problem.knowledge.harmless)


def by_suite(name: str, evidence: tuple[str, ...], machine: Machine, sources: Sources) -> Problem:
    knowledge = sources.index.suites[name]
    seen_on = _reproductions(name, machine, sources)
    basis: Basis = "reproduced" if seen_on else "not-run" if knowledge.has_test else "reported"
    texts = knowledge.cures
    if texts is None:
        texts = ["measured"] if seen_on and not knowledge.gate else []
    try:
        cures = [parse_cure(text, name) for text in texts]
    except ValueError as error:
        raise BadInput(f"The suite {name} has a cure that cannot be read: {error}.") from None
    start = _where_it_was_seen(knowledge, seen_on, machine)
    near_failures = tuple(cure & start if cure.free_of else cure for cure in cures)
    return Problem(name, knowledge, basis, evidence, cures=near_failures, seen_on=seen_on)


def _reproductions(suite: str, machine: Machine, sources: Sources) -> list[Answer]:
    """Lists the answers that show a suite's failure on Linux and on the user's system, or failing that, on any."""
    seen = [answer for answer in sources.index.all_standing() if answer.shows(suite)]
    return [answer for answer in seen if answer.cell.host.system in (LINUX, machine.system)] or seen


def by_rule(
    name: str,
    explanation: Explanation,
    groups: Mapping[str, str],
    evidence: tuple[str, ...],
    packages: Sequence[str] = (),
) -> Problem:
    """Puts an explanation into the rulebook's words."""
    book = rulebook()
    rule = book.rules[name]
    values = {**_with_unnamed(groups, rule), **explanation.values}
    if explanation.remedy:
        values["remedy"] = _filled(book.facts[explanation.remedy], values)
    templates = book.cases[explanation.case] if explanation.case else rule
    texts = {key: _filled(getattr(templates, key), values) for key in ("title", "cause", "remedy")}
    facts = tuple(_filled(book.facts[fact], values) for fact in explanation.facts)
    cures = tuple(_readable(templates.cures or (), values, name)) if explanation.cures is None else explanation.cures
    knowledge = rule.model_copy(update=texts)
    return Problem(name, knowledge, "general", evidence, facts, cures, explanation.slow_cures, packages=tuple(packages))


def _of_a_rule(match: SignatureMatch, log: Log, machine: Machine, sources: Sources) -> Problem | None:
    """Turns a rule's match into a problem. Returns None if its lookup finds that the rule does not hold after all."""
    rule = rules()[match.suite]
    occurrence = match.occurrence
    groups = _with_unnamed({name: text for name, text in occurrence.found.groupdict().items() if text}, rule)
    context = ErrorContext(machine, sources, groups, occurrence.entry, log.around(occurrence.entry))
    explanation = None
    with suppress(InvalidSpecifier, InvalidVersion):  # a group has caught what is no version
        explanation = LOOKUPS[rule.lookup](context) if rule.lookup else None
    if explanation is None and rule.lookup_decides:
        return None
    return replace(by_rule(match.suite, explanation or Explanation(), groups, match.evidence), occurrence=occurrence)


def _with_unnamed(groups: Mapping[str, str], rule: Rule) -> dict[str, str]:
    return {name: text.format_map(groups) for name, text in rule.unnamed.items() if name not in groups} | dict(groups)


def _readable(texts: Iterable[str], values: Mapping[str, str], rule: str) -> Iterable[Constraints]:
    for text in texts:
        try:
            yield parse_cure(text.format_map(values), rule)
        except ValueError:  # a group has caught prose
            continue


def _filled(template: str, values: Mapping[str, str]) -> str:
    """Fills a template, and capitalises a leading "the". A package's name keeps its case."""
    text = template.format_map(values)
    return f"The {text.removeprefix('the ')}" if text.startswith("the ") else text


def _where_it_was_seen(knowledge: Knowledge, seen: list[Answer], machine: Machine) -> Constraints:
    """Fills in what the text lacks from the nearest runs with the failure, and puts the suite's packages in step."""
    if not seen:
        return Constraints()

    def likeness(answer: Answer) -> int:
        installed = answer.cell.installed
        return sum(same(name, version, installed.get(name, ABSENT)) for name, version in machine.packages.items())

    # What a GPU has shown is not cured by its absence on a CPU.
    telling = [answer for answer in seen if answer.target == machine.target]
    telling = telling or [answer for answer in seen if answer.target.is_gpu and knowledge.device_matters] or seen
    most = max(map(likeness, telling))
    telling = [answer for answer in telling if likeness(answer) == most]
    installed = max(telling, key=lambda answer: version_key(answer.version(TORCH))).cell.installed
    names = [TORCH, XFORMERS] if XFORMERS in knowledge.packages else [TORCH]
    unknown = [name for name in names if name in installed and not machine.release_of(name)]
    assumed = {} if machine.torch else {name: installed[name] for name in unknown}
    on_gpus = {answer.target.name for answer in telling if answer.target.is_gpu and knowledge.device_matters}
    start = Constraints(assumed=assumed, targets=frozenset(() if machine.target == CPU else on_gpus))
    for name in {TRITON, *RELEASED_WITH_TORCH}.intersection(knowledge.packages, knowledge.requires):
        start &= require(name) & Constraints(checked=frozenset([name, TORCH]))
    return start


def _one_for_each_error(problems: list[Problem]) -> list[Problem]:
    """Keeps the most specific problem for each error, and adds to it what the others have looked up."""
    kept = {problem.id: problem for problem in problems}
    for problem in sorted(problems, key=_generality, reverse=True):
        for rival in sorted(kept.values(), key=_generality):
            if _generality(rival) < _generality(problem) and _are_one_error(rival, problem):
                kept[rival.id] = _enriched(rival, kept.pop(problem.id))
                break
    return list(kept.values())


def _generality(problem: Problem) -> tuple[bool, ...]:
    """Returns a sort key that puts specific problems first. A harmless one is specific, since it names exact words."""
    repeats_advice = problem.rule is not None and problem.rule.lookup == "advised-command"
    return problem.is_a_hint, repeats_advice, problem.knowledge.fallback, problem.is_a_fault, problem.basis == "general"


def _share_a_message(one: Problem, other: Problem) -> bool:
    return bool(one.occurrence and other.occurrence and one.occurrence.shares_a_message_with(other.occurrence))


def _are_one_error(one: Problem, other: Problem) -> bool:
    is_chained = one.occurrence and other.occurrence and one.occurrence.is_chained_to(other.occurrence)
    return _share_a_message(one, other) or bool(one.is_a_fault and is_chained)


def _enriched(leader: Problem, other: Problem) -> Problem:
    lookup = other.rule.lookup if other.rule else None
    if lookup is None or leader.knowledge.harmless:
        return leader
    if lookup in _KNOW_THE_GPU and _share_a_message(leader, other):
        texts = other.knowledge.model_dump(include={"title", "cause", "remedy"})
        leader = replace(leader, knowledge=leader.knowledge.model_copy(update=texts), cures=())
    # A suite that lists its cures knows better than a general rule, but not which release of the asker helps.
    is_its_symptom = other.rule is not None and leader.id in other.rule.symptom_of
    has_the_last_word = (leader.knowledge.cures is not None or is_its_symptom) and lookup not in _KNOW_THE_GPU
    knows_better = has_the_last_word or (lookup == "advised-command" and leader.cures)
    cures = leader.cures if knows_better else leader.cures + other.cures
    return replace(
        leader, facts=leader.facts + other.facts, cures=cures, slow_cures=leader.slow_cures + other.slow_cures
    )


def _without_symptoms(problems: list[Problem]) -> list[Problem]:
    """Lists each error that follows from another under its cause, instead of as a problem of its own."""
    kept = {problem.id: problem for problem in problems}
    for problem in problems:
        for cause in kept.values():
            if problem.occurrence and _is_a_symptom(problem, cause):
                absorbed = kept.pop(problem.id)
                kept[cause.id] = replace(cause, symptoms=(*cause.symptoms, problem.occurrence, *absorbed.symptoms))
                break
    return list(kept.values())


def _is_a_symptom(problem: Problem, cause: Problem) -> bool:
    if problem.rule is None or cause.id == problem.id:
        return False
    if cause.id in problem.rule.symptom_of:
        return True
    return ANY_OTHER in problem.rule.symptom_of and cause.is_a_fault and not cause.is_a_hint
