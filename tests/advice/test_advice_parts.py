"""The advice tells a torch that fails from a triton that does, and offers no failing triton where another works."""

import datetime
import json
import random

import pytest
from advice_samples import HEALTHY, cell, diagnose, on_gpu, recommend, results, sources, words

from torchfarm.advice import recommendation
from torchfarm.advice.constraints import Constraints, require
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.planner.planner import plan
from torchfarm.advice.render.as_json import recommendation_json
from torchfarm.advice.render.recommendation_text import show_recommendation
from torchfarm.advice.repository.declared import read_declared_text
from torchfarm.advice.repository.survey import read_repository
from torchfarm.facts.results.records import Check
from torchfarm.setup.needs import needs_of
from torchfarm.setup.planning import planned

COMPILES = Check(suite="health", test="test_probe_torch_compile_computes", role="probe", outcome="passed")
NO_DOT = Check(suite="triton-dot-gpu-too-old", test="test_repro", role="repro", outcome="reproduced")
REFUSES = Check(suite="compile-gpu-too-old", test="test_repro", role="repro", outcome="reproduced")
STACKS = {
    "1.13.1": (None, None),
    "2.5.1": ("3.1.0", "0.0.29"),
    "2.6.0": ("3.2.0", "0.0.29.post3"),
    "2.7.1": ("3.3.1", "0.0.31"),
}


def swept(failing_on_t4=("2.7.1",)):
    """torch alone ran every probe. The cells with xformers are older, and lack the one that fails."""
    cells = []
    for torch, (triton, xformers) in STACKS.items():
        alone = cell("3.10", torch, None, also={"triton": triton} if triton else {})
        on_t4 = [COMPILES, *([NO_DOT] if torch in failing_on_t4 else [])] if triton else []
        on_p40 = [REFUSES, NO_DOT] if triton else []
        cells += [alone, on_gpu(alone, "sm_75", HEALTHY, *on_t4), on_gpu(alone, "sm_61", HEALTHY, *on_p40)]
        if xformers:
            older = cell("3.10", torch, xformers, also={"triton": triton})
            cells += [older, on_gpu(older, "sm_75", HEALTHY, COMPILES), on_gpu(older, "sm_61")]
    return results(*cells)


KNOWN = swept()


def machine(gpu, os="linux", **packages):
    return with_options(Machine(packages=packages), gpu, os, None)


def torches(answer):
    return [offer.plan.versions["torch"] for offer in answer.offers]


def shown(answer, capsys):
    show_recommendation(answer)
    return words(capsys.readouterr().out)


@pytest.mark.parametrize("keeps", [(), ("xformers",)])
@pytest.mark.parametrize("theirs", [{}, {"torch": "2.7.1", "python": "3.10.7"}])
def test_a_t4_gets_a_torch_whose_triton_works(keeps, theirs):
    offered = torches(recommend(KNOWN, machine("T4", **theirs), *keeps))
    assert offered[0] == "2.6.0"
    assert "2.7.1" not in offered


def test_no_offer_has_a_failing_triton_unless_all_fail():
    chance = random.Random(0)
    with_triton = list(STACKS)[1:]
    for _ in range(12):
        failing = chance.sample(with_triton, chance.randint(0, 3))
        theirs = chance.choice([{}, {"torch": chance.choice(with_triton)}])
        offered = torches(recommend(swept(failing), machine("T4", **theirs), *chance.choice([(), ("xformers",)])))
        assert offered[0] in with_triton
        assert len(failing) == 3 or not set(offered) & set(failing), (failing, theirs)


@pytest.mark.parametrize("theirs", [{}, {"torch": "2.7.1"}])
def test_a_p40_gets_the_best_torch_and_is_told_what_it_lacks(theirs, capsys):
    answer = recommend(KNOWN, machine("P40", **theirs))
    assert torches(answer)[0] == "2.7.1"
    assert "Its triton fails on your P40, and torch.compile does not work." in shown(answer, capsys)
    assert json.loads(recommendation_json(answer))["cells"][0]["compile"] == "broken"


def test_a_kept_torch_whose_triton_fails_is_offered_only_to_those_who_do_without(capsys):
    answer = recommend(KNOWN, machine("T4"), "torch==2.7")
    assert (answer.offers, answer.nearest[0].plan.versions["torch"]) == ([], "2.6.0")
    assert "The triton of torch 2.7.1 fails on simulated sm_75" in answer.reason
    assert "--keep triton==none" in answer.reason
    answer = recommend(KNOWN, machine("T4"), "torch==2.7", "triton==none")
    assert torches(answer) == ["2.7.1"]
    assert "Its triton fails on your T4" in shown(answer, capsys)


def test_windows_is_not_refused_a_torch_for_the_triton_that_it_lacks():
    assert torches(recommend(KNOWN, machine("T4", "windows"), "torch==2.7")) == ["2.7.1"]


def test_a_reader_who_names_no_gpu_is_told_where_triton_fails(capsys):
    assert "triton fails on simulated sm_61, sm_75" in shown(recommend(KNOWN, machine(None)), capsys)


def test_a_cure_avoids_a_failing_triton_only_where_it_can():
    def torch_for(constraints):
        return plan(machine("T4"), constraints & Constraints(verified=True), sources(KNOWN)).versions["torch"]

    assert torch_for(require("torch", ">=2.6")) == "2.6.0"
    assert torch_for(require("torch", ">=2.7")) == "2.7.1"


@pytest.mark.parametrize(
    ("gpu", "code", "torch"),
    [
        ("T4", "import torch", "2.7.1"),
        ("T4", "import torch\nimport triton.language as tl", "2.6.0"),
        ("T4", "import torch\nmodel = torch.compile(abs)", "2.6.0"),
        ("P40", "import torch\nimport triton", "2.7.1"),
    ],
)
def test_a_setup_leaves_its_pin_only_for_a_triton_that_it_uses(gpu, code, torch, tmp_path):
    (tmp_path / "requirements.txt").write_text("torch==2.7.1\n")
    (tmp_path / "train.py").write_text(code)
    known, theirs = sources(KNOWN), machine(gpu)
    needs = needs_of(read_repository(tmp_path), [], datetime.date(2025, 7, 1), theirs, "3.10", known)
    assert planned(needs, theirs, known, bool).choices["torch"].allowed == f"=={torch}"


def test_a_torch_whose_compiler_lacks_the_gpu_is_offered_only_in_a_newer_build():
    no_nvrtc = Check(suite="nvrtc-gpu-too-new", test="test_repro", role="repro", outcome="reproduced")
    alone, older = cell("3.12", "2.9.1", None), cell("3.12", "2.9.1", "0.0.33.post2")
    known = results(alone, on_gpu(alone, "sm_103", HEALTHY, no_nvrtc), older)
    assert recommend(known, machine("B300")).offers[0].plan.build.label in ("cu129", "cu130")
    assert recommend(known, machine("B300"), "xformers").offers == []


def test_an_older_cell_with_their_xformers_does_not_hide_the_failure():
    found = diagnose("torch==2.7.1\nxformers==0.0.31\ntriton==3.3.1", KNOWN, gpu="T4", os="linux")
    assert [each.verdict for each in found.at_these_versions] == ["broken"]
    assert NO_DOT.suite in [each.suite for each in found.measured]


@pytest.mark.parametrize(
    ("lines", "torch"), [("torch>=2.7,<2.8", "2.7.1"), ("torch>=2.7,<2.8\ntriton", "2.6.0"), ("torch<2.8", "2.6.0")]
)
def test_a_files_range_for_torch_outranks_a_triton_that_it_does_not_name(lines, torch):
    answer = recommendation.recommend(machine("T4"), [], sources(KNOWN), read_declared_text(lines))
    assert torches(answer)[0] == torch
