"""What a report is about. That of a project leaves out whatever had no part in its run."""

from dataclasses import dataclass

from torchfarm.facts.results.index import Index
from torchfarm.facts.results.verdict import LABELS, Verdict


@dataclass(frozen=True)
class Topics:
    has_anyattn: bool = True
    has_gpus: bool = True

    @property
    def verdicts(self) -> list[Verdict]:
        verdicts = list(LABELS)
        if not self.has_anyattn:
            verdicts.remove("works-with-anyattn")
        return verdicts


def topics_of(index: Index) -> Topics:
    if not index.project:
        return Topics()
    has_anyattn = False
    has_gpus = bool(index.gpus)
    for answer in index.entries:
        for check in answer.checks:
            has_anyattn |= check.role == "fix"
            has_gpus |= check.outcome == "needs-gpu" or bool(check.stand_in)
    return Topics(has_anyattn, has_gpus)
