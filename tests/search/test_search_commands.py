import json

import pytest
from kit import wheels
from kit.project import PYTHON

from torchfarm.cli.options import search_backend

TESTS = """
    def test_new():
        import addon, core, mine
        core.new()

    def test_old():
        import core
        core.old()
"""


@pytest.fixture
def core(index):
    """It works from 1.2 to 1.6, and 1.4 has no wheel for this Python. The newest `addon` needs a new `core`."""
    for minor in range(9):
        code = "def new(): pass\n" * (minor >= 2) + "def old(): pass\n" * (minor <= 6)
        index.add("core", f"1.{minor}.0", code=code, tag="cp36-cp36m-any" if minor == 4 else "py3-none-any")
    index.add("addon", "1.0", requires=["core"])
    index.add("addon", "2.0", requires=["core>=1.5"], code="import core; assert core.__version__ >= '1.5'")


def test_bounds_forces_past_the_declaration_and_moves_the_other_packages(project, core):
    project.write(wheels.project_files("mine", "0.1", requires=["core>=1.5"], extras={"test": ["addon"]}))
    project.matrix("addon: '2.0', core: '1.6'", top="packages: ['.[test]']", tests=TESTS)
    answer = json.loads(project.call("bounds", "--package", "Core", "--json").stdout)
    assert (answer["oldest"], answer["newest"], answer["declared"]) == ("1.2.0", "1.6.0", ">=1.5")
    words = project.call("bounds", "--package", "core").stdout
    for line in (
        "Too narrow: it refuses 1.2.0, 1.3.0, but the tests pass at 1.2.0.",
        "Too wide: it allows 1.7.0, 1.8.0, but the tests fail at 1.7.0.",
        f"1.4.0: no wheel for Python {PYTHON}",
        "test_old: AttributeError: module 'core' has no attribute 'old'",
        "2 passed; addon moved to 1.0",
        "Declare:  core>=1.2.0,<1.7.0",
    ):
        assert line in words
    assert "core moved" not in words


def test_bounds_reads_requirements_files_and_leaves_out_a_test_that_always_fails(project, core):
    files = {"deps/dev.txt": "-r base.txt\n-c pins.txt\n", "deps/base.txt": "core>=1.3 # why\n"}
    project.write(files)
    (project.folder / "deps/pins.txt").write_text("core<1.6,!=1.5.0\r\n", encoding="utf-16")
    tests = "import core\ndef test_both():\n    core.new(), core.old()\ndef test_never():\n    assert not core\n"
    project.matrix("name: x", top="packages: [-r deps/dev.txt]", tests=tests)
    answer = json.loads(project.call("bounds", "--package", "core", "--json").stdout)
    assert (answer["declared"], answer["requirement"]) == (">=1.3,<1.6,!=1.5.0", "core>=1.2.0,<1.7.0,!=1.5.0")
    assert [name.rpartition("::")[2] for name in answer["always_failing"]] == ["test_never"]


def test_bounds_without_an_answer_and_with_bad_input(project, index):
    index.add("core", "1.0.0")
    project.matrix("name: x", tests="import pytest\ndef test_it():\n    pytest.skip('no data')\n")
    answer = json.loads(project.call("bounds", "--package", "core", "--json", code=1).stdout)
    assert (answer["oldest"], answer["newest"], answer["declared"]) == (None, None, None)
    assert "the index has no release" in project.call("bounds", "--package", "cor", code=2).stderr
    assert "is not a package's name" in project.call("bounds", "--package", "core>=1", code=2).stderr
    project.write({"matrix.yaml": "profiles: {default: {name: x}}"})
    assert "no tests of yours" in project.call("bounds", "--package", "core", code=2).stderr


def test_only_an_image_named_for_the_command_asks_for_containers(monkeypatch):
    monkeypatch.setenv("TORCHFARM_BASE_IMAGE", "usual")
    assert [search_backend(None, image) for image in (None, "usual", "other")] == ["venv", "venv", "auto"]


def test_bisect_sees_through_added_advice_and_takes_venvs_unless_told(project, index):
    bodies = ["pass", "pass", "raise KeyError('unrelated')"]
    bodies += ["raise TypeError('work is gone')", "raise TypeError('work is gone. Did you mean rest?')"]
    for minor, body in enumerate(bodies):
        index.add("core", f"1.{minor}.0", code=f"def work(): {body}")
    index.add("core", "1.5.0", tag="cp36-cp36m-any")  # `latest` is the newest for the cell's Python
    project.matrix("core: 1.0.0", tests="def test_works():\n    import core\n    core.work()\n")
    del project.env["TORCHFARM_BACKEND"]
    project.env["DOCKER_HOST"] = f"unix://{project.top}/no-engine"
    arguments = ["bisect", "--cell", "*core*", "--package", "core", "--good", "1.0.0", "--bad", "latest", "--json"]
    done = project.call(*arguments)
    answer = json.loads(done.stdout)
    assert (answer["last_good"], answer["first_bad"], answer["between"]) == ("1.1.0", "1.3.0", ["1.2.0"])
    assert "not containers" not in done.stderr
    assert "no Docker engine" in project.call(*arguments, "--backend", "auto", code=3).stderr


@pytest.mark.parametrize(
    ("fault", "followed"),
    [
        ("del SIZES", "basic::test_size"),
        ("import atexit, os; atexit.register(os.abort)", "basic::pytest session"),
        ("raise ImportError('undefined symbol')", "package-imports::import core"),
    ],
)
def test_bisect_follows_a_failure_outside_any_test(project, index, fault, followed):
    for minor, code in enumerate(["", "", "raise KeyError('unrelated')", fault, fault]):
        index.add("core", f"1.{minor}.0", code=f"SIZES = [1, 2]\n{code}")
    tests = "import core, pytest\n@pytest.mark.parametrize('size', core.SIZES)\ndef test_size(size): pass\n"
    project.matrix("core: 1.0.0", top="isolation: session", tests=None if "imports" in followed else tests)
    arguments = ["--cell", "*core*", "--package", "core", "--good", "1.0.0", "--bad", "1.4.0", "--json"]
    answer = json.loads(project.call("bisect", *arguments).stdout)
    assert (answer["last_good"], answer["first_bad"], answer["between"]) == ("1.1.0", "1.3.0", ["1.2.0"])
    assert answer["test"] == followed


def test_bounds_and_bisect_give_pytest_the_arguments_after_two_dashes(project, core):
    project.matrix("core: 1.3.0, addon: '1.0'", top="isolation: session", tests=TESTS.replace(", mine", ""))
    answer = json.loads(project.call("bounds", "--package", "core", "--json", "--", "-k", "old").stdout)
    assert (answer["oldest"], answer["newest"]) == ("1.0.0", "1.6.0")
    bisect = ["bisect", "--cell", "*core*", "--package", "core", "--good", "1.0.0", "--bad", "1.8.0", "--json"]
    assert json.loads(project.call(*bisect, "--", "-k", "old").stdout)["first_bad"] == "1.7.0"
    assert "come after --" in project.call(*bisect, "old", code=2).stderr
