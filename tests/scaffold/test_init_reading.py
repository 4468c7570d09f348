"""What `init` makes of a project's files, before it asks any index."""

import pytest
import yaml
from kit.project import PASSING
from packaging.specifiers import SpecifierSet

from torchfarm.farm.init.allowed import allowed_by
from torchfarm.farm.init.declared import read_declared
from torchfarm.farm.init.ends import guessed_ends
from torchfarm.farm.init.needs import needs_of
from torchfarm.farm.init.profiles import default_blocks, nightly_blocks
from torchfarm.farm.init.suite_folders import left_out, suite_folders
from torchfarm.farm.matrix.cells import cells_of
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.support.errors import BadInput

PROJECT = '[project]\nname = "my_lib"\nrequires-python = ">=3.10,<3.12"\n'
DYNAMIC = PROJECT + 'dynamic = ["dependencies"]\n'
SAME_BOUNDS = {
    "pyproject": {"pyproject.toml": PROJECT + 'dependencies = ["Torch >=2.1, <2.6", "torchvision>=9"]'},
    "markers": {
        "pyproject.toml": PROJECT
        + """dependencies = ["torch>=2.1,<2.6; python_version>'3.9'", "torch<2; sys_platform=='darwin'"]"""
    },
    "an extra that names another": {
        "pyproject.toml": PROJECT
        + '[project.optional-dependencies]\ntest = ["my-lib[Net]"]\nnet = ["torch>=2.1,<2.6", "my_lib[test]"]'
    },
    "an optional backend": {"pyproject.toml": PROJECT + 'optional-dependencies = {torch = ["torch>=2.1,<2.6"]}'},
    "a group": {"pyproject.toml": PROJECT + 'dependencies = ["torch>=2.1"]\n[dependency-groups]\ntest = ["torch<2.6"]'},
    "a dynamic file": {
        "pyproject.toml": DYNAMIC + '[tool.setuptools.dynamic]\ndependencies = {file = "deps/a.txt"}',
        "deps/a.txt": "-r b.txt",
        "deps/b.txt": "\ufefftorch>=2.1,<2.6 \\\n  --hash=sha256:00  # why\r\n",
    },
    "poetry": {
        "pyproject.toml": '[build-system]\n[tool.poetry.dependencies]\npython = ">=3.10 <3.12"\n'
        'torch = {version = ">=2.1, <2.6", python = "^3.9", source = "cpu"}\nother = {path = "../other"}'
    },
    "setup.cfg": {
        "setup.py": "setup()",
        "setup.cfg": "[options]\npython_requires = >=3.10,<3.12\ninstall_requires =\n  torch>=2.1,<2.6  # 100%\n",
    },
    "setup.py": {
        "setup.py": "NEEDS = ['torch>=2.1,<2.6']\nif __name__ == '__main__':\n"
        "    setuptools.setup(python_requires='>=3.10,<3.12', install_requires=NEEDS)"
    },
    "a setup.py that reads a file": {
        "setup.py": "needs = []\nneeds.extend(read())\nsetup(python_requires='>=3.10,<3.12', install_requires=needs)",
        "requirements.txt": "torch>=2.1,<2.6",
    },
    "a source archive": {
        "setup.py": "setup(**about())",
        "PKG-INFO": "Name: a\nRequires-Python: >=3.10,<3.12\nRequires-Dist: torch>=2.1\nProvides-Extra: test\n"
        'Requires-Dist: torch<2.6; extra == "test"\n'
        'Provides-Extra: typing\nRequires-Dist: torch==2.2; extra == "typing"',
    },
}


def allowed_in(project, files):
    project.write(files)
    declared = read_declared(project.folder)
    return allowed_by(declared, needs_of(project.folder, declared))


@pytest.mark.parametrize("form", SAME_BOUNDS)
def test_bounds_are_read_from_each_way_to_declare_them(project, form):
    allowed = allowed_in(project, SAME_BOUNDS[form])
    assert (list(map(str, allowed.pythons)), allowed.torch) == (["3.11", "3.10"], SpecifierSet(">=2.1,<2.6"))


@pytest.mark.parametrize(
    ("constraint", "standard"),
    [
        ('"^2.1.3"', ">=2.1.3,<3"),
        ('"~2.1.3"', ">=2.1.3,<2.2"),
        ('"2.1.*"', "==2.1.*"),
        ('">= 2.0, != 2.0.1"', ">=2.0,!=2.0.1"),
        ('"*"', ""),
        ('"^2.2.0+cpu"', ">=2.2.0,<3"),
        ('"^1.13 || ^2.0"', ">=1.13,<3"),
        ('[{version = "^2.2", platform = "linux"}, {version = "2.0.1", platform = "darwin"}]', ">=2.2,<3"),
    ],
)
def test_poetrys_constraints(project, constraint, standard):
    settings = f'[tool.poetry.dependencies]\npython = "~3.9 || ~3.10"\ntorch = {constraint}'
    allowed = allowed_in(project, {"pyproject.toml": settings})
    assert (list(map(str, allowed.pythons)), allowed.torch) == (["3.10", "3.9"], SpecifierSet(standard))


@pytest.mark.parametrize(
    ("declared", "ranges"),
    [
        (["torch>=2.0,<2.9.0"], [">=2.0,<2.3", ">=2.3,<2.9.0"]),
        (
            ["torch>=1.13,<3,!=1.13.1,!=2.0.1,!=2.4.0", "torch>=2.0,<=2.8"],
            [">=2.0,<2.3,!=2.0.1", ">=2.3,<=2.8,!=2.4.0"],
        ),
        (["torch>=2.0,!=2.3.0"], [">=2.0,<2.3", ">=2.3,!=2.3.0"]),
        (["torch~=2.4.0", "torch<3"], ["~=2.4.0"]),
    ],
)
def test_a_range_that_is_written_has_no_needless_clause(project, declared, ranges):
    allowed = allowed_in(
        project, {"pyproject.toml": f'[project]\nrequires-python = "<3.12"\ndependencies = {declared}'}
    )
    assert [yaml.safe_load(block)["torch"] for block in nightly_blocks(guessed_ends(allowed), allowed)] == ranges


def test_a_constraint_bounds_torch_and_asks_for_no_package(project):
    allowed = allowed_in(project, {"requirements.txt": "-c c.txt\ntorch", "c.txt": "torch<2.6\nunused==1"})
    needs = needs_of(project.folder, read_declared(project.folder))
    assert (allowed.torch, {each.name for each in needs.requirements}) == (SpecifierSet("<2.6"), {"torch", "numpy"})


@pytest.mark.parametrize(
    ("files", "packages"),
    [
        ({"pyproject.toml": "[project]\n[dependency-groups]\ndev = []"}, [".", "--group dev"]),
        ({"setup.py": "setup(extras_require={'docs': ['a'], 'tests': ['b>=1']})"}, [".[tests]"]),
        ({"setup.py": "extras = dict(dev=read())\nsetup(extras_require=extras)"}, [".[dev]"]),
        ({"setup.py": "", "setup.cfg": "[options.extras_require]\ntesting =\n  b\n[other]\ntest = 1"}, [".[testing]"]),
        ({"setup.py": "", "requirements.txt": "", "requirements-dev.txt": ""}, [".", "-r requirements-dev.txt"]),
        (
            {
                "setup.py": "setup(extras_require={'dev': []})",
                "requirements/_tests.txt": "",
                "tests/requirements.txt": "",
            },
            [".", "-r requirements/_tests.txt", "-r tests/requirements.txt"],
        ),
        (
            {"requirements.txt": "", "test_requirements.txt": "", "requirements-gpu-test.txt": ""},
            ["-r requirements.txt", "-r test_requirements.txt"],
        ),
        ({"pyproject.toml": '[project]\n[tool.pdm.dev-dependencies]\ntest = ["a<2", "-e ./b"]'}, [".", "a<2"]),
        ({"pyproject.toml": '[project]\n[tool.uv]\ndev-dependencies = ["a"]'}, [".", "a"]),
        (
            {
                "pyproject.toml": '[build-system]\n[tool.poetry]\npackage-mode = false\ndependencies = {a = "^1.2"}\n'
                'group.test.dependencies = {b = {version = "*", extras = ["c"]}}'
            },
            ["a>=1.2,<2.0", "b[c]"],
        ),
    ],
)
def test_what_the_tests_need_is_found(project, files, packages):
    project.write(files)
    assert needs_of(project.folder, read_declared(project.folder)).entries == [*packages, "numpy"]


HELPER = "class BaseTester:\n    def test_smoke(self): ...\n"
TESTPATHS = '[tool.pytest.ini_options]\ntestpaths = ["checks/*", "src", "README.md"]\n'


@pytest.mark.parametrize(
    ("files", "suites"),
    [
        ({"tests/a/test_a.py": PASSING, "testing/test_base.py": PASSING, "mine/test/test_b.py": PASSING}, ["tests"]),
        ({"testing/test_base.py": HELPER, "test/testers.py": PASSING, "mine/tests/a_test.py": PASSING}, ["mine/tests"]),
        ({"mine/testing/test_utils.py": HELPER, "mine/test_time_pool.py": "", "examples/test_a.py": PASSING}, []),
        ({"testing/test_a.py": "class Mine(unittest.TestCase): ..."}, ["testing"]),
        ({"mine/tests/test_a.py": PASSING, "mine/nn/tests/test_b.py": PASSING}, ["mine/nn/tests", "mine/tests"]),
        ({"src/lib/__init__.py": "", "src/lib/tests/test_a.py": ""}, ["src/lib/tests"]),
        ({"vendor/other/tests/test_a.py": PASSING, "env/pyvenv.cfg": "", "env/tests/test_a.py": PASSING}, []),
        ({"pyproject.toml": "[tool.pytest.ini_options]\ntestpaths = 3", "tests/test_a.py": PASSING}, ["tests"]),
        ({"test_model.py": PASSING}, ["."]),
        ({"pytest.ini": "[pytest]\npython_files = check_*.py", "tests/check_a.py": PASSING}, ["tests"]),
        ({"pyproject.toml": TESTPATHS, "checks/a/test_a.py": "", "src/a.py": "", "tests/test_a.py": ""}, ["checks/a"]),
        ({"pyproject.toml": TESTPATHS + 'addopts = ["--doctest-modules"]', "src/a.py": "", "README.md": ""}, ["src"]),
    ],
)
def test_suites_are_the_folders_with_tests_and_not_their_helpers(project, files, suites):
    project.write(files | {"mine/__init__.py": "", "mine/nn/__init__.py": ""})
    assert suite_folders(project.folder) == suites


@pytest.mark.parametrize(
    ("settings", "missed"),
    [
        ("", ["mine/test_b.py"]),
        ("addopts = --doctest-modules", ["doctests", "mine/test_b.py"]),
        ("testpaths = tests README.md", ["README.md"]),
        ("testpaths = tests\naddopts = --doctest-modules", []),
    ],
)
def test_what_pytest_collects_outside_the_suites_is_named(project, settings, missed):
    project.write(dict.fromkeys(["tests/test_a.py", "mine/test_b.py"], "def test_it(): ..."))
    project.write({"pytest.ini": f"[pytest]\n{settings}", "README.md": ">>> 1\n2\n"})
    assert left_out(project.folder, suite_folders(project.folder)) == missed
    assert left_out(project.folder, ["."]) == []


@pytest.mark.parametrize(
    ("python", "torch", "cells"),
    [
        ("", "", ["py3.12-torch2.5", "py3.12-torch-latest"]),
        (">=3.13", ">=1.13", ["py3.13-torch2.5", "py3.13-torch-latest"]),
        (">=3.8", ">=2.6.1", ["py3.12-torch2.6", "py3.12-torch-latest"]),
        (">=3.8", ">=1.13,<2.1", ["py3.11-torch2.0", "py3.11-torch-auto"]),
        ("==3.10.12", "==2.3.1", ["py3.10-torch2.3.1", "py3.10-torch-auto"]),
        (">=3.9", "<2", ["py3.9-torch-auto"]),
        (">=3.40", ">=2.6", ["py3.40-torch-auto"]),
    ],
)
def test_without_an_index_the_cells_keep_to_the_bounds(project, python, torch, cells):
    settings = f'[project]\nrequires-python = "{python}"\ndependencies = ["torch{torch}"]'
    allowed = allowed_in(project, {"pyproject.toml": settings})
    ends = guessed_ends(allowed)
    default, nightly = ", ".join(default_blocks(ends)), ", ".join(nightly_blocks(ends, allowed))
    project.write({"matrix.yaml": f"profiles: {{default: [{default}], nightly: [{nightly}]}}"})
    matrix = read_matrix(project.folder / "matrix.yaml")
    assert [cell.id for cell in cells_of(matrix, "default", releases=None)] == cells


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"pyproject.toml": '[project]\ndependencies = "torch"'}, "is not a list"),
        ({"pyproject.toml": "[project]\ndependencies = [3]"}, "wrong type"),
        ({"pyproject.toml": "project = 1"}, "`project` is not a table"),
        ({"pyproject.toml": '[project]\nrequires-python = "3.9+"'}, "not a version range"),
        ({"pyproject.toml": '[dependency-groups]\ntest = [{include-group = "test"}]'}, "is faulty"),
        ({"pyproject.toml": "dependency-groups = 3"}, "`dependency-groups` is not a table"),
        ({"requirements.txt": "torch; os_name ~= 'x'"}, "cannot be evaluated"),
        ({"pyproject.toml": '[tool.poetry.dependencies]\ntorch = "new"'}, "Poetry cannot read it"),
        ({"setup.cfg": "no section"}, "setup.cfg: cannot be read"),
    ],
)
def test_faulty_packaging_is_bad_input(project, files, words):
    with pytest.raises(BadInput, match=words):
        allowed_in(project, files)
