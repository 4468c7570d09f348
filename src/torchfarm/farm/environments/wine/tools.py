"""A Python for Windows that has this checkout's torchfarm. It is put together on Linux, which is quicker."""

import sys
from pathlib import Path, PureWindowsPath

from torchfarm.facts.systems import WINDOWS
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.farm.resolve.uv import Uv
from torchfarm.support import bundled
from torchfarm.support.files import digest, file_digest, temporary_folder
from torchfarm.support.home import Home

CHECKOUT = bundled.MATRIX.parent
_PYTHON = "3.12"


def in_wine(path: Path) -> str:
    """Returns a path as Wine shows it, on drive Z."""
    return str(PureWindowsPath("Z:", path))


def ensure_tools(home: Home, scratch: Path) -> Path:
    """Returns the folder of the Python for Windows, and makes it if it is missing."""
    kept = home.wine / f"python-{digest(CHECKOUT, file_digest(CHECKOUT / 'pyproject.toml'))[:8]}"
    with home.locked("wine-tools"):
        if not kept.exists():
            with temporary_folder(scratch) as folder:
                Pythons(home, scratch).fetch(_PYTHON, folder / "python", kept, platform="win-64")
                _add_torchfarm(folder / "python", Uv(CHECKOUT, home.uv_cache))
                kept.parent.mkdir(exist_ok=True)
                (folder / "python").rename(kept)
    return kept


def _add_torchfarm(prefix: Path, uv: Uv) -> None:
    packages = prefix / "Lib/site-packages"
    for_windows = [f"--python-platform={WINDOWS.uv_platform}", f"--python-version={_PYTHON}"]
    options = [f"--python={sys.executable}", *for_windows, "--link-mode=copy", "--no-cache"]
    uv.run("pip", "install", *options, "--target", packages, "--editable", CHECKOUT)
    (packages / "_editable_impl_torchfarm.pth").write_text(in_wine(CHECKOUT / "src"), "utf-8")
    (prefix / "Scripts").mkdir(exist_ok=True)
    for program in packages.glob("bin/*.exe"):
        program.rename(prefix / "Scripts" / program.name)
    (prefix / "Scripts/torchfarm.bat").write_text('@"%~dp0..\\python.exe" -m torchfarm %*\n', "ascii")
