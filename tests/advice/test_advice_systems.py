"""Runs on Windows and macOS as evidence."""

import json

import pytest
from advice_samples import BROKEN, call, cell, diagnose, on_gpu, recommend, repro, results, words

from torchfarm.advice.machine.options import with_options
from torchfarm.advice.machine.record import Machine
from torchfarm.advice.render import plan_words
from torchfarm.facts.results.storage import write_results

WINE = {"system": "windows", "wine": "10.0"}
WINDOWS = {"system": "windows"}
RESOLVED = {"systems": {"windows": {"status": "installs"}, "macos": {"status": "installs"}}}
OLD, NEW = (cell("3.12", torch, None, **RESOLVED) for torch in ("2.7.1", "2.8.0"))
ON_LINUX = [OLD, NEW, on_gpu(OLD, "sm_86"), on_gpu(NEW, "sm_86")]


def best(cells, os="windows", gpu="none", *keeps):
    offers = recommend(results(*cells), with_options(Machine(), gpu, os, None), *keeps).offers
    if not offers:
        return None
    plan = offers[0].plan
    return plan.versions["torch"], plan.stack.evidence.method, plan_words.result(plan)


@pytest.mark.parametrize(
    ("host", "os", "method", "said"),
    [
        (WINE, "windows", "wine", "works on a CPU under Wine"),
        (WINDOWS, "windows", "real", "works on a CPU under Windows"),
        ({"system": "macos"}, "macos", "real", "works on a CPU under macOS"),
        (WINDOWS, "macos", "resolved", "installs, not run, on macOS on Arm; on Linux: works on a CPU"),
    ],
)
def test_a_run_on_their_system_outranks_resolving_and_names_its_method(host, os, method, said):
    assert best([*ON_LINUX, cell("3.12", "2.8.0", None, **host)], os) == ("2.8.0", method, said)


def test_what_is_broken_on_windows_is_avoided_there_alone():
    cells = [*ON_LINUX, cell("3.12", "2.8.0", None, BROKEN, **WINE)]
    assert [best(cells, os)[0] for os in ("windows", "linux", "macos")] == ["2.7.1", "2.8.0", "2.8.0"]
    assert best(cells, "windows", "none", "torch==2.8.0") is None


@pytest.mark.parametrize(("real", "wine", "torch"), [((), (BROKEN,), "2.8.0"), ((BROKEN,), (), "2.7.1")])
def test_real_windows_outranks_wine_whatever_the_cells_are_called(real, wine, torch):
    runs = [cell("3.12", "2.8.0", None, *real, **WINDOWS), cell("3.12", "2.8.0", None, *wine, id="other", **WINE)]
    assert best([*ON_LINUX, *runs])[0] == torch


def test_linux_neither_vetoes_what_works_on_windows_nor_borrows_it():
    broken = cell("3.12", "2.8.0", None, BROKEN, **RESOLVED)
    cells = [OLD, broken, on_gpu(broken, "sm_86", BROKEN), cell("3.12", "2.8.0", None, **WINDOWS)]
    assert [best(cells, os)[0] for os in ("windows", "linux")] == ["2.8.0", "2.7.1"]
    assert best(cells[-1:], "linux") is None


def test_the_cpu_build_neither_vouches_for_a_cuda_build_nor_rules_it_out():
    assert best([*ON_LINUX, cell("3.12", "2.8.0", None, **WINE)], gpu="sm_86") == (
        "2.8.0",
        "resolved",
        "installs, not run, on Windows; with the CPU build: works on a CPU under Wine; "
        "on Linux: works on simulated sm_86",
    )
    broken = [*ON_LINUX, cell("3.12", "2.8.0", None, BROKEN, **WINE)]
    assert best(broken, gpu="sm_86")[0] == "2.7.1"
    assert "with the CPU build: broken on a CPU under Wine" in best(broken, "windows", "sm_86", "torch==2.8.0")[2]


def test_a_cuda_build_that_ran_on_a_cpu_says_nothing_of_their_gpu():
    run = cell("3.12", "2.8.0+cu128", None, **WINDOWS)
    said = "not run with a GPU on Windows; works on a CPU under Windows; on Linux: works on simulated sm_86"
    assert best([*ON_LINUX, run], gpu="sm_86") == ("2.8.0", "resolved", said)
    on_the_card = on_gpu(run, "sm_86", device="cuda", gpu={"name": "RTX 3090", "capability": "8.6"})
    assert best([*ON_LINUX, on_the_card], gpu="sm_86") == ("2.8.0", "real", "works on a real RTX 3090 under Windows")


@pytest.mark.parametrize(
    "other",
    [
        cell("3.12", "2.8.0", "0.0.32.post2", BROKEN, **WINE),
        cell("3.12", "2.8.0", None, BROKEN, force=True, **WINE),
        cell("3.12", "2.8.0", None, BROKEN, requested={"torch": "2.8.0", "numpy": "1.20"}, **WINE),
    ],
)
def test_a_failure_that_may_lie_with_another_package_does_not_count_against_torch(other):
    assert best([*ON_LINUX, other])[:2] == ("2.8.0", "resolved")


DLL = repro("windows-libomp-missing")[:1]
AROUND_2_4 = [
    *(cell("3.12", torch, None, **RESOLVED) for torch in ("2.4.0", "2.4.1")),
    cell("3.12", "2.4.0", None, *DLL, **WINE),
    cell("3.12", "2.4.1", None, **WINE),
]


def said(tmp_path, *arguments, text=""):
    write_results(results(*AROUND_2_4), tmp_path / "results.json")
    return call(*arguments, "--offline", "--results", str(tmp_path), text=text).stdout


def test_a_failure_that_wine_showed_is_named_as_such_and_cured(tmp_path):
    error = r'OSError: [WinError 126] Not found. Error loading "C:\v\Lib\site-packages\torch\lib\fbgemm.dll"'
    printed = words(said(tmp_path, "diagnose", "-", "--gpu", "none", text=f"{error}\ntorch==2.4.0\nPython 3.12.4\n"))
    assert "It was reproduced on a CPU under Wine. After the command: works on a CPU under Wine." in printed
    assert "torch==2.4.1" in printed


def test_a_list_of_versions_is_judged_by_its_own_system_and_build(tmp_path):
    def failures(os, torch="2.4.0"):
        return [each.suite for each in diagnose(f"torch=={torch}\n", results(*AROUND_2_4), os=os).measured]

    assert failures("windows") == ["windows-libomp-missing"]
    assert failures("linux") == failures("windows", "2.4.0+cu121") == []
    printed = words(said(tmp_path, "diagnose", "-", "--os", "windows", text="torch==2.4.0+cu121\n"))
    assert "with the CPU build: broken on a CPU under Wine (fbgemm.dll does not load); on Linux: works" in printed


def test_json_gives_the_run_on_their_system(tmp_path):
    offer = json.loads(said(tmp_path, "recommend", "--os", "windows", "--gpu", "none", "--json"))["cells"][0]
    assert (offer["verdict"], offer["method"], offer["on_system"]["system"]) == ("works", "wine", "windows")
