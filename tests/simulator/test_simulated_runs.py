"""The real command and the real simulator, in cells whose tests call CUDA themselves."""

import json
import shlex
import textwrap

from kit.project import PYTHON, check, outcomes
from kit.simulator import CUDA


def run(project, *arguments, code=0):
    """Returns the one cell's entries, by capability."""
    project.last = project.call("run", *arguments, code=code)
    cells = json.loads((project.folder / "reports/results.json").read_text())["cells"]
    return {(cell["gpu"] or {}).get("capability", "cpu"): cell for cell in cells}


def write(project, tests, top="simulate_gpus: [sm_75]"):
    project.matrix(f'python: "{PYTHON}"', top=top, tests=CUDA + textwrap.dedent(tests))


def test_each_gpu_has_an_entry_and_its_own_limits(simulating):
    tests = """
        @on_gpu
        def test_much_shared_memory():
            assert launch(shared=100_000) == 0

        @on_gpu
        def test_new_code():
            assert launch(target=90) == 0

        @on_gpu
        def test_tall_grid():
            assert launch(grid=(1, 65_536, 1)) == 1

        def test_has_its_own_files():
            os.mkdir("made")
    """
    write(simulating, tests, top='simulate_gpus: ["RTX 5090", sm_86, "Tesla T4", "RTX 2080 Ti"]')
    entries = run(simulating, code=1)

    assert [(name, entry["device"]) for name, entry in entries.items()] == [
        ("cpu", "cpu"),
        ("7.5", "simulated"),
        ("8.6", "simulated"),
        ("12.0", "simulated"),
    ]
    assert entries["12.0"]["gpu"]["name"] == "Simulated RTX 5090"
    seen = {name: outcomes(entry) for name, entry in entries.items()}
    assert [each["test_much_shared_memory"] for each in seen.values()] == ["skipped", "failed", "passed", "passed"]
    assert [each["test_new_code"] for each in seen.values()] == ["skipped", "failed", "failed", "passed"]
    assert [each["test_tall_grid"] for each in seen.values()] == ["skipped", "passed", "passed", "passed"]
    assert {each["test_has_its_own_files"] for each in seen.values()} == {"passed"}
    assert "<workspace>/tests-1/suites/basic/test_basic.py" in check(entries["7.5"], "test_new_code")["traceback"]
    assert simulating.last.stderr.count(": installing") == 1


def test_no_number_is_trusted_and_a_gap_is_the_simulators(simulating):
    tests = """
        pytestmark = on_gpu

        def test_right_by_chance():
            address = upload(bytes(4))
            launch()
            assert download(address, 4) == bytes(4)

        def test_copied_on_the_device_first():
            address = upload(bytes(4))
            launch()
            copy = upload(b"abcd")
            cuda.cudaMemcpy(copy, address, 4, 3)
            download(copy, 4)

        def test_reads_and_dies():
            address = upload(bytes(4))
            launch()
            download(address, 4)
            os.abort()

        def test_reads_in_a_child():
            code = "from test_basic import *; address = upload(b'a'); launch(); download(address, 1)"
            subprocess.run([sys.executable, "-c", code], cwd=os.path.dirname(__file__), check=True)

        def test_reads_with_no_environment():
            os.environ.clear()
            address = upload(bytes(4))
            launch()
            download(address, 4)

        def test_reads_its_own_upload():
            launch()
            assert download(upload(b"abcd"), 4) == b"abcd"

        def test_unknown_call():
            assert cuda.cudaMallocManaged(None, 4, 1) == 0
    """
    write(simulating, tests)
    entry = run(simulating)["7.5"]

    found = outcomes(entry)
    assert found["test_reads_its_own_upload"] == "passed"
    for test in ("right_by_chance", "copied_on_the_device_first", "reads_and_dies", "reads_in_a_child", "unknown_call"):
        assert found[f"test_{test}"] == "needs-gpu", test
    assert found["test_reads_with_no_environment"] == "needs-gpu"
    assert check(entry, "test_unknown_call")["simulator_gap"] == "cudaMallocManaged"
    assert check(entry, "test_right_by_chance")["simulator_gap"] is None


def test_a_session_runs_on_each_gpu_and_trusts_no_number_from_a_shared_fixture(simulating):
    tests = """
        pytestmark = on_gpu

        @pytest.fixture(scope="session")
        def uploads():
            return []

        @pytest.fixture(scope="session")
        def result():
            address = upload(bytes(4))
            launch()
            return download(address, 4)

        def test_uploads(uploads):
            uploads.append(upload(b"abcd"))

        def test_finds_the_upload(uploads):
            assert download(uploads[0], 4) == b"abcd"

        def test_right_by_chance(result):
            assert result == bytes(4)

        def test_right_by_chance_again(result):
            assert result == bytes(4)

        def test_dies_on_old_gpus():
            if launch(target=90):
                os.abort()

        def test_much_shared_memory():
            assert launch(shared=100_000) == 0
    """
    write(simulating, tests, top="isolation: session\nsimulate_gpus: [sm_75, sm_90]")
    entries = run(simulating, code=1)

    seen = {}
    for name, entry in entries.items():
        seen[name] = [each["outcome"] for each in entry["checks"] if each["suite"] == "basic"]
    assert seen == {
        "cpu": ["skipped"] * 6,
        "7.5": ["passed", "passed", "needs-gpu", "needs-gpu", "crashed", "failed"],
        "9.0": ["passed", "passed", "needs-gpu", "needs-gpu", "passed", "passed"],
    }
    _, *rerun = shlex.split(check(entries["7.5"], "test_much_shared_memory")["rerun"])
    assert "1 failed in" in simulating.call(*rerun, code=1).stdout


def test_a_signature_matches_last_words(simulating):
    tests = """
        @on_gpu
        def test_repro():
            if launch(shared=100_000):
                cuda.puts(b"launcher.h:188): invalid argument")
                cuda.exit(1)

        def test_repro_unexplained():
            os.abort()
    """
    write(simulating, tests, top="simulate_gpus: [sm_75, sm_90]")
    simulating.write({"suites/basic/suite.yaml": "title: It exits\nsignatures: 'launcher.h:\\d+'\n"})
    entries = run(simulating)

    exited = check(entries["7.5"], "test_repro_unexplained")
    assert exited["outcome"] == "crashed"
    repros = {name: next(c for c in entry["checks"] if c["suite"] == "basic") for name, entry in entries.items()}
    assert [each["outcome"] for each in repros.values()] == ["skipped", "reproduced", "not-affected"]
    assert repros["7.5"]["message"].endswith("launcher.h:188): invalid argument")


def test_the_repro_of_a_silent_failure_has_no_answer_on_a_simulated_gpu(simulating):
    tests = """
        def test_repro_right():
            assert 1 + 1 == 2

        def test_repro_wrong():
            assert 1 + 1 == 3, "the sum is off"

        def test_repro_stopped():
            import absent

        def test_fix():
            assert 1 + 1 == 2
    """
    write(simulating, tests)
    simulating.write({"suites/basic/suite.yaml": "title: Wrong sums\nsilent: true\nkind: usage\nsignatures: is off\n"})
    entries = run(simulating)

    names = ("test_repro_right", "test_repro_wrong", "test_repro_stopped", "test_fix")
    assert [outcomes(entries["cpu"])[name] for name in names] == ["not-affected", "reproduced", "blocked", "passed"]
    assert [outcomes(entries["7.5"])[name] for name in names] == ["needs-gpu", "needs-gpu", "blocked", "passed"]


def test_shapes_suffice_only_for_a_marked_test_after_a_kernel_without_values(simulating):
    tests = """
        from torchfarm_cell import checks_shapes_only

        pytestmark = on_gpu

        @pytest.mark.shapes_suffice
        def test_before():
            assert not checks_shapes_only()

        @pytest.mark.shapes_suffice
        def test_after():
            launch()
            assert checks_shapes_only()

        def test_unmarked():
            launch()
            assert not checks_shapes_only()
    """
    write(simulating, tests)
    entry = run(simulating)["7.5"]

    checks = [check(entry, name) for name in ("test_before", "test_after", "test_unmarked")]
    assert [each["outcome"] for each in checks] == ["passed"] * 3
    assert [each["shapes_only"] for each in checks] == [False, True, False]


def test_a_gate_stops_one_gpu_and_shared_faults_reach_the_others(simulating):
    write(simulating, "def test_anything():\n    assert os.getpid()\n", top="simulate_gpus: [sm_61, sm_86]")
    gate = CUDA + "@on_gpu\ndef test_probe_has_kernels():\n    assert launch(target=70) == 0\n"
    simulating.write(
        {
            "suites/first/suite.yaml": "title: No kernels\ngate: true\n",
            "suites/first/test_first.py": gate,
            "suites/anywhere/suite.yaml": "title: Broken\ndevice_matters: false\nsignatures: No module named\n",
            "suites/anywhere/test_anywhere.py": "def test_repro_import():\n    import absent\n",
            "suites/sound/suite.yaml": "title: Sound\ndevice_matters: false\nsignatures: No module named\n",
            "suites/sound/test_sound.py": "def test_repro_sound():\n    import json\n",
        }
    )
    for cached in (False, True):
        entries = run(simulating)
        assert {entry["cached"] for entry in entries.values()} == {cached}
        assert outcomes(entries["6.1"]) == {"test_probe_has_kernels": "failed", "test_repro_import": "reproduced"}
        assert outcomes(entries["8.6"]) == {
            "test_probe_has_kernels": "passed",
            "test_anything": "passed",
            "test_repro_import": "reproduced",
        }
        assert check(entries["8.6"], "test_repro_import")["ran_on"] == "cpu"


SILENT_TORCH = """
import ctypes, types

runtime = ctypes.CDLL(None)
CODE = b".version 7.0\\n.target sm_80\\n"
cuda = types.SimpleNamespace(is_available=lambda: False, is_initialized=lambda: False, synchronize=lambda: None)

class Size(ctypes.Structure):
    _fields_ = [(name, ctypes.c_uint) for name in "xyz"]

def ones(size, device):
    getattr(runtime, "__cudaRegisterFunction")(CODE, CODE, b"fill", b"fill")
    runtime.cudaLaunchKernel(CODE, Size(1, 1, 1), Size(1, 1, 1), None, ctypes.c_size_t(0), None)
    return types.SimpleNamespace(add=lambda other: None)
"""


def test_a_torch_that_swallows_a_refused_launch_does_not_pass_the_gate(simulating, index):
    index.add("torch", "1.13.1", code=SILENT_TORCH)
    simulating.matrix("torch: 1.13.1", top="simulate_gpus: [sm_75, sm_86]", tests="def test_nothing():\n    pass\n")
    entries = run(simulating)

    probe = "test_probe_torch_can_use_the_gpu"
    assert outcomes(entries["8.6"])[probe] == "passed"
    assert "raises no error" in check(entries["7.5"], probe)["message"]
    assert "test_nothing" not in outcomes(entries["7.5"])


def test_the_option_replaces_the_list_and_only_new_gpus_run(simulating):
    write(simulating, "def test_anything():\n    assert os.getpid()\n")
    assert list(run(simulating, "--simulate-gpu", "none")) == ["cpu"]
    entries = run(simulating, "--simulate-gpu", "GTX 1080", "--simulate-gpu", "sm_90")
    assert {name: entry["cached"] for name, entry in entries.items()} == {"cpu": True, "6.1": False, "9.0": False}


def test_a_plan_keeps_the_gpus_of_each_block(simulating):
    simulating.matrix(
        f'python: "{PYTHON}", name: own, simulate_gpus: H100',
        f'python: "{PYTHON}", name: own, simulate_gpus: V100',
        f'python: "{PYTHON}", name: without, simulate_gpus: none',
        f'python: "{PYTHON}"',
        top="simulate_gpus: sm_75",
    )
    simulating.call("plan", "--out", "plan.json")
    simulating.call("run", "--plan", "plan.json")
    planned = json.loads((simulating.folder / "reports/results.json").read_text())["planned"]
    assert [cell["simulate_gpus"] for cell in planned] == [["sm_70", "sm_90"], [], ["sm_75"]]


def test_an_unknown_gpu_is_refused_with_the_nearest(project):
    write(project, "", top="simulate_gpus: [RTX 5095]")
    in_file = project.call("run", code=2).stderr
    assert "matrix.yaml" in in_file and "RTX 5090" in in_file
    for command in (["run"], ["check"], ["shell", "*"]):
        assert "RTX 5090" in project.call(*command, "--simulate-gpu", "RTX 5095", code=2).stderr


def test_without_headers_the_gpu_is_not_run_and_the_cpu_is_kept(project):
    write(project, "def test_anything():\n    assert os.getpid()\n")
    entries = run(project, code=3)
    assert outcomes(entries["cpu"]) == {"test_anything": "passed"}
    assert (entries["7.5"]["status"], entries["7.5"]["checks"]) == ("error", [])
    assert "nvidia-cuda-runtime" in entries["7.5"]["reason"]


def test_a_shell_has_the_gpu(simulating):
    write(simulating, "")
    command = "cd suites/basic && python -c 'from test_basic import *; print(architecture())'"
    assert simulating.call("shell", "*", "--simulate-gpu", "B200", "-c", command).stdout == "100\n"


def test_bisect_follows_the_gpu_on_which_a_test_changes(simulating, index):
    for number, shared in enumerate([1000, 1000, 90_000, 90_000], 1):
        index.add("kernels", f"{number}.0", code=f"SHARED = {shared}")
    tests = "@on_gpu\ndef test_launch():\n    import kernels\n    assert launch(shared=kernels.SHARED) == 0\n"
    simulating.matrix(f'python: "{PYTHON}", kernels: latest', tests=CUDA + tests)
    arguments = ["--cell", "*", "--package", "kernels", "--good", "1.0", "--bad", "4.0", "--json"]
    answer = json.loads(simulating.call("bisect", *arguments, "--simulate-gpu=A100", "--simulate-gpu=T4").stdout)
    assert (answer["first_bad"], answer["simulated_gpu"]) == ("3.0", "sm_75")


def test_a_killed_run_has_written_every_gpu_of_a_finished_cell(simulating, index):
    index.add("tiny", "1.0.0")
    index.add("tiny", "2.0.0", code="import time; time.sleep(999)")
    top = "simulate_gpus: [sm_75, sm_86]"
    simulating.matrix("tiny: [1.0.0, 2.0.0]", top=top, tests="def test_imports():\n    import tiny\n")
    with simulating.start("run", "--jobs", "2") as process:
        for line in process.stderr:
            if line.startswith("[1/2]"):
                break
        process.kill()
    entries = json.loads((simulating.folder / "reports/results.json").read_text())["cells"]
    assert [entry["device"] for entry in entries] == ["cpu", "simulated", "simulated"]
