"""A stored result stands only while nothing that could change it has changed."""

import socket

import pytest
from kit.plain import verdicts
from kit.project import PASSING, outcomes

from torchfarm.facts.results.records import Check
from torchfarm.farm.run.observations import Observations, SuiteRun
from torchfarm.farm.run.store import Store
from torchfarm.farm.suites.records import Suite
from torchfarm.support.home import Home


def test_a_tighter_limit_reruns_and_a_looser_one_does_not(project):
    tests = "import time\ndef test_big():\n    hoard = b'x' * 200_000_000\n    time.sleep(1)\n"
    project.matrix("name: x", tests=tests)
    project.run()
    assert project.run("--timeout", "900")["x"]["cached"]
    assert outcomes(project.run("--memory", "100M", code=1)["x"]) == {"test_big": "crashed"}
    assert outcomes(project.run("--timeout", "0.5", code=1)["x"]) == {"test_big": "timeout"}


def test_a_skip_in_any_words_is_not_kept_if_the_tests_asked_the_network(project):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        tests = f"""
            import pytest, socket

            def test_passes(): pass

            def test_model():
                try:
                    socket.create_connection({server.getsockname()}).close()
                except OSError:
                    pytest.skip("not today")
                assert False
        """
        project.matrix("name: x", tests=tests)
        assert outcomes(project.run()["x"])["test_model"] == "skipped"
        server.listen()
        assert outcomes(project.run(code=1)["x"])["test_model"] == "failed"


def test_a_connection_counts_as_the_network_only_to_an_internet_address(project):
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        tests = f"""
            import os, pytest, socket

            def test_passes(): pass

            def test_store():
                socket.socket(socket.AF_UNIX).connect_ex("absent")
                if os.environ.get("LOCAL") or socket.socket().connect_ex({server.getsockname()}):
                    pytest.skip("not today")
        """
        project.matrix("name: x", "name: y, env: {LOCAL: 1}", tests=tests)
        project.run()
        server.listen()
        cells = project.run()
    assert outcomes(cells["x"])["test_store"] == "passed" and cells["y"]["cached"]


@pytest.mark.parametrize("isolation", ["isolation: test", "isolation: session"])
def test_an_edit_to_the_matrix_reruns_a_test_that_reads_it(project, isolation):
    tests = "import os\ndef test_it():\n    assert not os.getenv('READ') or '#' not in open('matrix.yaml').read()\n"
    blocks = "name: x", "name: y, env: {READ: 1}"
    project.matrix(*blocks, top=isolation, tests=tests)
    project.run()
    project.matrix(*blocks, top=f"{isolation}  # new")
    cells = project.run(code=1)
    assert cells["x"]["cached"] and outcomes(cells["y"]) == {"test_it": "failed"}


def test_an_import_that_lacked_a_system_library_is_tried_again(project, index):
    lacking = project.top / "lacking"
    error = "ImportError('libGL.so.1: cannot open shared object file')"
    index.add("lib", "1.0", code=f"import os\nif os.path.exists({str(lacking)!r}): raise {error}")
    project.matrix("lib: '1.0'")
    lacking.touch()
    project.call("run", "--fail-on", "never")
    assert verdicts(project) == ["broken"]
    lacking.unlink()
    project.run()
    assert verdicts(project) == ["works"]


def test_a_new_library_on_the_machine_reruns_the_tests(project):
    (project.top / "libraries").mkdir()
    project.env["LD_LIBRARY_PATH"] = str(project.top / "libraries")
    project.matrix("name: x")
    assert [project.run()["x"]["cached"] for _ in range(2)] == [False, True]
    (project.top / "libraries/libnew.so").touch()
    assert not project.run()["x"]["cached"]


def test_a_suite_that_reads_anothers_tests_in_any_way_reruns_with_it(project):
    lints = "import os\ndef test_no_todo():\n    assert os.system('grep -rq TO[D]O .')\n"
    project.write({"suites/other/test_other.py": PASSING})
    project.matrix("name: x", top="isolation: test\nenv: {PYTHONDONTWRITEBYTECODE: 1}", tests=lints)
    project.run()
    project.write({"suites/other/test_other.py": f"{PASSING}# TODO"})
    assert outcomes(project.run(code=1)["x"])["test_no_todo"] == "failed"


@pytest.mark.parametrize(
    ("outcome", "message", "is_kept"),
    [
        ("skipped", "ConnectionError: hub unreachable", False),
        ("skipped", "needs internet access", False),
        ("skipped", "offline", False),
        ("skipped", "redis is not running", False),
        ("skipped", "sox is not installed", False),
        ("skipped", "could not import 'cv2': libGL.so.1: cannot open shared object file", False),
        ("skipped", "expected to fail: the server is down", False),
        ("skipped", "CUDA is not available", True),
        ("skipped", "could not import 'cv2': No module named 'cv2'", True),
        ("skipped", "needs torch 2.4 or later", True),
        ("failed", "FileNotFoundError: [Errno 2] No such file or directory: 'ffmpeg'", False),
        ("failed", "OSError: version `GLIBCXX_3.4.30' not found", False),
        ("failed", "FileNotFoundError: [Errno 2] No such file or directory: 'a.txt'", True),
        ("failed", "AssertionError: the server's answer is wrong", True),
    ],
)
def test_what_the_machine_caused_is_not_stored(tmp_path, monkeypatch, outcome, message, is_kept):
    monkeypatch.setenv("TORCHFARM_HOME", str(tmp_path))
    store, suites = Store(Home()), {"s": Suite("s", [], None, "all", "own")}
    run = SuiteRun(checks=[Check(suite="s", test="t", role="check", outcome=outcome, message=message)], threads=2)
    store.keep("cell", suites, Observations(runs={"s": run}))
    assert [bool(store.recall("cell", suites, 300, threads).runs) for threads in (None, 2, 1)] == [is_kept] * 2 + [
        False
    ]
