"""What the steps of one command share: where the project, the home and scratch space are, and the tools for them."""

import threading
from pathlib import Path

from torchfarm.farm.matrix.records import Block
from torchfarm.farm.matrix.requirement_files import indexes_in
from torchfarm.farm.matrix.requirements import fill_in
from torchfarm.farm.resolve.detours import DetouredUv, Detours
from torchfarm.farm.resolve.index_settings import read_settings
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.farm.resolve.uv import Uv
from torchfarm.support.home import Home


class Workspace:
    def __init__(self, folder: Path, home: Home, scratch: Path) -> None:
        self.folder = folder
        """The one that holds the matrix."""
        self.home = home
        self.scratch = scratch
        self.pythons = Pythons(home, scratch)
        self.indexes: dict[Uv, PackageIndex] = {}
        self._mutex = threading.Lock()
        self._detours: dict[Uv, Detours] = {}

    def uv(self, block: Block) -> Uv:
        uv = self._as_configured(block)
        index = self.index(block)
        may_hide_a_later_index = len(index.settings.indexes) > 1 and index.settings.first_only
        if not may_hide_a_later_index:
            return uv
        detours = self._detours.setdefault(uv, Detours(index, self.home.locks))
        return DetouredUv(uv.folder, uv.cache, uv.indexes, uv.from_files, detours=detours)

    def index(self, block: Block) -> PackageIndex:
        """Blocks with the same settings share one, and so the pages that it has read."""
        uv = self._as_configured(block)
        with self._mutex:
            if uv not in self.indexes:
                self.indexes[uv] = PackageIndex(read_settings(uv))
        return self.indexes[uv]

    def _as_configured(self, block: Block) -> Uv:
        addresses = tuple(map(fill_in, block.indexes))
        return Uv(self.folder, self.home.uv_cache, addresses, indexes_in(block.packages))
