"""After a crash or a hang, that test is marked and a new session takes the rest."""

from kit.plain import publish_plugins
from kit.project import check, outcomes, wait_for

from torchfarm_cell.runner.selection import remaining

SESSION = "isolation: session"
MISBEHAVING = """
    import ctypes, os, subprocess, time
    import pytest

    @pytest.fixture(scope="session")
    def session():
        return []

    def test_first(session):
        session.append("first")

    def test_segfaults():
        print("last words", flush=True)
        ctypes.string_at(0)

    def test_has_a_new_session(session):
        assert session == []
        session.append("second")

    def test_shares_it(session):
        assert session == ["second"]

    def test_exits():
        os._exit(0)

    def test_hangs():
        time.sleep(1000)

    def test_eats_memory():
        hoard = b"x" * 400_000_000
        time.sleep(1000)

    def test_leaves_children():
        subprocess.Popen(["sleep", "1000"], start_new_session=True)

    def test_prints_invalid_utf8():
        os.write(2, b"\\xff\\xfe")
        raise ValueError("\\udcff")
"""


def test_a_test_that_takes_the_session_down_costs_only_itself(project):
    project.write({"suites/crash/test_crash.py": "import os\nos.abort()\ndef test_unloadable(): pass\n"})
    project.matrix("name: x", top=SESSION, tests=MISBEHAVING)
    cell = project.run("--timeout", "4", "--memory", "250M", code=1)["x"]
    assert outcomes(cell) == {
        "test_first": "passed",
        "test_segfaults": "crashed",
        "test_has_a_new_session": "passed",
        "test_shares_it": "passed",
        "test_exits": "crashed",
        "test_hangs": "timeout",
        "test_eats_memory": "crashed",
        "test_leaves_children": "passed",
        "test_prints_invalid_utf8": "failed",
        "test_unloadable": "crashed",
    }
    crash = check(cell, "test_segfaults")
    assert "SIGSEGV" in crash["message"] and "test_segfaults" in crash["traceback"] and "last words" in crash["output"]
    assert "out of memory" in check(cell, "test_eats_memory")["message"]
    assert "test_hangs" in check(cell, "test_hangs")["traceback"]
    assert project.processes() == []

    stopped = project.run("--", "-x", "suites/basic", code=1)["x"]
    assert outcomes(stopped) == {"test_first": "passed", "test_segfaults": "crashed"}


def test_a_hang_in_one_xdist_worker_is_charged_to_its_test(project, index):
    publish_plugins(index, "pytest-xdist")
    tests = """
        import pytest, time

        @pytest.mark.parametrize("seconds", [1000, 0, 0.01, 0.02, 0.03, 0.04])
        def test_sleeps(seconds):
            time.sleep(seconds)
    """
    project.matrix("name: x", top=f"{SESSION}\npackages: [pytest-xdist]", tests=tests)
    found = outcomes(project.run("--timeout", "2", "--", "-n", "2", code=1)["x"])
    assert found.pop("test_sleeps[1000]") == "timeout" and list(found.values()) == ["passed"] * 5
    assert project.processes() == []


def test_no_session_outlives_a_killed_run(project):
    started = project.top / "started"
    tests = f"import os, time\ndef test_hangs():\n    os.mkdir({str(started)!r})\n    time.sleep(1000)\n"
    project.matrix("name: x", top=SESSION, tests=tests)
    with project.start("run") as process:
        wait_for(started.exists)
        process.kill()
    assert wait_for(lambda: not project.processes(), 30)


def test_random_ids_are_not_run_for_ever(project):
    tests = """
        import os, pytest, random, threading, time
        threading.Thread(target=time.sleep, args=(999,), daemon=True).start()

        @pytest.mark.parametrize("seed", random.sample(range(10**9), 2))
        def test_seeded(seed):
            if os.environ.get("CRASH"):
                os.abort()
    """
    project.matrix("name: x", top="isolation: test", tests=tests)
    assert list(outcomes(project.run()["x"]).values()) == ["passed"] * 2
    project.matrix("name: x, env: {CRASH: yes}", top=SESSION)
    assert list(outcomes(project.run(code=1)["x"]).values()) == ["crashed"] * 2


def test_a_finished_id_that_is_gone_stands_for_one_of_its_own_function():
    assert remaining(["a[3]", "a[4]", "b[1]", "c"], finished=["a[1]", "c"]) == ["a[4]", "b[1]"]
