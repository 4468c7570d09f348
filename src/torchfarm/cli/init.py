"""`torchfarm init`."""

import json
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.farm.init.filling import filled
from torchfarm.farm.init.first_matrix import first_matrix
from torchfarm.farm.init.origin import own_origin
from torchfarm.support.errors import BadInput
from torchfarm.support.files import write_atomically

_WORKFLOWS = {
    ".github/workflows/compatibility.yml": "nightly.yml",
    ".github/workflows/compatibility-check.yml": "pull_request.yml",
}


def init(folder: Annotated[Path, typer.Argument(help="The project's folder.")] = Path()) -> None:
    if not folder.is_dir():
        raise BadInput(f"{folder}: is not a folder. Name your project's.")
    origin = own_origin(folder)
    _write_matrix(folder)
    _write_noxfile(folder / "noxfile.py", origin.here)
    _write_workflows(folder, origin.anywhere)
    print("Next: add reports/ to .gitignore, and run `torchfarm run`.")
    print('No GPU is needed to try your tests on one: add `--simulate-gpu "RTX 5090"`, or fill in `simulate_gpus`.')


def _write_matrix(folder: Path) -> None:
    for path in (folder / "matrix.yaml", folder / "matrix.yml"):
        if path.exists():
            print(f"Kept {path}")
            return
    _write(folder / "matrix.yaml", first_matrix(folder, print))


def _write_noxfile(path: Path, requirement: str) -> None:
    text = filled("noxfile.py.txt", REQUIREMENT=json.dumps(requirement))
    if path.exists() and "torchfarm" not in path.read_text("utf-8", "replace"):
        print(f"Kept {path}. For `nox -s matrix`, add this to it:\n\n{text}")
        return
    is_new = _write(path, text)
    if is_new and "file://" in requirement:
        print(f"TORCHFARM in {path} is a path on this machine. For others to use it, make it a URL.")


def _write_workflows(folder: Path, requirement: str | None) -> None:
    written = []
    for name, template in _WORKFLOWS.items():
        steps = filled("install_steps.yml", FILE=name).rstrip()
        text = filled(template, REQUIREMENT=json.dumps(requirement or ""), INSTALL=steps)
        if _write(folder / name, text):
            written.append(name)
    if written and not requirement:
        print(
            f"To edit: CI cannot install torchfarm from where this one came. In {' and '.join(written)}, "
            "set TORCHFARM to its git URL, or to a wheel that you commit."
        )


def _write(path: Path, text: str) -> bool:
    """Writes a file unless it exists, and tells whether it did."""
    if path.exists():
        print(f"Kept {path}")
        return False
    write_atomically(path, text)
    print(f"Wrote {path}")
    return True
