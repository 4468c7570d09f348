"""`init`, then what it wrote: the first run, and the workflows' commands."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from kit import wheels
from kit.project import PASSING, PYTHON, outcomes

from torchfarm.farm.init import origin
from torchfarm.support.home import Home

CHECK = ".github/workflows/compatibility-check.yml"
NIGHTLY = ".github/workflows/compatibility.yml"


def start(project, *requires, python=f"=={PYTHON}.*"):
    files = wheels.project_files("mine", "0.1", requires=requires)
    files["pyproject.toml"] = files["pyproject.toml"].replace("[project]", f'[project]\nrequires-python = "{python}"')
    project.write(files | {"tests/test_a.py": PASSING})
    return project.call("init").stdout


def written(project, name="matrix.yaml"):
    return yaml.safe_load((project.folder / name).read_text())


@pytest.fixture
def releases(index):
    index.add("numpy", "1.26.4", "2.1.0")
    index.add("torch", "2.0.1", "2.1.0", "2.2.2", "2.4.0", "2.4.1", "2.6.0")


def test_the_first_run_tests_the_oldest_and_the_newest_torch_that_install(project, index, releases):
    index.add("addon", "1.0", requires=["torch>=2.2,<2.4.1"])
    said = start(project, "torch>=2.1", "addon")
    assert "starts at torch 2.2, because torch 2.1 does not install with the rest: addon" in said
    assert "--simulate-gpu" in said
    for name in ("matrix.yaml", "noxfile.py", CHECK, NIGHTLY):
        assert not re.findall(r"@[\w.]+@", (project.folder / name).read_text()), f"{name} has a blank left"
    assert written(project)["simulate_gpus"] == written(project)["build_constraints"] == []
    cells = project.run("--strict").values()
    installed = [(cell["installed"]["torch"], cell["installed"]["numpy"]) for cell in cells]
    assert installed == [("2.2.2", "1.26.4"), ("2.4.0", "2.1.0")]
    assert [outcomes(cell) for cell in cells] == [{"test_passes": "passed"}] * 2
    nightly = json.loads(project.call("plan", "--profile", "nightly", "--json").stdout)["cells"]
    assert [cell["requested"]["torch"] for cell in nightly] == ["2.2", "2.4", "2.6"]


def test_each_torch_gets_a_python_that_has_its_wheel(project, index):
    index.add("numpy", "2.1.0")
    index.add("torch", "2.3.1", tag="cp311-none-any")
    index.add("torch", "2.7.0", tag="cp313-none-any")
    index.add("torch", "2.2.0", tag="cp38-none-any")
    index.add("torch", "2.2.1", tag="cp39-none-any", requires=["absent"])
    start(project, "torch>=2.2", python=">=3.9")
    assert written(project)["profiles"] == {
        "default": [{"python": "3.11", "torch": "2.3"}, {"python": "3.13", "torch": "latest"}],
        "nightly": [{"python": ["3.11", "3.13"], "torch": ">=2.3"}],
    }


@pytest.mark.parametrize(
    ("bounds", "default", "nightly"),
    [("", ["2.6", "latest"], ">=2.6"), ("==2.4.1", "2.4.1", "2.4.1"), ("~=2.4,!=2.6.0", "2.4", "~=2.4,!=2.6.0")],
)
def test_open_pinned_and_capped_bounds(project, releases, bounds, default, nightly):
    start(project, f"torch{bounds}")
    profiles = written(project)["profiles"]
    assert (profiles["default"][0]["torch"], profiles["nightly"][0]["torch"]) == (default, nightly)


def test_a_project_without_torch_gets_a_matrix_of_pythons(project, index, releases):
    index.add("helper", "1.0")
    assert "varies Python alone" in start(project, "helper")
    (cell,) = project.run("--strict").values()
    assert outcomes(cell) == {"test_passes": "passed"}
    assert {"torch", "numpy", "helper"} & cell["installed"].keys() == {"helper"}


def test_its_pythons_are_those_on_which_it_installs(project, index):
    for minor in (11, 12, 13):
        index.add("helper", f"1.{minor}", tag=f"cp3{minor}-none-any")
    start(project, "helper", python=">=3.9")
    assert written(project)["profiles"] == {
        "default": [{"python": ["3.11", "3.13"]}],
        "nightly": [{"python": ["3.11", "3.12", "3.13"]}],
    }


@pytest.mark.parametrize(("requires", "source"), [("addon", ""), ("numpy", "def f():\n    import os, torch.nn\n")])
def test_torch_counts_if_a_dependency_needs_it_or_the_code_imports_it(project, index, releases, requires, source):
    index.add("addon", "1.0", requires=["torch"])
    project.write({"mine/layers.py": source})
    start(project, requires)
    assert written(project)["profiles"]["default"][0]["torch"] == ["2.6", "latest"]


def test_a_project_that_cannot_install_is_told_why(project, releases):
    assert "no cell resolves as things stand: absent is not on the" in start(project, "torch", "absent")


def test_setup_py_is_not_run_and_what_it_computes_is_left_to_the_resolver(project, releases):
    project.write({"setup.py": "import torch\nopen('ran', 'w')\nsetup(install_requires=computed())"})
    assert "from_source" in project.call("init").stdout
    assert written(project)["profiles"]["default"] == [{"python": "3.12", "torch": "auto"}]
    assert not (project.folder / "ran").exists()


def test_without_the_index_it_says_so_and_it_keeps_what_exists(project, index):
    index.fault = lambda path: 401
    project.write({"noxfile.py": "#"})
    said = start(project, "torch>=2.6", python=">=3.9")
    assert "unchecked" in said and "add this to it" in said
    assert written(project)["profiles"]["default"] == [{"python": "3.12", "torch": ["2.6", "latest"]}]
    project.write({"matrix.yaml": "mine", CHECK: "mine"})
    assert "Wrote" not in project.call("init").stdout
    assert [written(project, name) for name in ("matrix.yaml", CHECK, "noxfile.py")] == ["mine", "mine", None]


def play(project, workflow, step, **variables):
    (job, *_) = written(project, workflow)["jobs"].values()
    (command,) = [each["run"] for each in job["steps"] if each.get("name", "").startswith(step)]
    env = project.env | variables | {"PATH": f"{Path(sys.executable).parent}:{project.env['PATH']}"}
    return subprocess.run(["bash", "-ec", command], cwd=project.folder, env=env, capture_output=True, text=True)


def test_the_check_refuses_a_pull_request_that_skips_a_test_of_the_default_branch(project, releases, monkeypatch):
    del project.env["TORCHFARM_HOME"]
    project.env |= {"HOME": str(project.top), "XDG_CACHE_HOME": str(project.top / ".cache")}
    start(project, "torch==2.6.0")
    project.write({"tests/test_b.py": "def test_more():\n    import torch\n"})
    assert play(project, CHECK, "Test", GITHUB_EVENT_NAME="push").returncode == 0
    assert play(project, CHECK, "Keep").returncode == 0
    project.write({"tests/test_b.py": "import pytest\n\ndef test_more():\n    pytest.skip('later')\n"})
    refused = play(project, CHECK, "Test", GITHUB_EVENT_NAME="pull_request")
    assert refused.returncode == 1 and "test_more passed before, and is now skipped" in refused.stdout

    monkeypatch.setenv("TORCHFARM_HOME", str(project.top / ".cache/torchfarm"))
    steps = written(project, CHECK)["jobs"]["check"]["steps"]
    restored, saved = [step["with"]["path"] for step in steps if "actions/cache/" in step.get("uses", "")]
    baseline, *folders = [project.top / line.removeprefix("~/") for line in saved.splitlines()]
    assert restored == saved and baseline.is_file() and set(folders) <= set(vars(Home()).values())


@pytest.mark.parametrize("workflow", [CHECK, NIGHTLY])
def test_a_workflow_that_cannot_install_torchfarm_says_first_what_to_edit(project, workflow):
    project.write({"matrix.yaml": ""})
    project.call("init")
    (job, *_) = written(project, workflow)["jobs"].values()
    first = job["steps"][0]["name"]
    refused = play(project, workflow, first, TORCHFARM="")
    assert refused.returncode == 1 and f"Set TORCHFARM in {workflow}" in refused.stdout
    assert play(project, workflow, first, TORCHFARM="./torchfarm.whl").returncode == 0
    assert "file:" not in written(project, workflow)["env"]["TORCHFARM"]


@pytest.fixture
def installed_from(tmp_path, monkeypatch):
    """Puts the record of such an installation first on the path."""

    def for_ci(record):
        info = tmp_path / "site/torchfarm-7.0.dist-info"
        info.mkdir(parents=True, exist_ok=True)
        (info / "METADATA").write_text("Name: torchfarm\nVersion: 7.0\n")
        (info / "direct_url.json").write_text(json.dumps(record))
        monkeypatch.syspath_prepend(info.parent)
        return origin.own_origin(tmp_path / "project").anywhere

    return for_ci


def test_ci_gets_a_link_or_a_committed_wheel_and_never_a_bare_name(installed_from, tmp_path):
    repository = {"url": "https://me:secret@git.example/tf", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
    assert installed_from(repository) == "torchfarm @ git+https://git.example/tf@abc"
    assert installed_from({}) is None
    (tmp_path / "project").mkdir()
    for name, expected in [("project/t.whl", "./t.whl"), ("t.whl", None)]:
        (tmp_path / name).touch()
        assert installed_from({"url": (tmp_path / name).as_uri()}) == expected


def test_a_clone_stands_for_its_remote_once_its_commit_is_there(installed_from, tmp_path):
    def git(words):
        command = ["git", "-c", "user.name=a", "-c", "user.email=a@example.org", *words.split()]
        return subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stdout.strip()

    git("init")
    git("commit --allow-empty -m first")
    git("remote add origin git@git.example:us/tf.git")
    assert installed_from({"url": tmp_path.as_uri()}) is None
    git("update-ref refs/remotes/origin/main HEAD")
    expected = f"torchfarm @ git+https://git.example/us/tf.git@{git('rev-parse HEAD')}"
    assert installed_from({"url": tmp_path.as_uri()}) == expected


def test_a_setup_py_that_needs_pkg_resources_gets_a_setuptools_that_has_it(project):
    project.write({"setup.py": "from pkg_resources import Requirement\nsetup()"})
    project.call("init")
    assert written(project)["build_constraints"] == ["setuptools<82"]
