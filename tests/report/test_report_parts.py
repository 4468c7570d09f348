"""torch, torch.compile and xformers each get a verdict, and cells with the same releases share their evidence."""

from datetime import timedelta

import pytest
from report_samples import DATE, cell, check, on_real, on_simulated

from torchfarm.advice.sources import built_in_suites
from torchfarm.facts.results.index import index_of
from torchfarm.facts.results.parts import part_of
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.targets import Target
from torchfarm.site.run_table import print_table

SUITES = built_in_suites()
LATER = DATE + timedelta(days=1)


def probe(name, outcome="passed", **fields):
    return check(test=f"test_probe_{name}", outcome=outcome, **fields)


TORCH, COMPILES, ATTENDS = probe("torch_imports"), probe("torch_compile_computes"), probe("xformers_computes")
NO_MATMUL = probe("triton_matmul[float16]", "failed", suite="workloads")
NO_KERNELS = check("no-kernel-image", "reproduced", "repro")
OLD_GPU = check("compile-gpu-too-old", "reproduced", "repro")
MSLK = [check("xformers-attention-moved", "reproduced", "repro"), check("xformers-attention-moved", role="fix")]


def parts_of(entry, *others, target=None, project=None):
    index = index_of(Results(cells=[entry, *others], suites=SUITES, project=project))
    combination = index.combinations[entry.id]
    answer = combination.on(Target(target)) if target else combination.entries[-1]
    return {part: index.parts.result(answer, part) for part in ("torch", "compile", "xformers")}


def verdicts(*entries, **options):
    return " ".join(each.verdict for each in parts_of(*entries, **options).values())


@pytest.mark.parametrize(
    ("one", "part"),
    [
        (probe("numpy_converts"), "torch"),
        (probe("xformers_triton_kernels_load"), "xformers"),
        (NO_MATMUL, "compile"),
        (check("package-imports", test="import triton-windows"), "compile"),
        (check("nvrtc-gpu-too-new", role="repro"), "torch"),
        (check("inductor-triton-key", role="repro"), "compile"),
        (check("triton-src-read-only", role="fix"), "xformers"),
        (check("mine", role="check", test="test_probe_triton_of_mine"), "torch"),
    ],
)
def test_a_checks_part_follows_from_its_name_or_its_suite(one, part):
    assert part_of(one, SUITES) == part


@pytest.mark.parametrize(
    ("checks", "expected"),
    [
        ([TORCH, COMPILES, ATTENDS], "works works works"),
        ([TORCH, COMPILES, NO_MATMUL, *MSLK], "works broken works-with-anyattn"),
        ([TORCH, COMPILES, probe("xformers_computes", "crashed")], "works works broken"),
        ([TORCH, probe("triton_kernel_computes"), probe("xformers_imports")], "works not-run not-run"),
        (
            [TORCH, probe("torch_compile_computes", "skipped"), probe("xformers_computes", "needs-gpu")],
            "works not-run not-run",
        ),
        ([TORCH, OLD_GPU], "works refused not-run"),
        ([TORCH, OLD_GPU, NO_MATMUL], "works broken not-run"),
        ([NO_KERNELS, NO_MATMUL], "broken not-run not-run"),
        ([NO_KERNELS, check("triton-ptxas-gpu-too-new", "reproduced", "repro")], "broken broken not-run"),
        ([probe("torch_imports", "skipped")], "not-run not-run not-run"),
    ],
)
def test_each_part_has_its_own_verdict(checks, expected):
    assert verdicts(on_simulated("sm_75", *checks)) == expected


def test_a_cpu_shows_only_failures_of_the_parts():
    assert verdicts(cell(checks=[TORCH, COMPILES, ATTENDS])) == "works not-run not-run"
    assert verdicts(cell(checks=[TORCH, probe("triton_imports", "failed"), *MSLK])) == "works broken works-with-anyattn"


def test_a_part_says_why_it_does_not_work():
    assert parts_of(on_simulated("sm_61", TORCH, OLD_GPU))["compile"].brief == "GPU too old to compile"
    assert parts_of(on_simulated("sm_75", TORCH, triton="none"))["compile"].brief == "triton is not installed"
    assert "mslk" in parts_of(on_simulated("sm_75", TORCH, *MSLK))["xformers"].brief
    new_python = cell(checks=[TORCH, check("compile-python-too-new", "reproduced", "repro")])
    refused = parts_of(on_simulated("sm_75", TORCH), new_python, target="sm_75")["compile"]
    assert (refused.verdict, refused.brief) == ("refused", "Python too new to compile")


def test_a_projects_tests_have_no_parts():
    entry = on_simulated("sm_75", check("mine", role="check"), NO_MATMUL, ATTENDS)
    assert verdicts(entry, project="mine") == "broken not-run not-run"


@pytest.mark.parametrize(
    ("witness", "verdict"),
    [
        ({}, "broken"),
        ({"python": "3.10"}, "broken"),
        ({"torch": "2.5.0"}, "broken"),
        ({"triton": "3.1.1"}, "broken"),
        ({"triton": "3.1.0rc1"}, "works"),
        ({"triton": "3.2.0"}, "works"),
        ({"name": "sm_80"}, "works"),
        ({"system": "windows"}, "works"),
    ],
)
def test_a_cell_that_lacks_a_probe_does_not_vouch_for_what_failed_it(witness, verdict):
    fields = {"name": "sm_75", "xformers": "none"} | witness
    failed = on_simulated(fields.pop("name"), TORCH, NO_MATMUL, **fields)
    found = parts_of(on_simulated("sm_75", TORCH, COMPILES), failed)["compile"]
    assert (found.verdict, found.seen_in.cell.id == failed.id) == (verdict, verdict == "broken")


def test_a_failure_of_torch_compile_holds_only_for_its_torch():
    failed = on_simulated("sm_75", TORCH, probe("torch_compile_trains", "failed"), torch="2.4.0")
    assert verdicts(on_simulated("sm_75", TORCH, COMPILES), failed) == "works works not-run"


def test_a_failure_that_the_cpu_shows_too_stays_with_its_cell():
    checks = [TORCH, probe("triton_imports", "failed")]
    failed = [cell("3.13", checks=checks), on_simulated("sm_75", *checks, python="3.13")]
    assert verdicts(on_simulated("sm_75", TORCH, COMPILES), *failed) == "works works not-run"


def test_only_a_later_or_stronger_pass_of_the_same_check_stands():
    passes = [TORCH, COMPILES, NO_MATMUL.model_copy({"outcome": "passed"})]
    failed = on_simulated("sm_75", TORCH, NO_MATMUL, xformers="none", date=LATER)
    assert verdicts(on_simulated("sm_75", *passes), failed) == "works broken not-run"
    assert verdicts(on_simulated("sm_75", *passes, date=LATER + timedelta(1)), failed) == "works works not-run"
    assert verdicts(on_real("Tesla T4", *passes), failed) == "works works not-run"


def test_a_failure_of_torch_alone_holds_beside_xformers_and_not_the_other_way():
    no_nvrtc = check("nvrtc-gpu-too-new", "reproduced", "repro")
    alone = {"xformers": "none"}
    assert verdicts(on_simulated("sm_120"), on_simulated("sm_120", no_nvrtc, **alone)).startswith("broken")
    assert verdicts(on_simulated("sm_120", **alone), on_simulated("sm_120", no_nvrtc)).startswith("works")


def test_a_pass_of_torch_compile_holds_for_the_same_releases_and_python():
    passed = on_simulated("sm_75", TORCH, COMPILES, xformers="none")
    assert verdicts(on_simulated("sm_75"), passed) == "works works not-run"
    assert verdicts(on_simulated("sm_75", python="3.13"), passed) == "works not-run not-run"
    assert verdicts(on_simulated("sm_75", torch="2.5.0"), passed) == "works not-run not-run"


def test_a_later_selection_breaks_only_its_part():
    selection = on_simulated("sm_75", NO_MATMUL, some_tests=True, date=LATER)
    whole = on_simulated("sm_75", TORCH, COMPILES, *MSLK)
    assert verdicts(whole, selection, target="sm_75") == "works broken works-with-anyattn"


@pytest.mark.parametrize(("project", "marks"), [(None, "(t) (✓) (✗)"), ("mine", "(✗) (?) (✗)")])
def test_the_terminal_tells_a_failing_triton_from_a_failing_torch(capsys, project, marks):
    checks = {"sm_75": [TORCH, NO_MATMUL], "sm_86": [TORCH, COMPILES], "sm_120": [NO_KERNELS]}
    cells = [on_simulated(gpu, *each) for gpu, each in checks.items()]
    print_table(index_of(Results(cells=cells, suites=SUITES, project=project)))
    printed = " ".join(capsys.readouterr().out.split())
    assert marks in printed
    assert ("t: broken only for triton" in printed) == (project is None)
