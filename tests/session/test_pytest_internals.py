"""Whatever the runner uses of others' internals still holds, on the oldest Python and pytest and on today's."""

import os

import pytest
from kit.plain import publish_plugins
from kit.project import PASSING, PYTHON, check, outcomes

from torchfarm.farm.resolve.question import RUNNER_NEEDS

OLDEST_PYTHON = "3.8"
OLDEST_PYTEST = RUNNER_NEEDS.replace(">=", "==")

CONFTEST = """
    import os, pytest
    if os.environ["CASE"] == "conftest":
        raise ImportError("no helper")

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport():
        report = (yield).get_result()
        if report.failed:
            print(f"rendered as <{report.longreprtext}>")
"""
EVERY_OUTCOME = """
    import ctypes, types, pytest
    from torchfarm_cell.simulator import plugin

    @pytest.fixture
    def bad_setup():
        raise OSError("setup")

    @pytest.fixture
    def bad_teardown():
        yield
        raise OSError("teardown")

    class Tensor:
        is_cuda, shape, dtype = True, (2, 3), "half"

        def __repr__(self):
            raise RuntimeError("this value needs a real GPU")

    def test_passes(): pass

    def test_fails(): raise ValueError("wrong")

    def test_setup(bad_setup): pass

    def test_teardown(bad_teardown): pass

    def test_skips(): pytest.skip("not here")

    def test_xfails(): pytest.xfail("known")

    def test_segfaults(): ctypes.string_at(0)

    def test_shows_a_tensor(monkeypatch):
        plugin.keep_pytest_from_reading(types.SimpleNamespace(Tensor=Tensor), monkeypatch)
        assert Tensor() is None
"""
FAILS_OUTSIDE_TESTS = """
    import atexit, os
    if os.environ["CASE"] == "import":
        import absent

    def test_leaves_a_handler():
        if os.environ["CASE"] == "handler":
            atexit.register(os.abort)
"""


@pytest.fixture(params=["oldest", "newest"])
def run_cases(request, project, index):
    """Runs a cell for each case, and returns the cells by case."""
    if request.param == "oldest":
        use_the_real_index(project)
        python = OLDEST_PYTHON
        packages = [OLDEST_PYTEST, "pytest-cov"]
    else:
        publish_plugins(index, "pytest-cov")
        python = PYTHON
        packages = ["pytest-cov"]

    def run(isolation, tests, *cases, top=""):
        blocks = [f"name: {case}, python: {python}, env: {{CASE: {case}}}" for case in cases]
        project.matrix(*blocks, top=f"isolation: {isolation}\npackages: {packages}\n{top}", tests=tests)
        project.call("run", "--fail-on", "never")
        cells = list(project.cells().values())
        if request.param == "oldest":
            assert cells[0]["installed"]["pytest"] == "7.0.0"
            assert cells[0]["installed"]["python"].startswith("3.8.")
        return dict(zip(cases, cells, strict=True))

    project.write({"suites/conftest.py": CONFTEST})
    return run


def use_the_real_index(project):
    """The loopback index has only this interpreter's pytest, which Python 3.8 cannot run."""
    del project.env["UV_DEFAULT_INDEX"], project.env["UV_NO_CONFIG"]
    project.env |= {name: value for name, value in os.environ.items() if name.startswith("UV_")}


def messages(cell):
    return [each["message"] for each in cell["checks"] if each["message"]]


def test_the_runner_works(project, run_cases):
    for isolation in ("session", "test"):
        cell = run_cases(isolation, EVERY_OUTCOME, "sound")["sound"]
        assert outcomes(cell) == {
            "test_passes": "passed",
            "test_fails": "failed",
            "test_setup": "failed",
            "test_teardown": "failed",
            "test_skips": "skipped",
            "test_xfails": "skipped",
            "test_segfaults": "crashed",
            "test_shows_a_tensor": "failed",
        }
        assert check(cell, "test_xfails")["message"].startswith("expected to fail: ")
        assert "tensor(..., size=(2, 3), dtype=half)" in check(cell, "test_shows_a_tensor")["message"]
        for test in ("test_fails", "test_segfaults"):
            traceback = check(cell, test)["traceback"]
            assert test in traceback and "_pytest" not in traceback and "pluggy" not in traceback

    # With a process for each test, pytest's own slow rendering is switched off in every phase.
    for test in ("test_fails", "test_setup"):
        assert "rendered as <Traceback (most recent call last)" in check(cell, test)["output"]

    cells = run_cases("test", FAILS_OUTSIDE_TESTS, "conftest", "import", "handler")
    assert messages(cells["conftest"]) == ["ImportError: no helper"]
    assert messages(cells["import"]) == ["ModuleNotFoundError: No module named 'absent'"]
    assert messages(cells["handler"])[0].startswith("in an exit handler: killed by SIGABRT")

    project.write({"pytest.ini": "[pytest]\naddopts = --cov=suites --cov-fail-under=100\n"})
    cell = run_cases("test", PASSING, "floor")["floor"]
    assert outcomes(cell) == {"test_passes": "passed", "pytest session": "skipped"}
