"""Tests see the project's files as under plain pytest, and any change to them counts."""

import os
import shlex
import subprocess

import pytest
from kit import wheels
from kit.plain import by_nodeid, plain_pytest
from kit.project import PASSING, check, outcomes

from torchfarm.farm.suites import project_files
from torchfarm.farm.suites.catalog import take_catalog
from torchfarm.farm.suites.records import Sources
from torchfarm.support.errors import BadInput

OVER_EACH_FILE = """
    import glob, os, pytest

    @pytest.mark.parametrize("path", sorted(glob.glob("[cdeiRw]*/**", recursive=True) + glob.glob("*.md")))
    def test_is_sound(path):
        assert os.path.isdir(path) or "bad" not in open(path).read()
"""


def git(project, command, folder="."):
    identity = "git config user.name t && git config user.email t@example.org"
    subprocess.run(f"git init -q && {identity} && {command}", shell=True, cwd=project.folder / folder, check=True)


@pytest.mark.parametrize("has_git", [True, False])
def test_no_test_disappears_with_a_large_ignored_or_documenting_file(project, has_git):
    project.write(
        {
            ".gitignore": "ignored/\nmodels/\n",
            "README.md": "bad",
            "configs/large.json": "bad" + " " * 1_100_000,
            "docs/page.rst": "bad",
            "ignored/sample.txt": "bad",
            "suites/models/test_model.py": "def test_in_an_ignored_folder():\n    assert False\n",
            "../outside/far.txt": "bad",
        }
    )
    (project.folder / "empty/inner").mkdir(parents=True)
    (project.folder / "weights").symlink_to(project.top / "outside")
    (project.folder / "docs/readme.rst").symlink_to("../README.md")
    project.matrix("name: x", tests=OVER_EACH_FILE)
    if has_git:
        git(project, "git add .")
    expected = plain_pytest(project, "suites").outcomes
    assert list(expected.values()).count("failed") == 7
    assert by_nodeid(project.run(code=1)["x"]) == expected


def test_what_tests_change_stays_in_their_copy(project):
    tests = """
        import os, subprocess

        def test_writes():
            for path in ("data.txt", "link.txt", "far/far.txt"):
                open(path, "w").write("changed")
            assert subprocess.check_output(["git", "ls-files", "*.txt"], text=True).split() == ["data.txt", "link.txt"]
            assert "ghp_" not in open(".git/config").read()
            subprocess.run("git -c user.name=t -c user.email=t@example.org commit -qam second", shell=True, check=True)
    """
    project.write({"data.txt": "mine", "../outside/far.txt": "mine"})
    (project.folder / "link.txt").symlink_to(project.folder / "data.txt")
    (project.folder / "far").symlink_to(project.top / "outside")
    project.matrix("name: x", tests=tests)
    git(project, "git config http.extraheader ghp_madeUp && git add . && git commit -qm first")
    assert outcomes(project.run()["x"]) == {"test_writes": "passed"}
    assert [(project.folder / name).read_text() for name in ("data.txt", "far/far.txt")] == ["mine", "mine"]
    assert subprocess.check_output(["git", "log", "--format=%s"], cwd=project.folder) == b"first\n"


def test_a_project_in_a_subfolder_gets_the_settings_and_the_git_of_its_repository(project):
    tests = """
        import os, subprocess, warnings

        def test_warns():
            warnings.warn("old")

        def test_sees(from_above):
            assert os.path.exists("data.txt") and not os.path.exists("../other")
            assert subprocess.check_output(["git", "ls-files", "*.txt"]) == b"data.txt\\n"
            assert not subprocess.check_output(["git", "status", "--porcelain", "-uno"])
    """
    project.folder /= "pkg"
    above = {
        "../pytest.ini": "[pytest]\nfilterwarnings = error\n",
        "../conftest.py": "import pytest\n@pytest.fixture\ndef from_above(): pass\n",
        "../other/far.txt": "",
    }
    project.write({"data.txt": "", "scripts/test_stray.py": "raise OSError"} | above)
    project.matrix("name: x", tests=tests)
    git(project, "git add . && git commit -qm first", "..")
    file = "suites/basic/test_basic.py"
    for arguments in ([], ["--", "-v"]):
        cell = project.run(*arguments, code=1)["x"]
        assert by_nodeid(cell) == {f"{file}::test_warns": "failed", f"{file}::test_sees": "passed"}
    assert "1 failed in" in project.call(*shlex.split(check(cell, "test_warns")["rerun"])[1:], code=1).stdout


def snapshot_of(project, name):
    return take_catalog(Sources([project.folder / "suites"], project.folder), project.top / name)


def test_a_repository_that_ignores_the_project_is_not_cloned(project):
    project.folder /= "pkg"
    project.write({"suites/test_a.py": PASSING, "../.gitignore": "pkg\n"})
    git(project, "git add . && git commit -qm first", "..")
    assert not list(snapshot_of(project, "snapshot").snapshot.rglob(".git"))


def test_the_clone_is_clean_and_has_the_branches_which_count_as_a_change(project):
    project.write({"suites/test_a.py": PASSING})
    git(project, "git add . && git commit -qm first && git update-ref refs/remotes/origin/main HEAD")
    before = snapshot_of(project, "before")
    copy = before.snapshot / before.main_root.cwd
    assert not subprocess.check_output("git status --porcelain && git diff origin/main", shell=True, cwd=copy)
    git(project, "git checkout -qb other")
    assert snapshot_of(project, "after").suites["suites"].own_digest != before.suites["suites"].own_digest


def test_settings_below_the_project_hide_none_of_its_files(project):
    project.write({"suites/pytest.ini": "[pytest]\n", "data/x.txt": "1"})
    project.matrix("name: x", tests="def test_reads():\n    assert open('../data/x.txt').read() == '1'\n")
    assert outcomes(project.run()["x"]) == {"test_reads": "passed"}


def test_any_file_reruns_the_tests_but_our_own_and_a_tools(project):
    project.write({"README.md": "Hello."})
    project.matrix("name: x")
    with (project.folder / "run.log").open("w") as log, project.start("run", stdout=log, stderr=log) as first:
        assert first.wait() == 0
    (project.folder / "run.log").unlink()

    project.call("plan", "--out", "plan.json")
    project.call("report", "reports", "--out", "site/deep", "--archive", "kept")
    project.write({".venv/pyvenv.cfg": "", ".pytest_cache/CACHEDIR.TAG": "", "suites/__pycache__/a.pyc": ""})
    project.matrix("name: x", "name: y, env: {NEW: cell}")
    assert [cell["cached"] for cell in project.run().values()] == [True, False]

    for edit in ({"README.md": "Changed."}, {"reports/notes.txt": "mine"}):
        project.write(edit)
        assert not project.run("--cell", "*x")["x"]["cached"]


def test_an_extension_that_was_built_in_place_gives_way_to_the_cells(project):
    build = "extra = ''; pathlib.Path('mine/generated.py').write_text('built_for = \"the cell\"')"
    project.write(wheels.project_files("mine", "0.1", build_code=build))
    project.write({"mine/generated.py": "built_for = 'the host'", ".gitignore": "generated.py", "conftest.py": ""})
    tests = "def test_it():\n    from mine.generated import built_for\n    assert built_for == 'the cell'\n"
    project.matrix("name: x", top="packages: [.]", tests=tests)
    git(project, "git add .")
    assert outcomes(project.run()["x"]) == {"test_it": "passed"}


def test_a_dotenv_file_is_neither_collected_nor_quoted(project):
    project.write({".env": "export API_TOKEN='tk_Zr81madeUpQ4x7'\nCOLOUR=ultramarine\n"})
    tests = "def test_it():\n    open('made.txt', 'w')\n    raise ValueError(open('.env').read())\n"
    project.matrix("name: x", tests=tests)
    cell = project.run("--collect", "*", code=1)["x"]
    message = check(cell, "test_it")["message"]
    assert "tk_Zr81" not in message and "ultramarine" in message
    collected = os.listdir(project.folder / "reports/files" / cell["id"])
    assert "made.txt" in collected and not {".env", "matrix.yaml"}.intersection(collected)


def test_secrets_in_the_projects_settings_are_hidden_but_not_placeholders(project):
    files = {
        ".env": 'DB_PASSWORD="my Vb62madeUp19Lw"  # quoted\n',
        "prod.env": "HF_TOKEN=Rr40madeUp55Tt\n",
        ".env.example": "HF_TOKEN=placeholder\n",
        "pytest.ini": "[pytest]\naddopts = --api-key=Ad93madeUp20Pq\n",
    }
    project.write(files | {"conftest.py": "def pytest_addoption(parser): parser.addoption('--api-key')"})
    tests = f"import os\ndef test_it():\n    raise ValueError([open(n).read() for n in {list(files)}], os.getenv('C'))"
    project.matrix("""name: x, env: {C: "{'api_key': 'a Sp11madeUp64Mn'}"}""", tests=tests)
    message = check(project.run(code=1)["x"], "test_it")["message"]
    assert "madeUp" not in message and "placeholder" in message


def test_too_much_is_refused_until_the_matrix_leaves_it_out(project):
    project.write({"data/a.bin": ""})
    os.truncate(project.folder / "data/a.bin", project_files.MAX_BYTES + 1)
    project.matrix("name: x")
    assert "`leave_out: [data]`" in project.call("run", code=2).stderr
    project.matrix("name: x", top="leave_out: [data/]")
    assert outcomes(project.run()["x"]) == {"test_passes": "passed"}


def test_too_many_files_are_refused(project, monkeypatch):
    monkeypatch.setattr(project_files, "MAX_FILES", 5)
    project.write({"suites/test_a.py": PASSING, "big.txt": "x" * 999} | {f"many/{n}": "" for n in range(6)})
    with pytest.raises(BadInput, match=r"leave_out: \[many\]"):
        snapshot_of(project, "snapshot")


def test_a_folder_of_tests_is_announced_as_the_matrix_names_it(project):
    project.write({f"suites/part{number}/test_{number}.py": PASSING for number in range(3)})
    project.matrix("name: x")
    project.run()
    assert "Running the tests of suites/ in 1 cell" in project.last.stderr
