"""The cases of the farm's benchmark that run tests, beside tox-uv, nox with pip and pytest."""

import shutil
import sys
from pathlib import Path

from kit.index import Index
from timing import REPEATS, Timing, median, run, show, state_of, torchfarm

from torchfarm.farm.environments.host import cores

PYTHON = "{}.{}".format(*sys.version_info)
CELLS = [
    {"torch": "2.3.1", "xformers": "0.0.27"},
    {"torch": "2.3.1"},
    {"torch": "2.4.1", "xformers": "0.0.28.post1"},
    {"torch": "2.4.1"},
]
COMMON = ["numpy", "setuptools", "pytest"]
SMALL_PINS = ["six==1.16.0", "six==1.17.0"]
TESTS = """
import pytest
import torch


def test_attention():
    query = torch.randn(1, 12, 197, 64)
    expected = (query @ query.transpose(-1, -2) / 8).softmax(-1) @ query
    assert torch.allclose(torch.nn.functional.scaled_dot_product_attention(query, query, query), expected, atol=1e-4)


def test_xformers():
    assert callable(pytest.importorskip("xformers.ops").memory_efficient_attention)
"""
SESSION_PACKAGES = ["torch==2.8.0", "numpy", "pytest"]
SESSION_FILES = 15
SESSION_FIXTURE = """
import pytest
import torch

torch.set_num_threads(1)


@pytest.fixture(scope="session")
def model():
    return torch.nn.TransformerEncoderLayer(128, 4, 512, dropout=0, batch_first=True)
"""
SESSION_TESTS = """
import pytest
import torch


@pytest.mark.parametrize("seed", range(100))
def test_gradients(model, seed):
    torch.manual_seed(seed)
    tokens = torch.randn(16, 64, 128, requires_grad=True)
    model(tokens).square().mean().backward()
    assert tokens.grad.isfinite().all()
"""


def write_project(folder: Path, pin: str = SMALL_PINS[0]) -> None:
    common = [*COMMON, pin]
    (folder / "tests").mkdir(exist_ok=True)
    (folder / "tests/test_stack.py").write_text(TESTS)
    (folder / "tests/pytest.ini").write_text("[pytest]\n")
    blocks = [{"python": PYTHON, **cell} for cell in CELLS]
    (folder / "matrix.yaml").write_text(f"suites: tests\npackages: {common}\nprofiles: {{default: {blocks}}}\n")
    needs = [[*(f"{name}=={version}" for name, version in cell.items()), *common] for cell in CELLS]
    tox = f"env_list = {[f'c{number}' for number in range(len(needs))]}\nno_package = true\n"
    for number, deps in enumerate(needs):
        tox += f"[env.c{number}]\ndeps = {deps}\ncommands = [['pytest', 'tests']]\n"
    (folder / "tox.toml").write_text(tox)
    (folder / "noxfile.py").write_text(
        f"import nox\n@nox.session(venv_backend='virtualenv')\n@nox.parametrize('deps', {needs})\n"
        "def cell(session, deps):\n    session.install(*deps)\n    session.run('pytest', 'tests')\n"
    )


def farm(folder: Path, *arguments: str, **variables: str) -> Timing:
    return torchfarm(folder, "run", "--backend=venv", *arguments, **variables)


def tox(folder: Path) -> Timing:
    command = ["tox", "run-parallel", f"--parallel={cores()}", "--parallel-no-spinner"]
    return run(folder, command, UV_CACHE_DIR=str(folder / ".uv"))


def cold(folder: Path) -> None:
    write_project(folder)
    with_pip = run(folder, ["nox"], PIP_CACHE_DIR=str(folder / ".pip"))
    for leftover in (".nox", ".pip", ".farm"):
        shutil.rmtree(folder / leftover, ignore_errors=True)
    show("Nothing cached", farm(folder), "nox with pip", with_pip)


def changed(folder: Path) -> None:
    """One pin goes back and forth, so both tools resolve, make new environments and run every test."""
    pairs = []
    for turn in range(len(SMALL_PINS) + REPEATS):
        write_project(folder, SMALL_PINS[turn % len(SMALL_PINS)])
        for kept in ("locks", "results"):  # or torchfarm would know the pin from its last turn
            shutil.rmtree(state_of(folder) / kept, ignore_errors=True)
        pairs.append((farm(folder), tox(folder)))
    ours, theirs = map(median, zip(*pairs[len(SMALL_PINS) :], strict=True))  # the first turns fill the caches
    show("One pin changed, wheels cached", ours, "tox-uv", theirs)


def unchanged(folder: Path) -> None:
    if not (folder / "matrix.yaml").exists():
        write_project(folder)
    pairs = [(farm(folder), tox(folder)) for _ in range(1 + REPEATS)]
    ours, theirs = map(median, zip(*pairs[1:], strict=True))
    show("Nothing changed", ours, "tox-uv", theirs)


def scale(folder: Path) -> None:
    index, measured = Index(), []
    for count in (10, 100):
        project = folder / str(count)
        shutil.rmtree(project, ignore_errors=True)
        (project / "tests").mkdir(parents=True)
        (project / "tests/test_tiny.py").write_text("def test_imports():\n    import tiny\n")
        versions = [f"1.{minor}.0" for minor in range(count)]
        index.add("tiny", *versions)
        (project / "matrix.yaml").write_text(f"suites: tests\nprofiles: {{default: {{tiny: {versions}}}}}\n")
        measured.append(farm(project, UV_DEFAULT_INDEX=index.url))
    index.close()
    few, many = measured
    ratios = f"{many.seconds / few.seconds:.1f}× the time, {many.memory / few.memory:.2f}× the memory"
    show("100 tiny cells", many, "10 of them", few, ratios)


def session(folder: Path) -> None:
    """Times the whole command, which resolves, installs and reports, against pytest in an environment that is ready."""
    (folder / "tests").mkdir(exist_ok=True)
    (folder / "tests/conftest.py").write_text(SESSION_FIXTURE)
    for number in range(SESSION_FILES):
        (folder / f"tests/test_{number}.py").write_text(SESSION_TESTS)
    profiles = {"default": {"python": PYTHON, "torch": "auto"}}
    matrix = f"suites: tests\nisolation: session\npackages: {SESSION_PACKAGES}\nprofiles: {profiles}\n"
    (folder / "matrix.yaml").write_text(matrix)
    run(folder, ["uv", "venv", "--allow-existing", f"--python={sys.executable}", ".venv"])
    run(folder, ["uv", "pip", "install", "--python=.venv", *SESSION_PACKAGES], UV_CACHE_DIR=str(folder / ".uv"))

    def plain(*arguments: str) -> Timing:
        return run(folder, ["pytest", "tests", *arguments], python=str(folder / ".venv/bin/python"))

    farm(folder, "--", "tests/test_0.py")  # both fetch their wheels and write their bytecode first
    plain("-k", "test_0.py")
    pairs = [(farm(folder, "--fresh"), plain()) for _ in range(REPEATS)]
    ours, theirs = map(median, zip(*pairs, strict=True))
    show("1,500 tests in one session", ours, "pytest", theirs, f"{ours.seconds / theirs.seconds:.2f}× the time")
