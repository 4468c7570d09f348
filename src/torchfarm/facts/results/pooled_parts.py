"""Each part's verdict on a GPU, with what other cells of the same releases showed there.

A cell that ran before a check existed must not vouch for releases that failed the check in another cell.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property

from torchfarm.facts.results.answer import Answer
from torchfarm.facts.results.causes import Cause
from torchfarm.facts.results.knowledge import Part
from torchfarm.facts.results.parts import PartResult, is_about_triton_alone, own_parts
from torchfarm.facts.results.records import CellResult, Check
from torchfarm.facts.results.targets import CPU, METHODS, Target
from torchfarm.facts.results.verdict import USABLE, Verdict, uncovered
from torchfarm.facts.results.version_order import series, version_key
from torchfarm.facts.stack import STACK, TORCH, TRITON, XFORMERS
from torchfarm.support.grouping import grouped

_AnswersByTarget = Mapping[Target, Answer]


@dataclass(frozen=True, eq=False)
class PartialAnswer(Answer):
    """An answer for somebody who uses only some parts. It has torch's verdict, unless another of them fails."""

    whole: Answer = field(kw_only=True)
    parts: tuple[PartResult, ...] = field(kw_only=True)

    @cached_property
    def checks(self) -> list[Check]:
        return self.whole.checks

    @cached_property
    def result(self) -> CellResult | None:
        return self.whole.result

    @cached_property
    def verdict(self) -> Verdict:
        found = {each.verdict for each in self.parts}
        if "broken" in found:
            return "broken"
        if self.parts[0].verdict not in USABLE:
            return "not-installable" if self.is_refused else "not-run"
        return "works-with-anyattn" if "works-with-anyattn" in found else "works"

    @cached_property
    def faults(self) -> list[Check]:
        return [check for each in self.parts for check in each.faults]

    @cached_property
    def causes(self) -> list[Cause]:
        gravest_first = sorted(self.parts, key=lambda each: each.verdict != "broken")
        return list(dict.fromkeys(cause for each in gravest_first if each.faults for cause in each.causes))


class PooledParts:
    """Judges the parts of one system's answers, and only when asked, since advice looks at few of them."""

    def __init__(self, combinations: Iterable[_AnswersByTarget], of_a_project: bool) -> None:
        self._of_a_project = of_a_project
        self._on_gpus = [each for each in combinations if any(answer.on_gpu for answer in each.values())]
        self._own: dict[Answer, dict[Part, PartResult]] = {}
        self._pooled: dict[tuple[Answer, Part], PartResult] = {}
        self._partial: dict[tuple[Answer, tuple[Part, ...]], Answer] = {}

    def result(self, answer: Answer, part: Part) -> PartResult:
        if (answer, part) not in self._pooled:
            self._pooled[answer, part] = self._judged(answer, part)
        return self._pooled[answer, part]

    def answer(self, answer: Answer, others: Collection[Part] = ()) -> Answer:
        """Judges an answer by torch and the parts in `others`. A project's tests have no parts, and stay whole."""
        if self._of_a_project:
            return answer
        names: tuple[Part, ...] = ("torch", *sorted(others))
        if (answer, names) not in self._partial:
            values = {each.name: getattr(answer, each.name) for each in fields(Answer)}
            parts = tuple(self.result(answer, name) for name in names)
            self._partial[answer, names] = PartialAnswer(**values, whole=answer, parts=parts)
        return self._partial[answer, names]

    def failure_of_triton(self, answer: Answer, triton: str) -> PartResult | None:
        """Finds what another release of triton failed at on the answer's GPU, whichever torch is beside it."""
        peers = self._peer_results(answer, "compile", self._by_triton_series.get(series(triton), []))
        return next(filter(None, (_narrowed(seen, _of_triton_alone(seen, triton)) for seen in peers)), None)

    def own_result(self, answer: Answer, part: Part) -> PartResult:
        if answer not in self._own:
            self._own[answer] = own_parts(answer)
        return self._own[answer][part]

    def _judged(self, answer: Answer, part: Part) -> PartResult:
        if self._of_a_project:
            return PartResult(part, answer.verdict if part == "torch" else "not-run", answer)
        own = self.own_result(answer, part)
        if own.verdict == "broken" or part == "xformers" or not answer.target.is_gpu or answer.is_refused:
            return own
        # A torch that was not tried on a GPU stays so. No other cell is needed to keep it from vouching.
        if part == "torch" and not answer.on_gpu:
            return own
        peers = self._peer_results(answer, part, self._alike(answer, part))
        peer_results = sorted(peers, key=lambda each: each.seen_in.recency, reverse=True)
        for seen in peer_results:
            if lent := self._failure_for(answer, seen):
                return lent
        if part == "compile" and own.verdict == "not-run" and self.result(answer, "torch").verdict != "broken":
            return next((seen for seen in peer_results if _settles(seen, answer)), own)
        return own

    def _alike(self, answer: Answer, part: Part) -> list[_AnswersByTarget]:
        """Lists the cells with the answer's torch, or for `compile` with its series of triton."""
        installed = answer.cell.installed
        if part == "torch":
            return self._by_plain_torch.get(installed.get(TORCH, ""), [])
        return self._by_triton_series.get(series(installed[TRITON]), []) if TRITON in installed else []

    def _peer_results(self, answer: Answer, part: Part, alike: list[_AnswersByTarget]) -> Iterator[PartResult]:
        """Yields a part's results on the answer's GPU in the other cells."""
        for answers in alike:
            other = answers.get(answer.target)
            if other and other is not answer and other.on_gpu:
                seen = self.own_result(other, part)
                # What fails without a GPU too may lie with that cell's Python or its other packages.
                if not (seen.faults and CPU in answers and self.own_result(answers[CPU], part).faults):
                    yield seen

    def _failure_for(self, answer: Answer, seen: PartResult) -> PartResult | None:
        """Returns as much of another cell's failure as holds for this answer too."""
        other = seen.seen_in
        is_whole = seen.part != "compile" or _has_the_same(answer, other, TORCH, TRITON)
        found = seen.faults if is_whole else _of_triton_alone(seen, answer.version(TRITON))
        return _narrowed(seen, [check for check in found if not _passed_instead(answer, check, other)])

    @cached_property
    def _by_plain_torch(self) -> dict[str, list[_AnswersByTarget]]:
        """The combinations of torch alone, by its release.

        With more packages, a failure may be the doing of the rest.
        """
        plain = [each for each in self._on_gpus if _is_torch_alone(_sample(each))]
        return grouped(plain, lambda each: _sample(each).version(TORCH))

    @cached_property
    def _by_triton_series(self) -> dict[str, list[_AnswersByTarget]]:
        return grouped(self._on_gpus, lambda each: series(_sample(each).version(TRITON)))


def _of_triton_alone(seen: PartResult, triton: str) -> list[Check]:
    """Keeps the faults that a release of the same series of triton has beside any torch."""
    # A later patch may have mended them. An earlier one has them too, for all that is known.
    if version_key(triton) > version_key(seen.seen_in.version(TRITON)):
        return []
    return [check for check in seen.faults if is_about_triton_alone(check, seen.seen_in.criteria.suites)]


def _narrowed(seen: PartResult, faults: list[Check]) -> PartResult | None:
    """Returns a failure with only these faults, if they still break the part."""
    result = seen.seen_in.result
    is_broken = seen.verdict == "broken" and result is not None and uncovered(faults, result)
    return replace(seen, faults=tuple(faults)) if is_broken else None


def _sample(answers: _AnswersByTarget) -> Answer:
    return next(answer for answer in answers.values() if answer.on_gpu)


def _is_torch_alone(answer: Answer) -> bool:
    cell = answer.cell
    return not cell.force and XFORMERS not in cell.installed and cell.requested.keys() <= {"python", *STACK}


def _has_the_same(one: Answer, other: Answer, *packages: str) -> bool:
    return all(one.version(name) == other.version(name) for name in packages)


def _passed_instead(answer: Answer, failure: Check, failed: Answer) -> bool:
    """Tells whether an answer passed the check that failed elsewhere, by a stronger method or else no earlier."""
    if not any(check.test == failure.test and check.is_good for check in answer.checks_of(failure.suite)):
        return False
    assert answer.method and failed.method
    return (-METHODS.index(answer.method), answer.recency) >= (-METHODS.index(failed.method), failed.recency)


def _settles(seen: PartResult, answer: Answer) -> bool:
    """Tells whether another cell's pass or refusal holds for an answer that has neither."""
    other = seen.seen_in
    if seen.verdict not in ("works", "refused") or not _has_the_same(answer, other, TORCH, TRITON):
        return False
    is_the_gpu_refused = seen.refusal is not None and other.criteria.suites[seen.refusal.suite].device_matters
    return is_the_gpu_refused or series(answer.version("python")) == series(other.version("python"))
