"""What the searches for libraries' releases say to one machine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from torchfarm.advice.machine.record import Machine
from torchfarm.facts.results.library_searches import SOUND, Finding, LibrarySearch, Trial, places_in_words
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.version_order import series, version_key
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class FailedJob:
    torch: str
    targets: tuple[str, ...]
    message: str


@dataclass(frozen=True)
class LibraryEvidence:
    searches: Sequence[LibrarySearch]
    targets: tuple[str, ...]
    """The machine's own targets, as far as a search ran on them."""
    is_linux: bool

    def search(self, library: str, torch: str) -> LibrarySearch | None:
        return next((each for each in self._of(library) if series(each.torch) == series(torch)), None)

    def failures(self, library: str, version: str, is_compiled: bool) -> Iterator[FailedJob]:
        """Yields what happened with each series of torch that rules the release out.

        Where no release does the job, a failure says nothing against this one.
        """
        if is_compiled and not self.is_linux:  # another system has another build
            return
        for search in self._of(library):
            trial = search.trial(version)
            if trial and (failure := self._failure(search, trial)):
                yield FailedJob(search.torch, tuple(failure.targets), failure.message)

    def passed(self, library: str, version: str, torch: str) -> bool:
        """Tells whether a release did its job with that series of torch, and failed nowhere."""
        search = self.search(library, torch)
        trial = search.trial(version) if search else None
        outcomes = {finding.outcome for finding in trial.findings} if trial else set()
        return "fails" not in outcomes and not outcomes.isdisjoint(SOUND)

    def has_none_for(self, library: str, torch: str) -> bool:
        """Tells whether every release failed with that torch. One that is older than all searches fares no better."""
        searches = sorted(self._of(library), key=lambda each: version_key(each.torch))
        is_older = searches and version_key(torch) < version_key(searches[0].torch)
        search = searches[0] if is_older else self.search(library, torch)
        return bool(search and search.trials and self.without_a_release(search))

    def without_a_release(self, search: LibrarySearch) -> str | None:
        """Says so if no release did the job on the machine's targets, or on any like them."""
        if not self.is_linux:
            return None
        library, torch = search.library, series(search.torch)
        if not search.trials:
            return f"No release of {library} installs beside torch {torch} on Python {search.python}, so none was run."
        ours = [target for target in self.targets if target in search.targets]
        failing = [target for target in ours or self._alike(search.targets) if not search.answer_on(target)]
        if not failing or (not ours and any(map(search.newest_sound, self._alike(search.targets)))):
            return None
        return f"No release of {library} that was tried does its job with torch {torch} on {places_in_words(failing)}."

    def _of(self, library: str) -> Iterator[LibrarySearch]:
        return (each for each in self.searches if each.library == library)

    def _failure(self, search: LibrarySearch, trial: Trial) -> Finding | None:
        """Finds a failure on a target of the machine, or else on all like them that have a sound release."""
        failures = {target: _failure_on(target, trial) for target in search.targets if search.newest_sound(target)}
        if ours := [target for target in self.targets if self.is_linux and target in failures]:
            return next(filter(None, map(failures.get, ours)), None)
        alike = [failures[target] for target in self._alike(list(failures))]
        return alike[0] if alike and all(alike) else None

    def _alike(self, targets: list[str]) -> list[str]:
        """Keeps the CPU for a machine without a GPU, and the GPUs for any other, unless that leaves none."""
        return [target for target in targets if (target == CPU.name) == (CPU.name in self.targets)] or targets


def library_evidence(searches: Sequence[LibrarySearch], machine: Machine) -> LibraryEvidence:
    own: Iterable[str] = [CPU.name] if machine.target == CPU else (card.target.name for card in machine.cards)
    searched = {target for search in searches for target in search.targets}
    return LibraryEvidence(searches, tuple(filter(searched.__contains__, own)), (machine.system or LINUX) == LINUX)


def _failure_on(target: str, trial: Trial) -> Finding | None:
    finding = trial.on(target)
    return finding if finding and finding.outcome == "fails" else None
