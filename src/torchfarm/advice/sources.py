"""What advice goes by: measured results, each suite's knowledge, releases' contents and the catalog of libraries."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from torchfarm.facts.contents.lookup import Contents, published
from torchfarm.facts.libraries.catalog import Catalog
from torchfarm.facts.results.archive import INDEX
from torchfarm.facts.results.compact import read_shipped_index
from torchfarm.facts.results.index import Combination, Index, index_of
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import read_for_answers
from torchfarm.facts.results.version_order import public, series
from torchfarm.facts.stack import STACK, SUPPORTING, TORCH
from torchfarm.facts.suite_file import read_shipped_knowledge
from torchfarm.facts.systems import LINUX, System
from torchfarm.support import bundled
from torchfarm.support.grouping import grouped

Value = TypeVar("Value")


@dataclass(frozen=True)
class Sources:
    results: Results
    contents: Contents
    catalog: Catalog
    _shared: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def shared(self, key: Hashable, work_out: Callable[[], Value]) -> Value:
        """Works out once what is the same for many machines. The site plans for a thousand."""
        if key not in self._shared:
            self._shared[key] = work_out()
        value: Value = self._shared[key]
        return value

    @cached_property
    def index(self) -> Index:
        return index_of(self.results)

    @cached_property
    def on_linux(self) -> Index:
        return self.index.under(LINUX)

    @cached_property
    def by_torch(self) -> dict[str, list[Combination]]:
        """The combinations that were installed on Linux, by their version of torch."""
        installed = [each for each in self.on_linux.combinations.values() if TORCH in each.sample.cell.installed]
        return grouped(installed, lambda combination: combination.sample.cell.installed[TORCH])

    def by_torch_series(self, system: System) -> dict[str, dict[str, list[Combination]]]:
        """Groups the combinations installed on Linux or a system by torch's series and release, or "" without one."""
        return self.shared(("by series", system), lambda: self._by_torch_series(system))

    def _by_torch_series(self, system: System) -> dict[str, dict[str, list[Combination]]]:
        indexes = map(self.index.under, dict.fromkeys([LINUX, system]))
        installed = [each for index in indexes for each in index.combinations.values() if each.sample.cell.installed]
        by_release = grouped(installed, lambda each: public(each.sample.cell.installed.get(TORCH, "")))
        by_series = grouped(by_release, series)
        return {name: {torch: by_release[torch] for torch in releases} for name, releases in by_series.items()}

    @cached_property
    def measured_packages(self) -> list[str]:
        """The packages whose versions results turn on: the usual ones, the axes, and any that decides a failure."""
        names = ["python", *STACK, *SUPPORTING]
        for cell in self.results.cells:
            names.extend(cell.requested)
        for knowledge in self.results.suites.values():
            names.extend(knowledge.packages)
        return list(dict.fromkeys(names))

    @property
    def known_packages(self) -> list[str]:
        """The packages whose versions are worth reading from a text."""
        return list(dict.fromkeys([*self.measured_packages, *self.catalog.shipped]))


def load_sources(path: Path | None, catalog: Catalog) -> Sources:
    """Takes the given results, with the contents beside them if there are any, or else the published ones."""
    return Sources(load_results(path), contents_for(path), catalog)


def contents_for(results: Path | None) -> Contents:
    beside = Contents.beside(results) if results else None
    return beside if beside and beside.archive.tables else published()


def load_results(path: Path | None) -> Results:
    """Reads the given or else the published results, and adds the built-in suites to their own."""
    results = read_for_answers(path) if path else _published_results()
    # Stored results carry the built-in suites as they were on the day of the run.
    results.suites |= built_in_suites()
    return results


def _published_results() -> Results:
    index = bundled.PUBLISHED_RESULTS / INDEX
    return read_shipped_index(index) if index.is_file() else Results()


def built_in_suites() -> dict[str, Knowledge]:
    """Reads the built-in suites, apart from those that run only in a profile of their own."""
    suites = {}
    for path in sorted(bundled.SUITES.glob("*/suite.yaml")):
        knowledge = read_shipped_knowledge(path)
        if not knowledge.profiles:
            suites[path.parent.name] = knowledge
    return suites
