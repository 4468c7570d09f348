"""The folder in which the farm keeps its state, and one run's scratch space in it."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from datetime import timedelta
from pathlib import Path

from platformdirs import user_cache_path

from torchfarm.support.errors import BadInput
from torchfarm.support.files import digest, locked, remove_tree

_KEPT_UNUSED = timedelta(days=30)
_CLAIM = ".alive"


class Home:
    def __init__(self) -> None:
        chosen = Path(os.environ.get("TORCHFARM_HOME") or user_cache_path("torchfarm")).expanduser().resolve()
        # A folder of our own, so that `clean` is safe whatever else TORCHFARM_HOME holds.
        self.root = chosen / "farm-1"
        self.name = digest(str(self.root))[:8]
        self.locks = self.root / "locks"
        self.sizes = self.root / "sizes"
        self.results = self.root / "results"
        self.pythons = self.root / "pythons"
        self.built = self.root / "built"
        self.seals = self.root / "seals"
        self.bytecode = self.root / "bytecode"
        self.downloads = self.root / "downloads"
        self.libraries = self.root / "libraries"
        self.logs = self.root / "logs"
        self.runs = self.root / "runs"
        self.wine = self.root / "wine"
        self.own_uv_cache = self.root / "uv"
        self.uv_cache = Path(os.environ.get("UV_CACHE_DIR") or self.own_uv_cache).expanduser().resolve()

    def check_for_search_paths(self, simulates: bool) -> None:
        """Refuses a home that would be cut in two in PATH, PYTHONPATH or the simulator's LD_LIBRARY_PATH."""
        for separator, name in {":": "colon", ";": "semicolon"}.items():
            if separator in str(self.root) and (simulates or separator == os.pathsep):
                cure = "Set TORCHFARM_HOME to a folder without one."
                raise BadInput(f"{self.root.parent}: has a {name}, which ends an entry of a search path. {cure}")

    def locked(self, name: str, shared: bool = False, wait: bool = True) -> AbstractContextManager[None]:
        return locked(self.root / "guards" / name, shared, wait)

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """Yields a folder for one run, after removing what killed runs left behind."""
        with self.locked("in-use", shared=True), ExitStack() as until_the_end:
            self.runs.mkdir(exist_ok=True)
            with self.locked("runs"):
                self._tidy()
                folder = Path(tempfile.mkdtemp(dir=self.runs))
                until_the_end.callback(remove_tree, folder)  # after the lock, since Windows removes no open file
                until_the_end.enter_context(locked(folder / _CLAIM))
            yield folder

    def _tidy(self) -> None:
        """Removes abandoned runs. If no other is alive, partial downloads and long unused entries go too."""
        for folder in self.runs.iterdir():
            if not _is_alive(folder):
                remove_tree(folder)
        if any(self.runs.iterdir()):
            return
        for partial in [*self.own_uv_cache.glob(".tmp*"), *self.own_uv_cache.glob("builds-*/*")]:
            remove_tree(partial)
        for entry in [*self.locks.glob("*"), *self.results.glob("*"), *self.built.glob("*")]:
            if time.time() - entry.stat().st_mtime > _KEPT_UNUSED.total_seconds():
                remove_tree(entry)


def _is_alive(run: Path) -> bool:
    try:
        with locked(run / _CLAIM, wait=False):
            return False
    except BlockingIOError:
        return True
    except OSError:  # it is removing its folder
        return False
