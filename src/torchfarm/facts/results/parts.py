"""The parts of a stack, which work or fail apart: torch itself, torch.compile with triton, and xformers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.causes import Cause, causes
from torchfarm.facts.results.knowledge import Knowledge, Part
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import IMPORT_PROBES, Check, PlannedCell, function_of
from torchfarm.facts.results.verdict import Verdict, faults, uncovered
from torchfarm.facts.results.version_order import ABSENT
from torchfarm.facts.stack import TRITON, XFORMERS, is_triton
from torchfarm.support.grouping import grouped
from torchfarm.support.text import one_line

PartVerdict = Literal[Verdict, "refused"]
"""A part is `refused` where it turns the GPU or the Python down by design."""

PACKAGE_OF: dict[Part, str] = {"xformers": XFORMERS, "compile": TRITON}
"""What each part needs beside torch. A check that is about both packages is xformers', which uses triton."""

_TRITON_PROBES = ("test_probe_triton_", f"import {TRITON}")
_PROBES: dict[Part, tuple[str, ...]] = {
    "xformers": ("test_probe_xformers_", f"import {XFORMERS}"),
    "compile": ("test_probe_torch_compile_", *_TRITON_PROBES),
}
# The other probes of a part also pass where it does no work on a GPU, as its import does.
_PROOFS: dict[Part, str] = {"xformers": "test_probe_xformers_computes", "compile": "test_probe_torch_compile_"}
_REASON_LIMIT = 80


@dataclass(frozen=True, eq=False)
class PartResult:
    part: Part
    verdict: PartVerdict
    seen_in: Answer
    """The run that showed it, which may be of another cell."""
    faults: tuple[Check, ...] = ()
    refusal: Check | None = None
    reason: str = ""
    """Why it was refused or not run."""

    @cached_property
    def causes(self) -> list[Cause]:
        result, criteria = self.seen_in.result, self.seen_in.criteria
        return causes(list(self.faults), result, criteria.suites, False, criteria.match_cache) if result else []

    @property
    def brief(self) -> str:
        """Why the part does not simply work, in a few words."""
        return "; ".join(filter(None, [self.causes[0].brief if self.faults else "", self.reason]))


def part_of(check: Check, suites: Mapping[str, Knowledge]) -> Part:
    """Returns the part that a check is about: by a probe's name, or else by its suite's packages."""
    if check.role == "probe":
        for part, starts in _PROBES.items():
            if _function_of(check).startswith(starts):
                return part
    if not (knowledge := suites.get(check.suite)):
        return "torch"
    # A suite of probes lists the packages of all of them.
    packages = [*knowledge.requires, *(knowledge.packages if check.role in ("repro", "fix") else ())]
    return knowledge.refuses or next((part for part, name in PACKAGE_OF.items() if name in packages), "torch")


def is_about_triton_alone(check: Check, suites: Mapping[str, Knowledge]) -> bool:
    """Tells whether a check's outcome is the same beside any torch."""
    if check.role == "probe":
        return _function_of(check).startswith(_TRITON_PROBES)
    return check.suite in suites and suites[check.suite].packages == [TRITON]


def pins_triton(cell: PlannedCell) -> bool:
    """Tells whether the cell asked for a triton of its own choice, or for a port of it."""
    return any(is_triton(name) and value not in ("auto", ABSENT) for name, value in cell.requested.items())


def own_parts(answer: Answer) -> dict[Part, PartResult]:
    """Judges each part by this answer's checks alone."""
    if answer.status != "ran":
        return {part: PartResult(part, answer.verdict, answer) for part in ("torch", *PACKAGE_OF)}
    failed = _failed_parts(answer)
    if answer.later and answer.later.cell.installed == answer.cell.installed:
        failed |= {part: each for part, each in _failed_parts(answer.later).items() if each.verdict == "broken"}
    if not (torch := failed.get("torch")):
        has_passes = any(check.outcome in PASSES for check in answer.own_checks)
        torch = PartResult("torch", "works" if has_passes else "not-run", answer)
    judge = _beside_a_broken_torch if torch.verdict == "broken" else _beside_torch
    return {"torch": torch, **{part: judge(part, failed.get(part), answer) for part in PACKAGE_OF}}


def _failed_parts(answer: Answer) -> dict[Part, PartResult]:
    if answer.result is None:
        return {}
    suites = answer.criteria.suites
    by_part = grouped(faults(answer.result, suites), lambda check: part_of(check, suites))
    return {
        part: PartResult(part, "broken" if uncovered(found, answer.result) else "works-with-anyattn", answer, (*found,))
        for part, found in by_part.items()
    }


def _beside_a_broken_torch(part: Part, failed: PartResult | None, answer: Answer) -> PartResult:
    """Judges a part where torch fails. Only a recognised failure counts, since any other may follow from torch's."""
    if failed and any(check.outcome == "reproduced" for check in failed.faults):
        return failed
    return PartResult(part, "not-run", answer, reason="torch fails there")


def _beside_torch(part: Part, failed: PartResult | None, answer: Answer) -> PartResult:
    suites = answer.criteria.suites
    reproduced = (check for check in answer.checks if check.outcome == "reproduced" and check.suite in suites)
    if refusal := next((check for check in reproduced if suites[check.suite].refuses == part), None):
        reason = suites[refusal.suite].brief or suites[refusal.suite].title
        if failed and failed.verdict == "broken":
            return PartResult(part, "broken", failed.seen_in, failed.faults, refusal, reason)
        return PartResult(part, "refused", answer, refusal=refusal, reason=reason)
    if failed:
        return failed
    if did_work(part, answer):
        return PartResult(part, "works", answer)
    return PartResult(part, "not-run", answer, reason=_why_not_run(part, answer))


def did_work(part: Part, answer: Answer) -> bool:
    """Tells whether the part did some work on this GPU, whatever else of it failed."""
    return answer.on_gpu and any(check.outcome == "passed" for check in _proofs(part, answer))


def _proofs(part: Part, answer: Answer) -> list[Check]:
    name, checks = _PROOFS[part], answer.stored.checks if answer.stored else []
    return [each for each in checks if name in each.test and each.role == "probe" and not each.ran_on]


def _why_not_run(part: Part, answer: Answer) -> str:
    if not any(name.startswith(PACKAGE_OF[part]) for name in answer.cell.installed):  # a port's name starts so too
        return f"{PACKAGE_OF[part]} is not installed"
    if not answer.on_gpu:
        return "only a GPU can show it"
    message = next((check.message for check in _proofs(part, answer) if check.message), None)
    return one_line(message, _REASON_LIMIT) if message else "no check of this run tried it"


def _function_of(check: Check) -> str:
    return check.test if check.suite == IMPORT_PROBES else function_of(check.test)
