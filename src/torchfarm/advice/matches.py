"""Turns what the patterns found into one answer for each error, whether a suite or a general rule knows it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from torchfarm.advice.general import extensions, gpus, installers, missing_names
from torchfarm.advice.general.clue import Clue, Ruling
from torchfarm.advice.general.rules import ANY_OTHER, Rule, rulebook, rules
from torchfarm.advice.incidents import Log
from torchfarm.advice.install_command import Command, command_for
from torchfarm.advice.machine import Machine
from torchfarm.advice.matching import Finding, Hit
from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import Index
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.targets import Target

Basis = Literal["reproduced", "not-run", "reported", "general"]
"""The results show it; its suite has a test, but no result of that; it has no test; a general rule gave it."""

LOOKUPS: dict[str, Callable[[Clue], Ruling | None]] = {
    "name": missing_names.missing_name,
    "method": missing_names.missing_method,
    "argument": missing_names.missing_argument,
    "other-name": missing_names.missing_name_elsewhere,
    "listed": missing_names.absent_though_listed,
    "xformers-unused": missing_names.xformers_unused,
    "symbol": extensions.undefined_symbol,
    "extension": extensions.extension_at_fault,
    "xformers-build": extensions.xformers_for_their_torch,
    "library": extensions.absent_library,
    "kernels": gpus.no_kernels,
    "flash-attn": gpus.flash_attn_on_a_new_gpu,
    "driver": gpus.old_driver,
    "cpu-build": gpus.no_cuda,
    "installed-conflict": installers.installed_conflict,
    "requested-conflict": installers.requested_conflict,
    "build-label": installers.build_label,
    "no-wheel": installers.no_wheel,
    "source-build": installers.source_build,
}
"""By the name that a rule gives as its `lookup`."""
_ADD_ONLY_FACTS = ("name", "method", "argument", "other-name", "listed")
"""Lookups whose command gives way to a suite, which knows better what to move."""
TAKE_OVER = ("kernels", "flash-attn")
"""Lookups whose words replace a suite's, since they know the GPU."""


@dataclass(frozen=True)
class Match:
    id: str
    """A suite's name, or a rule's."""
    knowledge: Knowledge
    basis: Basis
    evidence: tuple[str, ...]
    facts: tuple[str, ...] = ()
    command: Command | None = None
    seen_on: list[Answer] = field(default_factory=list)
    hit: Hit | None = None
    """None where the versions and the machine show it, and no error does."""
    symptoms: tuple[Hit, ...] = ()
    """Other errors in the text that follow from it."""

    @property
    def rule(self) -> Rule | None:
        """None for a suite's."""
        return rules()[self.id] if self.basis == "general" else None

    @property
    def is_a_hint(self) -> bool:
        return self.rule is not None and self.rule.hint

    @property
    def is_a_fault(self) -> bool:
        return not self.knowledge.harmless

    @property
    def needs_a_way_out(self) -> bool:
        """A suite's failure is cured where the results lack it, unless a lookup has named the cure or the builds."""
        has_a_command = self.command is not None and self.command.refusal is None
        return self.basis != "general" and not has_a_command and not self.knowledge.gate

    @property
    def cause(self) -> str:
        return " ".join([self.knowledge.cause, *self.facts]).strip()


@dataclass(frozen=True)
class Sources:
    """What an answer goes by, beside the error itself."""

    machine: Machine
    index: Index
    contents: Contents


def matches_in(log: Log, of_suites: list[Finding], of_rules: list[Finding], sources: Sources) -> list[Match]:
    """Best first, and the harmless ones last."""
    matches = []
    for finding in sorted([*of_suites, *of_rules], key=lambda finding: finding.rank):
        if finding.fit != "match":
            continue
        if finding in of_suites:
            matches.append(_of_a_suite(finding, sources.index))
        elif match := _of_a_rule(finding, log, sources):
            matches.append(match)
    matches = _one_for_each_error(matches)
    matches = _without_symptoms(matches)
    return sorted(matches, key=lambda match: match.knowledge.harmless)


def sightings(suite: str, index: Index, target: Target | None = None) -> list[Answer]:
    """Where its failure reproduced."""
    return [answer for answer in index.standing(target) if answer.shows(suite)]


def _of_a_suite(finding: Finding, index: Index) -> Match:
    knowledge = index.suites[finding.suite]
    seen_on = sightings(finding.suite, index)
    basis: Basis
    if seen_on:
        basis = "reproduced"
    elif knowledge.has_test:
        basis = "not-run"
    else:
        basis = "reported"
    return Match(finding.suite, knowledge, basis, finding.evidence, seen_on=seen_on, hit=finding.hit)


def _of_a_rule(finding: Finding, log: Log, sources: Sources) -> Match | None:
    """None if its lookup finds that the rule does not hold after all."""
    rule = rules()[finding.suite]
    hit = finding.hit
    assert hit is not None
    groups = {name: text for name, text in hit.found.groupdict().items() if text}
    ruling = None
    if rule.lookup:
        clue = Clue(sources.machine, sources.contents, groups, hit.passage, log.around(hit.passage), sources.index)
        ruling = LOOKUPS[rule.lookup](clue)
    if ruling is None and rule.lookup_decides:
        return None
    match = by_rule(finding.suite, ruling or Ruling(), groups, finding.evidence, sources)
    return replace(match, hit=hit)


def by_rule(name: str, ruling: Ruling, groups: Mapping[str, str], evidence: tuple[str, ...], sources: Sources) -> Match:
    """Puts a ruling into the rulebook's words."""
    book = rulebook()
    rule = book.rules[name]
    values = {**rule.unnamed, **groups, **ruling.values}
    if ruling.case and ruling.cure:
        values["cure"] = _filled(book.facts[ruling.cure], values)
    templates = book.cases[ruling.case] if ruling.case else rule
    texts = {
        "title": _filled(templates.title, values),
        "cause": _filled(templates.cause, values),
        "remedy": _filled(templates.remedy, values),
    }
    if ruling.import_name and ruling.import_name in texts["remedy"]:
        texts["remedy"] += " " + _filled(book.facts["import-name"], {"name": ruling.import_name})
    facts = tuple(_filled(book.facts[fact], values) for fact in ruling.facts)
    notes = [_filled(book.facts[note], values) for note in ruling.notes]
    return Match(name, rule.model_copy(update=texts), "general", evidence, facts, _command(ruling, notes, sources))


def _filled(template: str, values: Mapping[str, str]) -> str:
    """A package's name keeps its case at the start of a sentence."""
    text = template.format_map(values)
    return f"The {text.removeprefix('the ')}" if text.startswith("the ") else text


def _command(ruling: Ruling, notes: list[str], sources: Sources) -> Command | None:
    if not ruling.wanted:
        return None
    machine = replace(sources.machine, packages={**ruling.presumed, **sources.machine.packages})
    command = command_for(ruling.wanted, machine, sources.index, ruling.needs_gpu, contents=sources.contents)
    return replace(command, notes=command.notes + notes)


def _one_for_each_error(matches: list[Match]) -> list[Match]:
    """The most specific speaks, with what the others have looked up."""
    kept = {match.id: match for match in matches}
    for match in sorted(matches, key=_generality, reverse=True):
        for rival in sorted(kept.values(), key=_generality):
            if _generality(rival) < _generality(match) and _are_one_error(rival, match):
                absorbed = kept.pop(match.id)
                kept[rival.id] = _enriched(rival, absorbed)
                break
    return list(kept.values())


def _generality(match: Match) -> tuple[bool, ...]:
    """A harmless suite or rule is the more specific, since it names just the words that it excuses."""
    return match.is_a_hint, match.knowledge.fallback, match.is_a_fault, match.basis == "general"


def _are_one_error(one: Match, other: Match) -> bool:
    if one.hit is None or other.hit is None:
        return False
    if one.hit.shares_a_message_with(other.hit):
        return True
    return one.is_a_fault and one.hit.is_chained_to(other.hit)


def _enriched(leader: Match, other: Match) -> Match:
    lookup = other.rule.lookup if other.rule else None
    if lookup is None or leader.knowledge.harmless:
        return leader
    leader = replace(leader, facts=(*leader.facts, *other.facts))
    if lookup in _ADD_ONLY_FACTS:
        return leader
    if lookup in TAKE_OVER and leader.hit and other.hit and leader.hit.shares_a_message_with(other.hit):
        texts = other.knowledge.model_dump(include={"title", "cause", "remedy"})
        leader = replace(leader, knowledge=leader.knowledge.model_copy(update=texts))
    return replace(leader, command=leader.command or other.command)


def _without_symptoms(matches: list[Match]) -> list[Match]:
    """An error that follows from another is listed under that one."""
    kept = {match.id: match for match in matches}
    for match in matches:
        for cause in kept.values():
            if match.hit and _is_a_symptom(match, cause):
                absorbed = kept.pop(match.id)
                kept[cause.id] = replace(cause, symptoms=(*cause.symptoms, match.hit, *absorbed.symptoms))
                break
    return list(kept.values())


def _is_a_symptom(match: Match, cause: Match) -> bool:
    if match.rule is None or cause.id == match.id:
        return False
    if cause.id in match.rule.symptom_of:
        return True
    return ANY_OTHER in match.rule.symptom_of and cause.is_a_fault and not cause.is_a_hint
