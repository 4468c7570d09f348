"""Runs a project's tests at releases of one package, whatever the project declares about it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchfarm.facts.locks import Lock
from torchfarm.facts.results.own_tests import PASSES, SKIPS, name_of
from torchfarm.facts.results.records import CellResult, Check
from torchfarm.facts.results.verdict import faults
from torchfarm.farm.matrix.cells import cell_id
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.matrix.values import Value
from torchfarm.farm.run.plan import Step, resolve_one
from torchfarm.farm.run.progress import say
from torchfarm.farm.search.bounds_search import CellSearch, Trial
from torchfarm.farm.search.declarations import Declarations
from torchfarm.farm.search.releases import ReleaseSearch
from torchfarm.support.errors import BadInput
from torchfarm.support.text import one_line

_MESSAGE_LIMIT = 200


def outer_cells(cells: Sequence[Cell], package: str) -> list[Cell]:
    """Returns the oldest and the newest cell: an old release needs an old Python, and a new one new neighbours."""
    with_package = [cell for cell in cells if cell.requested.get(package) != "none"]
    candidates = with_package or cells
    unforced = [cell for cell in candidates if not cell.block.force]
    ordered = sorted(unforced or candidates, key=lambda cell: _age(cell, package))
    oldest = _without_axis(ordered[0], package)
    newest = _without_axis(ordered[-1], package)
    if oldest.id == newest.id:
        return [oldest]
    return [oldest, newest]


def _age(cell: Cell, package: str) -> list[tuple[int, Version]]:
    """Returns a key that sorts cells from old to new, by Python first."""
    others = sorted(cell.values.keys() - {"python", package})
    return [_age_of(cell.values[name]) for name in ["python", *others]]


def _age_of(value: Value) -> tuple[int, Version]:
    """Returns a sort key in which an absent package comes before every version, and an open choice after."""
    if value.kind == "none":
        return -1, Version("0")
    if value.kind in ("exact", "series"):
        return 0, Version(value.text)
    return 1, Version("0")


def _without_axis(cell: Cell, package: str) -> Cell:
    """Drops the package from the cell's id, which then names only what stays the same from run to run."""
    others = {name: value for name, value in cell.values.items() if name != package}
    return replace(cell, id=cell_id(others, cell.block) or "the cell")


@dataclass
class Trials(ReleaseSearch):
    declarations: Declarations

    def cell_search(self) -> CellSearch:
        releases = self.known_releases()
        if not releases:
            raise BadInput(f"--package {self.package}: the index has no release of it with a wheel. Check the name.")
        declared = self.declarations.declared or SpecifierSet()
        cell_search = CellSearch(self.cell.id, releases, declared, self._run)
        for release in releases:
            if obstacle := self._known_obstacle(release, declared):
                cell_search.trials[release] = Trial(obstacle=obstacle)
        return cell_search

    def _known_obstacle(self, release: Version, declared: SpecifierSet) -> str | None:
        for clause in declared:
            if clause.operator == "!=" and not clause.contains(release, prereleases=True):
                return f"you exclude it ({clause})"
        if not self.has_a_wheel(release):
            return f"no wheel for Python {self.cell.python}"
        return None

    def _run(self, release: Version) -> Trial:
        what = f"{self.package} {release}"
        trial = self._trial(self.entries_of(self._step(str(release)), str(release)))
        if trial.obstacle:
            say(f"{what}: cannot be installed")
        else:
            say(f"{what}: {len(trial.passed):,} passed, {len(trial.failed):,} failed")
        return trial

    def _step(self, release: str) -> Step:
        """Resolves a release, overruling only the project's bounds. Other packages get versions that accept it."""
        if self.package == "python" or self.cell.block.force:
            return self.step_at(self.cell, release)
        without_project = self.step_at(self.cell.with_packages(self.declarations.without_it), release)
        if without_project.lock is None:
            return without_project
        return resolve_one(self._with_project_forced_in(without_project.cell, without_project.lock), self.resolver)

    def _with_project_forced_in(self, cell: Cell, lock: Lock) -> Cell:
        """Adds the project by force, and pins the other packages, since forcing overrides their requirements too."""
        projects = self.declarations.projects
        packages = [*projects.values(), *self.declarations.without_it]
        packages += [f"{pin.name}=={pin.version}" for pin in lock.pins if not pin.url and pin.name not in projects]
        values = dict(cell.values)
        for name, version in lock.versions.items():
            if name in values and name != self.package:
                values[name] = Value("exact", Version(version).public)
        return replace(cell, values=values, block=replace(cell.block, force=True, packages=packages))

    def _trial(self, entries: list[CellResult]) -> Trial:
        if entries[0].status != "ran":
            return Trial(obstacle=one_line(entries[0].reason or "it cannot be installed", _MESSAGE_LIMIT))
        suites = self.farm.catalog.knowledge
        passed, skipped, failed = set(), set(), {}
        for entry in entries:
            for check in faults(entry, suites):
                failed[_name(check, entry)] = one_line(check.message or check.outcome, _MESSAGE_LIMIT)
            for check in entry.own_checks:
                if check.outcome in PASSES and check.suite not in self.farm.catalog.gates:
                    passed.add(_name(check, entry))
                elif check.outcome in SKIPS:
                    skipped.add(_name(check, entry))
        return Trial(frozenset(passed), failed, frozenset(skipped), moved=self._moved(entries[0]))

    def _moved(self, entry: CellResult) -> dict[str, str]:
        moved = {}
        for name, value in self.cell.values.items():
            version = entry.installed.get(name)
            is_a_pin = name not in ("python", self.package) and value.kind in ("exact", "series")
            if version and is_a_pin and version not in value.specifier:
                moved[name] = version
        return moved


def _name(check: Check, entry: CellResult) -> str:
    if entry.device == "simulated":
        return f"{name_of(check)} on {entry.device_name}"
    return name_of(check)
