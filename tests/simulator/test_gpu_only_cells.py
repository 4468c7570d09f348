"""`cpu: false` and `gpu_args`."""

import json
import shlex

from kit.project import PYTHON, check, outcomes
from kit.simulator import CUDA

from torchfarm.facts.results.changes import regressions
from torchfarm.facts.results.records import CellResult, Gpu, Results

OPTION = "def pytest_addoption(parser):\n    parser.addoption('--device', default='cpu')\n"
TESTS = f"""{CUDA}
def test_device_is_there(request):
    assert (request.config.getoption("device") == "cuda") == hasattr(cuda, "cudaMalloc")

def test_needs_a_new_gpu():
    upload(bytes(architecture() << 16))
    open("left.txt", "w").close()
    assert launch(target=80) == 0
"""


def entries(project, out="reports"):
    cells = json.loads((project.folder / out / "results.json").read_text())["cells"]
    return {(cell["gpu"] or {}).get("capability", "cpu"): cell for cell in cells}


def test_a_library_that_needs_a_gpu_has_no_verdict_on_the_cpu(simulating):
    simulating.write({"conftest.py": OPTION})
    simulating.matrix(f'python: "{PYTHON}"', top="simulate_gpus: [T4, H100]\ngpu_args: --device cuda", tests=TESTS)
    simulating.call("run", "--out", "before", code=1)
    before = entries(simulating, "before")
    assert {outcomes(entry)["test_device_is_there"] for entry in before.values()} == {"passed"}
    assert {name: entry["peak_gpu_memory"] for name, entry in before.items()} == {
        "cpu": None,
        "7.5": 75 << 16,
        "9.0": 90 << 16,
    }
    reruns = {name: shlex.split(check(before[name], "test_needs_a_new_gpu")["rerun"])[-1] for name in ("cpu", "7.5")}
    assert "--device" not in reruns["cpu"] and reruns["7.5"].endswith(" --device cuda")

    simulating.matrix(f'python: "{PYTHON}", cpu: false, gpu_args: [--device, cuda]', top="simulate_gpus: H100")
    (simulating.folder / "reports").mkdir()
    (simulating.folder / "reports/results.json").write_bytes((simulating.folder / "before/results.json").read_bytes())
    done = simulating.call("run", "--strict", "--details", "--collect", "left.txt")
    (entry,) = entries(simulating).values()
    assert (entry["device"], entry["cpu"], entry["some_tests"]) == ("simulated", False, False)
    assert "CPU" not in done.stdout.partition("\n\n")[0]
    assert "peak GPU memory 6 MiB" in done.stdout and "peak GPU memory 6 MiB" in done.stderr
    assert list((simulating.folder / "reports/files").rglob("left.txt"))

    simulating.call("report", "before", "reports", "--out", "merged")
    assert sorted(entries(simulating, "merged")) == ["7.5", "9.0"]


def test_other_gpu_args_rerun_the_gpu_alone(simulating):
    tests = "def test_one():\n    assert 1\n\ndef test_two():\n    assert 2\n"
    for name in ("one", "two"):
        simulating.matrix(f'python: "{PYTHON}"', top=f"simulate_gpus: T4\ngpu_args: [-k, {name}]", tests=tests)
        simulating.call("run")
    found = entries(simulating)
    assert (found["cpu"]["cached"], len(found["cpu"]["checks"])) == (True, 2)
    assert [each["test"] for each in found["7.5"]["checks"] if each["suite"] == "basic"] == ["test_two"]


def test_without_a_gpu_to_run_on_it_is_refused(project):
    project.matrix(f'python: "{PYTHON}"', top="cpu: false\nsimulate_gpus: T4")
    assert "`cpu: false`, and no GPU" in project.call("run", "--simulate-gpu", "none", code=2).stderr
    project.matrix(f'python: "{PYTHON}", cpu: never')
    assert "matrix.yaml" in project.call("plan", code=2).stderr


def test_a_cell_that_stops_installing_has_regressed():
    planned = {"id": "kernels", "cpu": False, "simulate_gpus": ["sm_75"]}
    ran = CellResult(**planned, status="ran", device="simulated", gpu=Gpu(name="Simulated T4", capability="7.5"))
    refused = CellResult(**planned, status="unresolvable")
    assert regressions(Results(cells=[refused]), Results(cells=[ran])) == ["kernels: unresolvable (was ran)"]
