"""Every session calls the package, which is installed once into .nox/farm. nox itself is all that a machine needs."""

import json
import os
import subprocess
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).resolve().parent
FARM = ROOT / ".nox/farm"
SCRIPTS = "Scripts" if sys.platform == "win32" else "bin"
PYTHON = str(FARM / SCRIPTS / "python")
UV = str(FARM / SCRIPTS / "uv")
WINE = "torchfarm.farm.environments.wine"
IN_PARALLEL = ["--numprocesses=auto", "--dist=worksteal"]

os.environ.setdefault("UV", UV)  # or nox opens every session with "uv binary not found"
nox.needs_version = ">=2024.4.15"
nox.options.sessions = ["lint", "tests"]
nox.options.default_venv_backend = "none"


def set_up() -> None:
    stamp, wanted = FARM / "stamp", f"{ROOT}\n{(ROOT / 'pyproject.toml').read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        print("Installing torchfarm into .nox/farm", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "virtualenv", "--quiet", "--clear", FARM], check=True)
        subprocess.run([PYTHON, "-m", "pip", "install", "--quiet", "--editable", ROOT], check=True)
        stamp.write_text(wanted)


def call(session: nox.Session, *arguments: str, python: str = PYTHON) -> None:
    session.run(python, *arguments, external=True, interrupt_timeout=15)


def install(session: nox.Session, *arguments: str, python: str = PYTHON) -> None:
    session.run(UV, "pip", "install", "--quiet", "--python", python, *arguments, external=True)


def torch_environment(session: nox.Session) -> str:
    """The newest torch with anyattn, and an xformers whose own masks the tests can use."""
    session.env["PYTHONDONTWRITEBYTECODE"] = None
    python = str(ROOT / ".nox/torch" / SCRIPTS / "python")
    session.run(UV, "venv", "--quiet", "--allow-existing", "--python", PYTHON, ".nox/torch", external=True)
    install(session, "--editable", "packages/anyattn[test]", python=python)
    install(session, "--no-deps", "xformers==0.0.35", python=python)
    return python


def farm(session: nox.Session, *arguments: str, module: str = "torchfarm") -> None:
    try:
        call(session, "-m", module, *arguments)
    except nox.command.CommandFailed as error:  # nox would turn our exit codes 2 and 3 into 1
        if (code := getattr(error, "return_code", None) or 1) > 1:
            sys.exit(code)
        raise


@nox.session
def matrix(session: nox.Session) -> None:
    """Run the matrix. Arguments after -- go to `torchfarm run`."""
    farm(session, "run", *session.posargs)


@nox.session
def torchfarm(session: nox.Session) -> None:
    """Any other command, as in `nox -s torchfarm -- diagnose error.txt`."""
    farm(session, *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Test the farm, then anyattn. Arguments after -- go to pytest, for the farm's tests alone."""
    install(session, "--group", "test")
    session.env["TORCHFARM_TESTS_TORCH"] = torch_environment(session)  # for the simulated GPU's tests
    call(session, "-m", "pytest", *(session.posargs or IN_PARALLEL))
    if not session.posargs:
        session.notify("test_anyattn")


@nox.session
def test_anyattn(session: nox.Session) -> None:
    """Test anyattn in depth, on the newest torch."""
    session.env["OMP_NUM_THREADS"] = "1"  # the workers have the cores
    options = session.posargs or IN_PARALLEL
    call(session, "-m", "pytest", "packages/anyattn", *options, python=torch_environment(session))


@nox.session
def lint(session: nox.Session) -> None:
    """Run ruff, mypy and import-linter on the Python, gcc's analyser on the simulator, Biome on the page."""
    install(session, "--group", "lint")
    call(session, "-m", "ruff", "check")
    call(session, "-m", "ruff", "format", "--check")
    call(session, "-m", "mypy")
    call(session, "-m", "mypy", "--config-file", "packages/anyattn/pyproject.toml", "packages/anyattn/src")
    session.run(FARM / SCRIPTS / "lint-imports", "--no-cache", external=True)
    call(session, "tests/simulator/lint_native.py")
    call(session, "tests/report/lint_page.py")


@nox.session
def bench(session: nox.Session) -> None:
    """Time the farm beside tox-uv, nox and uv. Arguments after -- name the cases."""
    install(session, "--group", "test", "--group", "bench")
    session.env["PYTHONPATH"] = "tests"  # for its tiny index
    call(session, "benchmarks/farm.py", *session.posargs)


@nox.session
def base_image(session: nox.Session) -> None:
    """Make a base image with debootstrap, where no registry can be reached."""
    call(session, "-m", "torchfarm.farm.environments.docker.base_image", *session.posargs)


@nox.session
def windows(session: nox.Session) -> None:
    """Run the matrix as on Windows, under Wine in a container. Arguments after -- go to `torchfarm run`."""
    farm(session, "torchfarm", "run", *session.posargs, module=WINE)


@nox.session
def wine(session: nox.Session) -> None:
    """Any Windows command under Wine, in this folder: `-- torchfarm ARGUMENTS`, or `-- cmd "LINE"`."""
    session.chdir(session.invoked_from)
    farm(session, *session.posargs, module=WINE)


def add_cell_session(cell: str) -> None:
    @nox.session(name=cell, tags=["cell"])
    def run_cell(session: nox.Session) -> None:
        """Run this cell of the default profile."""
        farm(session, "run", "--cell", cell, "--out", f"reports/{cell}", *session.posargs)


set_up()
# If the matrix is faulty there are no cell sessions, and `nox -s matrix` says why.
listing = subprocess.run([PYTHON, "-m", "torchfarm", "plan", "--json"], cwd=ROOT, capture_output=True)
for planned in json.loads(listing.stdout)["cells"] if listing.returncode == 0 else ():
    add_cell_session(planned["id"])
