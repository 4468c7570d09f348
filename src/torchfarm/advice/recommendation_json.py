"""The --json output of `recommend`."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from torchfarm.advice import offers_in_words
from torchfarm.advice.evidence import evidence
from torchfarm.advice.install_command import Command
from torchfarm.advice.machine import Machine
from torchfarm.advice.pins import broken_pins
from torchfarm.advice.recommendation import Recommendation
from torchfarm.facts.contents.builds import Build
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.nearest import Offer
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.tested_install import GETTING_ANYATTN


def recommendation_json(answer: Recommendation, results: Results) -> str:
    def fields(offer: Offer) -> dict[str, Any]:
        return offer_json(offer, answer.start, answer.machine, answer.commands[offer.cell.id])

    nearest = []
    for offer in answer.nearest:
        given_up = [str(keep) for keep in broken_pins(offer.cell, answer.keeps)]
        nearest.append(fields(offer) | {"gives_up": given_up})
    cells = [fields(offer) for offer in answer.offers]
    document = {
        "cells": cells,
        "command": cells[0]["command"] if cells else None,
        "machine": machine_json(answer.machine),
        "problem": answer.problem,
        "start": answer.start,
        "seen_at_start": answer.seen_at_start,
        "at_start": [answer_json(measured) for measured in answer.at_start],
        "target": answer.target.name if answer.target else None,
        "reason": answer.reason,
        "nearest": nearest,
    }
    return dumped(document)


def dumped(document: dict[str, Any]) -> str:
    """A document that speaks of anyattn also says how to get it."""
    if "anyattn" in json.dumps(document):
        document = document | {"anyattn": GETTING_ANYATTN}
    return json.dumps(document, indent=2)


def machine_json(machine: Machine) -> dict[str, Any]:
    return {
        "gpu": asdict(machine.gpu) if machine.gpu else None,
        "other_gpus": [asdict(card) for card in machine.other_gpus],
        "os": machine.os,
        "glibc": machine.glibc,
        "processor": machine.processor,
        "driver": machine.driver,
        "driver_cuda": machine.driver_cuda,
        "build": machine.build,
        "extensions": machine.extensions,
    }


def answer_json(answer: Answer) -> dict[str, Any]:
    return {
        "id": answer.cell.id,
        "target": answer.target.name,
        "method": answer.method,
        "verdict": answer.verdict,
        "causes": [{"suite": cause.suite, "brief": cause.brief} for cause in answer.causes],
    }


def offer_json(offer: Offer, start: Mapping[str, str], machine: Machine, command: Command) -> dict[str, Any]:
    ran = offers_in_words.ran(offer)
    by_target = dict(offer.candidate.combination.answers)
    for answer in offers_in_words.answers(offer, machine):
        by_target[answer.target] = answer
    return {
        **ran.cell.model_dump(mode="json", include={"id", "installed", "device", "date"}),
        "verdict": offers_in_words.verdict(offer),
        "system": machine.system.name if machine.system else None,
        "target": (machine.target or ran.target).name,
        "method": offers_in_words.method(offer),
        "result": "; ".join(offers_in_words.results(offer, machine, command)),
        "targets": [answer_json(answer) for answer in by_target.values()],
        "changes": {name: {"from": now, "to": then} for name, (now, then) in offer.changes.items()},
        "command": command.text,
        "packages": command.packages,
        "build": _build_json(command.build) if command.build else None,
        "evidence": evidence(ran),
        "caveats": [*offers_in_words.limits(offer, machine, start), *command.notes],
    }


def _build_json(build: Build) -> dict[str, Any]:
    return {
        "index": build.index,
        "index_url": build.index_url,
        "cuda": build.cuda,
        "architectures": build.architectures,
        "oldest_driver": build.oldest_driver,
        "method": build.method,
        "sources": build.sources,
    }
