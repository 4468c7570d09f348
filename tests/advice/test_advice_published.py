"""The advice, against the published results."""

import random
import subprocess
import sys

import pytest
from advice_samples import diagnose, machine_with, published_sources, recommend
from packaging.version import Version

from torchfarm.advice import recommendation
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.paste.log import Log
from torchfarm.advice.paste.matching import find_in
from torchfarm.advice.paste.text import blocks
from torchfarm.advice.render.plan_words import notes
from torchfarm.advice.repository.declared import read_declared_text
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


def test_every_cell_on_linux_ran_in_a_container_and_each_that_fails_has_a_known_cause():
    answers = [answer for answer in published_sources().index.all_standing() if answer.status == "ran"]
    assert {answer.cell.backend for answer in answers if not answer.cell.wine} == {"docker"}
    assert [answer.address for answer in answers if answer.causes and not answer.causes[0].is_known] == []


def test_a_torch_that_was_seen_to_work_on_a_target_can_be_kept_there() -> None:
    answers = [answer for answer in published_sources().index.standing() if answer.verdict == "works"]
    first = {answer.target: answer.cell.installed["torch"] for answer in reversed(answers)}
    assert first
    for target, torch in first.items():
        plan = recommend(None, machine_with(target), f"torch=={torch}").offers[0].plan
        assert (plan.versions["torch"], plan.stack.evidence.answers[target].verdict) == (torch, "works")


def asked(gpu, *keeps, os="linux", driver=None):
    return recommend(None, with_options(Machine(), gpu, os, driver), *keeps)


def for_a_file(lines, tmp_path, gpu=None, os="linux"):
    (file := tmp_path / "requirements.txt").write_text(lines)
    machine = with_options(Machine(), gpu, os, None)
    return recommendation.recommend(machine, [], published_sources(), read_declared_text(lines), file)


def test_no_pins_get_an_older_gpu_a_triton_that_fails_there():
    """Only triton 3.4 and later compile every tl.dot for them, and those come with torch 2.8 and later."""
    chance, offered = random.Random(0), 0
    choices = [
        ["", "", "torch<2.8", "torch==2.5", "torch==2.3", "torch>=2.6"],
        ["", "", "python==3.8", "python==3.12", "python==3.13"],
        ["triton", "triton==3.3.1", "triton==3.1.0", "triton<3.6", "liger-kernel"],
    ]
    for _ in range(30):
        keeps = list(filter(None, map(chance.choice, choices)))
        answer = asked(chance.choice(["T4", "V100", "P40"]), *keeps)
        offered += len(answer.offers)
        for offer in (*answer.offers, *answer.nearest):
            assert Version(offer.plan.triton) >= Version("3.4"), (keeps, offer.command.text)
    assert offered


@pytest.mark.parametrize(
    ("gpu", "os", "keeps", "reason"),
    [
        ("T4", "linux", ["triton==3.3.1"], "triton 3.3.1 fails on simulated sm_75"),
        ("T4", "linux", ["torch==2.5"], "The triton of torch 2.5.1 fails"),  # not Python 3.13, where it has none
        ("T4", "linux", ["torch<2.8"], "The triton of torch 2.7.1 fails"),  # nor torch 1.13
        ("T4", "windows", ["torch==2.7", "triton"], "fails on simulated sm_75"),
        ("P40", "linux", ["triton==3.3.1"], "triton 3.3.1 fails on simulated sm_61"),
        ("P100", "linux", ["torch==2.7", "liger-kernel"], "liger-kernel is built on triton."),
        ("RTX 3090", "linux", ["torch==2.1", "torchao"], "No release of torchao that was tried does its job"),
        ("T4", "linux", ["torch==2.2", "torchcodec"], "No release of torchcodec"),  # its triton fails there too
        ("RTX 3090", "linux", ["python==3.9", "transformers>=5"], "has no wheel for Python 3.9"),
        (None, "macos", ["triton"], "triton has no wheel"),
        (None, "macos", ["liger-kernel"], "which has no wheel there"),
        (None, "macos", ["xformers"], "xformers has no kernels for a Mac"),
    ],
)
def test_pins_that_cannot_work_are_refused_for_the_true_reason(gpu, os, keeps, reason):
    answer = asked(gpu, *keeps, os=os)
    assert answer.offers == []
    assert reason in answer.reason


@pytest.mark.parametrize(
    ("keeps", "python", "torch"),
    [
        (["torch==2.5", "triton==none"], "3.12", "2.5.1"),
        (["torch==2.5", "python==3.13"], "3.13", "2.5.1"),
        (["torchvision==0.14.1"], "3.10", "1.13.1"),
    ],
)
def test_a_t4_gets_a_torch_without_a_triton_only_where_the_pins_lead_there(keeps, python, torch):
    plan = asked("T4", *keeps).offers[0].plan
    assert (plan.stack.python, plan.versions["torch"]) == (python, torch)


def test_a_p40_gets_a_build_whose_triton_passed_there_unless_its_pins_forbid_that():
    plan = asked("P40").offers[0].plan
    assert (plan.build.label, plan.stack.evidence.method) == ("cu126", "documented")
    assert Version(plan.versions["torch"]) >= Version("2.8")
    assert "torch.compile refused your P40 in every torch that was tried on it." in notes(plan)
    for keep in ("triton==none", "xformers", "torch<2.8"):
        plan = asked("P40", keep).offers[0].plan
        assert (plan.versions["torch"], plan.stack.is_whole) == ("2.7.1", False)
        assert any(note.startswith("Its triton fails on your P40") for note in notes(plan))


def test_a_release_whose_dependency_needs_another_torch_costs_no_older_python():
    """diffusers 0.38 needs safetensors 0.8, which is for torch 2.4."""
    plan = asked("RTX 3090", "torch==2.3", "python==3.11", "diffusers").offers[0].plan
    assert plan.versions["diffusers"] == "0.37.1"


@pytest.mark.parametrize(
    ("gpu", "keeps", "given_up", "torch"),
    [
        ("T4", ["torch<2.8", "numpy<2", "transformers<5", "diffusers>=0.20"], "torch<2.8", "2.8.0"),
        ("P40", ["torch==2.7", "triton==none", "flash-attn"], "flash-attn", "2.7.1"),
        ("RTX 5090", ["torch~=2.4.0"], "torch~=2.4.0", "2.8.0"),
        ("none", ["torch==2.0", "torchao"], "torch==2.0", "2.2.2"),  # not 1.13, which is older than all searches
    ],
)
def test_the_nearest_gives_up_only_what_is_in_the_way(gpu, keeps, given_up, torch):
    answer = asked(gpu, *keeps)
    assert (answer.given_up_by(answer.nearest[0]), answer.nearest[0].plan.versions["torch"]) == ([given_up], torch)


def test_a_driver_that_allows_no_sound_triton_gets_none():
    assert asked("T4", "triton", driver="470.82").offers == []


def test_a_cure_may_take_a_triton_that_fails_at_other_work():
    text = "ModuleNotFoundError: No module named 'triton.ops'\ntorch==2.7.1\ntriton==3.3.1"
    assert "triton==3.1.0" in diagnose(text, gpu="T4", os="linux").advice[0].command.text


def test_what_a_files_pin_requires_has_a_wheel_for_the_python(tmp_path):
    """This transformers needs a tokenizers from before Python 3.12."""
    assert for_a_file("transformers==4.30.2", tmp_path, "T4").offers[0].plan.stack.python == "3.11"


def test_a_file_that_cannot_be_installed_on_a_mac_is_not_in_its_command(tmp_path):
    frozen = "torch==2.5.1\ntriton==3.1.0\neinops==0.8.0\n"
    assert " -r " in for_a_file(frozen, tmp_path, "RTX 3090").offers[0].command.text
    assert " -r " not in for_a_file(frozen, tmp_path, os="macos").offers[0].command.text
    assert "liger-kernel 0.4.2 needs triton" in for_a_file("liger-kernel==0.4.2", tmp_path, os="macos").reason


def test_a_name_that_a_kernel_lacks_is_asked_for_by_its_library_and_not_by_triton():
    packages = "/venv/lib/python3.11/site-packages"
    text = f"""Traceback (most recent call last):
  File "{packages}/liger_kernel/ops/rms_norm.py", line 400, in rms_norm_forward
  File "{packages}/triton/runtime/jit.py", line 167, in cache_key
  File "/usr/lib/python3.11/ast.py", line 418, in visit
  File "{packages}/triton/runtime/jit.py", line 47, in visit_Attribute
AttributeError: module 'triton.language' has no attribute 'cast'
"""
    (problem,) = diagnose(text).errors.problems
    assert problem.knowledge.title == "This triton is too old for liger-kernel"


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
