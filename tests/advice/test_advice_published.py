"""The advice, against the published results."""

from torchfarm.advice.diagnosis import diagnose
from torchfarm.advice.known import load
from torchfarm.advice.pins import parse_keeps
from torchfarm.advice.recommendation import recommend
from torchfarm.results.verdict import verdict

PUBLISHED = load(None)


def test_every_recorded_traceback_is_diagnosed_as_its_own_failure() -> None:
    examples = {
        (check.suite, (check.message or "")[:50]): check.traceback or check.message or ""
        for cell in PUBLISHED.cells
        for check in cell.checks
        if check.outcome == "reproduced" and not PUBLISHED.suites[check.suite].silent
    }
    assert examples
    for (suite, _), text in examples.items():
        assert [finding.suite for finding in diagnose(text, PUBLISHED).having("match")] == [suite], text


def test_every_torch_that_was_seen_to_work_can_be_kept() -> None:
    working = {cell.installed["torch"] for cell in PUBLISHED.cells if verdict(cell, PUBLISHED.suites) == "works"}
    assert working
    for torch in working:
        best = recommend(PUBLISHED, {}, parse_keeps([f"torch=={torch}"])).offers[0]
        assert (best.cell.installed["torch"], best.verdict) == (torch, "works")
