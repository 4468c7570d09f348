"""Which failures are regressions, and which are stored."""

import pytest
from kit.project import PASSING, check, outcomes

# The folder STATE lies outside the cell, and outlasts it.
MOODY = """
    import os, pathlib
    state = pathlib.Path(os.environ["STATE"])

    def test_moody():
        if (state / "once").exists():
            (state / "once").unlink()
            raise ValueError("bad luck")

    def test_breaks():
        assert not (state / "always").exists()
"""


@pytest.mark.parametrize("isolation", ["isolation: test", "isolation: session"])
def test_a_new_failure_is_run_again_before_it_is_a_regression(project, isolation):
    project.matrix(f"name: x, env: {{STATE: {project.top}}}", top=isolation, tests=MOODY)
    project.call("run", "--out", "base")
    compare = ["--previous", "base", "--fail-on", "regression"]

    (project.top / "once").touch()
    moody = check(project.run("--fresh", *compare)["x"], "test_moody")
    assert (moody["outcome"], moody["flaky"], moody["message"]) == ("passed", True, "ValueError: bad luck")
    assert "flaky" in project.last.stdout and "Regression" not in project.last.stdout
    stored = project.run()["x"]
    assert stored["cached"] and outcomes(stored)["test_moody"] == "passed"

    (project.top / "once").touch()
    (project.top / "always").touch()
    assert outcomes(project.run("--fresh", *compare, code=1)["x"]) == {"test_moody": "passed", "test_breaks": "failed"}
    assert project.last.stdout.count("Regression:") == 1


def test_a_namesake_makes_no_known_failure_new(project):
    project.matrix("name: x", tests="def test_passes():\n    assert False\n")
    project.call("run", "--out", "base", code=1)
    project.write({"suites/basic/test_more.py": PASSING, "suites/more/basic/test_other.py": PASSING})
    assert len(project.run("--previous", "base", "--fail-on", "regression")["x"]["checks"]) == 3


def test_a_failure_of_the_machines_is_a_result_and_is_not_stored(project):
    errors = {
        "disk": "OSError(28, 'No space left on device')",
        "network": "RuntimeError('no model') from ConnectionError('hub unreachable')",
        "memory": "MemoryError",
        "code": "ValueError('wrong')",
    }
    down = project.top / "down"
    for name, error in errors.items():
        tests = f"import os\ndef test_{name}():\n    if os.path.exists({str(down)!r}):\n        raise {error}\n"
        project.write({f"suites/{name}/test_{name}.py": tests})
    project.matrix("name: x", top="isolation: test")
    down.touch()
    assert set(outcomes(project.run(code=1)["x"]).values()) == {"failed"}
    down.unlink()
    expected = {"test_disk": "passed", "test_network": "passed", "test_memory": "passed", "test_code": "failed"}
    assert outcomes(project.run(code=1)["x"]) == expected


def test_a_flaky_test_hides_no_failure_that_only_the_second_session_reaches(project):
    project.write({"pytest.ini": "[pytest]\naddopts = -x\n"})
    project.matrix(f"name: x, env: {{STATE: {project.top}}}", top="isolation: session", tests=MOODY)
    (project.top / "once").touch()
    (project.top / "always").touch()
    cell = project.run("--fail-on", "regression", code=1)["x"]
    assert outcomes(cell) == {"test_moody": "passed", "test_breaks": "failed"}


def test_a_test_that_fails_only_in_the_second_session_is_flaky_too(project):
    takes_turns = """
        import os, pathlib
        state = pathlib.Path(os.environ["STATE"])
        IS_FIRST = not (state / "ran").exists()
        (state / "ran").touch()

        def test_early():
            assert not IS_FIRST

        def test_late():
            assert IS_FIRST
    """
    project.matrix(f"name: x, env: {{STATE: {project.top}}}", top="isolation: session", tests=takes_turns)
    checks = project.run("--fail-on", "regression")["x"]["checks"]
    assert [(each["outcome"], each["flaky"]) for each in checks] == [("passed", True)] * 2
