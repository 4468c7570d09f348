"""In either isolation, what plain pytest fails, or what did not test its release, is never "works"."""

import io
import zipfile

import pytest
from kit import wheels
from kit.plain import by_nodeid, plain_pytest, publish_plugins, verdicts
from kit.project import PASSING, check, outcomes

from torchfarm.farm.suites.selection import may_select

either = pytest.mark.parametrize("isolation", ["isolation: test", "isolation: session"])

# Each cell's CASE says where the project fails, although no test does.
FAILS_OUTSIDE_TESTS = {
    "suites/conftest.py": """
        import os
        if os.environ["CASE"] == "conftest":
            raise ImportError("no helper")

        def pytest_sessionfinish(session):
            if os.environ["CASE"] == "hook":
                session.exitstatus = 1
    """,
    "suites/test_a.py": """
        import atexit, ctypes, os, sys, pytest
        CASE = os.environ["CASE"]
        if CASE == "exit":
            sys.exit("needs numpy<2")
        if CASE == "import":
            import absent
        if CASE == "handler":
            atexit.register(os.abort)

        @pytest.fixture(scope="session")
        def lasting():
            yield
            assert CASE != "teardown"

        def test_a(lasting):
            if CASE == "late-handler":
                atexit.register(ctypes.string_at, 0)
            if CASE == "stop":
                pytest.exit("enough")
    """,
    "suites/test_b.py": PASSING,
}
CASES = {
    "conftest": "no helper",
    "hook": "exit code 1",
    "exit": "needs numpy<2",
    "import": "absent",
    "handler": "SIGABRT",
    "teardown": "teardown",
    "late-handler": "SIGSEGV",
    "stop": "enough",
}


@either
def test_whatever_fails_plain_pytest_breaks_the_cell(project, isolation):
    project.write(FAILS_OUTSIDE_TESTS)
    names = ["sound", *CASES]
    if "session" in isolation:
        assert [plain_pytest(project, CASE=name).code != 0 for name in names] == [False] + [True] * len(CASES)
    project.matrix(*(f"name: {name}, env: {{CASE: {name}}}" for name in names), top=isolation)
    cells = project.run(code=1)
    assert verdicts(project) == ["works"] + ["broken"] * len(CASES)
    for name, words in CASES.items():
        assert any(words in (each["message"] or "") for each in cells[name]["checks"]), name


@either
def test_each_axis_must_import_although_no_test_imports_it(project, index, isolation):
    index.add("lib", "1.0.0")
    index.add("lib", "2.0.0", code="raise ImportError('undefined symbol: _ZN3lib')")
    index.add("lib", "3.0.0", code="import os; os.abort()")
    project.matrix("lib: [1.0.0, 2.0.0, 3.0.0]", top=isolation)
    cells = project.run(code=1)
    assert verdicts(project) == ["works", "broken", "broken"]
    assert outcomes(cells["lib1.0.0"]) == {"test_passes": "passed"}
    assert "undefined symbol" in check(cells["lib2.0.0"], "import lib")["message"]
    assert outcomes(cells["lib3.0.0"])["import lib"] == "crashed"


@either
def test_what_a_test_imports_is_not_imported_again_by_a_probe(project, index, isolation):
    for name in ("used", "unused"):
        index.add(name, "1.0.0", code=f"with open({str(project.top / name)!r}, 'a') as log: log.write('imported')")
    project.matrix("used: 1.0.0, unused: 1.0.0", top=isolation, tests="def test_it():\n    import used\n")
    project.run()
    assert [(project.top / name).read_text() for name in ("used", "unused")] == ["imported", "imported"]


@either
def test_a_checkout_that_shadows_the_release_is_refused(project, index, isolation):
    index.add("lib", "1.0.0")
    tests = "import lib\ndef test_release():\n    assert lib.__version__ == '1.0.0'\n"
    project.write({"lib/__init__.py": "__version__ = 'dev'", "suites/test_it.py": tests})
    project.matrix("lib: 1.0.0", top=isolation)
    assert outcomes(project.run()["lib1.0.0"]) == {"test_release": "passed"}

    project.write({"suites/__init__.py": ""})  # pytest now puts the project first on the path
    project.run(code=2)
    assert "own lib/__init__.py, not the release of lib" in project.last.stderr and verdicts(project) == ["not-run"]


@either
def test_a_changed_data_file_is_never_hidden(project, isolation):
    reads = """
        from pathlib import Path

        def test_reads():
            top = Path(__file__).parents[2]
            assert (top / "data/x.txt").read_text() == (top / "suites/other/y.txt").read_text()
    """
    # The settings lie below the data, and one file lies in another suite.
    project.write({"suites/pytest.ini": "[pytest]\n", "suites/other/test_other.py": PASSING})
    project.write({"data/x.txt": "1", "suites/other/y.txt": "1"})
    project.matrix("name: x", top=f"{isolation}\nfiles: [data]", tests=reads)
    project.run()
    for file in ("data/x.txt", "suites/other/y.txt"):
        project.write({file: "2"})
        assert outcomes(project.run(code=1)["x"])["test_reads"] == "failed"
        project.write({file: "1"})


def test_settings_in_hidden_files_apply_without_git(project, index):
    publish_plugins(index, "pytest-cov")
    project.write({".pytest.toml": '[pytest]\naddopts = ["--cov=suites"]\n'})
    project.write({".coveragerc": "[report]\nfail_under = 100\n"})
    top = "isolation: session\npackages: [pytest-cov]"
    project.matrix("name: x", top=top, tests=f"{PASSING}def unused():\n    return 1\n")
    assert outcomes(project.run(code=1)["x"]) == {"test_passes": "passed", "pytest session": "failed"}


def test_a_script_that_is_no_longer_executable_is_not_hidden(project):
    project.write({"suites/basic/tool.sh": "#!/bin/sh\n"})
    tests = "import subprocess\ndef test_tool():\n    subprocess.run('suites/basic/tool.sh')\n"
    project.matrix("name: x", tests=tests)
    for mode, code in ((0o755, 0), (0o644, 1)):
        (project.folder / "suites/basic/tool.sh").chmod(mode)
        project.run(code=code)


def test_a_failure_in_a_suite_that_was_not_chosen_is_not_dropped(project):
    project.matrix("name: x", top="isolation: session")
    project.write({"suites/other/test_other.py": "def test_fails():\n    assert False\n"})
    cell = project.run("--suite", "basic", "--", "suites/basic", "suites/other/test_other.py", code=1)["x"]
    assert outcomes(cell) == {"test_passes": "passed", "test_fails": "failed"}

    project.write({"suites/other/conftest.py": "import absent"})
    project.run("--suite", "basic", code=1)
    assert "absent" in project.last.stdout


def test_a_changed_test_file_that_another_suite_reads_is_not_hidden(project):
    reads = """
        import glob, runpy

        def test_samples():
            for path in glob.glob("suites/samples/*.py"):
                runpy.run_path(path)["test_passes"]()
    """
    project.write({"suites/samples/test_sample.py": PASSING})
    project.matrix("name: x", top="isolation: test", tests=reads)
    project.run()
    project.write({"suites/samples/test_sample.py": PASSING.replace("passes", "renamed")})
    assert outcomes(project.run(code=1)["x"])["test_samples"] == "failed"


@either
def test_a_hook_that_counts_skips_decides_as_in_pytest(project, index, isolation):
    publish_plugins(index, "pytest-cov")
    conftest = """
        def pytest_sessionfinish(session):
            counts = session.config.pluginmanager.getplugin("terminalreporter").stats
            assert counts["passed"]
            session.exitstatus = int("skipped" in counts)
    """
    tests = "import os, pytest\ndef test_a(): pass\ndef test_b():\n    getattr(pytest, os.environ['CASE'])('no')\n"
    project.write({"suites/conftest.py": conftest, "pytest.ini": "[pytest]\naddopts = --cov=suites --cov-fail-under=1"})
    blocks = [f"name: {name}, env: {{CASE: {name}}}" for name in ("xfail", "skip")]
    project.matrix(*blocks, top=f"{isolation}\npackages: [pytest-cov]", tests=tests)
    assert [plain_pytest(project, plugins=["pytest-cov"], CASE=name).code for name in ("xfail", "skip")] == [0, 1]
    project.run(code=1)
    assert verdicts(project) == ["works", "broken"]


@either
def test_habits_that_plain_pytest_accepts_break_no_cell(project, isolation):
    conftest = """
        import os, pytest

        @pytest.hookimpl(hookwrapper=True)
        def pytest_runtest_makereport(call):
            report = (yield).get_result()
            if call.excinfo and call.excinfo.errisinstance(LookupError):
                report.outcome = "skipped"

        def pytest_unconfigure():
            os._exit(0)
    """
    tests = """
        import argparse

        def test_reads_the_command_line():
            argparse.ArgumentParser().parse_args()

        def test_without_its_data():
            raise LookupError("no data")
    """
    project.write({"suites/conftest.py": conftest, "suites/basic/test_empty.py": "", "pluggy.py": "import absent"})
    project.matrix("name: x", top=isolation, tests=tests)
    cell = project.run()["x"]
    assert outcomes(cell) == {"test_reads_the_command_line": "passed", "test_without_its_data": "skipped"}
    assert check(cell, "test_without_its_data")["message"] == "LookupError: no data"


def test_a_pattern_of_test_files_reaches_as_deep_as_in_pytest(project):
    project.write({"pytest.ini": "[pytest]\npython_files = test_*.py cases/*.py\n"})
    project.write({"suites/cases/deep/one.py": "def test_deep():\n    assert False\n"})
    project.matrix("name: x", tests=PASSING)
    assert by_nodeid(project.run(code=1)["x"]) == plain_pytest(project).outcomes


@either
def test_a_named_file_that_no_suite_holds_is_not_passed_over(project, isolation):
    project.matrix("name: x", top=isolation)
    project.write({"other/test_other.py": "def test_fails():\n    assert False\n"})
    cell = project.run("--", "./suites/", "other", code=1)["x"]
    assert outcomes(cell) == {"test_passes": "passed", "test_fails": "failed"}


YAML_TESTS = """
    import pytest

    class Item(pytest.Item):
        def runtest(self):
            assert False

    class File(pytest.File):
        def collect(self):
            yield Item.from_parent(self, name="case")

    def pytest_collect_file(parent, file_path):
        if file_path.suffix == ".yaml":
            return File.from_parent(parent, path=file_path)
"""


@pytest.mark.parametrize("isolation", ["", "isolation: test"])
def test_tests_that_lie_in_no_test_file_run_too(project, isolation):
    doctest = "'''\n>>> 1\n2\n'''\n"
    project.write({"suites/conftest.py": YAML_TESTS, "suites/cases/a.yaml": "", "suites/helper.py": doctest})
    project.write({"pytest.ini": "[pytest]\naddopts = --doctest-modules\n", "suites/basic/__init__.py": doctest})
    project.matrix("name: x", top=isolation, tests=PASSING)
    expected = plain_pytest(project, "suites").outcomes
    assert list(expected.values()).count("failed") == 3
    assert by_nodeid(project.run(code=1)["x"]) == expected


@either
def test_a_run_that_collects_no_test_fails_as_pytest_does(project, isolation):
    project.write({"suites/a/test_a.py": "def check_a(): pass\n", "suites/b/test_b.py": PASSING})
    project.matrix("name: x", top=isolation)
    project.run()
    for text in ("", "import pytest\npytest.importorskip('absent')\n"):
        project.write({"suites/b/test_b.py": text})
        assert plain_pytest(project).code == 5
        cell = project.run("--fail-on", "regression", "--out", "reports", code=int(not text))["x"]
        assert "collected no test" in check(cell, "pytest session")["message"]
    project.write({"suites/b/test_b.py": PASSING})
    assert outcomes(project.run()["x"]) == {"test_passes": "passed"}


def test_arguments_that_may_leave_tests_out_make_a_selection(project):
    conftest = """
        def pytest_addoption(parser):
            parser.addoption("--dtype", default="fp32,fp16")

        def pytest_generate_tests(metafunc):
            metafunc.parametrize("dtype", metafunc.config.getoption("dtype").split(","))
    """
    project.write({"suites/conftest.py": conftest})
    project.matrix("name: x", tests="def test_it(dtype):\n    assert dtype == 'fp32'\n")
    assert not project.run("--", "-v", "--tb", "short", code=1)["x"]["some_tests"]
    assert project.run("--", "--dtype=fp32")["x"]["some_tests"]
    assert verdicts(project)[0] == "broken"


@pytest.mark.parametrize(
    ("arguments", "selects"),
    [
        *[(each, False) for each in ("", "-vvs -ra -l", "-r fE -n 2 --dist=load", "--cov mine --cov-report=", "--cov")],
        *[(each, False) for each in ("--durations 3 --junitxml=a.xml --log-cli-level INFO", "--color no -nauto")],
        *[(each, True) for each in ("-x", "-vx", "--collect-only", "--co", "-v tests", "--cov -x", "--tb=no a.py")],
        *[(each, True) for each in ("--cov-append a.py", "--log-only-slow", "--colour=blue", "-n 2 -k a", "--lf")],
    ],
)
def test_only_a_short_list_of_arguments_is_harmless(arguments, selects):
    assert may_select(arguments.split()) == selects


def test_an_axis_below_a_namespace_package_must_import(project, index):
    files = {"ns/lib/__init__.py": "raise ImportError('undefined symbol')", "ns/examples/__init__.py": "1 / 0"}
    name, content = wheels.wheel("ns_lib", "1.0.0", files=files)
    with zipfile.ZipFile(io.BytesIO(content)) as whole:
        kept = {path: whole.read(path).replace(b"ns_lib/__init__.py,,\n", b"") for path in whole.namelist()[1:]}
    index.publish(name, wheels.zipped(kept))
    project.write({"lib/__init__.py": ""})  # it hides nothing
    project.matrix("name: x, ns-lib: 1.0.0")
    (cell,) = project.run(code=1).values()
    assert "undefined symbol" in check(cell, "import ns-lib")["message"]


def test_a_process_for_each_test_honours_testpaths_and_a_disabled_xdist(project, index):
    publish_plugins(index, "pytest-xdist")
    project.write({"pytest.ini": "[pytest]\ntestpaths = suites\n", "scripts/test_manual.py": "import absent"})
    blocks = (
        f"name: {name}, env: {{PYTEST_ADDOPTS: {words}}}" for name, words in (("x", "'-p no:xdist'"), ("y", "-n2"))
    )
    project.matrix(*blocks, top="isolation: test\npackages: [pytest-xdist]")
    matrix = project.folder / "matrix.yaml"
    matrix.write_text(matrix.read_text().replace("[suites]", "[.]"))
    assert list(map(outcomes, project.run().values())) == [{"test_passes": "passed"}] * 2


def test_the_progress_line_agrees_with_the_table_where_only_a_built_in_suite_ran(project, index):
    index.add("torch", "2.0.0", code="load = save = ones = zeros = lambda *arguments, **options: None")
    project.matrix("torch: 2.0.0")
    matrix = project.folder / "matrix.yaml"
    matrix.write_text(matrix.read_text().replace("[suites]", "[suites, builtin]"))
    project.run("--suite", "checkpoint-old-format")
    assert ": not run" in project.last.stderr and "1 cell: 1 not run" in project.last.stdout
