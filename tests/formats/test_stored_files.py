"""The files in `1/` are as the first release wrote and read them. They are never written again."""

import json
from datetime import date
from pathlib import Path

import yaml

from torchfarm.facts.results.changes import regressions, with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.storage import read_results
from torchfarm.facts.suite_file import read_knowledge
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.run.plan import load_plan
from torchfarm.site.site import write_report

STORED = Path(__file__).parent / "1"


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
