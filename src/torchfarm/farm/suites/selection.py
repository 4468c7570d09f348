"""Narrows a catalog to what one run is to test."""

import re
from collections.abc import Sequence
from dataclasses import replace

from torchfarm.facts.results.records import CellResult
from torchfarm.farm.matrix.cells import select
from torchfarm.farm.suites.judge import NO_TEST
from torchfarm.farm.suites.records import Catalog
from torchfarm.support.errors import BadInput
from torchfarm.support.grouping import grouped

# They change how pytest reports and spreads the tests, and never which tests run. A NUL ends each argument.
_HARMLESS_ARGUMENTS = re.compile(
    r"""(
        ( -[vqsl]+ | --(verbose|quiet|showlocals|cov|cov-append|cov-branch|cov-reset)
        | -[vqsl]*[rn] \0? (?!-)[^\0]+
        | --( verbosity|tb|capture|color|numprocesses|dist|durations(-min)?|junit-?xml
            | cov(-report|-config|-fail-under|-context|-precision)?
            | log-(cli-|file-)?(level|format|date-format) | log-(file|file-mode|auto-indent|disable)
            ) [=\0] (?!-)[^\0]*
        ) \0
    )*""",
    re.VERBOSE,
)


def only_suites(catalog: Catalog, globs: Sequence[str], profile: str | None = None) -> Catalog:
    runnable = [name for name, suite in catalog.suites.items() if suite.runs_in(profile)]
    matching = select([*runnable, *catalog.untested], globs, "--suite")
    chosen = {name: catalog.suites[name] for name in runnable if name in matching}
    if globs and not chosen:
        raise BadInput(f"--suite {', '.join(globs)}: has no test to run. It is known only from its source.")
    sessions = grouped(sorted(chosen), lambda name: chosen[name].session)
    companions = {session: tuple(names) for session, names in sessions.items() if session}
    suites = {
        name: replace(suite, companions=companions.get(suite.session or "", ())) for name, suite in chosen.items()
    }
    untested = {name: knowledge for name, knowledge in catalog.untested.items() if name in matching}
    return replace(catalog, suites=suites, untested=untested)


def without_other_jobs(catalog: Catalog, packages: Sequence[str]) -> Catalog:
    """Leaves out the job of each library that is not among `packages`, those on a cell's axes."""
    suites = {name: suite for name, suite in catalog.suites.items() if suite.library in (None, *packages)}
    return replace(catalog, suites=suites)


def with_gpu_arguments(catalog: Catalog, arguments: tuple[str, ...]) -> Catalog:
    """Gives the main suites the arguments that apply on a GPU."""
    changed = {suite.name: replace(suite, gpu_arguments=arguments) for suite in catalog.main_suites}
    return replace(catalog, suites=catalog.suites | changed)


def with_arguments(catalog: Catalog, arguments: Sequence[str]) -> Catalog:
    """Gives pytest's arguments to the main suites alone, since built-in ones do not know a project's options."""
    narrowed = {suite.name: replace(suite, arguments=tuple(arguments)) for suite in catalog.main_suites}
    return replace(catalog, suites=catalog.suites | narrowed)


def may_select(arguments: Sequence[str]) -> bool:
    """Tells whether the arguments may leave tests out, as any option of a plugin's or a project's might."""
    return not _HARMLESS_ARGUMENTS.fullmatch("".join(f"{argument}\0" for argument in arguments))


def has_selected_test(catalog: Catalog, entry: CellResult) -> bool:
    """Tells whether pytest's arguments left the cell a test to run."""
    narrowed = {suite.name for suite in catalog.main_suites}
    return any(check.suite in narrowed and check.message != NO_TEST for check in entry.checks)
