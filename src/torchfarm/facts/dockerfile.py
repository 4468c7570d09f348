"""A Dockerfile that builds a cell from its lock, without torchfarm."""

import re
import shlex
from functools import cache

from torchfarm.facts.locks import Lock
from torchfarm.facts.stack import SETUPTOOLS, TORCH
from torchfarm.support import bundled
from torchfarm.support.secrets.credentials import VARIABLE

DEFAULT_BASE_IMAGE = "debian:bookworm-slim"
_BUILD_TOOLS = (SETUPTOOLS, "wheel", "ninja")


def standalone_dockerfile(lock: Lock, base: str = DEFAULT_BASE_IMAGE) -> str | None:
    """None for a lock with names that no resolver writes, as an edited results file may hold."""
    built = [pin.name for pin in lock.pins if pin.source]
    if not re.fullmatch(r"3(\.\d+){1,2}", lock.python):
        return None
    if not all(re.fullmatch(r"[\w.-]+", name) for name in built):
        return None
    secrets = dict.fromkeys(VARIABLE.findall(lock.as_requirements()))
    values = {
        "PYTHON": lock.python,
        "BASE": base,
        "TOOLS": "".join(f" {name}" for name in _debian_packages(lock)),
        "CONDA_SPEC": conda_spec(lock.python),
        "SECRETS": "".join(f"\nARG {name}" for name in secrets),
        "INSTALL": " \\\n && ".join(map(shlex.join, _install_commands(lock, built))),
    }
    return re.sub(r"@([A-Z_]+)@", lambda found: values[found[1]], _template())


def _debian_packages(lock: Lock) -> list[str]:
    names = []
    if any(pin.source for pin in lock.pins):
        names.append("g++")
    if any(pin.url and pin.url.startswith("git+") for pin in lock.pins):
        names.append("git")
    return names


def _install_commands(lock: Lock, built: list[str]) -> list[list[str]]:
    install = ["uv", "pip", "install", "--no-deps", "-r", "requirements.txt"]
    if not built or TORCH not in lock.versions:
        return [install]
    # They must be built against this torch, not in isolation.
    install += [f"--no-build-isolation-package={name}" for name in built]
    missing_tools = [tool for tool in _BUILD_TOOLS if tool not in lock.versions]
    if not missing_tools:
        return [install]
    add_tools = ["uv", "pip", "install", "--no-deps", *missing_tools]
    remove_tools = ["uv", "pip", "uninstall", *missing_tools]
    return [add_tools, install, remove_tools]


@cache
def _template() -> str:
    return (bundled.DOCKERFILES / "standalone.Dockerfile").read_text(encoding="utf-8")


def conda_spec(version: str) -> str:
    """The build string rules out PyPy and the free-threaded builds."""
    minor = int(version.split(".")[1])
    build = f"cp3{minor}" if minor >= 13 else "cpython"
    return f"python {version}.* *_{build}"
