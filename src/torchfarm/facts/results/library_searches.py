"""The records of a search for the newest release of a library that works with a torch."""

from collections.abc import Iterable, Sequence
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from torchfarm.facts.results.version_order import series, version_key

JobOutcome = Literal["works", "launches", "imports", "fails", "no-kernels", "no-answer"]
"""
- `launches`: its own kernels started on a simulated GPU, which has no values for them.
- `imports`: the job got as far as needing a GPU, on a CPU.
- `no-kernels`: torch itself has no code for the GPU.
- `no-answer`: the job was skipped, or went beyond the simulator.
"""
SOUND: tuple[JobOutcome, ...] = ("works", "launches", "imports")
IN_WORDS: dict[JobOutcome, str] = {
    "works": "works",
    "launches": "launches its kernels",
    "imports": "imports",
    "fails": "fails",
    "no-kernels": "torch has no kernels",
    "no-answer": "could not be tested",
}


class Finding(BaseModel, extra="allow"):
    """What a release's job gave on the targets where it ended alike."""

    targets: list[str]
    outcome: JobOutcome
    message: str = ""
    traceback: str = ""


class Trial(BaseModel, extra="allow"):
    """A run of the library's job with one release."""

    version: str
    findings: list[Finding]
    asks_for: str = ""
    """The other torch that the release is known to be meant for."""
    limits: list[str] = []
    """The ranges that other packages had to be held to, where an installer would have taken a newer release."""
    beside: dict[str, str] = {}
    """The versions of the well-known packages that were installed with it."""

    def on(self, target: str) -> Finding | None:
        return next((finding for finding in self.findings if target in finding.targets), None)


class PassedOver(BaseModel, extra="allow"):
    """Neighbouring releases that were not run, for one reason."""

    oldest: str
    newest: str
    reason: str


class LibrarySearch(BaseModel, extra="allow"):
    library: str
    job: str
    """What a release had to do."""
    latest: str
    """The library's newest release on the day."""
    torch: str
    python: str
    targets: list[str]
    """`cpu`, and the architectures of the simulated GPUs."""
    backend: str
    date: AwareDatetime
    trials: list[Trial] = []
    """Newest release first."""
    passed_over: list[PassedOver] = []

    def trial(self, version: str) -> Trial | None:
        return next((trial for trial in self.trials if trial.version == version), None)

    def answer_on(self, target: str) -> tuple[Trial, Finding] | None:
        """Gives the newest trial that did not fail on the target, with what it found there."""
        found = ((trial, trial.on(target)) for trial in self.trials)
        return next(((trial, finding) for trial, finding in found if finding and finding.outcome != "fails"), None)

    def newest_sound(self, target: str) -> Trial | None:
        answer = self.answer_on(target)
        return answer[0] if answer and answer[1].outcome in SOUND else None


def places_in_words(targets: Sequence[str]) -> str:
    """Names a search's targets, as in "a CPU and simulated sm_75, sm_86"."""
    gpus = [target for target in targets if target != "cpu"]
    places = ["a CPU"] if "cpu" in targets else []
    return " and ".join([*places, f"simulated {', '.join(gpus)}"] if gpus else places)


def newest_searches(searches: Iterable[LibrarySearch]) -> list[LibrarySearch]:
    """Keeps the last search for each library and series of torch, in the order of the series."""
    standing = {(each.library, series(each.torch)): each for each in sorted(searches, key=lambda each: each.date)}
    return sorted(standing.values(), key=lambda each: (version_key(series(each.torch)), each.library))
