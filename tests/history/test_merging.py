"""What stands when runs meet: in a merge, in an archive, and in the folder that they write to."""

from datetime import UTC, datetime, timedelta
from itertools import permutations

import pytest

from torchfarm.facts.results.archiving import add_to_archive
from torchfarm.facts.results.changes import regressions, with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.merge import merge
from torchfarm.facts.results.records import IMPORT_PROBES, WHOLE_SESSION, CellResult, Check, Results
from torchfarm.facts.results.storage import read_results
from torchfarm.site.site import write_report
from torchfarm.support.errors import BadInput

NO_IMPORT = Check(suite=IMPORT_PROBES, test="import lib", role="probe", outcome="failed")


def own(test, outcome="passed", suite="tests"):
    return Check(suite=suite, test=test, role="check", outcome=outcome)


def run(day, *checks, lib="1", project="mine", **fields):
    date = datetime(2026, 1, 1, tzinfo=UTC) + timedelta(day)
    entry = {"id": "c", "status": "ran", "installed": {"lib": lib}, "date": date, "checks": list(checks)}
    return Results(project=project, cells=[CellResult(**entry | fields)])


def selection(day, *checks, **fields):
    return run(day, *checks, some_tests=True, **fields)


def in_a_merge(runs, folder):
    return merge(runs)


def in_an_archive(runs, folder):
    for results in runs:
        add_to_archive(results, folder)
    return read_results(folder)


def in_place_of_an_archive(runs, folder):
    for results in runs:
        add_to_archive(results, folder, replace=True)
    return read_results(folder)


def in_a_report(runs, folder):
    for results in runs:
        write_report(results, folder)
    return read_results(folder)


anywhere = pytest.mark.parametrize("meet", [in_a_merge, in_an_archive, in_place_of_an_archive, in_a_report])


def standing(results):
    (answer,) = index_of(results).standing()
    return answer.verdict, answer.counts, answer.version("lib")


@anywhere
@pytest.mark.parametrize("gone", [NO_IMPORT, own("test_b", "failed", "renamed"), own("test_deleted", "failed")])
def test_a_whole_run_replaces_all_that_came_before(meet, gone, tmp_path):
    newest = run(2, own("test_a"))
    assert meet([run(0, own("test_a"), gone), selection(1, gone), newest], tmp_path).cells == newest.cells


@anywhere
@pytest.mark.parametrize(
    ("later", "expected"),
    [
        (selection(1, own("test_a")), ("works", "2 passed", "1")),
        (selection(1, own("test_a"), lib="2"), ("works", "2 passed", "1")),
        (
            selection(1, own("test_a", "failed")),
            ("broken", "2 passed; later, in selected tests: 1 failed, 0 passed", "1"),
        ),
        (
            selection(1, own("test_a", "failed"), lib="2"),
            ("works", "2 passed; later, in selected tests with other versions: 1 failed, 0 passed", "1"),
        ),
    ],
)
def test_a_selection_is_kept_beside_the_whole_run(meet, later, expected, tmp_path):
    whole = run(0, own("test_a"), own("test_b"))
    results = meet([whole, later], tmp_path)
    assert results.cells == whole.cells + later.cells
    assert standing(results) == expected
    assert [answer.address for answer in index_of(results).entries] == ["c", "c+selection"]


@anywhere
def test_a_test_that_passes_alone_does_not_cure_the_whole_run(meet, tmp_path):
    runs = [run(0, own("test_a"), own("test_b", "failed")), selection(1, own("test_b"))]
    assert standing(meet(runs, tmp_path)) == ("broken", "1 failed, 1 passed", "1")


@anywhere
def test_a_passing_selection_does_not_erase_a_failing_one(meet, tmp_path):
    runs = [run(0, own("test_a"), own("test_b")), selection(1, own("test_a", "failed")), selection(2, own("test_b"))]
    assert standing(meet(runs, tmp_path))[0] == "broken"


def test_selections_add_up_in_any_order_but_not_what_each_run_tries_again():
    first = selection(0, own("test_a", "failed"), NO_IMPORT, own(WHOLE_SESSION, "failed"))
    for order in permutations([first, selection(1, own("test_a")), selection(2, own("test_b"))]):
        assert merge(order).cells[0].checks == [own("test_b"), own("test_a")]


@pytest.mark.parametrize("difference", [{"lib": "2"}, {"backend": "docker"}])
def test_checks_of_different_environments_never_share_an_entry(difference):
    later = selection(1, own("test_b"), **difference)
    assert merge([selection(0, own("test_a")), later]).cells == later.cells


def test_a_suite_of_another_profile_is_not_taken_for_deleted():
    slow = own("test_slow", suite="slow")
    nightly = run(0, own("test_a"), slow, profile="nightly")
    nightly.suites = {"slow": Knowledge(title="Slow", profiles=["nightly"])}
    assert slow in merge([nightly, run(1, own("test_a"), profile="default")]).cells[0].checks
    assert slow not in merge([nightly, run(1, own("test_a"), profile="nightly")]).cells[0].checks


def test_a_failure_of_both_a_whole_run_and_a_selection_is_one_change_and_reported_once():
    before = run(0, own("test_a"))
    both = merge([run(1, own("test_a", "failed")), selection(2, own("test_a", "failed"))])
    published = with_history(both, before)
    assert (len(published.history), len(regressions(both, before))) == (1, 1)
    assert regressions(both, published) == []


@pytest.mark.parametrize("meet", [in_a_merge, in_an_archive])
@pytest.mark.parametrize("other", ["theirs", None])
def test_two_projects_are_not_merged(meet, other, tmp_path):
    theirs = run(1, own("test_a", suite="health"), project=other)
    theirs.suites = {"health": Knowledge(title="Health")}
    with pytest.raises(BadInput, match=f"project mine and of .*{other or 'built-in'}"):
        meet([run(0, own("test_a")), theirs], tmp_path)


def test_a_shard_that_installed_nothing_does_not_rename_the_project():
    guessed = run(0, id="d", status="unresolvable", project="checkout")
    assert merge([run(0, own("test_a")), guessed]).project == "mine"


def test_another_projects_results_are_neither_baseline_nor_history_nor_merged(project):
    project.write({"pyproject.toml": "[project]\nname = 'alpha'\n"})
    project.matrix("name: x", tests="def test_it():\n    assert False\n")
    project.run(code=1)
    project.call("report", "reports", "--archive", "../alpha")

    project.write({"pyproject.toml": "[project]\nname = 'beta'\n"})
    project.run("--fail-on", "regression", code=1)
    for command in (["run"], ["report", "reports", "--out", "site"]):
        assert "of the project alpha, not of" in project.call(*command, "--previous", "../alpha", code=2).stderr

    project.matrix("name: x", top="packages: [absent]")
    project.run(code=1)
    assert "cannot be merged" in project.call("report", "reports", "--archive", "../alpha", code=2).stderr
