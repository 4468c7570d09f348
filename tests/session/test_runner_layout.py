"""The runner reaches the operating system through one interface, of which fork is an optional part."""

import re

from kit.project import check, outcomes

from torchfarm.support import bundled

LINUX_ONLY = re.compile(
    r"os\.(fork|setsid|kill|waitpid|execv|pipe)\b|/proc/|\b(select|fcntl|socket)\.\w+\(|SIG(KILL|USR)"
)
NEVER_FORKS = """
    import sys

    if "torchfarm_cell" in " ".join(sys.orig_argv):
        from torchfarm_cell.runner import system

        forking = system.isolate
        system.isolate = lambda work, receive, limits, fresh=False: forking(work, receive, limits, True)
        system.can_fork = lambda: False
"""
TESTS = """
    import os, torch

    def test_spoils():
        torch.spoilt = True

    def test_is_unharmed():
        assert not hasattr(torch, "spoilt")

    def test_fails():
        print("said before")
        assert False

    def test_dies():
        os.abort()
"""


def test_only_the_system_package_uses_what_only_linux_has():
    files = (bundled.CELL_RUNNER / "runner").glob("*.py")
    assert [file.name for file in files if LINUX_ONLY.search(file.read_text(encoding="utf-8"))] == []


def test_each_test_has_a_process_where_there_is_no_fork(project, index):
    index.add("torch", "1.0")
    index.add("other", "1.0", code="raise ImportError('broken')")
    project.write({"../site/sitecustomize.py": NEVER_FORKS})
    top = f"isolation: test\nenv: {{PYTHONPATH: {project.top / 'site'}}}"
    project.matrix("torch: '1.0', other: '1.0'", top=top, tests=TESTS)
    (cell,) = project.run(code=1).values()
    assert list(outcomes(cell).values()) == ["passed", "passed", "failed", "crashed", "failed"]
    assert "said before" in check(cell, "test_fails")["output"]
    assert "Captured output" not in check(cell, "test_fails")["output"]  # as a fork's would be headed
