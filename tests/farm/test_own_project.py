import json
import subprocess
import sys

import pytest
from kit import wheels
from kit.project import outcomes

TESTS = {
    "conftest.py": "import pytest\n\n@pytest.fixture\ndef answer():\n    return 42\n",
    "pytest.ini": "[pytest]\npython_files = check_*.py\nmarkers = slow\naddopts = --strict-markers\n",
    "tests/data/input.txt": "hello",
    "tests/unit/check_mine.py": """
        import pathlib, pytest, unittest

        @pytest.mark.slow
        @pytest.mark.parametrize("n", [1, 2])
        def test_fixtures(answer, tmp_path, capsys, n):
            import helper, mine
            print(answer)
            assert capsys.readouterr().out == "42\\n" and pathlib.Path("tests/data/input.txt").read_text() == "hello"

        def test_reproducible():
            import mine
            assert not hasattr(mine, "broken") and "site-packages" in mine.__file__

        class Old(unittest.TestCase):
            def test_style(self):
                self.assertEqual(1 + 1, 2)
    """,
}


def test_a_local_package_and_its_ordinary_tests(project, index):
    index.add("helper", "1.0")
    files = wheels.project_files("mine", "0.1", extras={"test": ["helper"]})
    project.write(TESTS | {f"lib/{name}": text for name, text in files.items()})
    project.write({"matrix.yaml": 'suites: tests\npackages: ["./lib[test]"]\nprofiles: {default: {name: x}}'})
    cell = project.run()["x"]
    names = ["test_fixtures[1]", "test_fixtures[2]", "test_reproducible", "Old::test_style"]
    assert outcomes(cell) == dict.fromkeys(names, "passed")
    assert {(each["suite"], each["role"]) for each in cell["checks"]} == {("unit", "check")}
    assert cell["installed"]["mine"] == "0.1"

    assert project.run()["x"]["cached"]
    project.write({"lib/mine/__init__.py": "broken = True\n"})
    assert outcomes(project.run(code=1)["x"])["test_reproducible"] == "failed"

    project.call("export", "*", "--out", "exported")
    assert "./packages/mine" in (project.folder / "exported/requirements.txt").read_text().splitlines()
    assert (project.folder / "exported/packages/mine/pyproject.toml").exists()


def test_an_export_names_its_copies_and_keeps_out_of_the_projects_own_folders(project):
    project.write(wheels.project_files("mine", "0.1"))
    project.matrix("name: x", top="packages: [.]")
    said = project.call("export", "*", "--out", "cell-x").stdout
    assert "Copied mine to cell-x/packages/mine" in said and "warning" not in said
    project.write({"other/packages/mine/own.py": "kept"})
    assert "other/packages: exists" in project.call("export", "*", "--out", "other", code=2).stderr
    assert [path.name for path in (project.folder / "other").rglob("*.*")] == ["own.py"]
    for _ in ("first", "over the first"):
        assert "warning: packages/ now lies in your project" in project.call("export", "*", "--out", ".").stdout


def test_a_requirements_file_and_modules_that_are_not_installed(project, index):
    index.add("helper", "1.0", "2.0")
    project.write(
        {"requirements.txt": "\ufeff# pinned\r\nhelper==1.0\r\n", "model.py": "import helper", "conftest.py": ""}
    )
    project.matrix("name: x", top="packages: [-r requirements.txt]", tests="def test_imports():\n    import model\n")
    assert project.run()["x"]["installed"]["helper"] == "1.0"
    project.write({"requirements.txt": "helper==2.0"})
    assert project.run()["x"]["installed"]["helper"] == "2.0"


@pytest.mark.parametrize("entry", [".", "-r dev.txt"])
def test_a_project_whose_version_comes_from_its_build(project, entry):
    files = wheels.project_files("mine", "0.1", build_code="extra = ''; open('litter', 'w')")
    files["pyproject.toml"] = files["pyproject.toml"].replace('version = "0.1"', 'dynamic = ["version"]')
    project.write(files | {"dev.txt": "-e ."})
    project.matrix("name: x", top=f"packages: [{entry}]")
    assert project.run()["x"]["installed"]["mine"] == "0.1"
    if entry == ".":
        assert not (project.folder / "litter").exists()
        project.matrix("name: x", top='packages: [".[tset]"]')
        assert "mine has no extra 'tset'" in project.call("run", code=2).stderr


def test_a_flat_project_has_its_built_files_its_tracked_data_and_its_loose_modules(project):
    build = "extra = ''; pathlib.Path('mine/generated.py').write_text('answer = 42')"
    tests = """
        def test_all():
            import loose, mine.generated
            assert "site-packages" not in mine.__file__ and open("configs/a.yaml").read() == "a: 1"
    """
    project.write(wheels.project_files("mine", "0.1", build_code=build))
    project.write({"suites/__init__.py": "", "suites/test_it.py": tests, "configs/a.yaml": "a: 1", "loose.py": ""})
    project.write({"README.md": "Hello."})
    project.matrix("name: x", top="packages: [.]")
    subprocess.run("git init -q && git add .", shell=True, cwd=project.folder, check=True)
    assert outcomes(project.run()["x"]) == {"test_all": "passed"}
    project.matrix("name: x", top="packages: [.] # changed")
    assert project.run()["x"]["cached"]
    project.write({"configs/a.yaml": "a: 2"})
    assert outcomes(project.run(code=1)["x"]) == {"test_all": "failed"}


def test_modules_at_the_top_import_without_a_conftest_and_groups_are_installed(project, index):
    index.add("helper", "1.0")
    groups = '[dependency-groups]\nbase = ["helper"]\ntest = [{include-group = "base"}]\n'
    project.write({"pyproject.toml": groups, "model.py": "import helper"})
    project.matrix("name: x", top="packages: [--group test]", tests="def test_imports():\n    import model\n")
    assert outcomes(project.run()["x"]) == {"test_imports": "passed"}


@pytest.fixture
def history(project, index):
    """`addon` follows `core`. The function goes in 1.5, between an uninstallable release and a broken one."""
    for minor in range(9):
        code = "def work(): pass" if minor < 5 else ""
        if minor == 6:
            code = "raise OSError('unrelated')"
        index.add("core", f"1.{minor}.0", code=code, tag="cp36-cp36m-any" if minor == 4 else "py3-none-any")
        index.add("addon", f"0.0.{minor}", requires=[f"core==1.{minor}.0"])
    project.matrix("core: 1.0.0, addon: 0.0.0", tests="def test_works():\n    import core\n    core.work()\n")
    return ["bisect", "--cell", "*core*", "--package", "core"]


def test_bisect_moves_coupled_pins_and_steps_over_what_cannot_tell(project, history):
    answer = json.loads(project.call(*history, "--good", "1.0.0", "--bad", "1.8", "--json").stdout)
    assert (answer["last_good"], answer["first_bad"], answer["between"]) == ("1.3.0", "1.5.0", ["1.4.0"])
    assert answer["moved"] == {"addon": ["0.0.3", "0.0.5"]}
    words = project.call(*history, "--good", "1.3.0", "--bad", "1.8.0").stdout
    assert "1.6.0: a different error (OSError: unrelated)" in words


def test_bisect_finds_a_cure_and_refuses_ends_that_agree(project, index, history):
    index.add("core", "1.9.0", code="def work(): pass")
    index.add("addon", "0.0.9")
    answer = json.loads(project.call(*history, "--good", "1.9.0", "--bad", "1.7.0", "--json").stdout)
    assert (answer["last_good"], answer["first_bad"]) == ("1.9.0", "1.8.0")
    assert "no test fails" in project.call(*history, "--good", "1.7.0", "--bad", "1.9.0", code=2).stderr


def test_bisect_names_the_obstacle_that_moving_pins_cannot_lift(project, index, history):
    index.add("core", "1.9.0")
    refusal = project.call(*history, "--good", "1.0.0", "--bad", "1.9.0", code=2).stderr
    assert "core 1.9.0 cannot be installed" in refusal and "addon 0.0.0 needs core==1.0.0, but" not in refusal


def test_check_lends_pytest_and_changes_nothing(project, index, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "theirs"], check=True)
    assert "has no torch" in project.call("check", "--python", tmp_path / "theirs", code=2).stderr
    (packages,) = tmp_path.glob("theirs/lib/*/site-packages")
    (packages / "torch").mkdir()
    (packages / "torch/__init__.py").write_text("raise ImportError('libcudnn.so.9: cannot open shared object file')")
    (packages / "torch-2.5.1.dist-info").mkdir()
    (packages / "torch-2.5.1.dist-info/METADATA").write_text("Name: torch\nVersion: 2.5.1\n")
    before = sorted((tmp_path / "theirs").rglob("*"))
    answer = project.call(
        "check", "--python", tmp_path / "theirs/bin/python", "--suite", "health", "--suite", "sdpa-no-sc*"
    )
    (cell,) = project.cells("reports/check").values()
    assert cell["installed"].keys() == {"python", "torch"} and cell["backend"] == "existing"
    assert (outcomes(cell)["test_probe_torch_imports"], outcomes(cell)["test_fix"]) == ("failed", "blocked")
    assert "Your environment" in answer.stdout and "libcudnn" in answer.stdout
    assert sorted((tmp_path / "theirs").rglob("*")) == before and index.requests == []
