"""The oldest and the newest torch to test a project on, each with a Python."""

from dataclasses import dataclass

from packaging.version import Version

from torchfarm.facts.findings import Incompatible, Unresolvable
from torchfarm.facts.results.version_order import simplified
from torchfarm.facts.stack import NUMPY, TORCH
from torchfarm.farm.init.allowed import USUAL_OLDEST_TORCH, USUAL_PYTHON, Allowed, allows_late_patches
from torchfarm.farm.init.needs import Needs
from torchfarm.farm.matrix.records import Block, Cell
from torchfarm.farm.matrix.values import Value, expand_range, parse_value, series_of
from torchfarm.farm.resolve.package_index import fits
from torchfarm.farm.resolve.question import Question
from torchfarm.farm.resolve.resolver import Resolver

FIRST_TORCH_FOR_NUMPY_2 = Version("2.3")
OLD_NUMPY = f"{NUMPY}<2"
_ANY_RELEASE = Value("range", ">=0")
# For when the index cannot be asked: the first torch with wheels for each Python, by its minor version.
_FIRST_TORCH = {8: "1.4", 9: "1.8", 10: "1.11", 11: "2.0", 12: "2.2", 13: "2.5", 14: "2.9"}


@dataclass(frozen=True)
class TorchChoice:
    """A torch, with the Python and the packages that its block gives it."""

    python: Version
    torch: str
    """The torch, as a matrix writes it."""
    packages: tuple[str, ...] = ()


@dataclass(frozen=True)
class Ends:
    oldest: TorchChoice
    newest: TorchChoice
    pythons: list[Version]
    """The Pythons that some release between the two ends runs on, oldest first."""


@dataclass(frozen=True)
class _Installable:
    choice: TorchChoice
    release: Version
    """The torch that the choice comes to."""


def guessed_ends(allowed: Allowed) -> Ends:
    """Chooses the ends from the declarations alone. `auto` is the newest torch that installs, whatever that is."""
    pythons = allowed.pythons or [USUAL_PYTHON]
    oldest_torch = _oldest_torch_by_python(pythons, allowed)
    if not oldest_torch:
        only = TorchChoice(min(pythons), "auto")
        return Ends(only, only, [only.python])

    python = next(iter(oldest_torch))
    release = oldest_torch[python]
    text = series_of(release)
    if not allows_late_patches(allowed.torch, release):
        text += f".{release.micro}"
    oldest = TorchChoice(python, text, _packages_beside(release, allowed))
    latest_may_not_install = allowed.is_torch_capped or python < USUAL_PYTHON
    newest = TorchChoice(python, "auto" if latest_may_not_install else "latest")
    return Ends(oldest, newest, sorted(oldest_torch))


def _oldest_torch_by_python(pythons: list[Version], allowed: Allowed) -> dict[Version, Version]:
    """Maps each Python to its oldest allowed torch, unless its first torch is unknown or already too new."""
    floor = allowed.torch_floor or USUAL_OLDEST_TORCH
    found = {}
    for python in pythons:
        if python.minor not in _FIRST_TORCH:
            continue
        release = max(floor, Version(_FIRST_TORCH[python.minor]))
        if release in allowed.torch or allows_late_patches(allowed.torch, release):
            found[python] = release
    return found


class EndFinder:
    """Finds the ends by resolving, since a dependency such as torchvision narrows what the project declares."""

    def __init__(self, allowed: Allowed, needs: Needs, resolver: Resolver) -> None:
        self.allowed = allowed
        self.resolver = resolver
        packages = [*needs.files, *map(str, needs.requirements), f"{TORCH}{allowed.torch}"]
        self.packages = list(dict.fromkeys(packages))
        self.refusals: list[str] = []
        """Why each release that was passed over on the way to the oldest does not install."""
        block = Block(packages=self.packages)
        self.releases = resolver.releases(block, TORCH)
        self.files = resolver.workspace.index(block).files(TORCH)

    def ends(self) -> Ends:
        """Finds the oldest and the newest torch that install. Raises Incompatible if none does."""
        releases = [release for release in self.releases if release in self.allowed.torch]
        newest = self._newest(releases)
        usual_floor = Version(series_of(min(newest.release, USUAL_OLDEST_TORCH)))
        floor = self.allowed.torch_floor or usual_floor
        candidates = [release for release in releases if floor <= release <= newest.release]
        oldest = self._oldest(candidates) or newest

        pythons = {newest.choice.python}
        for release in candidates:
            if release >= oldest.release:
                pythons.update(self._pythons_of(release))
        return Ends(oldest.choice, newest.choice, sorted(pythons))

    def _newest(self, releases: list[Version]) -> _Installable:
        """Returns what the resolver chooses on the first Python where it can, trying those of newer releases first."""
        pythons = [python for release in reversed(releases) for python in self._pythons_of(release)]
        failures = []
        for python in dict.fromkeys(pythons):
            try:
                release = self._resolve(TorchChoice(python, "auto"))
            except Incompatible as error:
                failures.append(error)
                continue
            if release == self.releases[-1] and not self.allowed.is_torch_capped:
                return _Installable(TorchChoice(python, "latest"), release)
            return _Installable(self._choice_of(python, release), release)
        if failures:
            raise failures[0]
        raise Unresolvable(f"the index has no torch{simplified(self.allowed.torch)} for the project's Pythons")

    def _oldest(self, candidates: list[Version]) -> _Installable | None:
        """Finds the oldest torch that installs, by trying the last release of each series in turn."""
        for series in expand_range(_ANY_RELEASE, candidates):
            last = max(release for release in candidates if release in series.specifier)
            if installable := self._on_some_python(last):
                return installable
        return None

    def _on_some_python(self, release: Version) -> _Installable | None:
        refusals = []
        for python in self._pythons_of(release):
            choice = self._choice_of(python, release)
            try:
                self._resolve(choice)
            except Incompatible as error:
                refusals.append(f"torch {choice.torch} does not install with the rest: {error}")
                continue
            return _Installable(choice, release)
        self.refusals += refusals[:1]
        return None

    def _choice_of(self, python: Version, release: Version) -> TorchChoice:
        """Names a release, or its series if it is the last of that and the bounds allow later patches."""
        series = series_of(release)
        last = max(other for other in self.releases if series_of(other) == series)
        stands_for_its_series = release.public == last.public and allows_late_patches(self.allowed.torch, release)
        text = series if stands_for_its_series else str(release)
        return TorchChoice(python, text, _packages_beside(release, self.allowed))

    def _pythons_of(self, release: Version) -> list[Version]:
        """Returns the allowed Pythons for which a release of torch has a wheel."""
        files = [file for file in self.files if file.version == release]
        return [python for python in self.allowed.pythons if any(fits(file, str(python)) for file in files)]

    def _resolve(self, choice: TorchChoice) -> Version:
        values = {"python": Value("series", str(choice.python)), TORCH: parse_value(choice.torch)}
        block = Block(packages=[*self.packages, *choice.packages])
        cell = Cell("init", "default", values, block)
        versions = self.resolver.solve(Question(cell, self.resolver.pins(cell)))
        return Version(versions[TORCH])


def _packages_beside(torch: Version, allowed: Allowed) -> tuple[str, ...]:
    """Returns the numpy pin that an older torch needs: it installs beside numpy 2, but cannot convert its arrays."""
    if torch < FIRST_TORCH_FOR_NUMPY_2 and allowed.has_numpy_1:
        return (OLD_NUMPY,)
    return ()
