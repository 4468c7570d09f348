import re
import tomllib
from pathlib import Path

from torchfarm.support.log import KEPT


def logs(project):
    return sorted((project.home / "farm-1/logs").glob("*.log"))


def test_the_version_is_the_one_that_was_built(project):
    declared = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["version"]
    assert project.call("--version").stdout == f"torchfarm {declared}\n"


def test_verbose_shows_each_outside_command_with_its_time_and_the_log_holds_the_same(project):
    project.matrix("name: x")
    done = project.call("run", "--verbose")
    (path,) = logs(project)
    text = path.read_text()
    assert re.search(r"^\[ +\d+\.\d\d\] ", done.stderr, re.MULTILINE)
    assert str(path) in done.stderr
    assert set(text.splitlines()) <= set(done.stderr.splitlines())
    ends = re.findall(r"#(\d+) exit \d+ after \d+\.\d\d s", text)
    commands = dict(re.findall(r"\] #(\d+) (?!exit )(.*)", text))
    assert sorted(ends) == sorted(commands)
    for words in (" pip compile ", " pip install ", " -m torchfarm_cell.runner "):
        assert any(words in command for command in commands.values())
    assert "torchfarm run --verbose" in text and text.endswith("] exit 0\n")
    assert str(project.top) not in text and "127.0.0.1" not in text


def test_a_quiet_run_that_fails_names_its_log_which_has_no_secret(project, index):
    index.fault = lambda path: 500 if "/files/" in path else None
    project.env |= {"UV_DEFAULT_INDEX": index.url.replace("//", "//me:sesame-4711@"), "UV_HTTP_RETRIES": "0"}
    project.matrix("name: x")
    folder = project.home / "farm-1/logs"
    folder.mkdir(parents=True)
    for number in range(KEPT):
        (folder / f"20200101-{number:06}-1.log").touch()

    said = project.call("run", code=3).stderr
    *older, newest = logs(project)
    text = newest.read_text()
    assert str(newest) in said and "pip compile" not in said
    assert "500 Internal Server Error" in text and "] error: " in text and text.endswith("] exit 3\n")
    assert "sesame" not in text and "127.0.0.1" not in text
    assert (len(older), older[0].name) == (KEPT - 1, "20200101-000001-1.log")


def test_a_log_that_cannot_be_written_is_no_error_and_verbose_may_come_first(project):
    project.matrix("name: x")
    (project.home / "farm-1").mkdir(parents=True)
    (project.home / "farm-1/logs").touch()
    done = project.call("-v", "plan")
    assert done.stdout.endswith("-x\n") and "] torchfarm -v plan" in done.stderr
