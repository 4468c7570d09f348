from torchfarm.facts.gpus.card_names import architecture_of
from torchfarm.facts.results.records import Check
from torchfarm.farm.matrix.cells import cells_of
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.suites.file_facts import tests_in as functions_in
from torchfarm.report.validation import OwnersReport, agreement, read_reports
from torchfarm.support import bundled


def test_the_profile_has_a_cell_and_a_test_for_every_report():
    cells = cells_of(read_matrix(bundled.MATRIX), "validation", lambda *_: [])
    owners = read_reports()
    for report in [*owners.reports, *owners.held_out]:
        with_gpu = [cell for cell in cells if architecture_of(report.gpu).name in cell.simulate_gpus]
        assert report.versions["torch"] in [cell.requested["torch"] for cell in with_gpu], report.source
        suite, test = report.test.partition("[")[0].split("::")
        assert any(test in functions_in(path) for path in (bundled.SUITES / suite).glob("test_*.py")), report.test


def test_only_the_owners_own_outcome_agrees():
    def judged(error, outcome, message=None, output=None):
        report = OwnersReport(source="", gpu="T4", versions={}, test="a::b", error=error)
        return agreement(
            report, Check(suite="a", test="b", role="repro", outcome=outcome, message=message, output=output)
        )

    assert judged("no kernel", "reproduced", "RuntimeError: no\n  kernel found") == "agrees"
    assert judged("no kernel", "reproduced", "RuntimeError: out of memory") == "disagrees"
    assert judged("no kernel", "reproduced", "RuntimeError: a pass failed", output="error: no kernel") == "agrees"
    assert judged("no kernel", "not-affected") == "disagrees"
    assert judged(None, "not-affected") == "agrees"
    assert judged(None, "blocked") == "disagrees"
    assert judged(None, "needs-gpu") == "no answer"
