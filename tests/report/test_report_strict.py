import subprocess
import sys

import pytest
from report_samples import BUILT_IN, GPU_SUITES, cell, check, on_simulated

from torchfarm.facts.results.records import PlannedCell, Results
from torchfarm.facts.results.storage import write_results
from torchfarm.facts.results.strict import objections


def own(test, outcome="passed", **fields):
    return check("tests", outcome, "check", **{"test": test, "nodeid": f"tests/test_a.py::{test}", **fields})


def run_of(*checks, **fields):
    return Results(cells=[cell(id="one", checks=list(checks), **fields)], suites=GPU_SUITES)


def test_a_cell_that_tested_nothing():
    results = Results(
        cells=[
            cell(id="fine", checks=[own("test_a"), own("test_b", "skipped")]),
            cell(id="refused", status="unresolvable", reason="no wheel"),
            cell(id="troubled", status="error", reason="disk full"),
            cell(id="stale", rerun_error="index down"),
            cell(id="empty", checks=[]),
            cell(id="probes", checks=[check("health"), own("test_a", "skipped")]),
            on_simulated("sm_86", own("test_a", "needs-gpu"), id="fine"),
        ],
        planned=[PlannedCell(id="lost")],
        suites=BUILT_IN,
    )
    assert objections(results, Results()) == [
        "refused: did not install: no wheel",
        "troubled: was not run: disk full",
        "stale: was not run, and shows an earlier result: index down",
        "empty: passed no test (it has none)",
        "probes: passed no test (0 passed, 1 skipped)",
        f"fine on {results.cells[-1].device_name}: passed no test (0 passed, 1 needs-gpu)",
        "lost: was planned, but has no result",
    ]


@pytest.mark.parametrize(
    "skipped",
    [
        own("test_b[1]", "skipped", message="no scipy"),
        own("test_b", "skipped", message="no scipy"),
        own("test_a.py", "skipped", message="no scipy", nodeid="tests/test_a.py"),
        own("tests", "skipped", message="no scipy", nodeid="tests"),
    ],
)
def test_a_test_that_passed_and_is_now_skipped_alone_or_with_its_file(skipped):
    other = own("test_c", nodeid="tests/test_c.py::test_c")
    assert objections(run_of(other, skipped), run_of(other, own("test_b[1]"))) == [
        "one: tests/test_a.py::test_b[1] passed before, and is now skipped: no scipy"
    ]


def test_a_test_that_was_removed_or_never_passed_is_no_objection():
    before = run_of(own("test_a"), own("test_removed"), own("test_b", "skipped"), own("test_c", "failed"))
    assert objections(run_of(own("test_a"), own("test_b", "skipped"), own("test_c", "skipped")), before) == []


def test_many_skips_are_counted():
    before, after = ([own(f"test_{n}", outcome) for n in range(1500)] for outcome in ("passed", "skipped"))
    lines = objections(run_of(own("test_a"), *after), run_of(*before))
    assert len(lines) == 11 and lines[-1] == "one: and 1,490 more tests that passed before"


@pytest.mark.parametrize(
    ("outcome", "flags", "code"),
    [
        ("skipped", [], 0),
        ("skipped", ["--strict"], 0),
        ("skipped", ["--strict", "--previous", "before.json"], 1),
        ("skipped", ["--strict", "--previous", "before.json", "--fail-on", "never"], 1),
        ("failed", [], 0),
        ("failed", ["--strict"], 1),
        ("failed", ["--strict", "--fail-on", "never"], 0),
    ],
)
def test_the_exit_code_of_report(tmp_path, outcome, flags, code):
    write_results(run_of(own("test_a"), own("test_b")), tmp_path / "before.json")
    write_results(run_of(own("test_a"), own("test_b", outcome)), tmp_path / "now.json")
    command = [sys.executable, "-m", "torchfarm", "report", "now.json", "--out", "site", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stderr) == (code, "")
    assert ("Strict: one: tests/test_a.py::test_b passed before" in done.stdout) == ("--previous" in flags)


@pytest.mark.parametrize("isolation", ["test", "session"])
def test_run_notices_a_file_that_now_skips_itself(project, isolation):
    tests = "import pytest\n{}\n@pytest.mark.parametrize('n', [1])\ndef test_plot(n):\n    assert n\n"
    project.matrix("name: x", top=f"isolation: {isolation}")
    project.write({"suites/basic/test_plots.py": tests.format("")})
    project.run("--strict")
    project.write({"suites/basic/test_plots.py": tests.format("pytest.importorskip('plotter')")})
    project.run("--strict", "--previous", "reports/results.json", code=1)
    assert "test_plots.py::test_plot[1] passed before, and is now skipped" in project.last.stdout


def test_run_is_strict_about_its_own_shard_alone(project, index):
    index.add("core", "1.0.0")
    project.matrix("core: [1.0.0, 9.0.0]")
    project.run()
    project.run("--strict", code=1)
    assert "core9.0.0: did not install: core has no release 9.0.0" in project.last.stdout
    codes = []
    for part in (1, 2):
        with project.start("run", "--strict", "--shard", f"{part}/2", "--out", f"shard{part}") as process:
            process.communicate()
        codes.append(process.returncode)
    assert sorted(codes) == [0, 1]
