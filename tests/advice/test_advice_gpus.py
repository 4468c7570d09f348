"""A CPU's result never speaks for a GPU."""

import json
import subprocess
import sys

import pytest
from advice_samples import (
    BROKEN,
    FAILURES,
    HEALTHY,
    SUITES,
    cell,
    cell_of,
    diagnose,
    machine_with,
    on_gpu,
    packages_of,
    recommend,
    repro,
    results,
    sources,
)

from torchfarm.advice.machine.record import Machine
from torchfarm.advice.render.as_json import diagnosis_json
from torchfarm.advice.render.check_summary import advise
from torchfarm.advice.render.diagnosis_text import show_diagnosis
from torchfarm.advice.render.recommendation_text import show_recommendation
from torchfarm.facts.results.storage import write_results
from torchfarm.facts.results.targets import CPU, Target
from torchfarm.facts.results.tested_install import install_command

MASK, TOKENS = "mask-dtype-mismatch", "triton-tokenize-error"
SM_61, SM_86, SM_120 = map(Target, ("sm_61", "sm_86", "sm_120"))
OLD, MIDDLE, NEW = cell("3.10", "2.5.1", "0.0.29"), cell("3.10", "2.8.0", "0.0.32"), cell("3.10", "2.9.1", "0.0.33")
MINE = "OS: Linux\ntorch==2.8.0\nxformers==0.0.32"
KNOWN = results(
    *(OLD, on_gpu(OLD, "sm_61"), on_gpu(OLD, "sm_86"), on_gpu(OLD, "sm_120", BROKEN)),
    *(MIDDLE, on_gpu(MIDDLE, "sm_61", BROKEN), on_gpu(MIDDLE, "sm_86"), on_gpu(MIDDLE, "sm_120", BROKEN)),
    *(NEW, on_gpu(NEW, "sm_61", BROKEN), on_gpu(NEW, "sm_120")),
)


@pytest.fixture
def printed(capsys):
    return lambda: " ".join(capsys.readouterr().out.split())


@pytest.mark.parametrize(("target", "best"), [(SM_61, OLD), (SM_86, MIDDLE), (SM_120, NEW), (CPU, MIDDLE)])
def test_each_gpu_gets_the_nearest_that_works_on_it(target, best):
    offer = recommend(KNOWN, machine_with(target, MINE)).offers[0]
    assert (cell_of(offer).id, offer.plan.stack.evidence.ran.target) == (best.id, target)


def test_a_gpu_that_nothing_ran_on_gets_only_what_upstream_documents():
    offers = recommend(KNOWN, machine_with(Target("sm_75"))).offers
    assert {offer.plan.stack.evidence.method for offer in offers} == {"documented"}
    answer = recommend(KNOWN, machine_with(Target("sm_30")))
    assert (answer.offers, answer.nearest, "sm_30" in answer.reason) == ([], [], True)


def test_with_no_gpu_named_an_offer_says_where_it_holds_and_where_it_fails(printed):
    show_recommendation(recommend(KNOWN, machine_with(None, MINE)), details=True)
    assert "works on a CPU and simulated sm_86; broken on simulated sm_61, sm_120 (“torch imports” fails)" in printed()


def test_what_broke_on_every_gpu_comes_last_and_is_not_offered_for_one():
    known = results(OLD, NEW, on_gpu(NEW, "sm_75", BROKEN, device="cuda", gpu={"name": "Tesla T4"}))
    assert [cell_of(offer).id for offer in recommend(known, Machine(), "xformers>0").offers] == [OLD.id, NEW.id]
    assert NEW.id not in [cell_of(offer).id for offer in recommend(known, machine_with(Target("sm_75"))).offers]


def diagnose_on(target, text, known):
    return diagnose(text, known, machine_with(target, text))


def mask_results(*more):
    """With a suite that only other versions cure."""
    before = cell("3.10", "2.3.1", None, *repro(MASK))
    cured_on_cpu = cell("3.10", "2.4.1", None, *repro(MASK, "not-affected"))
    only_on_cpu = cell("3.10", "2.5.1", None, *repro(MASK, "not-affected"))
    known = results(before, cured_on_cpu, on_gpu(cured_on_cpu, "sm_86", *repro(MASK)), only_on_cpu, *more)
    known.suites = SUITES | {MASK: SUITES[MASK].model_copy(update={"cures": None})}
    return known


@pytest.mark.parametrize("target", [None, SM_86, SM_120])
def test_a_failure_that_only_a_cpu_is_free_of_is_not_called_cured(target, printed):
    found = diagnose_on(target, f"torch==2.3.1\n{FAILURES[MASK]}", mask_results())
    show_diagnosis(found, mask_results())
    assert found.advice == []
    assert "No combination without it is known to work" in printed()


def test_a_way_out_names_the_target_that_it_was_seen_on(printed):
    text = f"torch==2.3.1\n{FAILURES[MASK]}"
    assert diagnose_on(CPU, text, mask_results()).advice[0].plan.versions["torch"] == "2.4.1"
    cured = cell("3.10", "2.9.1", None)
    known = mask_results(on_gpu(cured, "sm_86", *repro(MASK, "not-affected")), on_gpu(cured, "sm_75", *repro(MASK)))
    assert packages_of(diagnose_on(SM_86, text, known))["torch"] == "2.9.1"
    said = json.loads(diagnosis_json(diagnose_on(SM_86, text, known), known))["recommended"]
    assert said["absent_on"] == [{"target": "sm_86", "method": "simulated"}]
    assert diagnose_on(Target("sm_75"), text, known).advice == []


def test_a_failure_that_no_device_changes_is_cured_for_a_gpu_that_the_combination_works_on():
    sound = [cell("3.10", torch, "0.0.27", HEALTHY, *repro(TOKENS, "not-affected")) for torch in ("2.3.1", "2.9.1")]
    known = results(
        cell("3.10", "2.3.0", "0.0.26", *repro(TOKENS)),
        *sound,
        on_gpu(sound[0], "sm_120", BROKEN),
        on_gpu(sound[1], "sm_120"),
    )
    known.suites = SUITES | {TOKENS: SUITES[TOKENS].model_copy(update={"device_matters": False})}
    assert cell_of(diagnose_on(SM_120, f"torch==2.3.0\n{FAILURES[TOKENS]}", known).advice[0]).id == sound[1].id


def test_versions_alone_say_on_which_targets_a_failure_was_measured(printed):
    show_diagnosis(diagnose("torch==2.4.1", mask_results()), mask_results(), details=True)
    assert f"only if your code makes such a call. --json says where. - {SUITES[MASK].title}" in printed()
    known = mask_results()
    known.suites = SUITES | {MASK: SUITES[MASK].model_copy(update={"kind": "environment"})}
    show_diagnosis(diagnose("torch==2.4.1", known), known, details=True)
    assert "Fails on simulated sm_86 Not on a CPU" in printed()
    assert diagnose_on(CPU, "torch==2.4.1", mask_results()).measured == []


def test_check_advises_for_each_target_that_it_ran_on(printed):
    own = results(MIDDLE, on_gpu(MIDDLE, "sm_61", BROKEN), on_gpu(MIDDLE, "sm_120", BROKEN))
    advise(MIDDLE, own, machine_with(None, MINE), sources(KNOWN))
    words = printed()
    assert "works on a CPU; broken on simulated sm_61, sm_120." in words
    assert words.count("OSError: no libm") == 1
    assert "for simulated sm_61: Python 3.10, torch 2.5.1 for CUDA 12.4, xformers 0.0.29" in words
    assert "for simulated sm_120: Python 3.10, torch 2.9.1 for CUDA 12.8, xformers 0.0.33" in words


def test_check_on_a_gpu_does_not_let_a_cpus_result_pass_for_that_gpus(printed):
    mine = on_gpu(MIDDLE, "sm_75", BROKEN, device="cuda", gpu={"name": "Tesla T4"})
    advise(mine, results(mine), machine_with(None, MINE), sources(KNOWN))
    words = printed()
    assert "broken on a real Tesla T4" in words
    assert "How we know: not run on sm_75" in words


def test_the_option_takes_a_cards_name_and_refuses_an_unknown_one(tmp_path):
    def run(*arguments):
        command = [sys.executable, "-m", "torchfarm", *arguments, "--results", tmp_path, "--json", "--offline"]
        return subprocess.run(command, input="torch==2.8.0", capture_output=True, text=True, check=False)

    write_results(KNOWN, tmp_path / "results.json")
    (offer,) = json.loads(run("recommend", "--gpu", "NVIDIA GeForce RTX 5090", "--keep", "xformers>0").stdout)["cells"]
    assert (offer["id"], offer["target"], offer["method"], offer["device"]) == (NEW.id, "sm_120", *["simulated"] * 2)
    assert [(each["target"], each["verdict"]) for each in offer["targets"]] == [
        ("cpu", "works"),
        ("sm_61", "broken"),
        ("sm_120", "works"),
    ]
    refused = run("diagnose", "-", "--gpu", "RTX 509")
    assert (refused.returncode, "Did you mean 'RTX 5090'?" in refused.stderr) == (2, True)


def test_a_move_for_the_gpu_takes_the_xformers_that_fails_least_there_and_says_what_is_left():
    exits, too_new = "xformers-flash-attention-exits", "no-operator-gpu-too-new"
    worse = on_gpu(MIDDLE, "sm_120", HEALTHY, *repro(exits), *repro(too_new))
    known = results(MIDDLE, worse, NEW, on_gpu(NEW, "sm_120", HEALTHY, *repro(too_new)))
    text = "OS: Linux\ntorch==2.5.1+cu121\nxformers==0.0.29\nGPU 0: NVIDIA GeForce RTX 5090"
    (advice,) = diagnose(text, known).advice
    assert advice.command.packages["xformers"] == NEW.installed["xformers"]
    assert (advice.plan.stack.evidence.failing_suites, advice.plan.anyattn) == ({too_new}, [])


def test_a_cells_command_names_the_torchvision_that_it_had():
    had = cell("3.10", "2.5.1", None, also={"torchvision": "0.20.1", "pillow": "11.0.0"})
    assert install_command(had) == "python -m pip install torch==2.5.1 torchvision==0.20.1"
