"""The files in `1/` and `2/` are as commits 55482d3 and 6b54416 wrote and read them. They are never written again.

Each index.html is cut after its first lines.
"""

import json
import shutil
from datetime import date
from pathlib import Path

import pytest
import yaml

from torchfarm.facts.contents.zip_file import as_bytes, read_archive
from torchfarm.facts.results.archive import write_archive
from torchfarm.facts.results.archiving import add_to_archive
from torchfarm.facts.results.changes import regressions, with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.storage import read_for_answers, read_results
from torchfarm.facts.suite_file import read_knowledge
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.run.plan import load_plan
from torchfarm.site.site import write_report

STORED = Path(__file__).parent / "1"
SECOND = Path(__file__).parent / "2"


def assert_holds(whole, part, place=""):
    """Every value of `part` is in `whole`, which may have more keys."""
    if isinstance(part, dict):
        for key, value in part.items():
            assert_holds(whole[key], value, f"{place}.{key}")
    elif isinstance(part, list):
        for number, (mine, theirs) in enumerate(zip(whole, part, strict=True)):
            assert_holds(mine, theirs, f"{place}[{number}]")
    else:
        assert whole == part, place


def test_results_pass_through_a_report_with_nothing_lost(tmp_path):
    write_report(read_results(STORED), tmp_path)
    written, stored = (json.loads((folder / "results.json").read_text()) for folder in (tmp_path, STORED))
    assert_holds(written, stored)
    assert (written["format"], len(stored["history"])) == (1, 2)


def test_results_keep_their_verdicts_and_gain_their_reasons():
    answers = index_of(read_results(STORED)).entries
    assert [(each.verdict, each.method, each.brief) for each in answers] == [
        ("broken", "real", "The queue is stuck"),
        ("works", "real", ""),
        ("not-installable", "resolved", "addon 0.0.2 needs core==2.0.0"),
        ("broken", "real", "The queue is stuck"),
        ("not-installable", "resolved", "old 1.0.0 has no wheel for Python 3.11"),
        ("not-installable", "resolved", "core 2.0.0 was not yet released on 2021-01-01"),
    ]
    assert (answers[4].cell.requested["old"], answers[4].version("old")) == ("latest", "1.0.0")


def test_results_serve_as_the_previous_night():
    before, after = read_results(STORED), read_results(STORED)
    assert regressions(after, before) == []
    assert with_history(after, before).history == before.history


def test_a_suite_opens_whole():
    path = STORED / "suites/stuck/suite.yaml"
    knowledge, stored = read_knowledge(path), yaml.safe_load(path.read_text())
    assert_holds(knowledge.model_dump(), {key: value for key, value in stored.items() if key != "signatures"})
    (signature,) = knowledge.signatures
    assert signature.matches("OSError: queue 7 is stuck", "")
    assert not signature.matches("OSError: queue 7 is stuck", "pylint")
    assert (knowledge.brief, knowledge.device_matters, knowledge.gate) == ("", True, False)


def test_a_matrix_and_its_plan_open_whole():
    matrix = read_matrix(STORED / "matrix.yaml")
    blocks = matrix.profiles["default"]
    assert [value.text for value in blocks[0].axes["core"]] == ["1.0", "latest"]
    assert (blocks[2].force, blocks[4].as_of, len(matrix.exclude)) == (True, date(2021, 1, 1), 1)

    stored = json.loads((STORED / "plan.json").read_text())["cells"]
    for step, saved in zip(load_plan(STORED / "plan.json", matrix), stored, strict=True):
        assert (step.cell.id, step.cell.requested, step.cell.simulate_gpus) == (saved["id"], saved["requested"], ())
        assert step.cell.block is blocks[saved["block"]]
        record = step.lock or step.result
        assert_holds(record.model_dump(mode="json"), saved["lock"] or saved["result"])


@pytest.mark.parametrize("folder", [STORED / "report", SECOND / "report"], ids=["first", "second"])
def test_an_earlier_report_is_known_as_ours_and_replaced(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert "</html>" in write_report(read_results(STORED), tmp_path).read_text()


def test_the_second_results_pass_through_a_report_with_nothing_lost(tmp_path):
    results = read_results(SECOND / "report")
    write_report(results, tmp_path)
    assert_holds(*(json.loads((folder / "results.json").read_text()) for folder in (tmp_path, SECOND / "report")))
    assert not any(record.model_extra for cell in results.cells for record in (cell, *cell.checks))
    assert [(each.target.name, each.verdict, each.counts) for each in index_of(results).entries] == [
        ("cpu", "broken", "1 failed, 1 reproduced, 1 passed, 1 skipped"),
        ("sm_86", "broken", "1 failed, 1 passed, 1 skipped"),
        ("cpu", "broken", "1 failed, 2 passed, 1 skipped"),
        ("cpu", "not-installable", ""),
    ]


def test_an_archive_opens_whole_and_keeps_the_files_of_its_cells(tmp_path):
    results, archived = read_results(SECOND / "report"), read_results(SECOND / "archive")
    assert (archived.cells, archived.history, archived.suites) == (results.cells, results.history, results.suites)
    whole, compact = (index_of(each).entries for each in (results, read_for_answers(SECOND / "archive")))
    assert [(each.address, each.brief) for each in compact] == [(each.address, each.brief) for each in whole]

    write_archive(archived, tmp_path)
    assert (tmp_path / "sweep.json").read_text() == (SECOND / "archive/sweep.json").read_text()


def test_an_earlier_archive_takes_new_results(tmp_path):
    shutil.copytree(SECOND / "archive", tmp_path, dirs_exist_ok=True)
    assert len(add_to_archive(read_results(SECOND / "report"), tmp_path).cells) == 4


def test_contents_open_whole():
    path = SECOND / "archive/contents.zip"
    assert as_bytes(read_archive(path)) == path.read_bytes()
    assert read_archive(path).table("torchaudio").releases == ("0.1.0",)


def test_the_second_suite_opens_whole():
    path = SECOND / "suites/stuck/suite.yaml"
    stored = yaml.safe_load(path.read_text())
    assert_holds(read_knowledge(path).model_dump(), stored)


def test_the_second_matrix_and_its_plan_open_whole():
    matrix = read_matrix(SECOND / "matrix.yaml")
    assert (matrix.isolation, matrix.record_contents) == ("session", True)
    stored = json.loads((SECOND / "plan.json").read_text())["cells"]
    for step, saved in zip(load_plan(SECOND / "plan.json", matrix), stored, strict=True):
        assert [list(step.cell.simulate_gpus), list(step.cell.resolve_for)] == [
            saved["simulate_gpus"],
            saved["resolve_for"],
        ]
        assert_holds({name: lock.model_dump(mode="json") for name, lock in step.systems.items()}, saved["systems"])
        assert_holds((step.lock or step.result).model_dump(mode="json"), saved["lock"] or saved["result"])
    assert stored[0]["simulate_gpus"] == ["sm_86"] and list(stored[0]["systems"]) == ["windows"]
