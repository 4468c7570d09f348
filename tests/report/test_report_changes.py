from datetime import timedelta
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from report_samples import DATE, cell, check

from torchfarm.facts.results.changes import regressions, with_history
from torchfarm.facts.results.records import PlannedCell, Results


def night(number, state, role="check", **fields):
    """One cell with one check. `state` is its outcome, or the reason why there is none."""
    if state == "lost":
        return Results(planned=[PlannedCell(id=cell().id)])
    fields = {"date": DATE + timedelta(days=number), **fields}
    if state in ("error", "unresolvable"):
        return Results(cells=[cell(status=state, **fields)])
    return Results(cells=[cell(checks=[check("mine", state, role)], **fields)])


def stored(results):
    return Results.model_validate_json(results.model_dump_json())


@pytest.mark.parametrize(
    ("before", "after", "kinds"),
    [
        ("passed", "failed", ["broke"]),
        ("passed", "timeout", ["broke"]),
        ("not-affected", "reproduced", ["broke"]),
        ("reproduced", "not-affected", ["cured"]),
        ("passed", "unresolvable", ["broke"]),
        ("unresolvable", "passed", ["cured"]),
        ("failed", "crashed", []),
        ("reproduced", "blocked", []),
        ("failed", "skipped", []),
        ("needs-gpu", "passed", []),
        ("passed", "error", []),
        ("error", "failed", []),
        ("unresolvable", "error", []),
        ("passed", "lost", []),
    ],
)
def test_transitions(before, after, kinds):
    assert [change.kind for change in with_history(night(1, after), night(0, before)).history] == kinds


def test_a_transition_names_the_packages_that_moved():
    (change,) = with_history(night(1, "failed", triton="3.2.0"), night(0, "passed")).history
    assert change.packages == {"triton": ("3.1.0", "3.2.0")}


def test_a_gpu_result_is_not_compared_with_a_cpu_result():
    assert with_history(night(1, "failed", device="cuda"), night(0, "passed")).history == []


def test_results_older_than_the_previous_ones_are_no_change():
    assert with_history(night(0, "failed"), night(1, "passed")).history == []


def test_undated_results_are_recorded_once():
    previous = night(0, "passed", date=None)
    once = with_history(night(1, "failed", date=None), previous)
    once.history[0].date -= timedelta(hours=1)
    assert with_history(once, previous).history == once.history


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(["passed", "failed", "error", "lost"]), max_size=8))
def test_history_is_the_changes_between_the_nights_that_measured(states):
    published = Results()
    for number, state in enumerate(states):
        previous, published = published, stored(with_history(night(number, state), published))
        assert with_history(published, previous).history == published.history
    measured = [state for state in states if state in ("passed", "failed")]
    expected = [(old, new) for old, new in pairwise(measured) if old != new]
    assert [(change.before, change.after) for change in published.history] == expected


@pytest.mark.parametrize(
    ("before", "after", "role", "ending"),
    [
        ("passed", "failed", "check", "mine::test_check failed (was passed)"),
        ("skipped", "crashed", "fix", "mine::test_fix crashed (was skipped)"),
        ("lost", "failed", "check", "mine::test_check failed (new)"),
        ("not-affected", "reproduced", "repro", "mine::test_repro reproduced (was not-affected)"),
        ("passed", "unresolvable", "check", "unresolvable (was ran)"),
        ("failed", "timeout", "check", None),
        ("lost", "reproduced", "repro", None),
        ("passed", "error", "check", None),
    ],
)
def test_regressions(before, after, role, ending):
    assert regressions(night(1, after, role), night(0, before, role)) == ([f"{cell().id}: {ending}"] if ending else [])


def test_an_old_failure_is_no_regression_after_a_lost_night():
    previous = stored(with_history(night(1, "lost"), night(0, "failed")))
    assert regressions(night(2, "failed"), previous) == []
