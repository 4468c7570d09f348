"""How a command that has results ends: the report, the table, and the exit code."""

from torchfarm.cli.options import FailOn
from torchfarm.facts.results.changes import regressions
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.strict import objections
from torchfarm.facts.results.verdict import run_failures
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_site
from torchfarm.support.text import one_line


def publish(results: Results, out: OutFolder, whole: bool = True, details: bool = False, adds: bool = False) -> None:
    """Writes the report and prints the table.

    A shard's files name every planned cell, so that a lost shard shows. Its own table need not.
    """
    with out.writing(results, adds) as held:
        site = write_site(held, out.path)
    own = _own_part(results, whole)
    print_table(site.answers if own is held else index_of(own), details)
    also = ", which keeps the results of other runs too" if len(held.cells) > len(results.cells) else ""
    print(f"Report: {site.page}{also}")


def strict_exit_code(results: Results, previous: Results, whole: bool = True) -> int:
    """Prints what --strict objects to, and returns the exit code. A shard answers only for its own cells."""
    return _tell("Strict", objections(_own_part(results, whole), previous))


def exit_code(results: Results, previous: Results, fail_on: FailOn, others_install: bool = False) -> int:
    """Returns the exit code for --fail-on. `others_install` says that a cell of another shard can be installed."""
    if fail_on == FailOn.never:
        return 0
    if fail_on == FailOn.regression:
        code = _tell("Regression", regressions(results, previous))
    else:
        code = int(any(run_failures(cell, bool(results.project)) for cell in results.cells))
    if results.project and results.installs_nowhere and not others_install:
        return _tell("Failed", ["no cell could be installed, so nothing was tested."])
    return code


def _own_part(results: Results, whole: bool) -> Results:
    if whole:
        return results
    return results.model_copy(update={"planned": []})


def _tell(label: str, problems: list[str]) -> int:
    """Prints the problems, and returns 1 if there are any."""
    for problem in problems:
        print(f"{label}: {one_line(problem)}")
    return 1 if problems else 0
