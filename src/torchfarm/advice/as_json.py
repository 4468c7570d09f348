"""The --json output of `diagnose`."""

from collections.abc import Iterable
from typing import Any

from torchfarm.advice.diagnosis import Diagnosis
from torchfarm.advice.install_command import Command
from torchfarm.advice.matches import Match
from torchfarm.advice.matching import Finding
from torchfarm.advice.measured import Measured
from torchfarm.advice.recommendation_json import answer_json, dumped, machine_json, offer_json
from torchfarm.advice.way_out import WayOut
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.records import Results


def diagnosis_json(diagnosis: Diagnosis, results: Results) -> str:
    way_out = diagnosis.way_out
    document = {
        "matches": list(map(_match, diagnosis.matches)),
        "unexplained": diagnosis.unexplained,
        "cut_off": diagnosis.cut_off,
        "hints": list(map(_match, diagnosis.hints)),
        "environment": diagnosis.environment,
        "other_environments": diagnosis.other_environments,
        "machine": machine_json(diagnosis.machine),
        "target": diagnosis.target.name if diagnosis.target else None,
        "at_these_versions": list(map(answer_json, diagnosis.at_these_versions)),
        "checked": diagnosis.checked,
        "unchecked": diagnosis.unchecked,
        "undecided": [_doubt(each, results) for each in diagnosis.having("undecided")],
        "look_alikes": [_doubt(each, results) for each in diagnosis.having("look-alike")],
        "measured": [_measured(each, results) for each in diagnosis.measured],
        "not_installable": [{"id": cell.id, "reason": cell.reason} for cell in diagnosis.not_installable],
        "recommended": _way_out(way_out, diagnosis) if way_out else None,
        "assumed": way_out.assumed if way_out else {},
        "reason": diagnosis.reason,
    }
    return dumped(document)


def _match(match: Match) -> dict[str, Any]:
    command = match.command or Command()
    return {
        "suite": match.id,
        "title": match.knowledge.title,
        "cause": match.cause,
        **match.knowledge.model_dump(include={"source", "kind", "remedy", "harmless"}),
        "evidence": match.evidence,
        "basis": match.basis,
        "seen_on": _places(match.seen_on),
        "command": command.text or None,
        "notes": [command.refusal] if command.refusal else command.notes,
    }


def _doubt(finding: Finding, results: Results) -> dict[str, Any]:
    knowledge = results.suites[finding.suite]
    return {"suite": finding.suite, "title": knowledge.title, "ask": knowledge.ask, "evidence": finding.evidence}


def _way_out(way_out: WayOut, diagnosis: Diagnosis) -> dict[str, Any]:
    return {
        **offer_json(way_out.offer, diagnosis.environment, diagnosis.machine, way_out.command),
        "absent_on": _places(way_out.absent_on),
        "reproduced_on": _places(way_out.reproduced_on),
    }


def _places(answers: Iterable[Answer]) -> list[dict[str, str | None]]:
    """Each pair of a target and a method once, in the targets' order."""
    distinct = {(answer.target.order, answer.method): answer for answer in answers}
    return [{"target": answer.target.name, "method": answer.method} for _, answer in sorted(distinct.items())]


def _measured(measured: Measured, results: Results) -> dict[str, Any]:
    knowledge = results.suites.get(measured.suite)
    known = knowledge.model_dump(include={"title", "kind", "remedy"}) if knowledge else {}
    return {
        "suite": measured.suite,
        **known,
        **measured.check.model_dump(include={"test", "outcome", "message", "stand_in"}),
        "cells": list(dict.fromkeys(cell.id for cell in measured.cells)),
        "fails_on": _places(measured.failed),
        "absent_on": _places(measured.absent_on),
        "passed_in": measured.passed_in,
        "agrees": measured.agrees,
        "differs": measured.differs,
        "unknown": measured.unknown,
    }
