"""A Dockerfile that builds a cell from its lock, without torchfarm."""

import re
import shlex
from collections.abc import Iterable, Sequence
from functools import cache

from packaging.requirements import Requirement

from torchfarm.facts.locks import Lock, applies_to
from torchfarm.facts.stack import SETUPTOOLS, TORCH
from torchfarm.support import bundled
from torchfarm.support.secrets.credentials import VARIABLE

DEFAULT_BASE_IMAGE = "debian:bookworm-slim"
_BUILD_TOOLS = (SETUPTOOLS, "wheel", "ninja")


def standalone_dockerfile(lock: Lock, base: str = DEFAULT_BASE_IMAGE) -> str | None:
    """Returns a lock's Dockerfile, or None if it has names that no resolver writes, as an edited file may."""
    built = [pin.name for pin in lock.pins if pin.source]
    if not re.fullmatch(r"3(\.\d+){1,2}", lock.python):
        return None
    if not all(re.fullmatch(r"[\w.-]+", name) for name in built):
        return None
    if not all(map(_is_a_constraint, lock.build_constraints)):
        return None
    secrets = dict.fromkeys(VARIABLE.findall(lock.as_requirements()))
    return dockerfile_for(lock.python, _install_commands(lock, built), _debian_packages(lock), base, secrets)


def dockerfile_for(
    python: str,
    install: Sequence[str],
    tools: Sequence[str],
    base: str = DEFAULT_BASE_IMAGE,
    secrets: Iterable[str] = (),
    usage: str = "docker build --tag cell . && docker run --rm -it cell",
    ending: Sequence[str] = ('CMD ["python"]',),
) -> str:
    """Fills in the template. `install` are commands that may use uv and Python, and `tools` Debian packages."""
    values = {
        "PYTHON": python,
        "USAGE": usage,
        "BASE": base,
        "TOOLS": "".join(f" {name}" for name in tools),
        "CONDA_SPEC": conda_spec(python),
        "SECRETS": "".join(f"\nARG {name}" for name in secrets),
        "INSTALL": " \\\n && ".join(install),
        "ENDING": "\n".join(ending),
    }
    return re.sub(r"@([A-Z_]+)@", lambda found: values[found[1]], _template())


def _is_a_constraint(text: str) -> bool:
    try:
        applies_to(Requirement(text), "3.12")
    except ValueError:
        return False
    return text.isprintable()


def _debian_packages(lock: Lock) -> list[str]:
    names = []
    if any(pin.source for pin in lock.pins):
        names.append("g++")
    if any(pin.url and pin.url.startswith("git+") for pin in lock.pins):
        names.append("git")
    return names


def _install_commands(lock: Lock, built: list[str]) -> list[str]:
    before, after = [], []
    install = "uv pip install --no-deps -r requirements.txt"
    add = "uv pip install --no-deps"
    if lock.build_constraints:
        before.append(f"printf '%s\\n' {shlex.join(lock.build_constraints)} > build-constraints.txt")
        install += " --build-constraints build-constraints.txt"
        add += " --constraints build-constraints.txt"
    if built and TORCH in lock.versions:  # they must be built against this torch, not in isolation
        install += "".join(f" --no-build-isolation-package={name}" for name in built)
        if missing := " ".join(tool for tool in _BUILD_TOOLS if tool not in lock.versions):
            before.append(f"{add} {missing}")
            after.append(f"uv pip uninstall {missing}")
        if refused := sorted(lock.versions.keys() - lock.usable_by_builds):
            before.append(f"{add} --target build-tools {shlex.join(refused)}")
            install = f'PYTHONPATH="$PWD/build-tools" {install}'
    return [*before, install, *after]


@cache
def _template() -> str:
    return (bundled.DOCKERFILES / "standalone.Dockerfile").read_text(encoding="utf-8")


def conda_spec(version: str) -> str:
    """Returns conda's spec for a Python, with a build string that rules out PyPy and free-threaded builds."""
    minor = int(version.split(".")[1])
    build = f"cp3{minor}" if minor >= 13 else "cpython"
    return f"python {version}.* *_{build}"
