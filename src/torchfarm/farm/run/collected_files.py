"""Moves the files of `--collect` into the report, and lists them there, so that a later run deletes no others."""

import shutil
from collections.abc import Sequence
from pathlib import Path

from pydantic import TypeAdapter

from torchfarm.facts.results.out_folder import OutFolder
from torchfarm.facts.results.records import CellResult
from torchfarm.facts.results.storage import RESULTS
from torchfarm.support.files import check_folder, locked_folder, not_ours, remove_tree, stat_tree, write_atomically

_LISTING = TypeAdapter(dict[str, list[str]])


class CollectedFiles:
    def __init__(self, out: OutFolder, source: Path) -> None:
        """`source` is where the farm leaves them, in a folder for each cell."""
        self.out = out
        self.source = source
        self.folder = out.path / "files"
        self.seen: set[str] = set()
        self.listing = out.path / ".collected.json"
        is_of_an_early_release = "owner_is_known" not in out.earlier.model_fields_set
        if is_of_an_early_release and not self.listing.exists():
            self._list_those_of_early_releases()

    def check(self, cells: Sequence[str]) -> None:
        """Refuses to go on if the folder of one of these cells holds a file that no run put there."""
        listed = self._read()
        for cell in cells:
            check_folder(self.folder / cell, "--collect")
            if foreign := set(_files_in(self.folder / cell)).difference(listed.get(cell, ())):
                raise not_ours(self.folder / cell / min(foreign), "--out")

    def keep(self, entry: CellResult) -> None:
        """Replaces a cell's collected files by the new ones, once, when the first of its entries arrives."""
        is_first = entry.id not in self.seen
        self.seen.add(entry.id)
        if not is_first or entry.status == "error":
            return
        source, target = self.source / entry.id, self.folder / entry.id
        with locked_folder(self.out.path):
            self.check([entry.id])
            remove_tree(target)
            if new := _files_in(source):
                self._write(self._read() | {entry.id: new})
                shutil.copytree(source, target)
                remove_tree(source)

    def _list_those_of_early_releases(self) -> None:
        """Lists the files of early versions of torchfarm, which kept no list and wrote files before results."""
        cells = {entry.id for entry in self.out.earlier.cells if (self.folder / entry.id).is_dir()}
        if cells:
            written = (self.out.path / RESULTS).stat().st_mtime
            self._write({cell: _files_in(self.folder / cell, until=written) for cell in cells})

    def _read(self) -> dict[str, list[str]]:
        try:
            return _LISTING.validate_json(self.listing.read_bytes()) if self.listing.exists() else {}
        except ValueError:
            raise not_ours(self.listing, "--out") from None

    def _write(self, listed: dict[str, list[str]]) -> None:
        write_atomically(self.listing, _LISTING.dump_json(listed))


def _files_in(folder: Path, until: float = float("inf")) -> list[str]:
    paths = [Path(path) for path, status in stat_tree(folder) if status.st_mtime <= until]
    # A name need not be UTF-8.
    return sorted(str(path.relative_to(folder)).encode(errors="backslashreplace").decode() for path in paths)
