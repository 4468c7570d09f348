"""Narrows a catalog to what one run is to test."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchfarm.facts.results.records import Results
from torchfarm.farm.matrix.cells import select
from torchfarm.farm.suites.records import Catalog, Suite
from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest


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
    """A suite's outcomes may depend on which others share its session, so those go into its digest."""
    if not suite.session:
        return suite
    together = sorted(name for name, other in chosen.items() if other.session == suite.session)
    return replace(suite, digest=digest(suite.digest, together))


def with_arguments(catalog: Catalog, arguments: Sequence[str]) -> Catalog:
    """A project's own options would be unknown to the built-in suites' pytest."""
    if not arguments:
        return catalog
    suites = dict(catalog.suites)
    for suite in catalog.main_suites:
        suites[suite.name] = replace(suite, arguments=tuple(arguments), digest=digest(suite.digest, arguments))
    return replace(catalog, suites=suites)


def refuse_paths_outside(catalog: Catalog, suite: str, paths: Sequence[str]) -> None:
    """With `isolation: test` only the suites' files get a pytest, so any other would be passed over in silence."""
    if suite not in catalog.suites or not catalog.suites[suite].arguments:
        return
    for path in paths:
        file_or_folder = path.partition("::")[0]
        given = Path(os.path.normpath(Path(catalog.roots[suite].cwd, file_or_folder)))
        if (catalog.snapshot / given).exists() and not _holds_a_test_file(given, catalog):
            cure = "Give a relative path inside them, or set `isolation: session`."
            raise BadInput(f"{path}: is not among the test files of the suites that run. {cure}")


def _holds_a_test_file(path: Path, catalog: Catalog) -> bool:
    files = []
    for suite in catalog.suites.values():
        files += suite.files
    return any(Path(file.path).is_relative_to(path) for file in files)


def selects_nothing(catalog: Catalog, results: Results) -> bool:
    """Whether cells ran, and pytest's arguments left none of them a test."""
    narrowed = {suite.name for suite in catalog.main_suites}
    ran = [cell for cell in results.cells if cell.status == "ran"]
    for cell in ran:
        if any(check.suite in narrowed for check in cell.checks):
            return False
    return bool(ran)
