"""Finds the release of one package at which a test changes."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.version import Version

from torchfarm.facts.results.identity import Counterparts
from torchfarm.facts.results.own_tests import PASSES
from torchfarm.facts.results.records import FAILURES, IMPORT_PROBES, WHOLE_SESSION, CellResult, Check
from torchfarm.facts.results.targets import target_of
from torchfarm.farm.matrix.values import parse_value
from torchfarm.farm.run.progress import say
from torchfarm.farm.search.releases import ReleaseSearch
from torchfarm.farm.search.same_error import same_error
from torchfarm.support.errors import BadInput
from torchfarm.support.text import one_line

_BAD = (*FAILURES, "reproduced")


@dataclass
class TurningPoint:
    """The two releases between which a test changes."""

    last_good: str
    first_bad: str
    test: str
    error: str
    skipped: dict[str, str]
    """Why each release that was tried could not tell."""
    between: list[str]
    """The skipped releases between the two: the change may lie in any of them."""
    moved: dict[str, tuple[str | None, str | None]]
    """Other packages that differ between the two."""
    simulated_gpu: str | None
    """The architecture on which the test changes, or None for this machine's own device."""


@dataclass
class Bisection(ReleaseSearch):
    tried: dict[str, CellResult] = field(default_factory=dict)

    def search(self, good: str, bad: str) -> TurningPoint:
        releases = self._releases(good, bad)
        target = self._target(releases[0], releases[-1])
        test = f"{target.suite}::{target.test}"
        error = one_line(target.message or "", 300)
        say(f"Following {test}: {error}")
        skipped: dict[str, str] = {}
        last_good, first_bad = self._narrow(releases, target, skipped)
        return TurningPoint(
            last_good,
            first_bad,
            test,
            error,
            skipped,
            between=_between(skipped, last_good, first_bad),
            moved=self._moved(last_good, first_bad),
            simulated_gpu=next(iter(self.cell.simulate_gpus), None),
        )

    def _narrow(self, releases: list[str], target: Check, skipped: dict[str, str]) -> list[str]:
        """Halves the releases until two are left. Those that cannot tell are added to `skipped`."""
        at_good = self.tried[releases[0]]
        while len(releases) > 2:
            middle = len(releases) // 2
            release = releases[middle]
            self.tried[release] = self._entries(release)[-1]  # the entry of the device that is followed
            verdict = _compare(self.tried[release], target, at_good)
            say(f"{self.package} {release}: {verdict}")
            if verdict == "good":
                releases = releases[middle:]
            elif verdict == "bad":
                releases = releases[: middle + 1]
            else:
                skipped[release] = verdict
                releases = releases[:middle] + releases[middle + 1 :]
        return releases

    def _moved(self, last_good: str, first_bad: str) -> dict[str, tuple[str | None, str | None]]:
        before = self.tried[last_good].installed
        after = self.tried[first_bad].installed
        others = sorted((before | after).keys() - {self.package})
        return {name: (before.get(name), after.get(name)) for name in others if before.get(name) != after.get(name)}

    def _releases(self, good: str, bad: str) -> list[str]:
        """Returns the releases from the good one to the bad one, which may be the older."""
        known = self.known_releases()
        first = self._find(good, known, "--good")
        last = self._find(bad, known, "--bad")
        if first == last:
            raise BadInput(f"--good and --bad are both {first}. Give two releases.")
        low, high = sorted([first, last])
        inside = [str(release) for release in known if low <= release <= high]
        return inside if first < last else inside[::-1]

    def _find(self, text: str, known: list[Version], option: str) -> Version:
        try:
            value = parse_value(text)
        except ValueError as error:
            raise BadInput(f"{option}: {error}") from None
        fitting = []
        if value.kind in ("exact", "series", "latest"):
            fitting = [release for release in known if release in value.specifier]
        if not fitting:
            newest = ", ".join(map(str, known[-8:])) or "none; check --package"
            raise BadInput(f"{option} {text}: {self.package} has no such release with a wheel. The newest: {newest}.")
        if value.kind == "latest":  # the very newest may have dropped the cell's Python
            for release in reversed(fitting):
                if self.has_a_wheel(release):
                    return release
        return fitting[-1]

    def _target(self, good: str, bad: str) -> Check:
        """Chooses the check to follow, and settles the search on the first device on which one changes."""
        at_good = self._entries_that_ran(good)
        at_bad = self._entries_that_ran(bad)
        for before, after in zip(at_good, at_bad, strict=True):
            changed = _changed(before, after)
            if len(changed) > 1:
                say(f"{len(changed)} tests change; following the first. Narrow the search with --suite.")
            if changed:
                self.tried = {good: before, bad: after}
                self.cell = replace(
                    self.cell, simulate_gpus=(target_of(after).name,) if after.device == "simulated" else ()
                )
                return changed[0]
        why = f"no test fails at {bad}"
        if any(check.outcome in _BAD for entry in at_bad for check in entry.checks):
            why = f"what fails at {bad} does not pass at {good}"
        raise BadInput(f"there is nothing to look for: {why}. Check --good, --bad and --suite.")

    def _entries_that_ran(self, release: str) -> list[CellResult]:
        entries = self._entries(release)
        if entries[0].status != "ran":
            reason = entries[0].reason
            raise BadInput(f"{self.package} {release} cannot be installed: {reason}. Choose another release.")
        return entries

    def _entries(self, release: str) -> list[CellResult]:
        return self.entries_of(self.step_at(self.cell, release), release)


def _between(releases: Iterable[str], one: str, other: str) -> list[str]:
    low, high = sorted([Version(one), Version(other)])
    inside = [release for release in releases if low < Version(release) < high]
    return sorted(inside, key=Version)


def _changed(good: CellResult, bad: CellResult) -> list[Check]:
    """Returns the tests that went from passing to failing, or else the imports, files and sessions that did."""
    before = Counterparts(good.checks)
    tests, wholes = [], []
    for check in bad.checks:
        if check.outcome not in _BAD:
            continue
        was = before.of(check)
        if was and was.outcome in PASSES:
            tests.append(check)
        elif was is None and any(part.outcome in PASSES for part in _parts(check, good)):
            wholes.append(check)
    return tests or wholes


def _parts(whole: Check, result: CellResult) -> list[Check]:
    """Returns the checks inside an import, a file or a session, which has a check of its own only when it fails."""
    if whole.suite == IMPORT_PROBES or whole.test.endswith(WHOLE_SESSION) or whole.nodeid == ".":
        return result.checks
    starts = tuple(f"{whole.nodeid}{boundary}" for boundary in ("/", "::", "["))
    return [check for check in result.checks if (check.nodeid or "").startswith(starts)]


def _deciding_check(result: CellResult, target: Check, at_good: CellResult) -> Check | None:
    """The check that tells what became of the target."""
    if own := Counterparts(result.checks).of(target):
        return own
    parts = _parts(target, result)
    # Another failure may hide the target's, or show it in its stead.
    failing = [check for check in _changed(at_good, result) if check in parts]
    alike = [check for check in failing if _fail_alike(check, target)]
    passing = [check for check in parts if check.outcome in PASSES]
    return next(iter(alike or failing or passing), None)


def _fail_alike(one: Check, other: Check) -> bool:
    return same_error(one.message or "", other.message or "")


def _compare(result: CellResult, target: Check, at_good: CellResult) -> str:
    """Returns `good`, `bad`, or why this release cannot tell."""
    if result.status != "ran":
        return f"cannot be installed ({result.reason})"
    check = _deciding_check(result, target, at_good)
    if check is None:
        return "the test did not run"
    if check.outcome in PASSES:
        return "good"
    is_same = check.outcome == "reproduced" or _fail_alike(check, target)
    if check.outcome == target.outcome and is_same:
        return "bad"
    kind = "a different error" if check.outcome in (*_BAD, "blocked") else check.outcome
    return f"{kind} ({one_line(check.message or '', 200)})"
