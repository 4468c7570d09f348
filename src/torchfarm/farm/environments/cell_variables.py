"""What a venv sees of the host's environment: how to reach the system, its GPU driver and the network, and no more."""

import os
import re
import shutil
import sys
from pathlib import Path

from torchfarm.support.home import Home
from torchfarm.support.system import wine

_DECISIVE = re.compile(r"LD_LIBRARY_PATH|(CUDA|HIP)_VISIBLE_DEVICES|CUDA_(HOME|PATH)")
_HARMLESS = re.compile(r"(?i:(https?|no)_proxy)|SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|TERM")
_FOR_BUILDS = re.compile(
    r"CC|CXX|C(XX|PP)?FLAGS|LDFLAGS|TORCH_CUDA_ARCH_LIST"
    r"|INCLUDE|LIB(PATH)?|DISTUTILS_USE_SDK|(VC|VS|WINDOWSSDK)\w+|SDKROOT|MACOSX_DEPLOYMENT_TARGET"
)
# Without these, Windows' own libraries and Python's do not work.
_OF_WINDOWS = re.compile(
    r"SYSTEM(ROOT|DRIVE)|WINDIR|COMSPEC|PATHEXT|OS|USERNAME|PROGRAM(DATA|FILES.*|W6432)|(NUMBER_OF_)?PROCESSOR\w+"
)
_WINE_SETTINGS = re.compile(r"WINEDLLOVERRIDES|KMP_AFFINITY|MKL_CBWR")


def decisive() -> dict[str, str]:
    """Returns the host's environment variables that can change an outcome."""
    return _of_the_host(_DECISIVE) | (_of_the_host(_WINE_SETTINGS) if wine() else {})


def system_path() -> list[str]:
    if sys.platform == "win32":
        root = os.environ["SYSTEMROOT"]
        return [rf"{root}\System32", root, rf"{root}\System32\Wbem", rf"{root}\System32\WindowsPowerShell\v1.0"]
    homebrew = ["/opt/homebrew/bin"] if sys.platform == "darwin" else []
    return [*homebrew, "/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"]  # triton 2.1 calls ldconfig


def for_a_cell(own_home: Path, scripts: Path, farm: Home, is_for_a_build: bool) -> dict[str, str]:
    variables = _of_the_host(_HARMLESS)
    if is_for_a_build:
        variables |= _of_the_host(_FOR_BUILDS)
        path = os.get_exec_path()
    else:
        nvidia_smi = shutil.which("nvidia-smi")
        path = [*system_path(), *([str(Path(nvidia_smi).parent)] if nvidia_smi else [])]
    variables["PATH"] = os.pathsep.join([str(scripts), *path])
    variables["PYTORCH_KERNEL_CACHE_PATH"] = str(own_home)  # or it would lie among the shared downloads
    if sys.platform != "win32":
        return variables | {"HOME": str(own_home), "LANG": "C.UTF-8"}
    return {
        **variables,
        **_of_the_host(_OF_WINDOWS),
        **dict.fromkeys(("USERPROFILE", "APPDATA", "LOCALAPPDATA"), str(own_home)),
        # Elsewhere these two are links in the cell's home.
        "HF_HOME": str(farm.downloads / "huggingface"),
        "TORCH_HOME": str(farm.downloads / "torch"),
    }


def _of_the_host(names: re.Pattern[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if names.fullmatch(name)}
