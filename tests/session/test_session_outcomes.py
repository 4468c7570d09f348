"""With `isolation: session`, each test has the outcome that plain pytest gives it."""

import random

import pytest
from kit.plain import by_nodeid, plain_pytest, publish_plugins, verdicts
from kit.project import check, outcomes

SESSION = "isolation: session"
SHARED_STATE = {
    "pytest.ini": "[pytest]\naddopts = --doctest-modules --doctest-glob=*.txt --strict-markers -Werror\n",
    "suites/conftest.py": """
        import pytest, queue, threading

        @pytest.fixture(scope="session")
        def visits():
            return []

        @pytest.fixture(scope="session")
        def doubler():
            questions, answers = queue.Queue(), queue.Queue()
            def serve():
                for number in iter(questions.get, None):
                    answers.put(2 * number)
            threading.Thread(target=serve).start()
            yield lambda number: questions.put(number) or answers.get(timeout=20)
            questions.put(None)
    """,
    "suites/a/test_first.py": """
        import multiprocessing, os, unittest

        def test_visits(visits, doubler):
            visits.append("first")
            os.environ["SPOILT"] = "1"
            assert doubler(1) == 2

        def test_spawns():
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                assert pool.map(abs, [-1]) == [1]

        class Old(unittest.TestCase):
            def test_subtests(self):
                for number in (1, 2):
                    with self.subTest(number):
                        self.assertEqual(number, 1)
    """,
    "suites/b/test_second.py": """
        import os

        def test_visits(visits, doubler):
            assert visits == ["first"] and doubler(2) == 4

        def test_needs_a_clean_process():
            assert "SPOILT" not in os.environ
    """,
    "suites/b/helpers.py": '''
        def right():
            """
            >>> 1 + 1
            2
            """

        def wrong():
            """
            >>> 1 + 1
            3
            """
    ''',
    "suites/guide.txt": ">>> 2 * 2\n4\n",
}
FIXTURES = """
import pytest

@pytest.fixture
def bad_setup():
    raise OSError("setup")

@pytest.fixture
def bad_teardown():
    yield
    raise OSError("teardown")

@pytest.fixture(scope="module")
def bad_module_teardown():
    yield
    raise OSError("module")

@pytest.fixture(scope="session")
def seen():
    return []
"""
MARKS = [
    "skip",
    "xfail",
    "xfail(strict=True)",
    "xfail(raises=KeyError)",
    "parametrize('n', [])",
    "filterwarnings('error')",
]
NEEDS = ["bad_setup", "bad_teardown", "bad_module_teardown", "absent", "capfd", "seen"]
BODIES = [
    "pass",
    "assert 1 == 2",
    "raise KeyError",
    "raise SystemExit(0)",
    "pytest.skip('no')",
    "pytest.xfail('no')",
    "pytest.importorskip('absent')",
    "__import__('warnings').warn('old')",
    "seen.append(1); assert len(seen) % 2",
]


def random_file(chance):
    text = "import pytest\n"
    for number in range(60):
        needs = {"seen", *chance.sample(NEEDS, chance.choice([0, 0, 1]))}
        for mark in chance.sample(MARKS, chance.choice([0, 0, 1, 2])):
            text += f"@pytest.mark.{mark}\n"
            if "parametrize" in mark:
                needs.add("n")
        text += f"def test_{number}({', '.join(sorted(needs))}):\n    {chance.choice(BODIES)}\n"
    return text


def test_tests_share_fixtures_threads_and_state_and_doctests_run(project):
    project.write(SHARED_STATE)
    project.matrix("name: x", top=SESSION)
    cell = project.run(code=1)["x"]
    assert by_nodeid(cell) == plain_pytest(project, "suites").outcomes
    failed = [nodeid for nodeid, outcome in by_nodeid(cell).items() if outcome == "failed"]
    assert sorted(nodeid.rpartition("::")[2] for nodeid in failed) == [
        "helpers.wrong",
        "test_needs_a_clean_process",
        "test_subtests",
    ]
    assert len(cell["checks"]) == 8 and "Got:" in check(cell, "helpers.wrong")["message"]
    assert project.run(code=1)["x"]["cached"]

    alone = project.run("--suite", "b", code=1)["x"]
    assert not alone["cached"] and by_nodeid(alone) == plain_pytest(project, "suites/b").outcomes


def test_random_tests_have_pytests_outcomes(project):
    chance = random.Random(12)
    project.write({f"suites/part{number % 2}/test_{number}.py": random_file(chance) for number in range(5)})
    project.write({"suites/conftest.py": FIXTURES})
    project.matrix("name: x", top=SESSION)
    expected = plain_pytest(project, "suites").outcomes
    assert len(expected) == 300 and set(expected.values()) == {"passed", "failed", "skipped"}
    assert by_nodeid(project.run(code=1)["x"]) == expected


def test_reruns_and_dependencies_between_tests(project, index):
    plugins = ["pytest-rerunfailures", "pytest-dependency"]
    publish_plugins(index, *plugins)
    tests = """
        import pytest
        tries = []

        @pytest.mark.flaky(reruns=2)
        @pytest.mark.dependency()
        def test_third_time():
            tries.append(1)
            assert len(tries) == 3

        @pytest.mark.flaky(reruns=1)
        @pytest.mark.dependency()
        def test_never():
            assert False

        @pytest.mark.dependency(depends=["test_third_time"])
        def test_after_a_pass(): pass

        @pytest.mark.dependency(depends=["test_never"])
        def test_after_a_failure(): pass
    """
    project.matrix("name: x", top=f"{SESSION}\npackages: {plugins}", tests=tests)
    cell = project.run(code=1)["x"]
    assert by_nodeid(cell) == plain_pytest(project, plugins=plugins).outcomes
    assert list(outcomes(cell).values()) == ["passed", "failed", "passed", "skipped"]
    assert [each["flaky"] for each in cell["checks"]] == [True, False, False, False]


def test_xdist_runs_the_tests_and_a_lost_worker_costs_one(project, index):
    publish_plugins(index, "pytest-xdist")
    tests = """
        import os, pytest

        @pytest.mark.parametrize("n", range(6))
        def test_in_a_worker(worker_id, n):
            print("said", n)
            assert worker_id.startswith("gw") and n != 3, "three"

        def test_ends_its_worker():
            os._exit(1)
    """
    project.write({"pytest.ini": "[pytest]\naddopts = -n 2\n"})
    project.matrix("name: x", top=f"{SESSION}\npackages: [pytest-xdist]", tests=tests)
    cell = project.run(code=1)["x"]
    expected = plain_pytest(project, plugins=["pytest-xdist"]).outcomes
    assert list(expected.values()).count("passed") == 5
    assert by_nodeid(cell) == expected | {"suites/basic/test_basic.py::test_ends_its_worker": "crashed"}
    failure = check(cell, "test_in_a_worker[3]")
    assert failure["message"].startswith("AssertionError: three") and "said 3" in failure["output"]


def test_a_coverage_floor_decides_as_in_pytest(project, index):
    publish_plugins(index, "pytest-cov")
    project.write({"half.py": "def used():\n    return 1\ndef unused():\n    return 2\n"})
    floors = {"low": "--cov=half --cov-fail-under=70", "high": "--cov=half --cov-fail-under=80"}
    blocks = [f"name: {name}, env: {{PYTEST_ADDOPTS: {options}}}" for name, options in floors.items()]
    tests = "import half\ndef test_used():\n    assert half.used()\n"
    project.matrix(*blocks, top=f"{SESSION}\npackages: [pytest-cov]", tests=tests)
    codes = [plain_pytest(project, *options.split(), plugins=["pytest-cov"]).code for options in floors.values()]
    cells = project.run(code=1)
    assert codes == [0, 1] and verdicts(project) == ["works", "broken"]
    assert outcomes(cells["high"]) == {"test_used": "passed", "pytest session": "failed"}
    assert "75" in check(cells["high"], "pytest session")["message"]

    project.matrix(blocks[1], top="isolation: test\npackages: [pytest-cov]")
    unmeasured = check(project.run()["high"], "pytest session")
    assert unmeasured["outcome"] == "skipped" and "isolation: session" in unmeasured["message"]


@pytest.mark.parametrize("arguments", [[], ["--continue-on-collection-errors"]])
def test_a_collection_error_stops_what_it_stops_in_pytest(project, arguments):
    project.write({"suites/test_a.py": "import absent\n", "suites/test_b.py": "def test_b(): pass\n"})
    project.matrix("name: x", top=SESSION)
    cell = project.run("--", *arguments, code=1)["x"]
    assert by_nodeid(cell) == plain_pytest(project, *arguments).outcomes
    assert check(cell, "test_a.py")["message"] == "ModuleNotFoundError: No module named 'absent'"
