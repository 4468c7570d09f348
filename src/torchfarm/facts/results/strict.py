"""What `--strict` refuses: a run that is green only because something was not tested."""

from collections.abc import Iterator

from torchfarm.facts.results.changes import PastOutcomes, past_outcomes
from torchfarm.facts.results.identity import Counterparts, skipped_with_others, skips_by_nodeid
from torchfarm.facts.results.own_tests import PASSES, SKIPS, counts_in_words, name_of, own_tests
from torchfarm.facts.results.records import CellResult, Check, Key, Results
from torchfarm.facts.results.verdict import is_broken_in_silence
from torchfarm.support.text import counted, one_line

_MOST_SKIPS_NAMED = 10
_MESSAGE_LIMIT = 200


def objections(results: Results, previous: Results) -> list[str]:
    """Returns a line for each reason why `--strict` refuses the run."""
    earlier = past_outcomes(previous)
    lines = []
    for cell in results.cells:
        found = list(_untested(cell, results))
        if cell.key in earlier:
            found += _newly_skipped(cell, earlier[cell.key])
        elif results.project and is_broken_in_silence(cell, results.suites):
            found.append("is new, and broken")
        lines += [f"{cell.key}: {objection}" for objection in found]
    return lines + [f"{Key(cell.id, host=cell.host)}: was planned, but has no result" for cell in results.not_run]


def _untested(cell: CellResult, results: Results) -> Iterator[str]:
    if cell.is_refused:
        yield f"did not install{_because(cell.reason)}"
    elif cell.status == "error":
        yield f"was not run{_because(cell.reason)}"
    elif cell.rerun_error:
        yield f"was not run, and shows an earlier result{_because(cell.rerun_error)}"
    else:
        # Beside the project's own tests, a built-in probe that passes vouches for nothing.
        tests = own_tests(cell.own_checks, results.suites)
        if not tests and not results.project:
            tests = cell.own_checks
        if not any(check.outcome in PASSES for check in tests):
            yield f"passed no test ({counts_in_words(tests) or 'it has none'})"


def _newly_skipped(cell: CellResult, before: PastOutcomes) -> list[str]:
    current = Counterparts(cell.own_checks)
    skips = skips_by_nodeid(cell.own_checks)
    lines = []
    for passed in _passed_last_time(before):
        check = current.of(passed) or skipped_with_others(passed, skips)
        if check and check.outcome in SKIPS:
            lines.append(f"{name_of(passed)} passed before, and is now skipped{_because(check.message)}")
    if hidden := lines[_MOST_SKIPS_NAMED:]:
        return [*lines[:_MOST_SKIPS_NAMED], f"and {counted(len(hidden), 'more test')} that passed before"]
    return lines


def _passed_last_time(before: PastOutcomes) -> Iterator[Check]:
    """Yields the checks that passed in the last run. The baseline also keeps older passes of skipped tests."""
    earlier = before.counterparts
    for check in earlier.by_name.values():
        is_latest = earlier.of(check) is check
        if check.outcome in PASSES and is_latest and not skipped_with_others(check, before.skips):
            yield check


def _because(reason: str | None) -> str:
    return f": {one_line(reason, _MESSAGE_LIMIT)}" if reason else ""
