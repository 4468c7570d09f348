"""`torchfarm export`."""

import re
import shlex
import shutil
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli import options
from torchfarm.facts.dockerfile import DEFAULT_BASE_IMAGE, standalone_dockerfile
from torchfarm.facts.locks import Lock
from torchfarm.farm.matrix.records import Cell
from torchfarm.farm.resolve.projects import copy_project
from torchfarm.farm.resolve.wheel_tags import resolve_for_linux
from torchfarm.farm.run.session import open_session
from torchfarm.support.errors import BadInput
from torchfarm.support.files import check_folder, write_atomically

# Words by which each file of an earlier export is recognised.
_MARKS = {"Dockerfile": b"with exactly the packages in", "requirements.txt": b"# Python 3."}
_COPIES = "packages"


def export(
    cell: options.CellName,
    matrix: options.Matrix = None,
    profile: options.AnyProfile = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Default: a folder named after the cell.")] = None,
    base_image: options.BaseImage = None,
) -> None:
    _check_image_name(base_image)
    resolve_for_linux()
    with open_session(matrix) as session:
        chosen = session.cell(cell, profile)
        out = out or Path(chosen.id)
        _check_place(out)
        lock = session.lock(chosen)
        sources = [session.matrix.folder / pin.path for pin in lock.pins if pin.path]
        if sources:
            _check_place_of_copies(out)
        lock = _copy_local_packages(lock, session.matrix.folder, out)
    _write_files(lock, base_image, out)
    _say_how_to_build(chosen, lock, out)
    for source in sources:
        _warn_of_a_new_top_folder(source, out / _COPIES)


def _check_image_name(base_image: str | None) -> None:
    if base_image and not re.fullmatch(r"\w[\w./:@-]*", base_image):
        raise BadInput(f"--base-image {base_image!r}: is not the name of an image.")


def _check_place(out: Path) -> None:
    """Refuses a folder in which the export would replace anything but an earlier export."""
    check_folder(out, "--out")
    for name, mark in _MARKS.items():
        path = out / name
        if path.exists() and mark not in path.read_bytes():
            raise BadInput(f"{path}: exists, and is not an export. Choose another --out.")


def _check_place_of_copies(out: Path) -> None:
    """Refuses a `packages` folder that no export made, since a project may have one with its own sources."""
    earlier = out / "requirements.txt"
    if (out / _COPIES).exists() and not (earlier.is_file() and f"./{_COPIES}/".encode() in earlier.read_bytes()):
        raise BadInput(f"{out / _COPIES}: exists, and is not of an export. Choose another --out.")


def _copy_local_packages(lock: Lock, project: Path, out: Path) -> Lock:
    """Copies the local packages into the export, and returns a lock that names the copies."""
    pins = []
    for pin in lock.pins:
        if pin.path:
            copy = _copy(project / pin.path, pin.name, out / _COPIES)
            pin = pin.model_copy(update={"path": copy.relative_to(out).as_posix()})
        pins.append(pin)
    return Lock(python=lock.python, pins=tuple(pins))


def _copy(source: Path, name: str, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    if source.is_file():  # a wheel must keep its file name
        shutil.copy(source, folder / source.name)
        return folder / source.name
    copy_project(source, folder / name)
    return folder / name


def _write_files(lock: Lock, base_image: str | None, out: Path) -> None:
    write_atomically(out / "requirements.txt", lock.as_requirements())
    dockerfile = standalone_dockerfile(lock, base_image or DEFAULT_BASE_IMAGE)
    write_atomically(out / "Dockerfile", str(dockerfile))


def _warn_of_a_new_top_folder(project: Path, copies: Path) -> None:
    """Warns if the export may break the project's build.

    In a flat layout, setuptools takes each top folder with a module's name for a package, and refuses two.
    """
    project, copies = project.resolve(), copies.resolve()
    if copies.is_relative_to(project) and not (project / "src").is_dir():
        top = copies.relative_to(project).parts[:1]
        if top and top[0].isidentifier():
            print(
                f"warning: {top[0]}/ now lies in your project, whose build may take it for a package and fail. "
                "Move the export away, or give --out a name with a hyphen."
            )


def _say_how_to_build(cell: Cell, lock: Lock, out: Path) -> None:
    for pin in lock.pins:
        if pin.path:
            print(f"Copied {pin.name} to {out / pin.path}")
    print(f"Wrote {out / 'Dockerfile'} and {out / 'requirements.txt'}. Build them with:")
    print(f"  docker build --tag cell {shlex.quote(str(out))}")
    if cell.block.indexes:
        print("This cell uses indexes of its own. Pass them with --build-arg UV_INDEX=...")
