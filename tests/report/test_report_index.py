"""One answer for each combination and target."""

from datetime import timedelta

import pytest
from report_samples import DATE, GPU_SUITES, NO_KERNELS, cell, check, on_real, on_simulated, with_gpus

from torchfarm.facts.results.changes import regressions, with_history
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.merge import merge
from torchfarm.facts.results.records import Gpu, PlannedCell, Results
from torchfarm.facts.results.targets import Target

FAILED = check(outcome="failed")
LATER = DATE + timedelta(days=1)


def answer(target, *cells):
    (only,) = index_of(Results(cells=list(cells), suites=GPU_SUITES)).on(Target(target))
    return only


def said(target, *cells):
    found = answer(target, *cells)
    return found.verdict, found.method


def test_no_target_vetoes_or_vouches_for_another():
    cells = [cell(), on_simulated("sm_61", NO_KERNELS), on_simulated("sm_86")]
    assert [said(target, *cells) for target in ("cpu", "sm_61", "sm_86", "sm_120")] == [
        ("works", "real"),
        ("broken", "simulated"),
        ("works", "simulated"),
        ("not-run", None),
    ]
    assert answer("sm_120", *cells).version("torch") == "2.5.1"
    assert said("cpu", on_real("Tesla T4")) == ("not-run", None)


@pytest.mark.parametrize("order", [1, -1])
def test_real_hardware_outranks_a_newer_simulation_unless_it_gave_no_answer(order):
    simulated = on_simulated("sm_90", FAILED, date=LATER)
    assert said("sm_90", *[simulated, on_real("NVIDIA H100 80GB HBM3")][::order]) == ("works", "real")
    assert said("sm_90", *[simulated, on_real("H100", check(outcome="skipped"))][::order]) == ("broken", "simulated")


def test_a_card_that_cannot_be_simulated_is_a_target_of_its_own():
    orin = cell(device="cuda", gpu=Gpu(name="Orin", capability="8.7"))
    index = index_of(Results(cells=[on_real("Prototype X"), orin, on_simulated("sm_120"), on_simulated("sm_86")]))
    assert [target.name for target in index.targets] == ["sm_86", "sm_87", "sm_120", "Prototype X"]


def test_what_cannot_be_installed_is_so_for_every_gpu_until_it_has_been_installed():
    refused = cell(status="unresolvable", reason="no", date=LATER)
    assert said("sm_75", refused) == said("sm_86", refused, on_simulated("sm_86")) == ("not-installable", "resolved")
    since = on_real("T4", date=LATER + timedelta(days=1))
    assert (said("sm_75", refused, since), said("sm_86", refused, since)) == (("works", "real"), ("not-run", None))


def test_a_planned_gpu_without_a_result_is_not_run():
    plans = [Results(planned=[PlannedCell(id=cell().id, simulate_gpus=[name])]) for name in ("sm_75", "sm_86")]
    index = index_of(merge([*plans, Results(cells=[cell()])]))
    assert [(each.target.name, each.verdict) for each in index.entries] == [
        ("cpu", "works"),
        ("sm_75", "not-run"),
        ("sm_86", "not-run"),
    ]


def test_a_suite_that_no_device_changes_counts_on_each_gpu_but_cannot_pass_for_it():
    tokens = [check("tokens", "reproduced", "repro"), check("tokens", role="fix")]
    host = cell(checks=tokens)
    assert said("sm_86", host, on_simulated("sm_86")) == ("works-with-anyattn", "simulated")
    gap = check(outcome="needs-gpu", simulator_gap="cudaGraphLaunch")
    assert said("sm_86", host, on_simulated("sm_86", gap)) == ("not-run", "simulated")
    assert said("sm_86", host, on_simulated("sm_86", check(), gap, triton="3.2.0")) == ("works", "simulated")


def test_a_fix_that_passed_on_the_cpu_does_not_cover_a_gpus_failure():
    host, probe = cell(checks=[check("tokens", role="fix")]), check(outcome="crashed", anyattn_covers=True)
    assert answer("sm_120", host, on_simulated("sm_120", probe)).verdict == "broken"
    assert answer("sm_120", host, on_simulated("sm_120", probe, check(role="fix"))).verdict == "works-with-anyattn"


@pytest.mark.parametrize(
    ("checks", "brief"),
    [
        ([FAILED, NO_KERNELS], "no kernels for it"),
        ([check(outcome="crashed", message="launch.h:188): invalid argument")], "xformers ends the process"),
        ([check(outcome="failed", test="test_probe_triton_kernel_computes")], "“triton kernel computes” fails"),
        ([check("attention", "timeout", "fix")], "the fix of attention times out"),
        ([check("tokens", "reproduced", "repro"), check("tokens", role="fix"), FAILED], "“probe” fails"),
    ],
)
def test_the_short_cause_is_what_breaks_it(checks, brief):
    assert answer("sm_120", on_simulated("sm_120", *checks)).brief == brief


def test_a_simulated_result_never_replaces_a_real_one_of_the_same_name():
    real, simulated = on_real("H100"), cell(device="simulated", gpu=Gpu(name="H100", capability="9.0"))
    merged = merge([Results(cells=[real]), Results(cells=[simulated])])
    assert [each.device_name for each in merged.cells] == ["H100", "Simulated H100"]
    assert merge([with_gpus(), with_gpus()]).cells == with_gpus().cells


def test_history_is_kept_for_each_gpu_and_a_shared_check_changes_once():
    def night(outcome, on_sm_120):
        shared = check("tokens", outcome, "fix", ran_on="cpu")
        cells = [cell(checks=[check("tokens", outcome, "fix")]), on_simulated("sm_86", check(), shared)]
        return Results(cells=[*cells, on_simulated("sm_120", check(outcome=on_sm_120), shared)])

    before, after = night("passed", "passed"), night("failed", "crashed")
    changes = with_history(after, before).history
    assert [(change.device, change.suite) for change in changes] == [
        ("cpu", "tokens"),
        ("Simulated RTX 5090", "health"),
    ]
    assert len(regressions(after, before)) == 2


def test_a_gpu_left_out_for_a_night_is_compared_with_its_last_result():
    first = Results(cells=[cell(), on_simulated("sm_86")])
    second = with_history(Results(cells=[cell()]), first)
    third = Results(cells=[cell(), on_simulated("sm_86", FAILED)])
    assert [change.device for change in with_history(third, second).history] == ["Simulated RTX 3090"]


def test_a_merge_drops_a_copied_fault_that_the_newer_run_no_longer_has():
    older = on_simulated("sm_86", check(), check("tokens", "failed", "fix", ran_on="cpu"))
    (merged,) = merge([Results(cells=[older]), Results(cells=[on_simulated("sm_86", date=LATER)])]).cells
    assert merged.checks == [check()]
