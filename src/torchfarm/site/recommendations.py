"""The planner's answers for the machines that the page offers. The page looks them up, and works none out."""

import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from torchfarm.advice.constraints import PYTHON, RECOMMENDED
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.builds import needed_driver, objection
from torchfarm.advice.planner.command import command_for
from torchfarm.advice.planner.obstacles import obstacle
from torchfarm.advice.planner.planner import Plan, plan
from torchfarm.advice.recommendation import parse_keeps
from torchfarm.advice.render import plan_words
from torchfarm.advice.sources import Sources, contents_for
from torchfarm.facts.libraries.catalog import shipped_catalog
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.verdict import USABLE
from torchfarm.facts.results.version_order import is_release, public, series, version_key
from torchfarm.facts.stack import TORCH, XFORMERS
from torchfarm.facts.systems import MACOS, System
from torchfarm.site.blocks import Blocks
from torchfarm.site.gpu_choices import ANY_GPU, gpu_options
from torchfarm.support.text import printable

WITH_XFORMERS = f"{XFORMERS}>0"
_ANYATTN_IN_A_CHECKOUT = "./packages/anyattn"
_OLDEST_DRIVER = "300"
_MOST_BYTES_IN_THE_PAGE = 30_000

_Keeps = tuple[str, ...]
_Words = dict[str, Any]


class _Answered(NamedTuple):
    plan: Plan | None
    words: _Words


@dataclass
class _Answers:
    """The answers, by the arguments of `recommend` that ask for each. Equal ones are stored once."""

    numbers: dict[str, int] = field(default_factory=dict)
    asked: dict[str, Any] = field(default_factory=dict)

    def number(self, answer: _Words) -> int:
        return self.numbers.setdefault(json.dumps(answer), len(self.numbers))

    def data(self) -> dict[str, Any]:
        return {"answers": list(map(json.loads, self.numbers)), "asked": self.asked}


def sources_of(results: Results, out: Path) -> Sources:
    return Sources(results, contents_for(out), shipped_catalog())


def recommendations_data(sources: Sources, blocks: Blocks) -> dict[str, Any]:
    recommendations = Recommendations(sources)
    return {
        "machines": recommendations.for_machines(),
        "kept": blocks.add_if_larger(recommendations.for_kept_versions(), _MOST_BYTES_IN_THE_PAGE),
        "withXformers": WITH_XFORMERS if recommendations.has_xformers else None,
    }


@dataclass(frozen=True)
class Recommendations:
    sources: Sources

    @cached_property
    def has_xformers(self) -> bool:
        return any(XFORMERS in each.cell.installed for each in self.sources.index.all_entries)

    def for_machines(self) -> dict[str, Any]:
        """Answers for each system and GPU: for any driver, and then for each driver from which on an answer holds."""
        table = _Answers()
        for system in self._systems:
            for gpu, option in self._gpus(system).items():
                machine = with_options(Machine(), option, system.name, None)
                for keeps in [(), (WITH_XFORMERS,)] if self.has_xformers else [()]:
                    found, answer = self._answer(machine, keeps)
                    steps = [
                        [driver, table.number(each)] for driver, each in self._by_driver(machine, keeps, found, answer)
                    ]
                    table.asked[_key(system, gpu, keeps)] = [table.number(answer), steps]
        return table.data()

    def for_kept_versions(self) -> dict[str, Any]:
        """Answers for each kept torch and Python that were seen to work, where no GPU and no driver is named."""
        table = _Answers()
        for system in self._systems:
            machine = with_options(Machine(), None, system.name, None)
            answered: dict[_Keeps, _Answered] = {}
            for keeps, looser in self._kept_versions.items():
                # The best of a wider choice is the best of any narrower one that holds it.
                wider = (answered[each] for each in looser)
                holding = (
                    each for each in wider if each.plan and all(keep.holds_in(each.plan) for keep in parse_keeps(keeps))
                )
                answered[keeps] = next(holding, None) or self._answer(machine, keeps)
                table.asked[_key(system, ANY_GPU, keeps)] = [table.number(answered[keeps].words), []]
        return table.data()

    def _by_driver(
        self, machine: Machine, keeps: _Keeps, found: Plan | None, answer: _Words
    ) -> list[tuple[str, _Words]]:
        """Lists the answers by driver, newest first. An answer holds for as long as its build runs with the driver."""
        steps: list[tuple[str, _Words]] = []
        for driver in self._drivers(machine) if found else []:
            # The last digit makes it older than any later step of the same branch.
            with_driver = with_options(machine, None, None, driver if "." in driver else f"{driver}.0")
            if found and (found.build is None or objection(found.build, with_driver)):
                found, answer = self._answer(with_driver, keeps)
            if steps and steps[-1][1] == answer:
                steps.pop()
            steps.append((driver, answer))
        return steps

    @cached_property
    def _systems(self) -> list[System]:
        return [self.sources.index.system, *self.sources.index.systems]

    def _gpus(self, system: System) -> dict[str, str | None]:
        return {ANY_GPU: None} if system == MACOS else gpu_options(self.sources.index)

    def _drivers(self, machine: Machine) -> list[str]:
        """Lists the drivers at which the builds that can run change, newest first."""
        if not machine.capability or not machine.system:
            return []
        builds = [
            build
            for releases in self.sources.by_torch_series(machine.system).values()
            for torch in filter(None, releases)
            for build in self.sources.contents.builds(torch, machine.system.name)
        ]
        needed = {needed_driver(build, machine) for build in builds if build.serves(machine.capability)}
        return sorted({_OLDEST_DRIVER, *filter(None, needed)}, key=version_key, reverse=True) if needed else []

    @cached_property
    def _kept_versions(self) -> dict[_Keeps, list[_Keeps]]:
        """Each set of pins to answer for, with the looser sets, which come before it."""
        kept: dict[_Keeps, list[_Keeps]] = {}
        for answer in self.sources.index.all_standing():
            torch = public(answer.version(TORCH))
            if answer.verdict in USABLE and is_release(torch):
                python = f"{PYTHON}=={series(answer.version(PYTHON))}"
                in_series, release = f"{TORCH}=={series(torch)}", f"{TORCH}=={torch}"
                kept |= {(python,): [], (in_series,): [], (release,): [(in_series,)]}
                kept |= {(python, in_series): [(in_series,)], (python, release): [(release,), (python, in_series)]}
        return kept

    def _answer(self, machine: Machine, keeps: _Keeps) -> _Answered:
        constraints = RECOMMENDED
        for keep in parse_keeps(keeps):
            constraints &= keep.constraints
        if found := plan(machine, constraints, self.sources):
            return _Answered(found, _in_words(found))
        return _Answered(None, {"obstacle": obstacle(machine, constraints, self.sources)})


def _key(system: System, gpu: str, keeps: _Keeps) -> str:
    return " ".join([system.name, gpu, *keeps])


def _in_words(found: Plan) -> _Words:
    evidence = found.stack.evidence
    assert evidence is not None
    shown = evidence.answers.get(found.machine.target or evidence.ran.target, evidence.ran)
    if evidence.on_their_system and (evidence.on_their_system.is_exact or not shown.on_gpu):
        shown = evidence.on_their_system.answer
    return {
        "headline": printable(plan_words.headline(found)),
        "command": printable(command_for(found, anyattn_folder=_ANYATTN_IN_A_CHECKOUT).text),
        "notes": list(map(printable, plan_words.notes(found))),
        "result": printable(plan_words.result(found)),
        "cell": printable(shown.address),
        "usesAnyattn": found.anyattn is not None,
    }
