"""A plan holds the index still, and never the user's own files."""

import json
import shutil

import pytest
from kit import wheels
from kit.project import outcomes

WHEEL, SOUND = wheels.wheel("lib", "1.0")
_, BROKEN = wheels.wheel("lib", "1.0", code="broken = True")
PROJECT = {f"pkg/{name}": text for name, text in wheels.project_files("lib", "1.0").items()}
EDIT = {"pkg/lib/__init__.py": "broken = True"}
GROUP = "[dependency-groups]\ntest = ['{}']"
TESTS = "def test_lib():\n    import lib\n    assert not hasattr(lib, 'broken')\n"
# The keys of a block, the files at first, and the edit.
CHANGES = {
    "a wheel": (f"packages: ./{WHEEL}", {WHEEL: SOUND}, {WHEEL: BROKEN}),
    "a wheel in a folder": ("packages: r.txt", {"r.txt": "-f w\nlib==1", f"w/{WHEEL}": SOUND}, {f"w/{WHEEL}": BROKEN}),
    "the project": ("packages: ./pkg", PROJECT, EDIT),
    "a project built in the cell": ("packages: ./pkg, from_source: lib", PROJECT, EDIT),
    "an included file": ("packages: r.txt", {"r.txt": "-r s.txt", "s.txt": "lib<3"}, {"s.txt": "lib"}),
    "constraints": ("packages: [lib, -c c.txt]", {"c.txt": "lib==2.0"}, {"c.txt": "# none"}),
    "a group": (
        "packages: --group test",
        {"pyproject.toml": GROUP.format("lib<3")},
        {"pyproject.toml": GROUP.format("lib")},
    ),
}


@pytest.fixture(autouse=True)
def lib(index):
    index.add("lib", "2.0")
    index.add("lib", "3.0", code="broken = True")


def write(project, files):
    for name, content in files.items():
        (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (project.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def plan(project, block, files):
    write(project, files)
    project.matrix(block, tests=TESTS)
    project.call("plan", "--out", "plan.json")


def outcome(project, *arguments, code=0):
    (cell,) = project.run(*arguments, code=code).values()
    return outcomes(cell)["test_lib"]


@pytest.mark.parametrize(("block", "files", "edit"), CHANGES.values(), ids=CHANGES)
def test_a_cell_is_resolved_again_after_an_edit(project, block, files, edit):
    plan(project, block, files)
    assert outcome(project, "--plan", "plan.json") == "passed"
    write(project, edit)
    assert outcome(project, "--plan", "plan.json", code=1) == "failed"


@pytest.mark.parametrize("change", ["a wheel", "a group"])
def test_so_is_one_of_a_plan_that_tells_nothing_of_its_inputs(project, change):
    block, files, edit = CHANGES[change]
    plan(project, block, files)
    saved = json.loads((project.folder / "plan.json").read_text())
    del saved["cells"][0]["inputs"]
    write(project, edit | {"plan.json": json.dumps(saved)})
    assert outcome(project, "--plan", "plan.json", code=1) == "failed"


def test_a_result_is_stored_for_the_wheel_that_ran(project):
    plan(project, f"packages: ./{WHEEL}", {WHEEL: BROKEN})
    write(project, {WHEEL: SOUND})
    assert outcome(project, "--plan", "plan.json") == "passed"
    write(project, {WHEEL: BROKEN})
    assert outcome(project, code=1) == "failed"


def test_an_edit_during_a_run_reaches_none_of_its_cells(project, index):
    index.add("other", "1.0", "2.0")
    write(project, PROJECT)
    edit = f"    open({str(project.folder / 'pkg/lib/__init__.py')!r}, 'w').write('broken = True')\n"
    project.matrix("packages: ./pkg, other: [1.0.0, 2.0.0]", tests=TESTS + edit)
    assert [outcomes(cell) for cell in project.run("--jobs", "1").values()] == [{"test_lib": "passed"}] * 2


def test_a_refusal_does_not_outlive_its_cause(project):
    needing_a_ghost = wheels.wheel("lib", "1.0", requires=["ghost"])[1]
    plan(project, f"packages: ./{WHEEL}", {WHEEL: needing_a_ghost})
    write(project, {WHEEL: SOUND})
    assert outcome(project, "--plan", "plan.json") == "passed"


def test_another_checkout_of_the_same_files_keeps_to_the_plan(project, index):
    index.add("other", "1.0")
    plan(project, "packages: [./pkg, r.txt]", PROJECT | {"r.txt": "other"})
    index.add("other", "2.0")
    project.folder = project.folder.rename(project.top / "elsewhere")
    shutil.rmtree(project.home)
    (cell,) = project.run("--plan", "plan.json").values()
    assert cell["installed"]["other"] == "1.0"
