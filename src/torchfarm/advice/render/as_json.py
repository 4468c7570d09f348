"""The --json output of `diagnose` and `recommend`."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.measured import Measured
from torchfarm.advice.paste.matching import SignatureMatch
from torchfarm.advice.render import plan_words
from torchfarm.advice.rules.problems import Problem
from torchfarm.advice.systems import Advice
from torchfarm.advice.their_system import SystemRun
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.targets import BY_RUNNING
from torchfarm.facts.results.tested_install import GETTING_ANYATTN

if TYPE_CHECKING:  # each command imports only its own half
    from torchfarm.advice.diagnosis import Diagnosis
    from torchfarm.advice.recommendation import Recommendation

Json = dict[str, Any]

_OF_A_BUILD = ("index", "index_url", "cuda", "architectures", "oldest_driver", "method", "sources")
_OF_A_MACHINE = ("os", "glibc", "processor", "driver", "driver_cuda", "build", "extensions")


def diagnosis_json(diagnosis: "Diagnosis", results: Results) -> str:
    errors, examination = diagnosis.errors, diagnosis.examination
    advice = diagnosis.advice[0] if diagnosis.advice else None
    document = {
        "matches": [_problem(each, diagnosis) for each in errors.problems],
        **_commands(diagnosis.advice),
        "changes": _changes(advice) if advice else {},
        "unexplained": errors.unexplained,
        "cut_off": errors.cut_off,
        "hints": [_problem(each, diagnosis) for each in errors.hints],
        "environment": diagnosis.environment,
        "other_environments": diagnosis.other_environments,
        **_machine(diagnosis.machine),
        "at_these_versions": list(map(_answer, diagnosis.at_these_versions)),
        "checked": examination.checked if examination else [],
        "unchecked": examination.unchecked if examination else [],
        "failed": examination.unexplained if examination else None,
        "undecided": [_doubt(each, results) for each in errors.doubts if each.fit == "undecided"],
        "look_alikes": [_doubt(each, results) for each in errors.doubts if each.fit == "look-alike"],
        "measured": [_measured(each, results) for each in diagnosis.measured],
        "not_installable": [{"id": cell.id, "reason": cell.reason} for cell in diagnosis.not_installable],
        "recommended": _recommended(advice, diagnosis.cured[0]) if advice and advice.plan.stack.evidence else None,
        "assumed": advice.plan.constraints.assumed if advice else {},
        "reason": diagnosis.reason,
        "not_looked_up": diagnosis.not_looked_up,
    }
    return _dumped(document)


def recommendation_json(answer: "Recommendation") -> str:
    document = {
        "cells": list(map(_offer, answer.offers)),
        **_commands([*answer.offers[:1], *answer.elsewhere] if answer.offers else []),
        **_machine(answer.machine),
        "problem": " ".join(f"{each.knowledge.title}." for each in answer.problems) or None,
        "start": answer.machine.packages,
        "seen_at_start": list(dict.fromkeys(each.verdict for each in answer.at_start)),
        "at_start": list(map(_answer, answer.at_start)),
        "reason": answer.reason,
        "nearest": [_offer(each) | {"gives_up": answer.given_up_by(each)} for each in answer.nearest],
        "not_looked_up": answer.not_looked_up,
    }
    return _dumped(document)


def _dumped(document: Json) -> str:
    """Serialises a document. One that speaks of anyattn also says how to get it."""
    if "anyattn" in json.dumps(document):
        document = document | {"anyattn": GETTING_ANYATTN}
    return json.dumps(document, indent=2)


def _commands(advice: Sequence[Advice]) -> Json:
    by_system = {each.plan.machine.os: each.command.text for each in advice}
    if len(advice) == 1 and advice[0].command.os is None:
        by_system = dict.fromkeys(("linux", "windows"), advice[0].command.text)
    return {"command": advice[0].command.text if advice else None, "commands": by_system}


def _problem(problem: Problem, diagnosis: "Diagnosis") -> Json:
    advice = diagnosis.advice[0] if problem in diagnosis.cured else None
    reasons = [diagnosis.reason] if diagnosis.reason and problem in diagnosis.errors.faults[:1] else []
    return {
        "suite": problem.id,
        "title": problem.knowledge.title,
        "cause": " ".join([problem.knowledge.cause, *problem.facts]).strip(),
        **problem.knowledge.model_dump(include={"source", "kind", "remedy", "harmless"}),
        "evidence": problem.evidence,
        "basis": problem.basis,
        "seen_on": _places(problem.seen_on),
        "command": advice.command.text if advice else None,
        "notes": list(plan_words.notes(advice.plan)) if advice else reasons,
    }


def _doubt(doubt: SignatureMatch, results: Results) -> Json:
    known = results.suites[doubt.suite]
    return {"suite": doubt.suite, "title": known.title, "ask": known.ask, "evidence": doubt.evidence}


def _recommended(advice: Advice, problem: Problem) -> Json:
    evidence = advice.plan.stack.evidence
    answers = evidence.answers.values() if evidence else ()
    return {
        **_offer(advice),
        "absent_on": _places(answer for answer in answers if answer.shows(problem.id) is False),
        "reproduced_on": _places(answer for answer in answers if answer.shows(problem.id)),
    }


def _offer(advice: Advice) -> Json:
    plan, evidence = advice.plan, advice.plan.stack.evidence
    assert evidence is not None
    ran, machine = evidence.ran, plan.machine
    verdict = "works-with-anyattn" if plan.stack.needs_anyattn else "works"
    return {
        **ran.cell.model_dump(mode="json", include={"id", "installed", "device", "date"}),
        "python": plan.stack.python,
        "verdict": verdict if evidence.method in BY_RUNNING else "not-run",
        "system": machine.system.name if machine.system else None,
        "target": (machine.target or ran.target).name,
        "method": evidence.method,
        "result": plan_words.result(plan, with_causes=True),
        "targets": list(map(_answer, {**evidence.combination.answers, **evidence.answers}.values())),
        "compile": evidence.compiling(machine.target or ran.target, plan.triton).verdict,
        "on_system": _system_run(evidence.on_their_system) if evidence.on_their_system else None,
        "changes": _changes(advice),
        "command": advice.command.text,
        "packages": advice.command.packages,
        "build": {name: getattr(plan.build, name) for name in _OF_A_BUILD} if plan.build else None,
        "evidence": plan_words.ran_in_words(ran),
        "caveats": [*plan_words.limits(plan), *plan_words.notes(plan)],
    }


def _system_run(run: SystemRun) -> Json:
    return _answer(run.answer) | {"other_build": run.other_build, "other_versions": run.other_versions}


def _changes(advice: Advice) -> Json:
    return {name: {"from": change.now, "to": change.then} for name, change in advice.plan.changes.items()}


def _machine(machine: Machine) -> Json:
    cards = {"gpu": asdict(machine.gpu) if machine.gpu else None, "other_gpus": list(map(asdict, machine.other_gpus))}
    fields = cards | {name: getattr(machine, name) for name in _OF_A_MACHINE}
    return {"machine": fields, "target": machine.target.name if machine.target else None}


def _answer(answer: Answer) -> Json:
    return {
        "id": answer.cell.id,
        **_place(answer),
        "verdict": answer.verdict,
        "causes": [{"suite": cause.suite, "brief": cause.brief} for cause in answer.causes],
    }


def _place(answer: Answer) -> Json:
    """Returns an answer's target, method and system. As in results.json, Linux has no `system`."""
    return {"target": answer.target.name, "method": answer.method, **answer.cell.model_dump(include={"system"})}


def _places(answers: Iterable[Answer]) -> list[Json]:
    """Gives each place once, in the targets' order."""
    distinct = {(answer.target.order, answer.cell.host, answer.method): answer for answer in answers}
    return [_place(answer) for _, answer in sorted(distinct.items())]


def _measured(measured: Measured, results: Results) -> Json:
    knowledge = results.suites.get(measured.suite)
    return {
        "suite": measured.suite,
        **(knowledge.model_dump(include={"title", "kind", "remedy"}) if knowledge else {}),
        **measured.check.model_dump(include={"test", "outcome", "message", "stand_in"}),
        "cells": list(dict.fromkeys(cell.id for cell in measured.cells)),
        "fails_on": _places(measured.failed),
        "absent_on": _places(measured.absent_on),
        **{name: getattr(measured, name) for name in ("passed_in", "agrees", "differs", "unknown")},
    }
