"""The commands keep the history in --out, and replace nothing that is not theirs."""

import json
import signal
import venv
from datetime import datetime

import pytest
from kit.project import outcomes, wait_for

from torchfarm.facts.results.records import now

CHANGE = {"date": "2026-01-01T00:00:00Z", "cell": "old", "kind": "broke", "before": "ran", "after": "unresolvable"}
WITH_HISTORY = json.dumps({"format": 1, "cells": [], "history": [CHANGE]})
REGRESSION = ("--fail-on", "regression")


def history(project, out="reports"):
    changes = json.loads((project.folder / out / "results.json").read_text())["history"]
    return [(change["kind"], change["test"]) for change in changes]


def test_a_regression_outlasts_a_kill_and_an_index_that_is_down_and_is_reported_once(project, index):
    hold = project.top / "hold"
    tests = f"""
        import os, time, tiny

        def test_it():
            assert tiny.__version__ != "1.0.0"
            while os.path.exists({str(hold)!r}):
                time.sleep(0.05)
    """
    index.add("tiny", "1.0.0", "2.0.0")
    project.matrix("tiny: [1.0.0, 2.0.0]", tests="def test_it():\n    import tiny\n")
    project.write({"reports/results.json": WITH_HISTORY})
    project.run()
    assert history(project) == [("broke", None)]

    project.write({"suites/basic/test_basic.py": tests})
    hold.touch()
    with project.start("run", "--jobs", "2", *REGRESSION) as process:
        wait_for(lambda: outcomes(project.cells()["tiny1.0.0"]) == {"test_it": "failed"})
        process.send_signal(signal.SIGKILL)
        process.communicate()
    hold.unlink()
    assert history(project) == [("broke", None), ("broke", "test_it")]

    project.env["UV_HTTP_RETRIES"] = "0"
    index.fault = lambda path: 500
    project.run(*REGRESSION, code=3)
    index.fault = lambda path: None
    project.run(*REGRESSION, code=1)
    assert "tiny1.0.0: basic::test_it failed (was passed)" in project.last.stdout
    assert not any(cell["unreported"] for cell in project.cells().values())
    assert history(project) == [("broke", None), ("broke", "test_it")]


def test_a_reused_result_is_a_cure_and_wins_a_merge(project):
    passing = "def test_it():\n    assert 1 + 1 == 2\n"
    project.matrix("name: x", tests=passing)
    first = project.run()["x"]
    project.write({"suites/basic/test_basic.py": "def test_it():\n    assert 1 + 1 == 3\n"})
    project.run(code=1)
    project.write({"broken.json": (project.folder / "reports/results.json").read_text()})
    project.write({"suites/basic/test_basic.py": passing})
    broken = project.cells()["x"]
    wait_for(lambda: now() > datetime.fromisoformat(broken["confirmed"]))
    reused = project.run()["x"]
    assert (reused["cached"], reused["date"]) == (True, first["date"])
    assert history(project) == [("broke", "test_it"), ("cured", "test_it")]
    project.call("report", "reports", "broken.json", "--out", "merged")
    assert outcomes(project.cells("merged")["x"]) == {"test_it": "passed"}


@pytest.mark.parametrize("previous", [(), ("--previous", "new.json")])
def test_report_carries_on_the_history_of_its_folder(project, previous):
    project.write({"site/results.json": WITH_HISTORY, "new.json": '{"format": 1, "cells": []}'})
    project.call("report", "new.json", "--out", "site", *previous)
    assert history(project, "site") == [("broke", None)]


def test_a_run_against_older_results_keeps_its_folders_history_and_a_later_part_hides_no_failure(project):
    tests = "def test_it():\n    assert 1 + 1 == {}\n\ndef test_other():\n    assert 2 + 2 == 4\n"
    project.matrix("name: x", tests=tests.format(2))
    project.run()
    project.write({"first.json": (project.folder / "reports/results.json").read_text()})
    project.write({"suites/basic/test_basic.py": tests.format(3)})
    broken = project.run("--previous", "first.json", code=1)["x"]
    project.write({"broken.json": (project.folder / "reports/results.json").read_text()})
    wait_for(lambda: now() > datetime.fromisoformat(broken["confirmed"]))

    project.call("run", "--out", "part", "--", "-k", "other")
    project.call("report", "broken.json", "part", "--out", "merged", "--previous", "first.json", *REGRESSION, code=1)
    whole, part = json.loads((project.folder / "merged/results.json").read_text())["cells"]
    assert outcomes(whole) == {"test_it": "failed", "test_other": "passed"}
    assert (outcomes(part), part["some_tests"]) == ({"test_other": "passed"}, True)

    project.write({"suites/basic/test_basic.py": tests.format(2)})
    project.run("--previous", "first.json")
    assert history(project) == [("broke", "test_it"), ("cured", "test_it")]


def test_check_carries_on_the_history_of_its_folder(project):
    venv.create(project.top / "theirs", symlinks=True)
    (packages,) = project.top.glob("theirs/lib/*/site-packages")
    project.write({packages / "torch-2.5.1.dist-info/METADATA": "Name: torch\nVersion: 2.5.1\n"})
    project.write({"reports/check/results.json": WITH_HISTORY})
    project.call("check", "--python", project.top / "theirs/bin/python", "--suite", "float16-on-cpu")
    assert history(project, "reports/check") == [("broke", None)]


@pytest.mark.parametrize(
    ("command", "text", "words"),
    [
        (["report", "ours.json"], '{"accuracy": 0.93}', "not a torchfarm results file"),
        (["report", "ours.json", "--previous", "ours.json"], '{"format": 2, "cells": []}', "newer format"),
        (["run"], '{"format": 1, "cells": [], "baseline": [7]}', "damaged 'baseline'"),
        (["check"], "[0.93]", "not a torchfarm results file"),
    ],
)
def test_a_results_file_that_is_not_ours_is_left_alone(project, command, text, words):
    project.matrix("name: x")
    project.write({"ours.json": WITH_HISTORY, "mine/results.json": text})
    refusal = project.call(*command, "--out", "mine", code=2).stderr
    assert words in refusal and "mine/results.json" in refusal
    assert [file.read_text() for file in (project.folder / "mine").iterdir()] == [text]
