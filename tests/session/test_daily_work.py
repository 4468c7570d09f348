"""pytest's arguments, progress, a failure's output and rerun command, collected files, downloads and the shell."""

import shlex
import shutil

import pytest
from kit.plain import by_nodeid, plain_pytest
from kit.project import PASSING, check, outcomes

from torchfarm.farm.run.tally import Tally
from torchfarm_cell.runner.events import Message, Outcome, Place, Result, TaskDone
from torchfarm_cell.runner.job import Session

SESSION = "isolation: session"
either = pytest.mark.parametrize("isolation", ["isolation: test", SESSION])
WITH_OPTIONS = {
    "model.py": "",
    "suites/conftest.py": "def pytest_addoption(parser):\n    parser.addoption('--colour', default='red')\n",
    "suites/a/test_a.py": """
        import logging, model, pytest

        def test_red(request):
            assert request.config.getoption("--colour") == "red"

        @pytest.mark.parametrize("word", ["it's $(odd)"])
        def test_loud(request, word):
            print("printed", request.config.getoption("--colour"))
            logging.warning("logged too")
            assert not word
    """,
    "suites/b/test_b.py": PASSING,
}


@either
def test_arguments_go_to_pytest(project, isolation):
    project.write(WITH_OPTIONS)
    project.matrix("name: x", top=isolation)
    for arguments, code in ((["-k", "not loud", "--colour=blue"], 1), (["suites/a/test_a.py::test_red"], 0)):
        shutil.rmtree(project.folder / "reports", ignore_errors=True)  # or the selections would add up
        expected = plain_pytest(project, "-o", "testpaths=suites", *arguments).outcomes
        assert by_nodeid(project.run("--", *arguments, code=code)["x"]) == expected

    report = (project.folder / "reports/results.json").read_text()
    assert "unrecognized arguments: --color-me" in project.call("run", "--", "--color-me", code=2).stderr
    assert (project.folder / "reports/results.json").read_text() == report
    assert "select no test" in project.call("run", "--", "-k", "nothing", code=2).stderr
    assert (project.folder / "reports/results.json").read_text() == report


def test_arguments_that_select_nothing_write_nothing_even_beside_a_cell_that_is_refused(project):
    project.matrix("name: x", "name: y, packages: [absent]")
    project.call("run", "--", "-k", "typo", code=2)
    assert not (project.folder / "reports").exists()
    assert [cell["status"] for cell in project.run("--", "-k", "passes").values()] == ["ran", "unresolvable"]


@pytest.mark.parametrize(
    ("arguments", "words"), [(["suites"], "come after --"), (["--collect", "../*"], "below the folder")]
)
def test_a_stray_word_and_a_pattern_that_leaves_the_project_are_refused(project, arguments, words):
    project.matrix("name: x")
    assert words in project.call("run", *arguments, code=2).stderr


@either
def test_a_failure_shows_its_output_and_a_command_that_reruns_it(project, isolation):
    project.write(WITH_OPTIONS)
    project.matrix("name: x", top=isolation)
    cell = project.run("--", "--colour", "suites", "suites", "-k", "loud or red", "--debug", code=1)["x"]
    failure = check(cell, "test_loud[it's $(odd)]")
    assert "printed suites" in failure["output"] and "logged too" in failure["output"]
    assert "printed suites" in project.last.stdout and failure["rerun"] in project.last.stdout
    program, *arguments = shlex.split(failure["rerun"])
    again = project.call(*arguments, code=1).stdout
    assert program == "torchfarm" and "printed suites" in again and "= 1 failed in" in again


def test_pytest_just_works_in_the_shell(project):
    project.write(WITH_OPTIONS | {"scripts/test_stray.py": "raise OSError"})
    project.matrix("name: x", top=SESSION)
    assert "1 failed, 2 passed in" in project.call("shell", "*", typed="pytest\n", code=1).stdout
    assert "1 passed in" in project.call("shell", "*", "-c", "pytest suites/b").stdout
    assert "3 tests collected, 1 error" in project.call("shell", "*", "-c", "pytest --co .", code=2).stdout


@either
def test_files_that_tests_leave_are_collected_for_each_cell(project, isolation):
    tests = """
        import os, pathlib

        def test_writes():
            pathlib.Path("logs/deep").mkdir(parents=True)
            pathlib.Path("logs/deep/a.log").write_text(os.environ["WHO"])
            pathlib.Path("logs/link.log").symlink_to(os.__file__)
            pathlib.Path("other.txt").touch()
    """
    project.write({"suites/other/test_other.py": PASSING})
    project.matrix("name: x, env: {WHO: x}", "name: y, env: {WHO: y}", top=isolation, tests=tests)
    project.run("--cell", "*x")  # a stored result has no files to give
    cells = project.run("--collect", "logs", "--collect", "**/*.py", "--collect", "*.yaml")
    files = project.folder / "reports/files"
    found = {str(path.relative_to(files)): path.read_text() for path in files.rglob("*") if path.is_file()}
    assert found == {f"{cells[name]['id']}/logs/deep/a.log": name for name in "xy"}


def test_model_downloads_outlast_a_run_and_other_caches_do_not(project):
    tests = """
        import pathlib, pytest

        @pytest.mark.parametrize("name", ["huggingface/hub/model", "torch/hub/checkpoints", "torch_extensions"])
        def test_is_there(name):
            folder = pathlib.Path.home() / ".cache" / name
            if not folder.exists():
                folder.mkdir(parents=True)
                pytest.skip("made now")
    """
    project.matrix("name: x", top=SESSION, tests=tests)
    assert list(outcomes(project.run()["x"]).values()) == ["skipped"] * 3
    assert list(outcomes(project.run("--fresh")["x"]).values()) == ["passed", "passed", "skipped"]


def test_progress_counts_tests_while_a_cell_runs(project):
    gate = project.top / "seen"
    tests = f"""
        import os, time

        def test_fails(): assert False

        def test_waits_to_be_seen():
            while not os.path.exists({str(gate)!r}):
                time.sleep(0.05)
    """
    project.matrix("name: x", top=SESSION, tests=tests)
    with project.start("run", "--timeout", "60") as process:
        assert any("testing (1/2 tests, 1 failed)" in line for line in process.stderr)
        gate.touch()
        process.communicate()
    assert outcomes(project.cells()["x"]) == {"test_fails": "failed", "test_waits_to_be_seen": "passed"}


def test_outside_a_session_progress_counts_files_and_takes_no_repro_for_a_failure():
    tally = Tally([Session(number, only_its_files=True) for number in range(2)], known_failures=["known"])
    for event in (Result("test", Place("known", "test_a.py"), Outcome("failed")), TaskDone()):
        tally.add(Message(event, task=0))
    assert str(tally) == "1 test, 1/2 files"
