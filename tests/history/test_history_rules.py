"""What is remembered across nights that give no answer, and what is forgotten."""

from datetime import UTC, datetime, timedelta

import pytest

from torchfarm.facts.results.baseline import baseline_of
from torchfarm.facts.results.changes import marked, regressions, with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.merge import merge
from torchfarm.facts.results.records import IMPORT_PROBES, CellResult, Check, Gpu, Results
from torchfarm.facts.results.strict import objections

H100 = {"device": "cuda", "gpu": Gpu(name="H100")}


def day(number):
    return datetime(2026, 1, 1, tzinfo=UTC) + timedelta(days=number)


def check(outcome, nodeid="test_a.py::test_a", suite="mine", role="check"):
    return Check(suite=suite, test=nodeid.rpartition("::")[2], nodeid=nodeid, role=role, outcome=outcome)


def repro(outcome):
    return check(outcome, "test_bug.py::test_repro", "bug", "repro")


def ran(*checks, lib="1", **fields):
    return CellResult(**{"id": "c", "status": "ran", "installed": {"lib": lib}, **fields}, checks=list(checks))


def refused(**fields):
    return CellResult(id="c", status="unresolvable", **fields)


def on(number, entry):
    return Results(cells=[entry.model_copy(update={"date": day(number)})])


def nights(*entries):
    """The file after the last night, and each night's regressions."""
    published, found = Results(), []
    for number, entry in enumerate(entries):
        found.append(regressions(on(number, entry), published))
        published = Results.model_validate_json(with_history(on(number, entry), published).model_dump_json())
    return published, found


def kinds(results):
    return [(change.kind, change.test) for change in results.history]


def test_a_break_after_blocked_nights_names_the_packages_since_the_last_answer():
    blocked = [ran(repro("blocked"), lib="2")] * 30
    published, found = nights(ran(repro("not-affected")), *blocked, ran(repro("reproduced"), lib="3"))
    assert found[-1] == ["c: bug::test_repro reproduced (was not-affected)"]
    assert [change.packages for change in published.history] == [{"lib": ("1", "3")}]
    assert baseline_of(published) == []


@pytest.mark.parametrize(
    "gap",
    [
        ran(check("skipped", "test_a.py")),
        ran(check("failed", "test_other.py")),
        ran(check("reproduced", "test_gate.py::test_repro", "gate", "repro")),
        ran(check("passed", "test_a.py::test_b"), some_tests=True),
        ran(check("passed"), id="other", profile="smoke"),
    ],
    ids=["file skipped", "collection error", "closed gate", "not selected", "another profile"],
)
def test_a_test_that_was_kept_from_running_is_remembered(gap):
    published, _ = nights(ran(check("passed")), gap, ran(check("failed")))
    assert kinds(published) == [("broke", "test_a")]


def test_what_no_longer_exists_is_forgotten():
    other = check("passed", "test_a.py::test_b")
    assert baseline_of(nights(ran(check("passed"), other), ran(other))[0]) == []
    assert baseline_of(nights(ran(other), ran(other, id="renamed"))[0]) == []


def test_a_file_that_fails_again_after_its_cure_is_a_regression_again():
    known, error = check("failed"), check("failed", "test_other.py")
    _, found = nights(ran(known, error), ran(known), ran(known, error))
    assert found[1:] == [[], ["c: mine::test_other.py failed (new)"]]


def test_tests_with_new_names_each_night_do_not_grow_the_file_for_ever():
    entries = [ran(check("failed"), check("passed", f"test_a.py::test_b[{number}]")) for number in range(40)]
    assert len(baseline_of(nights(*entries[:30])[0])) == len(baseline_of(nights(*entries)[0]))


def test_an_import_that_works_again_is_a_cure():
    sound, broken = ran(check("passed")), ran(check("passed"), check("failed", "import lib", IMPORT_PROBES, "probe"))
    published, _ = nights(sound, broken, sound, sound, broken)
    assert kinds(published) == [("broke", "import lib"), ("cured", "import lib"), ("broke", "import lib")]


@pytest.mark.parametrize("device", ["cuda", "cpu"], ids=["with --gpus", "in a venv that finds a GPU"])
def test_a_gpus_cell_that_stops_installing_breaks_once_and_is_cured(device):
    works, fails = ran(check("passed"), **H100), refused(device=device)
    published, found = nights(works, fails, fails, works, works, fails)
    assert [len(lines) for lines in found] == [0, 1, 0, 0, 0, 1]
    assert kinds(published) == [("broke", None), ("cured", None), ("broke", None)]


def test_a_refusal_on_one_machine_is_no_change_on_another():
    def night(number):
        return merge([on(number, refused()), on(number + 0.5, ran(check("passed"), **H100))])

    assert with_history(night(1), night(0)).history == regressions(night(1), night(0)) == []


@pytest.mark.parametrize("skip", [check("skipped"), check("skipped", "test_a.py")], ids=["test", "file"])
def test_strict_objects_to_a_skip_until_a_run_has_reported_it(skip):
    other = check("passed", "test_b.py::test_b")
    first, skipping = on(0, ran(check("passed"), other)), on(1, ran(skip, other))
    assert len(objections(skipping, with_history(marked(skipping, unreported=True), first))) == 1
    assert objections(skipping, with_history(skipping, first)) == []


def test_a_late_result_does_not_become_the_last_one():
    late = with_history(on(0, ran(check("failed"))), on(1, ran(check("passed"))))
    assert kinds(with_history(on(2, ran(check("failed"))), late)) == [("broke", "test_a")]


def test_a_stand_in_from_before_the_cure_is_no_regression():
    stand_in = on(0, ran(check("failed"), rerun_error="the index is down"))
    assert regressions(stand_in, on(1, ran(check("passed")))) == []


def test_a_merge_of_nights_remembers_the_answer_that_the_last_one_lacks():
    merged = merge([on(1, ran(repro("blocked"))), on(0, ran(repro("not-affected")))])
    assert len(regressions(on(2, ran(repro("reproduced"))), merged)) == 1


def test_a_break_that_two_machines_saw_on_different_nights_is_recorded_once():
    works, fails = ran(check("passed")), ran(check("failed"))
    site, shard = (with_history(on(number, fails), on(0, works)) for number in (1, 2))
    assert with_history(shard, site).history == site.history
    assert len(merge([shard, site]).history) == 1


def test_a_reused_result_on_a_gpu_outranks_a_refusal_before_it():
    reused = on(0, ran(check("passed"), confirmed=day(2), **H100))
    (combination,) = index_of(merge([reused, on(1, refused(device="cuda"))])).combinations.values()
    assert combination.refusal is None
