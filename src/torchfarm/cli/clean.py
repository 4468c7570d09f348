"""`torchfarm clean`."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from torchfarm.cli.options import Backend, BackendName
from torchfarm.farm.environments.docker.connection import named_engine
from torchfarm.farm.environments.docker.engine import Engine
from torchfarm.support.errors import FarmError
from torchfarm.support.files import disk_usage, remove_tree
from torchfarm.support.home import Home
from torchfarm.support.units import show_size


@dataclass(frozen=True)
class Stored:
    folders: dict[str, list[Path]]
    """The folders, by what they hold."""
    engine: Engine | None
    images: dict[str, int]
    """The images' sizes by tag, each before the layer that it is built on."""


def clean(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the sizes, and free nothing.")] = False,
    backend: Backend = BackendName.auto,
) -> None:
    home = Home()
    stored = _find_stored(home, backend)
    total = _show_sizes(stored)
    if dry_run:
        print(f"{show_size(total):>9}  in all, in {home.root}")
        return
    _remove(stored, home)
    print(f"Freed {show_size(total)} from {home.root}.")
    _mention_images_in_use(stored)


def _find_stored(home: Home, backend: BackendName) -> Stored:
    folders = {
        "wheels": [home.own_uv_cache, home.seals, home.sizes],
        "bytecode": [home.bytecode],
        "Pythons": [home.pythons],
        "source builds": [home.built],
        "model downloads": [home.downloads],
        "locks and results": [home.locks, home.results],
        "library look-ups": [home.libraries],
        "Wine's Windows": [home.wine],
        "logs": [home.logs],
        "unfinished runs": [home.runs],
    }
    if home.uv_cache != home.own_uv_cache:
        print("Your UV_CACHE_DIR is left alone.")
    if backend == BackendName.venv:
        return Stored(folders, engine=None, images={})
    try:
        engine = Engine(home)
    except FarmError as error:
        if backend == BackendName.docker or named_engine():
            print(f"Images are left alone: {error}")
        return Stored(folders, engine=None, images={})
    return Stored(folders, engine, engine.images())


def _show_sizes(stored: Stored) -> int:
    """Prints each size, and returns their sum."""
    sizes = {name: disk_usage(*folders) for name, folders in stored.folders.items()}
    if stored.engine:
        sizes["images"] = sum(stored.images.values())
    for name, size in sizes.items():
        print(f"{show_size(size):>9}  {name}")
    return sum(sizes.values())


def _remove(stored: Stored, home: Home) -> None:
    try:
        with home.locked("in-use", wait=False):
            for folder in itertools.chain(*stored.folders.values()):
                remove_tree(folder)
            if stored.engine:
                stored.engine.remove_strays()
                for tag in stored.images:
                    stored.engine.remove_image(tag)
    except BlockingIOError:
        raise FarmError("a run is using these files. Clean when it has ended.") from None


def _mention_images_in_use(stored: Stored) -> None:
    if stored.engine and (left := stored.engine.images()):
        print(f"{len(left)} of the images stay, because a container uses them.")
