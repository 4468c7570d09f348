import json
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

import psutil
import pytest

PYTHON = "{}.{}".format(*sys.version_info)
PASSING = "def test_passes():\n    assert True is not False\n"


def lacking(what):
    """CI has everything, and must not pass by skipping."""
    (pytest.fail if os.environ.get("TORCHFARM_TESTS_SKIP_NOTHING") else pytest.skip)(what)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return answer


class Command(subprocess.Popen):
    """A failed test ends its command. Popen would wait for it."""

    def __exit__(self, failure, *rest):
        if failure:
            self.kill()
        return super().__exit__(failure, *rest)


class Project:
    """A user's folder, with a farm of its own, in which the real command runs."""

    def __init__(self, folder, index):
        self.top = folder
        self.folder = folder / "my project"
        self.home = folder / "farm home"
        self.folder.mkdir()
        dropped = ("UV_", "TORCHFARM_", "PYTEST_", "PYTHONDONT")
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(dropped)} | {
            "TORCHFARM_HOME": str(self.home),
            "TORCHFARM_BACKEND": "venv",
            "UV_DEFAULT_INDEX": index.url,
            "UV_HTTP_RETRIES": "1",
            "UV_NO_CONFIG": "1",
            "COLUMNS": "200",
        }

    def write(self, files):
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(textwrap.dedent(text))

    def matrix(self, *blocks, top="", tests=None):
        """Each block is the inside of a YAML flow mapping."""
        lines = "".join(f"    - {{{block}}}\n" for block in blocks)
        self.write({"matrix.yaml": f"version: 1\nsuites: [suites]\n{top}\nprofiles:\n  default:\n{lines}"})
        if tests or not (self.folder / "suites").exists():
            self.write({"suites/basic/test_basic.py": tests or PASSING})

    def start(self, *arguments, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        command = [sys.executable, "-m", "torchfarm", *map(str, arguments)]
        return Command(command, cwd=self.folder, env=self.env, **pipes | options)

    def call(self, *arguments, code=0, typed=None):
        with self.start(*arguments) as process:
            output, errors = process.communicate(typed, timeout=400)
        assert process.returncode == code, output + errors
        assert "Traceback" not in errors, errors
        return subprocess.CompletedProcess(arguments, code, output, errors)

    def run(self, *arguments, code=0):
        """Returns the cells by id, without the part that names the Python."""
        self.last = self.call("run", *arguments, code=code)
        return self.cells()

    def cells(self, out="reports"):
        cells = json.loads((self.folder / out / "results.json").read_text())["cells"]
        return {cell["id"].removeprefix(f"py{PYTHON}").lstrip("-"): cell for cell in cells}

    def processes(self):
        """Whatever still runs in this project's folders."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.cwd().startswith(str(self.top)):
                    found.append(process)
        return found


def outcomes(cell):
    return {check["test"]: check["outcome"] for check in cell["checks"]}


def check(cell, test):
    return next(each for each in cell["checks"] if each["test"] == test)
