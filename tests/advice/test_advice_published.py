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


def test_an_unmeasured_patch_release_is_answered_from_its_series_and_says_so() -> None:
    def triton_failures(triton):
        found = diagnose(f"torch==2.5.1\nxformers==0.0.28.post3\ntriton=={triton}", PUBLISHED).measured
        return {each.suite: each.differs for each in found if "triton" in each.agrees}

    assert triton_failures("3.3.1")["triton-ops-removed"] == {}
    assert triton_failures("3.3.0")["triton-ops-removed"] == {"triton": "3.3.1"}
    assert triton_failures("3.1.0") == triton_failures("2.9.0") == {}
