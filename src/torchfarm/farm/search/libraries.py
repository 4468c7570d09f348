"""Finds, for one torch, the newest release of each library whose job passes."""

from collections.abc import Iterator, Mapping, Sequence

from packaging.version import Version

from torchfarm.facts.libraries.catalog import shipped_catalog
from torchfarm.facts.results.library_searches import LibrarySearch
from torchfarm.facts.results.records import CellResult
from torchfarm.farm.resolve.resolver import Resolver
from torchfarm.farm.run.farm import Farm
from torchfarm.farm.run.plan import Step
from torchfarm.farm.search.library_trials import LibraryTrials
from torchfarm.farm.suites.records import Suite
from torchfarm.support.errors import BadInput
from torchfarm.support.grouping import grouped


def search_libraries(base: Step, jobs: Mapping[str, Suite], resolver: Resolver, farm: Farm) -> list[LibrarySearch]:
    """Searches each library of `jobs` beside the cell's torch. One whose job needs another comes after that."""
    catalog = shipped_catalog()
    found: dict[str, LibrarySearch] = {}
    while waiting := [library for library in jobs if library not in found]:
        ready = [library for library in waiting if set(jobs[library].requires) & set(waiting) <= {library}]
        if not ready:
            raise BadInput(f"the jobs of {', '.join(waiting)} require each other. Take one out of a `requires`.")
        ceilings = list(_ceilings(found))
        searches = [LibraryTrials(library, jobs[library], base, ceilings, resolver, catalog) for library in ready]
        _run_side_by_side(searches, farm)
        found |= {search.library: search.result(farm.backend.name) for search in searches}
    return list(found.values())


def _ceilings(found: Mapping[str, LibrarySearch]) -> Iterator[str]:
    """Yields a requirement for each library that keeps it to what is sound on every target that has an answer."""
    for library, search in found.items():
        if sound := [trial.version for trial in map(search.newest_sound, search.targets) if trial]:
            yield f"{library}<={min(sound, key=Version)}"


def _run_side_by_side(searches: Sequence[LibraryTrials], farm: Farm) -> None:
    while running := [(search, step) for search in searches if (step := search.next_step())]:
        entries: list[CellResult] = []
        farm.run([step for _, step in running], entries.append)
        by_cell = grouped(entries, lambda entry: entry.id)
        for search, step in running:
            search.record(by_cell[step.cell.id])
        searches = [search for search, _ in running]
