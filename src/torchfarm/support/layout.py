"""Where a venv, or an installed Python, keeps its parts on this system."""

import sys
from pathlib import Path

_IS_WINDOWS = sys.platform == "win32"


def scripts_of(venv: Path) -> Path:
    """The folder that activation puts on PATH."""
    return venv / ("Scripts" if _IS_WINDOWS else "bin")


def python_of(venv: Path) -> Path:
    return scripts_of(venv) / ("python.exe" if _IS_WINDOWS else "python")


def base_python_of(prefix: Path) -> Path:
    """The interpreter of an installed Python or a conda environment, which on Windows is not among its scripts."""
    return prefix / "python.exe" if _IS_WINDOWS else python_of(prefix)


def site_packages_of(venv: Path) -> Path:
    """Finds a venv's site-packages. The venv must exist, since outside Windows that path names its Python."""
    if _IS_WINDOWS:
        return venv / "Lib/site-packages"
    for folder in venv.glob("lib/*/site-packages"):
        return folder
    raise FileNotFoundError(f"{venv} has no site-packages")
