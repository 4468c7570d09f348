"""Finds an installed Python, or fetches one from conda-forge."""

import json
import os
import re
import sys
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_data_path

from torchfarm.facts.dockerfile import conda_spec
from torchfarm.farm.resolve import conda
from torchfarm.support import processes
from torchfarm.support.errors import FarmError
from torchfarm.support.files import remove_tree, temporary_folder
from torchfarm.support.home import Home
from torchfarm.support.layout import base_python_of

# torch needs ctypes, and triton and source builds need the headers: a Python without them would fail for that reason.
_DESCRIBE = """
import ctypes, json, os, platform, ssl, sys, sysconfig
assert platform.python_implementation() == "CPython" and not sysconfig.get_config_var("Py_GIL_DISABLED")
assert os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h"))
print(json.dumps([platform.python_version(), os.path.realpath(sys.executable), sys.base_prefix]))
"""


@dataclass(frozen=True)
class Python:
    version: str
    executable: Path
    prefix: Path


class Pythons:
    def __init__(self, home: Home, scratch: Path) -> None:
        self.home = home
        self.scratch = scratch
        self._found = processes.Once[Python]()

    def get(self, version: str) -> Python:
        return self._found.get(version, lambda: self._installed(version) or self._fetched(version))

    def fetch(self, version: str, target: Path, prefix: Path, platform: str = "") -> None:
        """Puts in `target` a Python that works once it stands at `prefix`. `platform` is conda's name for another."""
        if cause := conda.fetch([conda_spec(version)], target, prefix, self.scratch, platform):
            raise FarmError(f"Python {version} cannot be fetched from conda-forge ({cause}). Install it, or try again.")

    def _installed(self, version: str) -> Python | None:
        for path in _candidates(version):
            if python := self._describe(path, version):
                return python
        return None

    def _fetched(self, version: str) -> Python:
        prefix = self.home.pythons / version
        with self.home.locked(f"python-{version}"):
            if python := self._describe(base_python_of(prefix), version):
                return python
            with temporary_folder(self.scratch) as folder:
                self.fetch(version, folder / "python", prefix)
                remove_tree(prefix)
                prefix.parent.mkdir(exist_ok=True)
                (folder / "python").rename(prefix)
        if python := self._describe(base_python_of(prefix), version):
            return python
        raise FarmError(f"Python {version} from conda-forge does not run on this machine. Install it yourself.")

    def _describe(self, path: Path, version: str) -> Python | None:
        if not path.is_file():
            return None
        answer = processes.capture([path, "-I", "-S", "-c", _DESCRIBE], os.environ, self.scratch, 60)
        if answer.returncode or not answer.stdout:
            return None
        found, executable, prefix = json.loads(answer.stdout)
        if not re.fullmatch(rf"{re.escape(version)}(\.\d+((a|b|rc)\d+)?)?", found):
            return None
        return Python(found, Path(executable), Path(prefix))


def _candidates(version: str) -> list[Path]:
    """Lists where a Python may be: among pyenv's and uv's, newest first, and then on the PATH."""
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    uv_data = user_data_path("uv", False, roaming=True) if sys.platform != "darwin" else Path.home() / ".local/share/uv"
    managed = Path(os.environ.get("UV_PYTHON_INSTALL_DIR") or uv_data / "python")
    prefixes = sorted([*pyenv.glob("versions/*"), *managed.glob("*")], key=_version_in_name, reverse=True)
    folders = [base_python_of(prefix).parent for prefix in prefixes]
    # A shim, or Windows' link to its store, is no Python.
    folders += [Path(folder) for folder in os.get_exec_path() if Path(folder).name not in ("shims", "WindowsApps")]
    name = "python.exe" if sys.platform == "win32" else executable_name(version)
    return [folder / name for folder in folders]


def _version_in_name(prefix: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", prefix.name)]


def executable_name(version: str) -> str:
    major, minor, *_ = version.split(".")
    return f"python{major}.{minor}"
