"""How a command that has results ends: the report, the table, and the exit code."""

from pathlib import Path

from torchfarm.cli.options import FailOn
from torchfarm.facts.results.changes import regressions
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.strict import objections
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_report
from torchfarm.support.text import one_line


def publish(results: Results, out: Path, whole: bool = True, details: bool = False) -> None:
    """A shard's files name every planned cell, so that a lost shard shows. Its own table need not."""
    index = write_report(results, out)
    print_table(_own_part(results, whole), details)
    print(f"Report: {index}")


def strict_exit_code(results: Results, previous: Results, whole: bool = True) -> int:
    """A shard does not answer for the cells of the others."""
    return _tell("Strict", objections(_own_part(results, whole), previous))


def exit_code(results: Results, previous: Results, fail_on: FailOn) -> int:
    if fail_on == FailOn.regression:
        return _tell("Regression", regressions(results, previous))
    if fail_on == FailOn.failure:
        for cell in results.cells:
            if any(check.fails_the_run for check in cell.checks):
                return 1
    return 0


def _own_part(results: Results, whole: bool) -> Results:
    if whole:
        return results
    return results.model_copy(update={"planned": []})


def _tell(label: str, problems: list[str]) -> int:
    """Prints them, and gives their exit code."""
    for problem in problems:
        print(f"{label}: {one_line(problem)}")
    return 1 if problems else 0
