"""The advice, against the published results."""

import subprocess
import sys

import pytest
from advice_samples import diagnose, machine_with, published_sources, recommend

from torchfarm.advice.paste.log import Log
from torchfarm.advice.paste.matching import find_in
from torchfarm.advice.paste.text import blocks
from torchfarm.facts.results.storage import read_results
from torchfarm.support import bundled

PUBLISHED = published_sources().results


def suites_matching(text: str) -> list[str]:
    return [finding.suite for finding in find_in(Log(blocks(text)), PUBLISHED.suites) if finding.fit == "match"]


def test_every_recorded_traceback_is_diagnosed_as_its_own_failure() -> None:
    examples = {
        (check.suite, (check.message or "")[:50]): check
        for cell in read_results(bundled.PUBLISHED_RESULTS).cells
        for check in cell.checks
        if check.outcome == "reproduced" and not PUBLISHED.suites[check.suite].silent
    }
    assert examples
    for (suite, _), check in examples.items():
        text = check.traceback or check.message or ""
        # A compiler may have printed its reason before the traceback.
        assert (suites_matching(text) or suites_matching(f"{check.output}\n{text}")) == [suite], text


def test_a_torch_that_was_seen_to_work_on_a_target_can_be_kept_there() -> None:
    answers = [answer for answer in published_sources().index.standing() if answer.verdict == "works"]
    first = {answer.target: answer.cell.installed["torch"] for answer in reversed(answers)}
    assert first
    for target, torch in first.items():
        plan = recommend(None, machine_with(target), f"torch=={torch}").offers[0].plan
        assert (plan.versions["torch"], plan.stack.evidence.answers[target].verdict) == (torch, "works")


def test_collect_env_is_read_for_the_python_that_ran():
    assert diagnose("[pip3] numpy==2.1.3\n[conda] numpy 1.26.4 py_0\n[conda] torchtriton 2.1.0").environment == {
        "triton": "2.1.0",
        "numpy": "2.1.3",
    }


def test_a_warning_does_not_pass_for_the_error_after_it():
    warning = "WARNING[XFORMERS]: Need to compile C++ extensions to use all xFormers features.\n"
    error = 'Traceback (most recent call last):\n  File "a.py", line 3, in <module>\nMemoryError: too much\n'
    assert not diagnose(warning).errors.unexplained
    both = diagnose(warning + error).errors
    assert both.problems and both.unexplained
    assert not any(fault.occurrence.entry.is_an_exception for fault in both.faults)


def test_an_old_gpu_is_not_blamed_for_a_head_size():
    text = """NotImplementedError: No operator found for `memory_efficient_attention_forward` with inputs:
`fa2F@v2.5.7` is not supported because:
    requires device with capability > (8, 0) but your GPU has capability (7, 5) (too old)
`cutlassF` is not supported because:
    query.shape[-1] % 4 != 0"""
    assert diagnose(text).errors.problems == []


@pytest.mark.parametrize("arguments", [["diagnose", "-", "--json"], ["recommend", "--gpu", "T4"]])
def test_an_answer_from_what_ships_imports_nothing_slow(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "torchfarm", *arguments, "--offline"]
    done = subprocess.run(command, input="torch==2.1.2\nnumpy==2.0.1\n", capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout and "torchfarm.advice.sources" in imported
    assert not imported & {"docker", "pip", "portalocker", "pytest", "requests", "rich", "urllib.request"}
