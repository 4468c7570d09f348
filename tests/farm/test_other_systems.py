import json

import pytest
from kit import wheels
from kit.project import PYTHON

from torchfarm.facts.locks import SystemLock
from torchfarm.facts.results.installs_elsewhere import on_system, systems_of, with_earlier_systems
from torchfarm.facts.results.records import CellResult
from torchfarm.facts.results.storage import read_results
from torchfarm.facts.systems import LINUX_ARM, MACOS, WINDOWS
from torchfarm.farm.matrix.cells import cells_of
from torchfarm.farm.matrix.reading import read_matrix
from torchfarm.farm.run.other_systems import with_other_systems
from torchfarm.farm.run.plan import Step, planned, resolve_all
from torchfarm.farm.run.session import open_session
from torchfarm.support.errors import BadInput

LINUX_TAG = "py3-none-manylinux_2_17_x86_64"
WINDOWS_TAG = "py3-none-win_amd64"
MACOS_TAG = "py3-none-macosx_14_0_arm64"
TORCH_NEEDS = ["triton==1.0.0; sys_platform == 'linux'", "mkl; sys_platform == 'win32'", "helper"]


@pytest.fixture(autouse=True)
def releases(index):
    for tag in (LINUX_TAG, WINDOWS_TAG, MACOS_TAG):
        index.add("torch", "1.0.0", tag=tag, requires=TORCH_NEEDS)
    index.add("triton", "1.0.0", "2.0.0", tag=LINUX_TAG)
    index.add("xformers", "0.1.0", tag=WINDOWS_TAG, requires=["torch==1.0.0"])
    index.add("xformers", "0.2.0", tag=LINUX_TAG, requires=["torch==1.0.0"])
    index.add("mkl", "1.0.0", tag=WINDOWS_TAG)
    index.add("helper", "1.0.0")


@pytest.fixture
def resolve(project, monkeypatch):
    """Gives each cell's entry, as a run would record it."""
    for name in ("TORCHFARM_HOME", "UV_DEFAULT_INDEX", "UV_HTTP_RETRIES", "UV_NO_CONFIG"):
        monkeypatch.setenv(name, project.env[name])
    for name in ("UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CACHE_DIR"):
        monkeypatch.delenv(name, raising=False)

    def resolved(*blocks, systems="windows", between=lambda: None):
        project.matrix(*blocks, top=f"resolve_for: {systems}")
        with open_session(project.folder / "matrix.yaml") as session:
            steps = resolve_all([Step(cell) for cell in session.cells("default")], session.resolver)
            between()
            steps = with_other_systems(steps, session.resolver)
        return [
            CellResult(**dict(planned(step.cell)), status="ran", lock=step.lock, systems=step.systems) for step in steps
        ]

    return resolved


def packages(answer):
    ours = (*wheels.PYTEST_AND_ITS_NEEDS, "colorama")
    return {name: version for name, version in answer.packages.items() if name not in ours}


@pytest.fixture(autouse=True)
def what_pytest_needs_on_windows(index):
    index.add("colorama", "0.4.6")


def test_a_run_records_each_system_inside_the_cells_own_entry(project):
    project.matrix("torch: latest", top="resolve_for: all")
    project.call("plan", "--out", "plan.json")
    plan = json.loads((project.folder / "plan.json").read_text())
    assert list(plan["cells"][0]["systems"]) == ["windows", "macos", "linux-arm"]
    project.run("--plan", "plan.json")
    cells = read_results(project.folder / "reports").cells
    assert [cell.device for cell in cells] == ["cpu"]
    assert systems_of(cells) == [WINDOWS, MACOS, LINUX_ARM]

    windows, macos, arm = (on_system(cells, system) for system in systems_of(cells))
    assert (windows.label, windows.method) == ("installs, not run", "resolved")
    assert packages(windows) == {"torch": "1.0.0", "helper": "1.0.0", "mkl": "1.0.0"}
    assert packages(macos) == {"torch": "1.0.0", "helper": "1.0.0"}
    assert (arm.label, arm.reason) == ("does not install", "torch 1.0.0 has no wheel for Linux on Arm")
    assert (arm.why.kind, arm.why.package, arm.packages) == ("no-wheel", "torch", {})


def test_what_lacks_a_wheel_is_left_out_and_no_other_release_takes_its_place(resolve):
    blocks = ["torch: 1.0.0, xformers: auto", "torch: 1.0, packages: xformers", "torch: 1.0, triton: 2.0, force: true"]
    on_an_axis, as_a_package, forced = (on_system([cell], WINDOWS) for cell in resolve(*blocks))
    for answer in (on_an_axis, as_a_package):
        assert answer.label == "installs without xformers, not run"
        assert answer.reason.startswith("xformers 0.2.0 has no wheel for Windows")
        assert packages(answer) == {"torch": "1.0.0", "helper": "1.0.0", "mkl": "1.0.0"}
    assert forced.lacking == ["triton"]


def test_a_package_that_needs_what_is_missing_does_not_install(resolve, index):
    index.add("app", "1.0.0", requires=["xformers"])
    (cell,) = resolve("torch: 1.0.0, xformers: auto, app: latest")
    answer = on_system([cell], WINDOWS)
    assert (answer.state, answer.why.kind, answer.why.package) == ("does-not-install", "no-wheel", "xformers")


def test_an_indirect_dependency_keeps_its_version_unless_that_has_no_wheel_there(resolve, index):
    index.add("helper", "2.0.0", tag=LINUX_TAG)
    index.add("helper", "2.0.0", "3.0.0", tag=WINDOWS_TAG)
    cells = resolve("torch: 1.0.0", systems="[windows, macos]")
    assert on_system(cells, WINDOWS).packages["helper"] == "2.0.0"
    assert on_system(cells, MACOS).packages["helper"] == "1.0.0"


@pytest.mark.parametrize(("asked", "on_windows"), [("numpy", "1.0.0"), ("numpy>=2", None)])
def test_a_named_package_gives_way_to_another_systems_conflict_if_the_matrix_allows(resolve, index, asked, on_windows):
    index.add("numpy", "1.0.0", "2.0.0")
    index.add("torchvision", "1.0.0", requires=["numpy<2; sys_platform == 'win32'"])
    (cell,) = resolve(f"torch: 1.0.0, packages: [torchvision, '{asked}']")
    assert cell.lock.versions["numpy"] == "2.0.0"
    assert on_system([cell], WINDOWS).packages.get("numpy") == on_windows


def test_a_refusal_on_linux_is_no_veto(resolve):
    (cell,) = resolve("xformers: 0.1.0")
    assert cell.lock is None
    assert packages(on_system([cell], WINDOWS))["xformers"] == "0.1.0"


@pytest.mark.parametrize("fault", [403, b"<html><body>Please log in</body></html>"])
def test_an_indexs_trouble_is_no_refusal_and_is_not_remembered(resolve, index, fault):
    def break_the_index():
        index.fault = lambda path: fault if "/mkl" in path else None

    troubled = on_system(resolve("torch: 1.0.0", between=break_the_index), WINDOWS)
    assert (troubled.state, troubled.method) == ("not-resolved", None)
    index.fault = lambda path: None
    assert on_system(resolve("torch: 1.0.0"), WINDOWS).state == "installs"


def test_an_answer_is_kept_until_a_wheel_appears(resolve, index, monkeypatch):
    first = resolve("torch: 1.0.0, xformers: auto")
    with monkeypatch.context() as patch:
        patch.setattr("torchfarm.farm.resolve.solver.ask", lambda *_: pytest.fail("uv was asked again"))
        assert resolve("torch: 1.0.0, xformers: auto") == first
    index.add("xformers", "0.2.0", tag=WINDOWS_TAG, requires=["torch==1.0.0"])
    assert on_system(resolve("torch: 1.0.0, xformers: auto"), WINDOWS).state == "installs"


def test_a_finding_outlives_later_trouble_only_for_the_same_versions():
    def entry(status, torch):
        return CellResult(
            id="a", status="ran", installed={"torch": torch}, systems={"windows": SystemLock(status=status)}
        )

    older = entry("installs", "1.0.0")
    assert on_system([with_earlier_systems(entry("error", "1.0.0"), older)], WINDOWS).state == "installs"
    assert on_system([with_earlier_systems(entry("error", "1.0.1"), older)], WINDOWS).state == "not-resolved"
    assert on_system([with_earlier_systems(entry("refused", "1.0.0"), older)], WINDOWS).state == "does-not-install"
    assert on_system([older], MACOS).state == "not-resolved"


def test_a_blocks_list_replaces_the_matrixs_and_a_cell_of_two_blocks_has_both(project):
    blocks = ["a: 1.0.0", "a: 2.0.0, resolve_for: none", "a: 3.0.0, resolve_for: macos", "a: 3.0.0"]
    project.matrix(*blocks, top="resolve_for: Windows")
    cells = cells_of(read_matrix(project.folder / "matrix.yaml"), "default", lambda *_: [])
    assert {cell.id.removeprefix(f"py{PYTHON}-"): cell.resolve_for for cell in cells} == {
        "a1.0.0": ("windows",),
        "a2.0.0": (),
        "a3.0.0": ("windows", "macos"),
    }
    project.matrix("a: 1.0.0, resolve_for: windos")
    with pytest.raises(BadInput, match="Did you mean 'windows'"):
        read_matrix(project.folder / "matrix.yaml")
