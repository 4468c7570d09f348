"""An environment that the user made. Tests run in it as it is, and nothing in it changes."""

import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.version import Version

from torchfarm.farm.environments.backend import Job, python_variables
from torchfarm.farm.resolve.question import RUNNER_NEEDS
from torchfarm.farm.resolve.uv import Uv
from torchfarm.support import processes
from torchfarm.support.errors import BadInput
from torchfarm.support.files import write_lines
from torchfarm.support.layout import base_python_of, python_of

_OLDEST_PYTEST = 7
_OLDEST_PYTHON_FOR_OUR_PYTEST = Version("3.11")
_PYTEST = ("pytest", "pluggy", "iniconfig")
# pytest needs these too, but the environment's own must not be hidden.
_PYTEST_DEPENDENCIES = ("packaging", "pygments")
# These make float32 as coarse as float16, by choice. The suites would take that for a wrong result.
_LOWER_PRECISION = ("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "NVIDIA_TF32_OVERRIDE")
_UNSET = ("PYTHONDONTWRITEBYTECODE", "PYTEST_ADDOPTS", "PYTEST_PLUGINS", *_LOWER_PRECISION)
_CACHES = ("PYTHONPYCACHEPREFIX", "TRITON_CACHE_DIR", "TORCHINDUCTOR_CACHE_DIR")


def find_python(typed: str | None) -> Path:
    """Finds the interpreter that was named, or the active one. It follows no links, since a venv's python is one."""
    for name in _python_candidates(typed):
        if found := shutil.which(name):
            return Path(found).absolute()
    example = python_of(Path(".venv"))
    raise BadInput(f"--python {typed or 'python'}: there is no such program. Give one such as {example}.")


def _python_candidates(typed: str | None) -> list[str]:
    if typed:
        return [typed, *_pythons_in(typed)]
    if active := os.environ.get("VIRTUAL_ENV") or os.environ.get("CONDA_PREFIX"):
        return [*_pythons_in(active), "python", "python3"]
    return ["python", "python3"]


def _pythons_in(folder: str) -> list[str]:
    """Returns where the interpreter would be if the folder were a venv, and if it were a conda environment."""
    return [str(python_of(Path(folder))), str(base_python_of(Path(folder)))]


def lend_pytest(python: Path, installed: dict[str, str], folder: Path, uv: Uv) -> bool:
    """Puts a pytest in the folder if the environment has no usable one, and tells whether it did.

    It copies our own where that fits, which needs no network.
    """
    if Version(installed.get("pytest", "0")).major >= _OLDEST_PYTEST:
        return False
    if Version(installed["python"]) >= _OLDEST_PYTHON_FOR_OUR_PYTEST:
        missing = [name for name in _PYTEST_DEPENDENCIES if name not in installed]
        for name in [*_PYTEST, *missing]:
            _copy_our_package(name, folder)
    else:
        _install_pytest(python, installed, folder, uv)
    return True


def _copy_our_package(name: str, folder: Path) -> None:
    for file in metadata.files(name) or ():
        is_a_script = file.parts[0] == ".."
        if not is_a_script and file.suffix != ".pyc":
            (folder / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), folder / file)


def _install_pytest(python: Path, installed: dict[str, str], folder: Path, uv: Uv) -> None:
    present = write_lines(folder.with_name("present.txt"), installed.keys() - {"python", *_PYTEST})
    install = ["pip", "install", "--python", str(python), "--target", str(folder), "--link-mode=copy"]
    install += ["--excludes", str(present), RUNNER_NEEDS]
    if uv.attempt(*install, "--offline").returncode:
        uv.run(*install)


@dataclass
class ExistingEnvironment:
    python: Path

    def run(self, job: Job, on_line: Callable[[str], None]) -> int:
        return processes.stream([self.python, *job.arguments], self._variables(job), job.folder, on_line)

    def _variables(self, job: Job) -> dict[str, str]:
        """Returns a job's variables: the user's own, as part of their environment, with caches in the job's folder."""
        variables = {**os.environ, **python_variables(job, job.folder), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
        for name in _UNSET:
            variables.pop(name, None)
        for name in _CACHES:
            variables[name] = str(job.folder / "caches" / name)
        return variables
