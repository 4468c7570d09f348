"""The files of a project that its tests see: all that plain pytest would, but for environments and caches."""

import io
import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Collection, Sequence
from functools import cached_property
from pathlib import Path

from dotenv.parser import parse_stream

from torchfarm.farm.source_files import MAX_FILES, is_generated, tracked_by_git
from torchfarm.support.errors import BadInput
from torchfarm.support.files import file_digest
from torchfarm.support.secrets.credentials import note_env
from torchfarm.support.units import show_size

MAX_BYTES = 2_000_000_000

# By the start of one file, torchfarm's outputs beside it. They change with each run, and would rerun every test.
_OUR_OUTPUTS = {
    "results.json": re.compile(
        r"results\.json|index\.html|table\.md|junit\.xml|badge\.svg|changes\.atom|contents(\.zip)?|files|\.collected\.json"
    ),
    "sweep.json": re.compile(r"sweep\.json|index\.json|cells|contents\.zip"),
}
_OUR_JSON = re.compile(rb'\{\s*"format": ?\d+,\s*"(project|cells)":|\{"plan_format":')
_DOTENV = re.compile(r"(?!.*\b(example|sample|template)\b)(\.env.*|.*\.env(\..*)?)")


class ProjectFiles:
    """Lists the files in `folders`. Those of `suites` keep even what looks like torchfarm's own output."""

    def __init__(self, folders: Sequence[Path], suites: Sequence[Path], left_out: Collection[Path]) -> None:
        self.top = folders[0]
        self.suites = [suite for suite in suites if suite != self.top]
        self.left_out = set(left_out)
        self.sizes: dict[Path, int] = {}
        """The size of each file, in bytes."""
        self.links: dict[Path, str] = {}
        self.empty_folders: list[Path] = []
        self.size = 0
        self._own_output = {_identity(os.fstat(descriptor)) for descriptor in (1, 2)}
        self._listed: set[Path] = set()
        for path in [*folders, *suites]:  # what is named counts, even in a folder that is left out
            self._add(path, above=())

    def copy(self, base: Path, target: Path) -> dict[Path, object]:
        """Copies the files, and returns by path all that could change an outcome.

        That is read from the copy, since the original may be edited meanwhile.
        """
        states: dict[Path, object] = dict.fromkeys(self.empty_folders)
        for path in [*self.empty_folders, *self.links, *self.sizes]:
            copy = target / path.relative_to(base)
            (copy if path in states else copy.parent).mkdir(parents=True, exist_ok=True)
            if path in self.links:
                copy.symlink_to(self.links[path])
                states[path] = self.links[path]
            elif path in self.sizes:
                shutil.copy2(path, copy)
                states[path] = file_digest(copy), os.access(copy, os.X_OK)
                if _DOTENV.fullmatch(path.name):  # tests may load it, and print what it holds
                    for line in parse_stream(io.StringIO(copy.read_text("utf-8-sig", "replace"))):
                        note_env(line.key or "", line.value or "")
        return states

    @cached_property
    def _tracked(self) -> set[Path]:
        """The files that git tracks, and the folders that lead to them."""
        return {path for file in tracked_by_git(self.top) for path in (file, *file.parents)}

    def _add_folder(self, folder: Path, above: tuple[Path, ...]) -> None:
        """Adds a folder's contents. `above` holds its parents, so that no link is followed in circles."""
        names = sorted(os.listdir(folder))
        if not names:
            self.empty_folders.append(folder)
        may_be_ours = not any(map(folder.is_relative_to, self.suites))
        outputs = [pattern for name, pattern in _OUR_OUTPUTS.items() if may_be_ours and _is_our_json(folder / name)]
        for name in names:
            path = folder / name
            is_ours = any(pattern.fullmatch(name) for pattern in outputs) or (may_be_ours and _is_our_json(path))
            is_made_by_a_tool = is_ours or is_generated(path)
            if name != ".git" and path not in self.left_out and (not is_made_by_a_tool or path in self._tracked):
                self._add(path, (*above, folder.resolve()))

    def _add(self, path: Path, above: tuple[Path, ...]) -> None:
        if path in self._listed:
            return
        self._listed.add(path)
        if path.is_symlink():
            target = Path(os.path.realpath(path))
            if target.is_relative_to(self.top) and path.parent == path.parent.resolve():
                self.links[path] = os.path.relpath(target, path.parent)
                return
            if target in above or not target.exists():
                self.links[path] = os.readlink(path)
                return
        if not os.access(path, os.R_OK | (os.X_OK if path.is_dir() else 0)):
            self.links[path] = "not readable"  # it is listed, and fails to open, as the original does
        elif path.is_dir():
            self._add_folder(path, above)
        elif stat.S_ISREG((status := path.stat()).st_mode) and _identity(status) not in self._own_output:
            self.sizes[path] = status.st_size
            self.size += status.st_size
            if self.size > MAX_BYTES or len(self.sizes) > MAX_FILES:
                raise self._too_large()

    def _too_large(self) -> BadInput:
        weights: Counter[str] = Counter()
        for path, size in self.sizes.items():
            weights[Path(os.path.relpath(path, self.top)).parts[0]] += size if self.size > MAX_BYTES else 1
        ((largest, _),) = weights.most_common(1)
        return BadInput(
            f"{self.top}: has more than the limit of {show_size(MAX_BYTES)} or {MAX_FILES:,} files, which each cell "
            f"gets a copy of. Name what no test reads in the matrix, as in `leave_out: [{largest}]`."
        )


def _identity(status: os.stat_result) -> tuple[int, int]:
    return status.st_dev, status.st_ino


def _is_our_json(path: Path) -> bool:
    if path.suffix != ".json" or not path.is_file() or not os.access(path, os.R_OK):
        return False
    with path.open("rb") as file:
        return _OUR_JSON.match(file.read(64)) is not None
