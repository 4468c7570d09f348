"""The index, as the page's script reads it. What results share (texts, checks, set-ups) is stored once and numbered.

The table needs only a small part. The rest, the details, is a block that a large report loads for any other view.
"""

import json
from collections.abc import Hashable
from typing import Any

from torchfarm.facts.contents.lookup import Contents
from torchfarm.facts.dockerfile import standalone_dockerfile
from torchfarm.facts.gpus.architectures import ARCHITECTURES, architecture_name
from torchfarm.facts.gpus.cards import CARDS
from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.index import NOT_TRIED, Combination, Index
from torchfarm.facts.results.own_tests import error_of, is_project_test, name_of
from torchfarm.facts.results.records import Check, Key, ResolvedCell, Transition, apart_from_time
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.tested_install import GETTING_ANYATTN, against_metadata, install_command
from torchfarm.facts.results.verdict import LABELS, SYMBOLS
from torchfarm.facts.results.version_order import version_key
from torchfarm.facts.shell_words import command_line
from torchfarm.facts.stack import RELEASED_WITH_TORCH, TORCH
from torchfarm.facts.systems import LINUX, SYSTEMS, System
from torchfarm.site.axes import Axes
from torchfarm.site.best import newest_usable
from torchfarm.site.blocks import Blocks, contents_data
from torchfarm.site.captions import ARM_CAVEAT, CPU_CAVEAT, WINE_CAVEAT, simulation_caveat
from torchfarm.site.gpu_choices import ANY_GPU, makers_data
from torchfarm.site.other_systems import SYSTEM_LABELS, SYSTEM_MARKS, SYSTEMS_CAVEAT, in_brief
from torchfarm.site.overview import OverviewLine, overview
from torchfarm.site.parts import as_asked, marked_parts, parts_data, with_every_part
from torchfarm.site.search_rules import knowledge_data, search_rules
from torchfarm.site.untested import NOT_REPRODUCED, ONLY_REPORTED
from torchfarm.support.errors import BadInput
from torchfarm.support.text import printable

_MOST_NEWEST = 3
_MOST_DETAIL_BYTES_IN_THE_PAGE = 500_000


class _Numbering(dict[Hashable, int]):
    """A mapping in which looking up a new value gives it the next number."""

    def __missing__(self, value: Hashable) -> int:
        self[value] = len(self)
        return self[value]


def page_data(
    index: Index,
    history: list[Transition],
    axes: Axes,
    contents: Contents,
    recommendations: dict[str, Any] | None,
    blocks: Blocks,
) -> dict[str, Any]:
    """Returns the data of the page's script. `contents` are those that were recorded with these results."""
    companions = _companions(index)
    packages = ["python", *axes.packages, *companions]
    for knowledge in index.suites.values():
        packages += knowledge.packages

    # These fill the packer's tables of set-ups and texts.
    packer = _Packer(index, axes, list(dict.fromkeys(packages)))
    cells = [packer.cell(answer) for answer in index.all_entries]
    combinations = [
        packer.combination(each, there) for there in index.each_system for each in there.combinations.values()
    ]
    texts = packer.printable_texts()
    details = _details(index, history, packer) | {"texts": packer.printable_texts(start=len(texts))}

    return {
        "project": index.project and printable(index.project),
        "hasGpus": index.has_gpus,
        "verdicts": [_legend_entry(name, LABELS[name], SYMBOLS[name]) for name in index.verdicts],
        "words": _words(index),
        "axes": axes.packages,
        "companions": companions,
        "systems": _systems(index),
        "installability": [_legend_entry(name, label, SYSTEM_MARKS[name]) for name, label in SYSTEM_LABELS.items()],
        "builds": _builds(index, contents),
        "contents": contents_data(contents, blocks),
        "headings": packer.headings(),
        "versions": [[name, packer.versions_of(name)] for name in packer.packages],
        "targets": _targets(index),
        "cards": {card: architecture_name(capability) for card, capability in CARDS.items()},
        "makers": makers_data(),
        "parts": packer.parts,
        "cells": cells,
        "outcomes": [json.loads(outcome) for outcome in map(str, packer.outcomes)],
        "setups": packer.setups,
        "combinations": combinations,
        "overview": [_line(line) for line in overview(index, axes)],
        "recommendations": recommendations,
        "newest": {} if recommendations else {each.system.name: packer.newest(each) for each in index.each_system},
        "texts": texts,
        "gates": [name for name, knowledge in index.suites.items() if knowledge.gate],
        "hasFlaky": packer.has_flaky,
        "details": blocks.add_if_larger(details, _MOST_DETAIL_BYTES_IN_THE_PAGE),
    }


def _details(index: Index, history: list[Transition], packer: "_Packer") -> dict[str, Any]:
    """Returns the data that the table does not need. Its first three lists add fields to the page's of those names."""
    return {
        "cells": [packer.cell_details(answer) for answer in index.all_entries],
        "setups": [packer.setup_details(cell) for cell in packer.cell_of_each_setup],
        "combinations": [
            packer.packages_elsewhere(each, there)
            for there in index.each_system
            for each in there.combinations.values()
        ],
        "checks": packer.checks,
        "lists": list(packer.lists),
        "suites": [knowledge_data(name, knowledge) for name, knowledge in index.suites.items()],
        "search": search_rules(with_general_ones=not index.project),
        "history": [_change(change) for change in history],
    }


def _line(line: OverviewLine) -> dict[str, Any]:
    return {
        "id": line.combination.id,
        "leads": line.leads,
        "withXformers": line.with_xformers and line.with_xformers.id,
    }


def _builds(index: Index, contents: Contents) -> dict[str, Any]:
    torches = {answer.cell.installed[TORCH] for answer in index.all_entries if TORCH in answer.cell.installed}
    if not torches or not index.has_gpus:
        return {"gpus": [], "kinds": [], "releases": [], "instead": {}}
    from torchfarm.site.builds_payload import builds_data  # most projects' reports need none of the planner

    return builds_data(index, torches, contents)


def _companions(index: Index) -> list[str]:
    return [name for name in RELEASED_WITH_TORCH if any(name in answer.cell.installed for answer in index.all_entries)]


def _legend_entry(name: str, label: str, symbol: str) -> dict[str, str]:
    return {"name": name, "label": label, "symbol": symbol}


def _words(index: Index) -> dict[str, str]:
    words = {
        "notTried": NOT_TRIED,
        "notReproduced": NOT_REPRODUCED,
        "onlyReported": ONLY_REPORTED,
        "resolved": SYSTEMS_CAVEAT,
        "wine": WINE_CAVEAT,
    }
    if index.has_anyattn:
        words["anyattn"] = GETTING_ANYATTN
    if index.has_gpus:
        words["arm"] = ARM_CAVEAT
        words["cpu"] = CPU_CAVEAT
        words["simulated"] = simulation_caveat(index)
    return words


def _systems(index: Index) -> list[dict[str, Any]]:
    """Describes each system. `tried` names the targets on which something was tried or planned there."""
    tried = {each.system: [target.name for target in each.targets] for each in index.each_system}
    return [
        {"name": name, "title": system.title, "isOther": system in index.systems, "tried": tried.get(system, [])}
        for name, system in SYSTEMS.items()
    ]


def _change(change: Transition) -> dict[str, Any]:
    return change.model_dump(mode="json") | {"address": change.key.address}


def _targets(index: Index) -> list[dict[str, Any]]:
    """Describes the targets that the page offers, which include GPUs on which nothing ran."""
    tried = [target for each in index.each_system for target in each.targets]
    offered = sorted({CPU, *map(Target, ARCHITECTURES), *tried}, key=lambda target: target.order)
    return [
        {"name": target.name, "title": target.title, "cards": target.cards, "needsArm": target.needs_arm}
        for target in offered
    ]


class _Packer:
    """Writes answers as JSON, and keeps the tables that their numbers refer to."""

    def __init__(self, index: Index, axes: Axes, packages: list[str]) -> None:
        self.index = index
        self.axes = axes
        self.packages = packages
        self.systems = index.systems
        self.answer_numbers = {answer: number for number, answer in enumerate(index.all_entries)}
        self.parts = marked_parts(index)
        self.outcomes = _Numbering()
        """What many answers have in common, as JSON."""
        self.texts = _Numbering({None: 0})
        self.checks: list[tuple[object, ...]] = []
        self.check_numbers: dict[Hashable, int] = {}
        self.has_flaky = False
        self.lists = _Numbering({(): 0})
        """The distinct lists of the numbers of checks or of texts."""
        self.setups: list[dict[str, Any]] = []
        self.cell_of_each_setup: list[ResolvedCell] = []
        self.setup_numbers = _Numbering()

    def printable_texts(self, start: int = 0) -> list[str | None]:
        return [printable(text) if isinstance(text, str) else None for text in list(self.texts)[start:]]

    def headings(self) -> list[str]:
        return sorted({setup["heading"] for setup in self.setups}, key=version_key)

    def versions_of(self, package: str) -> list[str]:
        place = self.packages.index(package)
        return sorted({setup["versions"][place] for setup in self.setups}, key=version_key)

    def cell(self, answer: Answer) -> tuple[int, str, int]:
        """Returns an answer's set-up, address and outcome. The outcome's empty fields are left out."""
        result, shown = answer.stored, as_asked(answer, self.index)
        causes = with_every_part(answer, self.index).causes
        fields = {
            "target": answer.target.name,
            "method": answer.method,
            "verdict": shown.verdict,
            "parts": parts_data(answer, self.index, self.parts),
            "status": answer.status,
            "evidence": answer.evidence,
            "device": answer.on_gpu and answer.device_name,
            "onGpu": answer.on_gpu,
            "driver": result and result.gpu and result.gpu.driver,
            "memoryUse": answer.memory_use,
            "surprise": shown.surprise,
            "reason": printable(answer.reason),
            "why": answer.why and answer.why.model_dump(mode="json", exclude_none=True),
            "brief": printable(shown.brief),
            "counts": answer.counts,
            "isSelection": answer.is_selection,
            "later": answer.later and answer.later.address,
            "causes": [[cause.suite, cause.is_known, self.texts[cause.brief]] for cause in causes],
            "rerunError": answer.rerun_error,
            "date": answer.date and f"{answer.date:%Y-%m-%d}",
        }
        return self._setup_number(answer), answer.address, self.outcomes[json.dumps(_filled(fields))]

    def cell_details(self, answer: Answer) -> dict[str, Any]:
        result = answer.result
        fault_ids = set(map(id, answer.faults))
        checks = [self._check_number(check, id(check) in fault_ids) for check in answer.checks]
        fields = {
            "stages": result and {stage: f"{seconds:.1f} s" for stage, seconds in result.stages.items()},
            "checks": self.lists[tuple(checks)],
            "rerun": self.texts[_rerun_command(answer)],
            "log": self.texts[result.log if result else None],
        }
        return _filled(fields)

    def combination(self, combination: Combination, there: Index) -> dict[str, Any]:
        """Describes a combination by its answers' numbers. `there` is the index that holds it."""
        systems = self.systems if there is self.index else []
        return {
            "sample": self.answer_numbers[combination.sample],
            "refused": bool(combination.refusal),
            "answers": [self.answer_numbers[answer] for answer in combination.answers.values()],
            "systems": [self._on_system(combination, system) for system in systems],
        }

    def _on_system(self, combination: Combination, system: System) -> list[object]:
        """Describes a combination on another system, in the order that systems.js unpacks."""
        answer = combination.on_system(system)
        lacking = [name for name in self.axes.packages if name not in answer.packages] if answer.packages else None
        run = self.index.counterpart(combination, system)
        return [
            answer.state,
            self.texts[answer.label],
            self.texts[answer.reason],
            self.texts[in_brief(answer)],
            lacking,
            *([self.answer_numbers[run.summary]] if run else []),
        ]

    def packages_elsewhere(self, combination: Combination, there: Index) -> list[int]:
        """Returns the number of the list of packages that the combination gets on each other system."""
        answers = map(combination.on_system, self.systems if there is self.index else [])
        return [
            self.lists[tuple(self.texts[f"{name} {version}"] for name, version in sorted(answer.packages.items()))]
            for answer in answers
        ]

    def newest(self, index: Index) -> dict[str, list[int]]:
        targets = {ANY_GPU: None} | {target.name: target for target in index.targets}
        return {
            name: [self.answer_numbers[answer] for answer in newest_usable(index, self.axes, target)[:_MOST_NEWEST]]
            for name, target in targets.items()
        }

    def _setup_number(self, answer: Answer) -> int:
        """Returns the number of an answer's set-up, which a cell's answers on all its GPUs share."""
        cell = answer.cell
        setup = {
            "id": cell.id,
            "forced": against_metadata(cell),
            "special": self.axes.is_special(answer),
            "asOf": cell.as_of and cell.as_of.isoformat(),
            "backend": cell.backend,
            "heading": self.axes.heading(answer),
            "requested": cell.requested,
            "versions": [answer.version(name) for name in self.packages],
            "installed": self._pairs({name: cell.installed[name] for name in self.packages if name in cell.installed}),
        }
        if cell.host.under:
            setup |= {
                "system": cell.system,
                "wine": cell.wine,
                "under": cell.host.under,
                "stem": Key(cell.id, host=cell.host).address,
            }
        number = self.setup_numbers[json.dumps(setup), tuple(cell.installed.items()), cell.lock]
        if number == len(self.setups):
            self.setups.append(setup)
            self.cell_of_each_setup.append(cell)
        return number

    def setup_details(self, cell: ResolvedCell) -> dict[str, Any]:
        lock = cell.lock
        return {
            "installed": self._pairs(cell.installed),
            "install": self.texts[install_command(cell, self.index.project, self.index.project_source)],
            "lock": [self.texts[line] for line in lock.as_requirements().splitlines()] if lock else [],
            "dockerfile": self.texts[standalone_dockerfile(lock) if lock and cell.host.system == LINUX else None],
        }

    def _pairs(self, versions: dict[str, str]) -> list[list[int]]:
        return [[self.texts[name], self.texts[version]] for name, version in versions.items()]

    def _check_number(self, check: Check, is_fault: bool) -> int:
        key = apart_from_time(check), is_fault
        number = self.check_numbers.setdefault(key, len(self.checks))
        if number == len(self.checks):
            self.checks.append(self._check(check, is_fault))
            self.has_flaky |= check.flaky
        return number

    def _check(self, check: Check, is_fault: bool) -> tuple[object, ...]:
        own_name = None
        error = None
        if self.index.project:
            if is_project_test(check, self.index.suites):
                own_name = name_of(check)
            if is_fault or check.flaky:
                error = error_of(check)
        # In the order that data.js unpacks.
        return (
            check.suite,
            check.test,
            check.role,
            check.outcome,
            is_fault,
            check.shapes_only,
            bool(check.ran_on),
            check.flaky,
            self.texts[own_name],
            self.texts[error],
            self.texts[check.stand_in],
            self.texts[check.kernel],
            self.texts[check.simulator_gap],
            self.texts[check.message],
            self.texts[check.traceback],
            self.texts[check.output],
            self.texts[check.rerun],
        )


def _filled(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _rerun_command(answer: Answer) -> str | None:
    cell = answer.cell
    if cell.backend == "existing":
        command = ["torchfarm", "check"]
    else:
        command = ["torchfarm", "run"]
        if cell.profile:
            command += ["--profile", cell.profile]
        command += ["--cell", cell.id]
    if answer.method == "simulated":
        command += ["--simulate-gpu", answer.target.name]
    try:
        return command_line(command, cell.system)
    except BadInput:
        return None
