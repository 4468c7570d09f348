"""The report of a user's own project, in each form but the page."""

import json
import re
import subprocess
from xml.etree import ElementTree

import pytest
from kit import wheels
from markdown_it import MarkdownIt
from report_samples import GONE, MARKUP, check, failing_test, of_a_project, on_simulated, own_test, project_cell

from torchfarm.facts.locks import Pin
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.merge import merge
from torchfarm.facts.results.records import CellResult, Results
from torchfarm.facts.results.tested_install import install_command
from torchfarm.farm.run.project_source import repository_link
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_report

NOT_THEIRS = re.compile(r"anyattn|xformers|triton|pitfall|gpu|cuda", re.IGNORECASE)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return write_report(of_a_project(), tmp_path_factory.mktemp("site")).parent


@pytest.fixture
def printed(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    monkeypatch.setenv("COLUMNS", "100")

    def show(results, details=False):
        print_table(index_of(results), details)
        return capsys.readouterr().out

    return show


@pytest.mark.parametrize("name", ["table.md", "junit.xml", "badge.svg", "changes.atom"])
def test_each_file_names_the_project_and_nothing_that_had_no_part(site, name):
    text = (site / name).read_text()
    assert re.search(r'of mine\n|name="mine"|<title>mine:', text)
    assert not NOT_THEIRS.search(text)


def test_the_table_counts_tests_and_gives_a_line_to_install(site):
    text = (site / "table.md").read_text()
    assert "\n    python -m pip install torch==2.5.1 numpy==2.0.0 mine\n" in text
    assert "| ✓ works | 1,500 passed, 1 flaky, 1 skipped | CPU |" in text
    assert "| ✗ broken | 501 failed, 1,000 passed, 1 skipped | CPU | AttributeError" in text
    assert len(text) < 2500


def test_the_table_gives_each_error_once_with_its_output_and_its_command(site):
    rendered = MarkdownIt().enable("table").render((site / "table.md").read_text())
    failures, flaky = rendered.partition("<h3>Failures</h3>")[2].split("<h3>Flaky tests</h3>")
    assert "<p>failed: tests/test_mine.py::test_shape[0] and 499 more tests: AttributeError: `np.float_`" in failures
    assert "<pre><code>| loading\n|     test_sum says hello\nrerun: torchfarm run --cell some-cell" in failures
    assert failures.count("<pre>") == 2 and "test_timing: TimeoutError" in flaky


def test_junit_has_the_output_of_a_failure_and_marks_a_flaky_pass(site):
    root = ElementTree.parse(site / "junit.xml").getroot()
    assert (root.get("failures"), len(root.findall(".//flakyFailure"))) == ("501", 1)
    said = root.find(".//testcase[@name='test_sum']/system-out").text
    assert "test_sum says hello" in said and "rerun: torchfarm run --cell" in said


def test_the_terminal_says_each_error_once_with_its_output_and_its_command(printed):
    text = printed(of_a_project())
    assert not NOT_THEIRS.search(text + printed(of_a_project(), details=True))
    assert len(text.splitlines()) < 30
    assert (
        "    |     test_sum says hello\n    rerun: torchfarm run --cell some-cell -- 'tests/test_mine.py::test_sum'\n"
        in text
    )
    words = " ".join(text.split())
    assert "py3.12-torch2.8.0 ✗ broken 501 failed, 1,000 passed, 1 skipped CPU" in words
    assert f"failed: tests/test_mine.py::test_shape[0] and 499 more tests: {GONE}" in words
    assert "flaky (failed, then passed): tests/test_mine.py::test_timing: TimeoutError" in words
    assert "mine, 4 cells: 2 work, 1 broken, 1 not installable." in words


def test_gpus_and_anyattn_are_named_once_they_have_a_part(printed):
    results = of_a_project(3)
    results.cells.append(on_simulated("sm_86", own_test("test_a"), id=results.cells[0].id))
    text = printed(results)
    assert "simulated GPU" in text and "CPU: 3 passed, 1 skipped" in text and "anyattn" not in text
    results.cells[0].checks.append(check("tokens", role="fix"))
    assert "works with anyattn" in " ".join(printed(results).split())


def test_users_text_stays_text(printed, tmp_path):
    test = failing_test(MARKUP, MARKUP, output=MARKUP, rerun=f"{MARKUP}\nrm x")
    flaky = test.model_copy(update={"outcome": "passed", "flaky": True})
    results = Results(project=MARKUP, cells=[project_cell("3.12", "2.5.1", [each]) for each in (test, flaky)])
    results.cells[1].id = "other"
    assert not re.search("[\x1b\x00]|^rm", printed(results) + printed(results, details=True), re.MULTILINE)
    write_report(results, tmp_path)
    for name in ("junit.xml", "badge.svg", "changes.atom"):
        assert ElementTree.parse(tmp_path / name).find(".//{*}img") is None
    assert "<img" not in MarkdownIt().enable("table").render((tmp_path / "table.md").read_text())


def test_a_cell_that_was_not_resolved_stands_beside_those_that_asked_for_the_same():
    ran = project_cell("3.12", "2.8.0", [own_test("test_a")], requested={"python": "3.12", "torch": "latest"})
    refused = CellResult(id="old", requested={"python": "3.8", "torch": "latest"}, status="unresolvable")
    index = index_of(Results(project="mine", cells=[ran, refused]))
    assert [answer.version("torch") for answer in index.entries] == ["2.8.0", "2.8.0"]


def test_pythons_guess_at_a_name_does_not_make_another_error(printed):
    results = of_a_project(3)
    results.cells[0].checks[0] = failing_test("test_shape[0]", f"{GONE}. Did you mean: 'float16'?")
    assert printed(results).count("rerun: torchfarm run --cell some-cell -- 'tests/test_mine.py::test_shape[0]'") == 1


def test_another_local_wheel_is_asked_for_by_its_version():
    cell = project_cell("3.12", "2.5.1", [])
    pins = (*cell.lock.pins, Pin(name="helper", version="1.2", path="vendor/helper-1.2-py3-none-any.whl"))
    cell.lock = cell.lock.model_copy(update={"pins": pins})
    assert install_command(cell, "Mine").endswith(" mine helper==1.2")
    cell.metadata_allows = False
    assert "./" not in install_command(cell, "Mine")


def test_a_skipped_test_does_not_cost_the_users_their_setuptools():
    cell = project_cell("3.10", "2.5.1", [own_test("test_plot", "skipped", message="No module named 'matplotlib'")])
    assert install_command(cell, "mine") == "python -m pip install torch==2.5.1 numpy==2.0.0 mine"


def test_the_name_and_the_source_outlive_a_merge():
    merged = merge([Results(project="mine", project_source="git+https://github.com/us/mine"), Results()])
    assert (merged.project, merged.project_source) == ("mine", "git+https://github.com/us/mine")


def give_a_remote(folder, address):
    subprocess.run(["git", "init", "--quiet"], cwd=folder, check=True)
    subprocess.run(["git", "remote", "add", "origin", address], cwd=folder, check=True)


@pytest.mark.parametrize(
    ("address", "link"),
    [
        ("https://github.com/us/mine.git", "git+https://github.com/us/mine"),
        ("git@github.com:us/mine.py.git", "git+https://github.com/us/mine.py"),
        ("ssh://git@codeberg.org/us/mine/", "git+https://codeberg.org/us/mine"),
        ("https://me:secret@gitlab.com/us/group/mine", "git+https://gitlab.com/us/group/mine"),
        ("https://git.example.org/us/mine", None),
        ("https://github.com.example.org/us/mine", None),
        ("/home/me/mine", None),
    ],
)
def test_only_a_public_repository_is_named_and_without_its_login(tmp_path, address, link):
    give_a_remote(tmp_path, address)
    assert repository_link(tmp_path) == link


def test_a_project_is_installed_from_its_repository_until_the_index_has_it(project, index):
    project.write({f"lib/{path}": text for path, text in wheels.project_files("mine", "0.2").items()})
    project.matrix("name: x", top="packages: [./lib]")
    give_a_remote(project.folder, "git@github.com:us/mine.git")
    table = project.folder / "reports/table.md"
    project.run()
    assert 'pip install "mine @ git+https://github.com/us/mine#subdirectory=lib"\n' in table.read_text()
    index.add("mine", "0.1")
    project.run()
    assert "pip install mine\n" in table.read_text()


@pytest.mark.parametrize(("folder", "name"), [("", "mine"), (None, "my project")])
def test_a_run_records_the_name(project, folder, name):
    if folder is not None:
        project.write({folder + path: text for path, text in wheels.project_files("mine", "0.1").items()})
    project.matrix("name: x", top="" if folder is None else f"packages: [./{folder}]")
    project.run()
    assert json.loads((project.folder / "reports/results.json").read_text())["project"] == name
    assert "1 passed" in project.last.stdout and not NOT_THEIRS.search(project.last.stdout)
