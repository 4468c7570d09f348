import socketserver
import tempfile
import threading
import venv

import pytest
from kit.project import PYTHON
from kit.simulator import cuda_headers

from torchfarm.cli.commands import COMMANDS


@pytest.fixture
def connections(project):
    """Those made to the engine that DOCKER_HOST names, which hangs up at once."""
    made = []
    with (
        tempfile.TemporaryDirectory() as folder,  # a socket's path must be short
        socketserver.UnixStreamServer(f"{folder}/engine", lambda *request: made.append(request)) as server,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        project.env["DOCKER_HOST"] = f"unix://{folder}/engine"
        yield made
        server.shutdown()


def test_no_command_talks_to_docker(project, index, connections):
    cuda_headers(project.home)
    index.add("lib", "1.0", "2.0")
    project.matrix('lib: "1.0"', tests="def test_old():\n    import lib\n    assert lib.__version__ == '1.0'")
    venv.create(project.top / "theirs", symlinks=True)
    (packages,) = project.top.glob("theirs/lib/*/site-packages")
    project.write({packages / "torch-2.5.1.dist-info/METADATA": "Name: torch\nVersion: 2.5.1\n"})
    project.write({"repository/pyproject.toml": f'[project]\nname = "a"\nrequires-python = "=={PYTHON}.*"'})
    index.add("torch", "2.0.0", day="2019-01-01")
    searches = f'suites: [jobs]\nprofiles:\n  libraries: [{{python: "{PYTHON}", torch: "2.0"}}]\n'
    project.write({"searches.yaml": searches, "jobs/lib/suite.yaml": "title: A job\nlibrary: lib\nrequires: lib\n"})
    project.write({"jobs/lib/test_job.py": "def test_job():\n    import lib\n    assert lib.__version__\n"})
    calls = {
        "plan": ["--out", "plan.json"],
        "run": [],
        "report": ["reports/results.json", "--out", "merged"],
        "check": ["--python", project.top / "theirs/bin/python", "--suite", "float16-on-cpu"],
        "diagnose": ["-"],
        "recommend": ["--gpu", "none"],
        "bisect": ["--cell", "*", "--package", "lib", "--good", "1.0", "--bad", "2.0"],
        "bounds": ["--package", "lib"],
        "libraries": ["--matrix", "searches.yaml", "--out", "searched"],
        "export": ["*"],
        "shell": ["*", "-c", "true"],
        "simulate": ["--gpu", "T4", "--", "true"],
        "setup": ["repository", "--", "true"],
        "init": [],
        "clean": [],
    }
    assert set(calls) == set(COMMANDS)
    for name, arguments in calls.items():
        with project.start(name, *arguments) as process:
            _, errors = process.communicate("ValueError: unknown")
        assert process.returncode in (0, 1) and not connections, (name, errors)


def test_clean_asks_the_engine_unless_the_option_says_venv(project, connections):
    del project.env["TORCHFARM_BACKEND"]
    assert "Freed" in project.call("clean", "--backend", "venv").stdout
    assert not connections
    assert "Images are left alone" in project.call("clean").stdout
    assert connections
