"""The results.json in the folder that --out names, which another command may be writing too."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from torchfarm.facts.results.merge import added_to, have_different_owners, is_selection, merge
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import RESULTS, read_results, stamp_of, write_results
from torchfarm.support.errors import BadInput
from torchfarm.support.files import check_folder, locked_folder


class OutFolder:
    def __init__(self, path: Path) -> None:
        """Refuses a folder whose results.json cannot be read, and so must not be replaced."""
        check_folder(path, "--out")
        self.path = path
        self._file = path / RESULTS
        self._last_seen = stamp_of(self._file)
        self.earlier = self._read()
        """The results that the folder held when this command began."""
        self._of_others: Results | None = None

    def forget_other_projects(self, results: Results) -> None:
        """Forgets the earlier results if they are another project's, and so no baseline or history for these."""
        if have_different_owners(self.earlier, results):
            self.earlier = Results()

    @contextmanager
    def writing(self, results: Results, adds: bool = False) -> Iterator[Results]:
        """Replaces the earlier results, and yields all that the file then holds, while no other command can write.

        What another command wrote meanwhile stays. So do the earlier ones, beside a selection or with `adds`.
        """
        with locked_folder(self.path):
            if stamp_of(self._file) != self._last_seen:
                self._of_others = self._read()
            if adds or is_selection(results):
                results = added_to(self.earlier, results)
            if self._of_others:
                results = merge([self._of_others, results])
            write_results(results, self._file)
            self._last_seen = stamp_of(self._file)
            yield results

    def _read(self) -> Results:
        try:
            return read_results(self._file) if self._file.exists() else Results()
        except BadInput as error:
            raise BadInput(f"{error} To write a new one here, move it away; or choose another --out.") from None
