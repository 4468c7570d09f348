"""What the steps of one command share: where the project, the home and scratch space are, and the tools for them."""

from pathlib import Path

from torchfarm.facts.locks import Pin
from torchfarm.farm.matrix.records import Block
from torchfarm.farm.matrix.requirement_files import indexes_in
from torchfarm.farm.matrix.requirements import fill_in, filled_values
from torchfarm.farm.resolve.detours import DetouredUv, Detours
from torchfarm.farm.resolve.index_settings import read_settings
from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.projects import LocalPackages, contents_digest
from torchfarm.farm.resolve.pythons import Pythons
from torchfarm.farm.resolve.uv import Uv
from torchfarm.farm.resolve.uv_cache import has_pages
from torchfarm.farm.resolve.uv_pages import UvPages
from torchfarm.support.files import digest, write_atomically
from torchfarm.support.home import Home
from torchfarm.support.processes import Once
from torchfarm.support.secrets.scrub import Scrubber


class Workspace:
    def __init__(self, folder: Path, home: Home, scratch: Path) -> None:
        self.folder = folder
        """The folder that holds the matrix."""
        self.home = home
        self.scratch = scratch
        self.pythons = Pythons(home, scratch)
        self.local = LocalPackages(home, scratch)
        self._indexes = Once[PackageIndex]()
        self._uv_pages = Once[UvPages]()
        self._detours: dict[Uv, Detours] = {}

    def uv(self, block: Block) -> Uv:
        uv = self._as_configured(block)
        index = self.index(block)
        may_hide_a_later_index = len(index.settings.indexes) > 1 and index.settings.first_only
        if not may_hide_a_later_index:
            return uv
        detours = self._detours.setdefault(uv, Detours(index, self.home.locks))
        return DetouredUv(uv.folder, uv.cache, uv.indexes, uv.from_files, uv.build_constraints, detours=detours)

    def index(self, block: Block) -> PackageIndex:
        """Returns a block's index. Blocks with the same settings share one, and so the pages that it has read."""
        uv = self._as_configured(block)
        return self._indexes.get(uv, lambda: PackageIndex(read_settings(uv)))

    def uv_pages(self, block: Block) -> UvPages:
        index = self.index(block)
        return self._uv_pages.get(index, lambda: UvPages(index, has_pages(self.home.uv_cache)))

    def scrubber(self, block: Block) -> Scrubber:
        settings = self.index(block).settings
        secrets = [value for text in [*block.env.values(), *block.indexes] for value in filled_values(text)]
        home = self.home
        places = {"<project>": self.folder, "<farm>": home.root, "<run>": self.scratch, "<cache>": home.uv_cache}
        return Scrubber(places, [*settings.indexes, *settings.find_links], secrets)

    def project_wheel(self, project: Path, python: str, block: Block) -> Path:
        return self.local.wheel_of(project, self.pythons.get(python), self.uv(block))

    def is_as_locked(self, pin: Pin, python: str, block: Block) -> bool:
        """Whether a local project or wheel still has the contents that its pin names."""
        path = self.folder / str(pin.path)
        if path.is_dir() and not pin.source:
            return contents_digest(self.project_wheel(path, python, block)) in pin.hashes
        return path.exists() and self.local.copy_of(path)[1] in pin.hashes

    def _as_configured(self, block: Block) -> Uv:
        addresses = tuple(map(fill_in, block.indexes))
        constraints = self._file_of(block.build_constraints) if block.build_constraints else None
        return Uv(self.folder, self.home.uv_cache, addresses, indexes_in(block.packages), constraints)

    def _file_of(self, constraints: tuple[str, ...]) -> Path:
        path = self.home.locks / f"constraints-{digest(constraints)}.txt"
        if not path.exists():
            write_atomically(path, "\n".join(constraints))
        return path
