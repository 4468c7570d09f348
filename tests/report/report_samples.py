"""Made-up results for the report's tests."""

from datetime import UTC, datetime

from torchfarm.facts.gpus.architectures import ARCHITECTURES
from torchfarm.facts.locks import Lock, Pin
from torchfarm.facts.results.knowledge import Knowledge
from torchfarm.facts.results.records import CellResult, Check, Gpu, PlannedCell, Results, Transition

DATE = datetime(2026, 3, 4, 5, tzinfo=UTC)
MARKUP = "</script><img src=x onerror=document.title=1> [bold]x[/] | `y` \x1b[2J\x00 ]]> & $title"
TOKEN_ERROR = "TokenError: unterminated string literal (detected at line 1122)"


def check(suite="health", outcome="passed", role="probe", **fields):
    return Check(**{"suite": suite, "test": f"test_{role}", "role": role, "outcome": outcome, **fields})


def cell(python="3.12", torch="2.5.1", xformers="0.0.28", checks=None, triton="3.1.0", **fields):
    requested = {"python": python, "torch": torch, "xformers": xformers}
    installed = {name: version for name, version in {**requested, "triton": triton}.items() if version != "none"}
    pins = tuple(Pin(name=name, version=v, hashes=("ab" * 32,)) for name, v in installed.items() if name != "python")
    values = {"id": f"py{python}-torch{torch}-xformers{xformers}", "requested": requested, "status": "ran"}
    values |= {"date": DATE, "profile": "nightly"}
    if fields.get("status", "ran") == "ran":
        values |= {"installed": installed | {"python": f"{python}.7"}, "lock": Lock(python=f"{python}.7", pins=pins)}
        values |= {"checks": [check()] if checks is None else checks, "metadata_allows": True}
    return CellResult(**values | fields)


def sample():
    """One cell of every kind."""
    reproduced = check(
        "tokens", "reproduced", "repro", message=TOKEN_ERROR, traceback="in unroll", stand_in="open gate"
    )
    clear = check("tokens", "not-affected", "repro")
    tokens = Knowledge(
        title="Importing raises a TokenError",
        source="https://example.org/report",
        signatures=[{"error": r"TokenError: .*line \d+", "context": "xformers", "unless": "pylint"}],
        cause="The source is read wrongly.",
        remedy="Call `anyattn.install()`.",
        packages=["xformers"],
        code={"test_repro": "import xformers.ops", "test_fix": "anyattn.install(); work()"},
    )
    return Results(
        cells=[
            cell(checks=[check(), clear, check("alignment", "needs-gpu", "repro")]),
            cell(
                torch="2.3.0", xformers="0.0.26", checks=[reproduced, check("tokens", role="fix", kernel="sdpa-math")]
            ),
            cell(torch="2.10.0", xformers="0.0.35", checks=[check("mine", "failed", "check", message="off by 3.8")]),
            cell(torch="2.0.1", xformers="0.0.20", status="unresolvable", reason="torch 2.0.1 has no wheel"),
            cell("3.10", status="error", reason="the disk is full"),
            cell("3.10", "2.3.0", "0.0.26", [clear], force=True, metadata_allows=False),
            cell(checks=[check(), clear], device="cuda", gpu=Gpu(name="H100", driver="570.1")),
            cell("3.10", "2.4.0", "0.0.27", [check(), check("tokens", "blocked", "repro")]),
        ],
        planned=[PlannedCell(id="lost-shard", requested={"python": "3.9", "torch": "2.1", "xformers": "auto"})],
        suites={"tokens": tokens},
        history=[
            Transition(
                date=DATE,
                cell="py3.12-torch2.10.0-xformers0.0.35",
                kind="broke",
                suite="mine",
                test="test_check",
                before="passed",
                after="failed",
                packages={"numpy": ("1.26.4", "2.0.0")},
            )
        ],
    )


def on_simulated(name, *checks, **fields):
    gpu = Gpu(name=ARCHITECTURES[name].simulated_name, capability=ARCHITECTURES[name].capability)
    return cell(checks=list(checks) or None, device="simulated", gpu=gpu, **fields)


def on_real(card, *checks, **fields):
    return cell(checks=list(checks) or None, device="cuda", gpu=Gpu(name=card, driver="570.1"), **fields)


NO_KERNELS = check("no-kernels", "reproduced", "repro", message="CUDA error: no kernel image is available")
BUILT_IN = {"health": Knowledge(title="Health"), "no-kernel-image": Knowledge(title="No kernels", gate=True)}
GPU_SUITES = {
    "no-kernels": Knowledge(title="torch has no kernels for this GPU", brief="no kernels for it", gate=True),
    "exits": Knowledge(title="xformers ends the process", signatures=["invalid argument"]),
    "mask": Knowledge(title="A mask has another dtype", kind="usage", packages=["torch"]),
    "tokens": Knowledge(title="Importing raises a TokenError", device_matters=False),
}


def with_parts():
    """torch alone ran every probe on four GPUs. The cell with xformers ran fewer probes, on two of them."""
    compiles, attends = (check(test=f"test_probe_{name}_computes") for name in ("torch_compile", "xformers"))
    alone = {"xformers": "none"}
    cells = [
        cell(**alone),
        on_simulated("sm_60", check(), check("too-old", "reproduced", "repro"), **alone),
        on_simulated("sm_75", compiles, check(outcome="failed", test="test_probe_triton_matmul"), **alone),
        on_simulated("sm_120", compiles, **alone),
        on_simulated("sm_121", NO_KERNELS, **alone),
        cell(),
        on_simulated("sm_75", compiles, attends),
        on_simulated("sm_120", compiles, attends.model_copy({"outcome": "crashed"})),
    ]
    too_old = Knowledge(title="GPU too old to compile", kind="usage", refuses="compile")
    return Results(cells=cells, suites=GPU_SUITES | {"too-old": too_old})


def with_gpus():
    """torch 2.5.1 and 2.8.0 ran on GPUs, 2.4.0 and a second 2.8.0 on the CPU alone, and 2.0.1 did not install."""
    new = {"torch": "2.8.0", "xformers": "0.0.32", "simulate_gpus": ["sm_61", "sm_86", "sm_90", "sm_120"]}
    shapes = check("attention", role="fix", shapes_only=True)
    gap = check(outcome="needs-gpu", test="test_probe_graphs", simulator_gap="cudaGraphLaunch")
    cells = [
        cell(checks=[check(), check("mask", "not-affected", "repro")]),
        on_simulated("sm_61"),
        on_simulated("sm_86", shapes, gap, check("mask", "reproduced", "repro", message="invalid dtype for bias")),
        on_simulated("sm_90", check("attention", "failed", "fix", message="no kernel found")),
        on_simulated("sm_120", NO_KERNELS),
        on_real("NVIDIA H100 PCIe"),
        cell(**new),
        on_simulated("sm_61", NO_KERNELS, **new),
        on_simulated("sm_86", status="error", reason="the simulator did not build", **new),
        on_simulated("sm_120", check(outcome="crashed", message="launch.h:188): invalid argument"), **new),
        cell(torch="2.8.0", xformers="none"),
        cell(torch="2.4.0", xformers="0.0.27"),
        cell(
            torch="2.0.1", xformers="0.0.20", status="unresolvable", reason="torch 2.0.1 has no wheel for Python 3.12"
        ),
    ]
    return Results(cells=cells, suites=GPU_SUITES)


def on_the_cpu():
    results = sample()
    results.cells = [each for each in results.cells if each.device == "cpu"]
    return results


def full_of(text):
    """Results with the given text in every field that a user or a library can fill."""
    details = dict.fromkeys(["test", "message", "traceback", "kernel", "stand_in"], text)
    checks = [check(text, "reproduced", "repro", **details), check(text, "failed", "check", **details)]
    versions = {"python": "3.12", text: text}
    words = dict.fromkeys(["title", "cause", "remedy"], text)
    return Results(
        cells=[
            cell(id=text, checks=checks, requested=versions, installed=versions, gpu=Gpu(name=text), profile=text),
            cell(status="install-failed", reason=text, log=text),
        ],
        suites={text: Knowledge(**words, source="javascript:document.title=1", code={"test_repro": text})},
        history=[
            Transition(date=DATE, cell=text, kind="broke", before=text, after=text, packages={text: (text, None)})
        ],
    )


GONE = "AttributeError: `np.float_` was removed in the NumPy 2.0 release. Use `np.float64` instead."


def own_test(name, outcome="passed", **fields):
    return check("tests", outcome, "check", test=name, nodeid=f"tests/test_mine.py::{name}", **fields)


def failing_test(name, message, outcome="failed", **fields):
    rerun = f"torchfarm run --cell some-cell -- 'tests/test_mine.py::{name}'"
    details = {"traceback": f"in {name}\n{message}", "output": f"loading\n    {name} says hello", "rerun": rerun}
    return own_test(name, outcome, message=message, **details | fields)


def project_cell(python, torch, checks, **fields):
    versions = {"torch": torch, "triton": "3.1.0", "numpy": "2.0.0", "pytest": "8.3.0"}
    pins = [Pin(name=name, version=version) for name, version in versions.items()]
    pins.append(Pin(name="mine", version="0.1.dev3", path="."))
    values = {"id": f"py{python}-torch{torch}", "requested": {"python": python, "torch": torch}, "date": DATE}
    values |= {"installed": versions | {"python": f"{python}.7", "mine": "0.1.dev3"}, "metadata_allows": True}
    return CellResult(**values | fields, status="ran", lock=Lock(python=python, pins=tuple(pins)), checks=checks)


def of_a_project(tests=1500):
    """One cell is sound, one has a flaky test, and in one a third of the tests fail for one reason."""
    passing = [own_test(f"test_shape[{number}]") for number in range(tests)]
    skipped = own_test("test_video", "skipped", message="needs ffmpeg")
    flaky = failing_test("test_timing", "TimeoutError: too slow", "passed", flaky=True)
    failing = [failing_test(f"test_shape[{number}]", GONE) for number in range(tests // 3)]
    failing.append(failing_test("test_sum", "AssertionError: assert 3 == 4"))
    refused = {"status": "unresolvable", "reason": "torch 2.0.1 has no wheel for Python 3.12"}
    cells = [
        project_cell("3.10", "2.5.1", [*passing, skipped]),
        project_cell("3.12", "2.5.1", [*passing, skipped, flaky]),
        project_cell("3.12", "2.8.0", [*failing, *passing[tests // 3 :], skipped]),
        CellResult(id="py3.12-torch2.0.1", requested={"python": "3.12", "torch": "2.0.1"}, **refused),
    ]
    return Results(project="mine", cells=cells)
