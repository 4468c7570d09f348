"""What the searches for libraries' releases say to one machine."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from torchfarm.advice.machine.record import Machine
from torchfarm.facts.libraries.releases import Release
from torchfarm.facts.results.library_searches import Finding, LibrarySearch, Trial
from torchfarm.facts.results.targets import CPU
from torchfarm.facts.results.version_order import series
from torchfarm.facts.systems import LINUX


@dataclass(frozen=True)
class LibraryEvidence:
    searches: Sequence[LibrarySearch]
    targets: tuple[str, ...]
    """The machine's own targets, as far as a search ran on them."""
    is_linux: bool

    def search(self, library: str, torch: str) -> LibrarySearch | None:
        return next((each for each in self._of(library) if series(each.torch) == series(torch)), None)

    def failures(self, release: Release) -> Iterator[tuple[str, Finding]]:
        """Yields each series of torch that rules the release out, with what happened.

        Where no release does the job, a failure says nothing against this one.
        """
        if release.is_compiled and not self.is_linux:  # another system has another build
            return
        for search in self._of(release.package):
            trial = search.trial(str(release.version))
            if trial and (failure := self._failure(search, trial)):
                yield series(search.torch), failure

    def without_a_release(self, search: LibrarySearch) -> list[str]:
        """Lists the machine's targets on which every release that was tried fails."""
        ours = (target for target in self.targets if target in search.targets)
        return [target for target in ours if self.is_linux and search.trials and not search.answer_on(target)]

    def _of(self, library: str) -> Iterator[LibrarySearch]:
        return (each for each in self.searches if each.library == library)

    def _failure(self, search: LibrarySearch, trial: Trial) -> Finding | None:
        """Finds a failure on one of the machine's own targets, or else one on all that have a sound release."""
        failures = {target: _failure_on(target, trial) for target in search.targets if search.newest_sound(target)}
        if ours := [target for target in self.targets if self.is_linux and target in failures]:
            return next(filter(None, map(failures.get, ours)), None)
        return next(iter(failures.values()), None) if all(failures.values()) else None


def library_evidence(searches: Sequence[LibrarySearch], machine: Machine) -> LibraryEvidence:
    own: Iterable[str] = [CPU.name] if machine.target == CPU else (card.target.name for card in machine.cards)
    searched = {target for search in searches for target in search.targets}
    return LibraryEvidence(searches, tuple(filter(searched.__contains__, own)), (machine.system or LINUX) == LINUX)


def _failure_on(target: str, trial: Trial) -> Finding | None:
    finding = trial.on(target)
    return finding if finding and finding.outcome == "fails" else None
