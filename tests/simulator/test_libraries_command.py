"""`torchfarm libraries`, with real uv and pytest, on tiny libraries beside a tiny torch."""

import json

import pytest
from kit.project import PYTHON
from kit.simulator import CUDA

from torchfarm.facts.results.storage import read_results


def needs_torch(series):
    return f"import torch\nassert torch.__version__ >= '{series}', 'this torch is too old'\n"


def job(library, test, requires=()):
    settings = f"title: The job of {library}\nlibrary: {library}\nrequires: {[library, *requires]}\n"
    return {f"suites/{library}/suite.yaml": settings, f"suites/{library}/test_{library}.py": test}


@pytest.fixture
def searching(project, index):
    """`model` leaves torch 2.0 behind twice, once without saying so. `tuner` works only with a `model` that does."""
    index.add("torch", "2.0.0", "2.1.0", day="2019-01-01")
    index.add("model", "1.0", "1.1", requires=["torch"])
    index.add("model", "1.2", requires=["torch"], code=needs_torch("2.1"))
    index.add("model", "1.3", "1.4", requires=["torch>=2.1"])
    index.add("tuner", "0.1", "0.2", requires=["model"], code="import model")
    project.write(job("model", "def test_job():\n    import model\n    assert model.__version__\n"))
    project.write(job("tuner", "def test_job():\n    import tuner\n    assert tuner.model\n", ["model"]))
    write_matrix(project, '["2.0", "2.1"]')
    return project


def write_matrix(project, torches, top=""):
    block = f'{{python: "{PYTHON}", torch: {torches}}}'
    project.write(
        {"matrix.yaml": f"suites: [suites]\n{top}\nprofiles:\n  libraries: [{block}]\n  default: [{block}]\n"}
    )


def searches(project, folder="reports"):
    return {(each.library, each.torch): each for each in read_results(project.folder / folder).libraries}


def test_each_torch_gets_the_newest_release_that_does_its_job(searching):
    printed = searching.call("libraries").stdout
    found = searches(searching)
    assert {key: each.newest_sound("cpu").version for key, each in found.items()} == {
        ("model", "2.0.0"): "1.1",
        ("tuner", "2.0.0"): "0.2",
        ("model", "2.1.0"): "1.4",
        ("tuner", "2.1.0"): "0.2",
    }
    old = found["model", "2.0.0"]
    assert [(each.oldest, each.newest, each.reason) for each in old.passed_over] == [("1.3", "1.4", "needs torch>=2.1")]
    assert old.trial("1.2").on("cpu").message == "AssertionError: this torch is too old"
    assert (old.latest, old.job) == ("1.4", "The job of model")
    # An installer would give tuner the model that fails, and the blame would fall on tuner.
    assert [found["tuner", torch].trials[0].limits for torch in ("2.0.0", "2.1.0")] == [["model<=1.1"], []]
    assert f"torch 2.0.0, Python {PYTHON}\n  model  1.1 works on a CPU\n" in printed
    assert "| 2.0 | 1.1 | 0.2 |" in (searching.folder / "reports/table.md").read_text()
    assert str(searching.top) not in (searching.folder / "reports/results.json").read_text()


def test_searches_outlast_runs_and_merges_until_a_later_one_replaces_them(searching, index):
    searching.call("libraries", "--library", "model")
    searching.write({"suites/basic/test_basic.py": "def test_torch():\n    import torch\n    assert torch\n"})
    cells = searching.run("--cell", "*2.1")
    assert [check["suite"] for check in cells["torch2.1"]["checks"]] == ["basic"]
    assert list(searches(searching)) == [("model", "2.0.0"), ("model", "2.1.0")]

    index.add("model", "1.5", requires=["torch"])
    searching.call("libraries", "--library", "tuner", "--shard", "1/2", "--out", "shard")
    ((_, torch), _) = searches(searching, "shard")
    searching.call("report", "shard", "reports", "--archive", "archive")
    searching.call("run", "--cell", "*2.1", "--out", "later")
    searching.call("report", "later", "--archive", "archive", "--replace")
    kept = searches(searching, "archive")
    assert len(kept) == 3 and kept["model", torch].newest_sound("cpu").version == "1.5"
    assert len(json.loads((searching.folder / "archive/index.json").read_text())["libraries"]) == 3


def test_each_gpu_has_its_own_answer(simulating, index):
    index.add("torch", "2.0.0", day="2019-01-01")
    index.add("kernels", "1.0", code="TARGET = 70")
    index.add("kernels", "2.0", code="TARGET = 80")
    test = f"""{CUDA}
from torchfarm_cell import needs_gpu

def test_job():
    import kernels
    if not hasattr(cuda, "cudaMalloc"):
        needs_gpu("it has kernels")
    assert launch(target=kernels.TARGET) == 0
"""
    gate = f"{CUDA}\n@on_gpu\ndef test_repro():\n    assert architecture() < 120, 'no kernel image'\n"
    simulating.write(job("kernels", test))
    simulating.write({"suites/gate/suite.yaml": "title: No kernels\ngate: true\nsignatures: no kernel image\n"})
    simulating.write({"suites/gate/test_gate.py": gate})
    write_matrix(simulating, '"2.0"', top="simulate_gpus: [T4, A100, sm_120]")
    printed = simulating.call("libraries").stdout
    assert (
        "kernels  2.0 imports on a CPU; 1.0 works on simulated sm_75; 2.0 works on simulated sm_80; "
        "torch has no kernels on simulated sm_120"
    ) in printed
    assert [each.targets for each in searches(simulating)["kernels", "2.0.0"].trial("1.0").findings] == [["sm_75"]]


def test_bad_input_is_refused_before_any_run(searching):
    assert "Did you mean 'model'" in searching.call("libraries", "--library", "modle", code=2).stderr
    searching.write(job("model", "def test_job():\n    assert True\n", ["tuner"]))
    assert "require each other" in searching.call("libraries", code=2).stderr
    write_matrix(searching, "auto")
    assert "names no release of torch" in searching.call("libraries", code=2).stderr
    searching.write({f"suites/{name}/suite.yaml": "title: Not a job\n" for name in ("model", "tuner")})
    assert "has no library's job" in searching.call("libraries", code=2).stderr
    assert not (searching.folder / "reports/results.json").exists()
