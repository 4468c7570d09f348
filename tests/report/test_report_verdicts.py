"""A project works only where its own tests passed, and a run that tested nothing is not green."""

from xml.etree import ElementTree

import pytest
from kit.project import PASSING
from report_samples import BUILT_IN, cell, check, on_simulated, own_test

from torchfarm.cli.ending import exit_code, strict_exit_code
from torchfarm.cli.options import FailOn
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import IMPORT_PROBES, Results
from torchfarm.farm.run.progress import Progress
from torchfarm.site.run_table import print_table
from torchfarm.site.site import write_report

OPEN_GATE = check("no-kernel-image", "not-affected", "repro")
CLOSED_GATE = check("no-kernel-image", "reproduced", "repro")
WAITING = [own_test(f"test_{number}", "needs-gpu") for number in range(3)]
PASSED = own_test("test_a")
REFUSED = cell(id="refused", status="unresolvable")
FILES = ("table.md", "junit.xml", "badge.svg", "index.html")


def mine(*cells):
    return Results(project="mine", cells=list(cells), suites=BUILT_IN)


def every_form(results, folder, capsys):
    write_report(results, folder)
    print_table(index_of(results))
    Progress(1, results.suites, bool(results.project)).finish(*results.cells)
    said = capsys.readouterr()
    forms = {name: (folder / name).read_text() for name in FILES}
    return forms | {"terminal": " ".join(said.out.split()), "progress": said.err}


def test_a_built_in_check_vouches_for_no_project(tmp_path, capsys):
    results = mine(cell(checks=[check("health"), *WAITING]), on_simulated("sm_86", OPEN_GATE, *WAITING))
    assert [answer.verdict for answer in index_of(results).entries] == ["not-run", "not-run"]
    forms = every_form(results, tmp_path, capsys)
    assert "works" not in forms["progress"] and "#1a7f37" not in forms["badge.svg"]


def test_a_suite_of_the_users_vouches_with_a_suite_yaml_too():
    results = mine(cell(checks=[check("stuck", "not-affected", "repro")]))
    results.suites["stuck"] = Knowledge(title="Stuck")
    assert [(answer.verdict, answer.counts) for answer in index_of(results).entries] == [("works", "1 passed")]


def test_every_form_gives_each_targets_counts(tmp_path, capsys):
    results = mine(cell(checks=[PASSED, own_test("test_b", "skipped")]), on_simulated("sm_86", OPEN_GATE, *WAITING))
    for name, text in every_form(results, tmp_path, capsys).items():
        assert "1 passed, 1 skipped" in text and "0 passed, 3 needs-gpu" in text, name


@pytest.mark.parametrize("project", ["mine", None])
@pytest.mark.parametrize("gpus", [[], ["sm_86"]])
def test_every_form_marks_a_selection(project, gpus, tmp_path, capsys):
    cells = [cell(checks=[PASSED], some_tests=True), *(on_simulated(gpu, PASSED, some_tests=True) for gpu in gpus)]
    for name, text in every_form(Results(project=project, cells=cells), tmp_path, capsys).items():
        assert "selected tests" in text.partition("<script")[0], name


def codes(results):
    """By default, with --fail-on regression, and what --strict adds, each after a night without these cells."""
    before = mine(cell(id="old", checks=[PASSED]))
    default, regression = (exit_code(results, before, fail_on) for fail_on in (FailOn.failure, FailOn.regression))
    return default, regression, strict_exit_code(results, before)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([cell(checks=[PASSED, check(IMPORT_PROBES, "crashed")])], (1, 1, 0)),
        ([cell(checks=[PASSED, check("health", "failed", test="test_probe_torch_imports")])], (1, 1, 0)),
        ([cell(checks=[PASSED, check("health", "failed", test="test_probe_sdpa_computes")])], (0, 1, 1)),
        ([REFUSED], (1, 1, 1)),
        ([REFUSED, cell(checks=[PASSED])], (0, 0, 1)),
        ([cell(checks=[PASSED]), on_simulated("sm_120", CLOSED_GATE)], (0, 0, 1)),
        ([], (0, 0, 0)),
    ],
    ids=["import", "import of torch", "probe", "nothing installs", "one installs", "gate", "empty shard"],
)
def test_the_exit_codes_of_a_project_which_the_built_in_table_does_not_share(cells, expected):
    assert codes(mine(*cells)) == expected
    assert codes(Results(cells=cells, suites=BUILT_IN))[:2] == (0, 0)


def test_a_release_that_cannot_be_imported_fails_the_run_and_is_a_regression_once(project, index):
    index.add("lib", "1.0.0")
    index.add("lib", "2.0.0", code="raise ImportError('libfoo.so is missing')")
    project.matrix("lib: 1.0.0")
    project.run()
    project.matrix("lib: [1.0.0, 2.0.0]")
    project.run("--fail-on", "regression", code=1)
    project.run("--fail-on", "regression")
    project.run(code=1)
    assert "libfoo.so is missing" in project.last.stdout
    assert ElementTree.parse(project.folder / "reports/junit.xml").getroot().get("failures") == "1"


@pytest.mark.parametrize("shard", [[], ["--shard", "1/2"]])
def test_a_run_in_which_nothing_installs_fails(project, shard):
    project.matrix("name: x", "name: y", top="packages: [mistyped]")
    project.run(*shard, code=1)
    assert "nothing was tested" in project.last.stdout


def test_a_selection_leaves_the_whole_run_in_its_folder_and_answers_for_itself_alone(project):
    project.matrix("name: x", "name: y", tests="def test_fails():\n    assert 1 == 2\n")
    project.write({"suites/more/test_more.py": PASSING})
    project.run(code=1)
    project.run("--suite", "more", "--cell", "*x")
    assert "selected tests" in project.last.stdout and "broken" not in project.last.stdout
    verdicts = ElementTree.parse(project.folder / "reports/junit.xml").iterfind(".//property[@name='verdict']")
    assert sorted(each.get("value") for each in verdicts) == ["broken", "broken", "works"]
