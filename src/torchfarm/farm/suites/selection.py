"""Narrows a catalog to what one run is to test."""

from collections.abc import Sequence
from dataclasses import replace

from torchfarm.facts.results.records import Results
from torchfarm.farm.matrix.cells import select
from torchfarm.farm.suites.judge import NO_TEST
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support.errors import BadInput


def only_suites(catalog: Catalog, globs: Sequence[str], profile: str | None = None) -> Catalog:
    runnable = [name for name, suite in catalog.suites.items() if suite.runs_in(profile)]
    matching = select([*runnable, *catalog.untested], globs, "--suite")
    chosen = {name: catalog.suites[name] for name in runnable if name in matching}
    if globs and not chosen:
        raise BadInput(f"--suite {', '.join(globs)}: has no test to run. It is known only from its source.")
    suites = {name: _among(chosen, suite) for name, suite in chosen.items()}
    untested = {name: knowledge for name, knowledge in catalog.untested.items() if name in matching}
    return replace(catalog, suites=suites, untested=untested)


def _among(chosen: dict[str, Suite], suite: Suite) -> Suite:
    if not suite.session:
        return suite
    together = sorted(name for name, other in chosen.items() if other.session == suite.session)
    return replace(suite, companions=tuple(together))


def with_gpu_arguments(catalog: Catalog, arguments: tuple[str, ...]) -> Catalog:
    """For the same suites as `with_arguments`."""
    changed = {suite.name: replace(suite, gpu_arguments=arguments) for suite in catalog.main_suites}
    return replace(catalog, suites=catalog.suites | changed)


def with_arguments(catalog: Catalog, arguments: Sequence[str]) -> Catalog:
    """A project's own options would be unknown to the built-in suites' pytest."""
    if not arguments:
        return catalog
    suites = dict(catalog.suites)
    for suite in catalog.main_suites:
        suites[suite.name] = replace(suite, arguments=tuple(arguments))
    return replace(catalog, suites=suites)


def selects_nothing(catalog: Catalog, results: Results) -> bool:
    """Whether cells ran, and pytest's arguments left none of them a test."""
    narrowed = {suite.name for suite in catalog.main_suites}
    ran = [cell for cell in results.cells if cell.status == "ran"]
    for cell in ran:
        if any(check.suite in narrowed and check.message != NO_TEST for check in cell.checks):
            return False
    return bool(ran)
