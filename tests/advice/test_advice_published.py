"""The advice, against the published results."""

from torchfarm.advice.diagnosis import diagnose
from torchfarm.advice.known import load
from torchfarm.advice.measured import verdicts_at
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


def test_numpy_2_is_named_for_an_old_torch_whatever_its_minor_version_and_xformers():
    first = diagnose("torch==2.2.2\nxformers==0.0.25.post1\nnumpy==2.1.3", PUBLISHED).measured[0]
    assert (first.suite, first.differs["xformers"]) == ("numpy-2-unavailable", "none")


def test_a_sound_pair_is_not_blamed_for_a_triton_that_was_forced_in():
    found = diagnose("torch==2.5.1\nxformers==0.0.28.post3", PUBLISHED)
    assert verdicts_at(found.environment, PUBLISHED) == ["works"]
    assert {PUBLISHED.suites[each.suite].kind for each in found.measured if not each.is_conditional} == {"usage"}
    assert "triton-src-read-only" in [each.suite for each in found.measured if each.is_conditional]


def test_collect_env_is_read_for_the_python_that_ran():
    assert diagnose(
        "[pip3] numpy==2.1.3\n[conda] numpy 1.26.4 py_0\n[conda] torchtriton 2.1.0", PUBLISHED
    ).environment == {
        "triton": "2.1.0",
        "numpy": "2.1.3",
    }


def test_a_warning_does_not_pass_for_the_error_after_it():
    warning = "WARNING[XFORMERS]: Need to compile C++ extensions to use all xFormers features.\n"
    error = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nMemoryError: too much\n'
    assert [diagnose(text, PUBLISHED).only_warnings_match for text in (warning, warning + error)] == [False, True]


def test_an_old_gpu_is_not_blamed_for_a_head_size():
    text = """NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:
`fa2F@v2.5.7` is not supported because:
    requires device with capability > (8, 0) but your GPU has capability (7, 5) (too old)
`cutlassF` is not supported because:
    query.shape[-1] % 4 != 0"""
    assert diagnose(text, PUBLISHED).having("match") == []


def test_a_recommendation_adds_no_package_and_takes_any_patch_of_python():
    start = {"torch": "2.5.1", "xformers": "none", "numpy": "2.1.3"}
    best = recommend(PUBLISHED, start, parse_keeps(["python==3.12.7"])).offers[0].cell
    assert best.installed["python"].startswith("3.12.") and "torchvision" not in best.installed
