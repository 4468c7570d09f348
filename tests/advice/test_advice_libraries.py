"""The planner keeps away from the releases of a library that were seen to fail with a torch."""

import pytest
from advice_samples import cell, on_gpu, recommend, results, sources, words
from kit.library_searches import TARGETS, search, trial

from torchfarm.advice.diagnosis import diagnose
from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.render.recommendation_text import show_recommendation
from torchfarm.advice.rules.checkup import check_packages

GPUS = TARGETS[1:]


def known(*searches):
    hosts = [cell("3.12", torch, None) for torch in ("2.7.1", "2.8.0")]
    on_gpus = [on_gpu(host, gpu) for host in hosts for gpu in (*GPUS, "sm_89")]
    return results(*hosts, *on_gpus).model_copy(update={"libraries": list(searches)})


def machine(gpu, os="linux", **packages):
    return with_options(Machine(packages=packages), gpu, os, None)


def chosen(searches, library, series, gpu, os="linux", torch="2.7"):
    answer = recommend(known(*searches), machine(gpu, os), f"torch=={torch}", f"{library}=={series}")
    return answer.offers[0].plan.versions[library]


def timm(*trials):
    return [search("timm", "2.7.1", *trials)]


@pytest.mark.parametrize(("gpu", "os"), [("T4", "linux"), ("RTX 4090", "windows"), (None, "linux"), ("none", "linux")])
def test_a_release_that_fails_everywhere_is_offered_to_nobody_with_that_torch(gpu, os):
    searches = timm(trial("0.9.16", fails=TARGETS), trial("0.9.12", works=TARGETS))
    assert chosen(searches, "timm", "0.9", gpu, os) == "0.9.12"
    assert chosen(searches, "timm", "0.9", gpu, os, torch="2.8") == "0.9.16"
    assert chosen([], "timm", "0.9", gpu, os) == "0.9.16"


@pytest.mark.parametrize(
    ("gpu", "expected"), [("T4", "0.9.12"), ("RTX 3090", "0.9.16"), ("RTX 4090", "0.9.16"), (None, "0.9.16")]
)
def test_a_failure_on_one_gpu_counts_for_that_one(gpu, expected):
    searches = timm(trial("0.9.16", fails=["sm_75"], works=["cpu", "sm_86"]), trial("0.9.12", works=["sm_75"]))
    assert chosen(searches, "timm", "0.9", gpu) == expected


def test_a_gpu_that_torch_lacks_kernels_for_does_not_excuse_a_release():
    searches = timm(trial("0.9.16", fails=["cpu", "sm_75"], no_kernels=["sm_86"]), trial("0.9.12", works=TARGETS[:2]))
    assert chosen(searches, "timm", "0.9", None) == "0.9.12"


def test_a_compiled_librarys_failure_is_of_its_linux_build():
    searches = [search("bitsandbytes", "2.7.1", trial("0.46.1", fails=TARGETS), trial("0.46.0", launches=TARGETS))]
    assert [chosen(searches, "bitsandbytes", "0.46", "T4", os) for os in ("linux", "windows")] == ["0.46.0", "0.46.1"]


def test_where_no_release_works_another_torch_is_offered_and_an_installed_one_is_left_alone():
    searches = timm(trial("0.9.16", fails=["sm_75"], works=["cpu", "sm_86"]), trial("0.9.12", fails=["sm_75"]))
    answer = recommend(known(*searches), machine("T4"), "torch==2.7", "timm==0.9")
    assert (answer.offers, answer.nearest[0].plan.versions["torch"]) == ([], "2.8.0")
    assert "No release of timm that was tried does its job with torch 2.7 on simulated sm_75." in answer.reason
    assert chosen(searches, "timm", "0.9", "RTX 3090") == "0.9.16"
    theirs = recommend(known(*searches), machine("T4", torch="2.7.1", timm="0.9.16"))
    assert theirs.offers[0].plan.changes == {}


def test_the_details_give_the_failure_and_what_ran(capsys):
    searches = timm(trial("0.9.16", fails=TARGETS), trial("0.9.12", works=["cpu"], launches=GPUS))
    theirs = machine("T4", torch="2.7.1", timm="0.9.16")
    show_recommendation(recommend(known(*searches), theirs, "torch==2.7"), details=True)
    printed = words(capsys.readouterr().out)
    assert "timm 0.9.16 fails with torch 2.7 (AttributeError: no accelerator)." in printed
    assert "timm 0.9.12, with torch 2.7.1 and Python 3.12 on Linux: works on a CPU; launches its kernels" in printed
    assert "timm 0.9.12 was not run" not in printed


def test_a_list_of_packages_is_checked_against_the_failures():
    searches = timm(trial("0.9.16", "KeyError: '{size}'", fails=TARGETS), trial("0.9.12", works=TARGETS))
    given = sources(known(*searches))
    (problem,) = check_packages(machine("T4", torch="2.7.0", timm="0.9.16"), given)
    assert problem.knowledge.title == "timm 0.9.16 does not work with torch 2.7.0"
    assert problem.knowledge.cause.endswith("ended in: KeyError: '{size}'")
    assert problem.facts == ("The job was run with torch 2.7.1, on a CPU and simulated sm_75, sm_86.",)
    assert check_packages(machine("T4", torch="2.7.0", timm="0.9.12"), given) == []


def test_a_failure_counts_for_a_release_that_is_newer_than_the_catalog():
    given = sources(known(*timm(trial("99.0", fails=TARGETS), trial("0.9.12", works=TARGETS))))
    (problem,) = check_packages(machine("T4", torch="2.7.0", timm="99.0"), given)
    assert problem.knowledge.title == "timm 99.0 does not work with torch 2.7.0"


@pytest.mark.parametrize(("gpu", "expected"), [("RTX 4090", "0.9.12"), (None, "0.9.12"), ("none", "0.9.16")])
def test_a_failure_on_every_gpu_counts_for_those_that_were_not_searched(gpu, expected):
    searches = timm(trial("0.9.16", imports=["cpu"], fails=GPUS), trial("0.9.12", works=GPUS))
    assert chosen(searches, "timm", "0.9", gpu) == expected


def test_a_pin_that_was_seen_to_fail_is_refused_for_that_and_the_nearest_command_installs_it():
    searches = timm(trial("0.9.16", fails=TARGETS), trial("0.9.12", works=TARGETS))
    answer = recommend(known(*searches), machine("T4"), "torch==2.7", "timm==0.9.16")
    assert answer.reason.endswith("timm 0.9.16 fails with torch 2.7 (AttributeError: no accelerator).")
    assert answer.nearest
    assert all("timm" in offer.command.text for offer in answer.nearest)


def test_a_release_that_was_not_run_does_not_borrow_anothers_result(capsys):
    answer = recommend(known(*timm(trial("0.9.16", works=TARGETS))), machine("T4"), "torch==2.7", "timm==0.9.12")
    show_recommendation(answer, details=True)
    assert "timm 0.9.12 was not run. timm 0.9.16, with torch 2.7.1" in words(capsys.readouterr().out)


def test_a_library_of_which_nothing_installed_is_said_to_be_untried(capsys):
    untried = search("timm", "2.7.1", trial("0.9.16")).model_copy(update={"trials": []})
    show_recommendation(recommend(known(untried), machine("RTX 4090"), "torch==2.7", "timm==0.9"))
    note = "No release of timm installs beside torch 2.7 on Python 3.12, so none was run."
    assert note in words(capsys.readouterr().out)


def test_a_release_that_passed_with_a_torch_that_it_is_not_meant_for_is_not_called_broken():
    given = known(search("torchao", "2.7.1", trial("0.18.0", works=TARGETS)))
    (problem,) = check_packages(machine("T4", torch="2.7.1", torchao="0.18.0"), sources(given))
    assert problem.knowledge.title == "torchao 0.18.0 is meant for another torch than 2.7.1"
    reason = recommend(given, machine("T4"), "torch==2.7", "torchao==0.18.0").reason
    assert reason.endswith("though one small job with it passed on torch 2.7.")


@pytest.mark.parametrize(
    ("function", "error", "is_explained"),
    [
        ("forward", "RuntimeError: odd strides", True),
        ("<module>", "RuntimeError: something else", True),
        ("forward", "RuntimeError: something else", False),
    ],
)
def test_a_failed_release_explains_its_own_error_and_any_at_import(function, error, is_explained):
    searches = timm(trial("0.9.16", "RuntimeError: odd strides", fails=TARGETS), trial("0.9.12", works=TARGETS))
    frame = f'  File "/venv/lib/python3.12/site-packages/timm/layers/mlp.py", line 9, in {function}'
    text = f"Traceback (most recent call last):\n{frame}\n    work()\n{error}\n"
    found = diagnose(text, machine("T4", torch="2.7.1", timm="0.9.16"), sources(known(*searches)))
    assert (found.errors.unexplained is None) == is_explained
