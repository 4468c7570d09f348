"""Leads uv past PyTorch's index, for the packages that are not PyTorch's.

uv takes a package from the first index that has it. So a small index on disk goes first, whose pages link to the files
on the right one. That works wherever PyTorch's index was named: in the matrix, a requirements file or uv's settings.
"""

import html
import re
import subprocess
import threading
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchfarm.farm.resolve.package_index import PackageIndex
from torchfarm.farm.resolve.pages import File
from torchfarm.farm.resolve.uv import RESOLVER_LOG, Uv, without_logging
from torchfarm.support.files import digest, stat_tree, write_atomically
from torchfarm.support.processes import map_in_threads
from torchfarm.support.secrets.credentials import without_login

_WANTED = re.compile(r"^DEBUG Adding (?:direct dependency|transitive dependency for \S+): ([a-z0-9-]+)", re.M)


class Detours:
    def __init__(self, index: PackageIndex, parent: Path) -> None:
        self.index = index
        # uv files its wheels under their index's address, so this one stays the same between runs.
        addresses = [without_login(address) for address in index.settings.indexes]
        self.folder = parent / f"index-{digest(addresses)}"
        self._current: set[str] = set()
        self._mutex = threading.Lock()

    def state(self) -> dict[str, int]:
        """Tells when each package's page was written, by this run or another."""
        files = stat_tree(self.folder)
        return {Path(path).parent.name: status.st_mtime_ns for path, status in files if path.endswith("index.html")}

    def update(self, names: Iterable[str]) -> None:
        with self._mutex:
            map_in_threads(self._update, set(names) - self._current)

    def _update(self, name: str) -> None:
        path = self.folder / name / "index.html"
        page = self._page_for(name)
        if page is None:
            path.unlink(missing_ok=True)
        elif not path.exists() or path.read_bytes() != page.encode():
            write_atomically(path, page)
        self._current.add(name)

    def _page_for(self, name: str) -> str | None:
        with self.index.where_we_get_in():
            if self.index.needs_detour(name):
                return "<!DOCTYPE html>\n" + "".join(map(_link, self.index.files(name)))
        return None


@dataclass(frozen=True)
class DetouredUv(Uv):
    detours: Detours = field(kw_only=True)

    def attempt(self, *arguments: str | Path, timeout: float | None = None) -> subprocess.CompletedProcess[str]:
        """Runs uv, and again for as long as it meets a new detour: only uv can tell which packages it needs."""
        while True:
            before = self.detours.state()
            first = [self.detours.folder.as_uri()] if before else []
            leading = replace(self, indexes=(*first, *self.indexes), log=RESOLVER_LOG)
            answer = Uv.attempt(leading, *arguments, timeout=timeout)
            if answer.returncode == 0 and "compile" not in arguments:
                break
            wanted = _WANTED.findall(answer.stderr)
            self.detours.update(wanted)
            after = self.detours.state()
            if all(before.get(name) == after.get(name) for name in wanted):
                break
        if not self.log:
            answer.stderr = without_logging(answer.stderr)
        return answer


def _link(file: File) -> str:
    """Writes the link to a file, without the index's login, which uv adds by itself."""
    fragment = f"#sha256={file.sha256}" if file.sha256 else ""
    attributes = {
        "href": without_login(file.url) + fragment,
        "data-requires-python": file.requires_python,
        "data-upload-time": file.upload_time and file.upload_time.isoformat(),
        "data-size": file.size,
        "data-core-metadata": file.has_metadata and "true",
        "data-yanked": file.yanked and "true",
    }
    written = [f'{name}="{html.escape(str(value))}"' for name, value in attributes.items() if value]
    return f"<a {' '.join(written)}></a>\n"
