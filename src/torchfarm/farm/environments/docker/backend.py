"""The container backend. A cell is an image, named by its lock; the suites are copied in for each run."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from torchfarm.facts.locks import Lock
from torchfarm.farm.environments.backend import Needs, Recipe, without_source_builds
from torchfarm.farm.environments.docker import container
from torchfarm.farm.environments.docker.archives import FolderArchive
from torchfarm.farm.environments.docker.engine import Engine, engine_call
from torchfarm.farm.environments.docker.layers import PACKAGES, Layer, cell_tag, layers_of
from torchfarm.farm.environments.host import GPU_QUERY
from torchfarm.farm.environments.wheel_cache import WheelCache
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.support import bundled
from torchfarm.support.errors import FarmError
from torchfarm.support.files import digest, temporary_folder
from torchfarm.support.layout import site_packages_of


class DockerBackend:
    name = "docker"
    limits_memory = True

    def __init__(
        self, engine: Engine, base: str, pythons: Pythons, gpus: str | None, memory: int, simulates: bool = False
    ) -> None:
        self.engine = engine
        self.base = base
        self.pythons = pythons
        self.scratch = pythons.scratch
        self.gpus = gpus
        # triton compiles its launchers, on a simulated GPU too, and the simulator is built in the cell.
        self.has_compiler = bool(gpus) or simulates
        self.memory = min(memory, engine.memory)
        self.cache = WheelCache(engine.home, self.scratch)
        engine.remove_strays()
        self.devices = self._list_gpus() if gpus else ""

    def identity(self, python: str) -> str:
        return digest(self.name, self.base, python, self.devices, self.has_compiler)

    def needs(self, lock: Lock) -> Needs:
        layers = self._layers(lock)
        if any(pin.source for pin in lock.pins):
            layers += self._layers(without_source_builds(lock), builds=True)
        image = cell_tag(lock, self.base, self.has_compiler)
        spare_copies = 1 if self.engine.loads_single_layers else 2

        sizes = {layer.tag: layer.size for layer in layers}
        sizes[image] = 0  # only a second name for its last layer
        for layer in layers:
            if layer.kind == "light":  # their wheels stay in the cache, for other images
                sizes |= self.cache.needs(layer.pins)
        return Needs(sizes, while_making={image: spare_copies * max(layer.size for layer in layers)})

    def stored(self) -> dict[str, int]:
        return self.cache.stored() | self.engine.images()

    def drop(self, pieces: Iterable[str]) -> None:
        pieces = list(pieces)
        tags = self.engine.images()
        self.cache.drop(pieces)
        with self.engine.home.locked("images"):
            for piece in pieces:
                if piece in tags:
                    self.engine.remove_image(piece)

    @contextmanager
    def open(self, recipe: Recipe) -> Iterator[container.Container]:
        memory = None if recipe.compiler else self.memory
        with container.start(self.engine, self._image(recipe), self.scratch.name, memory, self.gpus) as started:
            yield started

    def _layers(self, lock: Lock, builds: bool = False) -> list[Layer]:
        return layers_of(lock, self.base, compiler=builds, compiler_first=self.has_compiler)

    def _image(self, recipe: Recipe) -> str:
        """Returns the name of the recipe's image, and builds it if it is missing."""
        engine = self.engine
        tag = cell_tag(recipe.lock, self.base, recipe.compiler or self.has_compiler)
        if tag not in engine.images():
            with engine.home.locked("images"):
                top_layer = self._build_missing_layers(recipe)
                if recipe.compiler:
                    return top_layer
                with engine_call("name an image"):
                    engine.api.tag(top_layer, engine.repository, tag)
        return engine.image_name(tag)

    def _build_missing_layers(self, recipe: Recipe) -> str:
        """Builds the layers that are missing, and returns the name of the image that has them all."""
        present = self.engine.images()
        parent = self.base
        for layer in self._layers(recipe.lock, recipe.compiler):
            if layer.tag not in present:
                self._build(layer, parent, recipe)
            parent = self.engine.image_name(layer.tag)
        return parent

    def _build(self, layer: Layer, parent: str, recipe: Recipe) -> None:
        with temporary_folder(self.scratch) as context:
            if layer.kind == "compiler":
                self._build_dockerfile("compiler.Dockerfile", context, parent, layer)
                return
            files = context / "files"
            if layer.kind == "python":
                self.pythons.fetch(recipe.lock.python, files, container.PREFIX)
                _link_to_shared_packages(files)
            else:
                self._unpack(layer, recipe, files)
            if self.engine.loads_single_layers:
                self.engine.load_layer(FolderArchive(files, str(container.PREFIX)), parent, layer.tag)
            else:
                self._build_dockerfile("layer.Dockerfile", context, parent, layer)

    def _build_dockerfile(self, name: str, context: Path, parent: str, layer: Layer) -> None:
        shutil.copy(bundled.DOCKERFILES / name, context / "Dockerfile")
        self.engine.build(context, parent, layer.tag)

    def _unpack(self, layer: Layer, recipe: Recipe, folder: Path) -> None:
        """Installs into a venv whose scripts find the Python beside them, then takes out all that made it a venv."""
        python = self.pythons.get(recipe.lock.python).executable
        recipe.uv.run("venv", "--no-project", "--no-config", "--relocatable", "--python", python, folder)
        scaffolding = [path for path in folder.rglob("*") if path.is_symlink() or path.is_file()]
        kept_before = self.cache.stored()
        self.cache.install(layer.pins, recipe, folder)
        # These hold the path of a local wheel on this machine.
        origins = list(folder.glob("lib/*/site-packages/*.dist-info/direct_url.json"))
        for path in [*scaffolding, folder / ".lock", *origins]:
            path.unlink(missing_ok=True)
        site_packages_of(folder).parent.rename((folder / PACKAGES).parent)
        if layer.kind == "heavy":  # the image is their cache
            self.cache.drop(pin.key for pin in layer.pins if pin.key not in kept_before)

    def _list_gpus(self) -> str:
        lines: list[str] = []
        try:
            with container.start(self.engine, self.base, self.scratch.name, None, self.gpus) as started:
                if started.execute(GPU_QUERY, lines.append, {}):
                    raise FarmError("nvidia-smi finds none in a container.")
        except FarmError as error:
            cure = "Install the NVIDIA Container Toolkit on the engine's machine, or leave --gpus out."
            raise FarmError(f"--gpus {self.gpus}: there is no such GPU: {error} {cure}") from None
        return "".join(lines)


def _link_to_shared_packages(python: Path) -> None:
    own = site_packages_of(python)
    shared = python / PACKAGES
    shared.parent.mkdir()
    own.rename(shared)
    own.symlink_to(os.path.relpath(shared, own.parent))
