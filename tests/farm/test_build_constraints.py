"""`build_constraints` holds for every build, and for all that is stored of one."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
from kit import wheels
from kit.project import outcomes

from torchfarm.facts.dockerfile import standalone_dockerfile
from torchfarm.facts.locks import Lock, Pin

BUILD = "import setuptools; setuptools.old_name; extra = f'tool = {setuptools.__version__}'"


@pytest.fixture(autouse=True)
def setuptools(index):
    index.add("setuptools", "1.0", "2.0", code="old_name = True")
    index.add("setuptools", "3.0")
    index.add("ninja", "1.0")
    index.add("wheel", "1.0")
    index.add("torch", "2.5.0", requires=["setuptools>=3"])


def built_with(version):
    return f"def test_tool():\n    import mine\n    assert mine.tool == {version}\n"


def files_of_mine():
    return wheels.project_files("mine", "1.0", build_code=BUILD, build_requires=["setuptools"])


@pytest.mark.parametrize(
    ("block", "package"),
    [("name: x", "."), ("torch: auto, from_source: [mine]", "."), ("torch: auto, from_source: [mine]", "mine")],
    ids=["the project's wheel", "the project, in the cell", "a source archive"],
)
def test_a_failed_build_names_the_key_that_mends_it(project, index, block, package):
    index.publish(*wheels.sdist("mine", "1.0", build_code=BUILD, build_requires=["setuptools"]))
    project.write(files_of_mine() if package == "." else {})
    project.matrix(block, top=f"packages: [{package}]", tests=built_with(2.0))
    project.start("run").communicate()
    (cell,) = project.cells().values()
    assert cell["status"] == "install-failed"
    assert "`build_constraints`" in cell["reason"]

    project.matrix(block, top=f"packages: [{package}]\nbuild_constraints: [setuptools<3]")
    (cell,) = project.run().values()
    assert outcomes(cell) == {"test_tool": "passed"}
    assert cell["installed"].get("setuptools") == ("3.0" if "torch" in block else None)

    project.write({"old.txt": "setuptools<2"})
    project.matrix(f"{block}, build_constraints: -c old.txt", top=f"packages: [{package}]")
    (cell,) = project.run(code=1).values()
    assert outcomes(cell) == {"test_tool": "failed"}


@pytest.mark.parametrize("block", ["name: x", "name: x, torch: auto, from_source: [mine]"])
def test_the_projects_own_constraints_hold_in_an_export(project, block):
    files = files_of_mine()
    files["pyproject.toml"] += """[tool.uv]\nbuild-constraint-dependencies = ["setuptools<2; os_name != '$(false)'"]"""
    project.write(files)
    project.matrix(block, top="packages: [.]")
    project.call("export", "*x", "--out", project.top / "cell")

    (commands,) = re.findall(r"^RUN (printf.*?)\n\n", (project.top / "cell/Dockerfile").read_text(), re.M | re.S)
    python = project.top / "env/bin/python"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.top / "env"], check=True)
    env = project.env | {"PATH": f"{Path(sys.executable).parent}:/bin", "UV_PYTHON": str(python), "UV_NO_CACHE": "1"}
    subprocess.run(["sh", "-c", commands], cwd=project.top / "cell", env=env, check=True)
    assert subprocess.check_output([python, "-c", "import mine; print(mine.tool)"], text=True) == "1.0\n"


@pytest.mark.parametrize("entry", ["a @ https://example.invalid/a.whl", "a; os_name ~= 'x'", "a 1"])
def test_what_is_no_constraint_is_refused(project, entry):
    project.matrix("name: x", top=f'build_constraints: ["{entry}"]')
    assert "matrix.yaml:3: in build_constraints[0]" in project.call("plan", code=2).stderr


def test_an_edited_lock_gets_no_line_into_a_dockerfile():
    pin = Pin(name="a", version="1", build_constraints=("a<2\nRUN false",))
    assert standalone_dockerfile(Lock(python="3.12", pins=(pin,))) is None
