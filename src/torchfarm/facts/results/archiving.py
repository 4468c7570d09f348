"""Merges new results into an archive."""

from pathlib import Path

from torchfarm.facts.results.archive import INDEX, SWEEP, write_archive
from torchfarm.facts.results.changes import replacing
from torchfarm.facts.results.merge import added_to, is_selection, merge
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import RESULTS, read_results
from torchfarm.support.errors import BadInput
from torchfarm.support.files import check_folder, check_ours, locked_folder

_SIGNS = {INDEX: rb'\A\{\s*"format":\d+,(?s:.*)\n"tables":\{'}


def add_to_archive(new: Results, folder: Path, replace: bool = False) -> Results:
    """Adds results to an archive, and returns what it then holds.

    A results.json in the folder is taken in, since readers would prefer it.
    """
    check_folder(folder, "--archive")
    try:
        with locked_folder(folder):
            held = _held(folder)
            if not replace:
                new = merge([held, new])
            elif is_selection(new):
                new = added_to(held, new)
            kept = replacing(new, held)
            write_archive(kept, folder)
            (folder / RESULTS).unlink(missing_ok=True)
    except OSError as error:
        raise BadInput(f"--archive {folder}: cannot be written ({error.strerror}).") from None
    return kept


def _held(folder: Path) -> Results:
    if (folder / INDEX).exists() and not (folder / SWEEP).exists():
        raise BadInput(f"--archive {folder}: has an {INDEX} without a {SWEEP}. Restore that, or name another folder.")
    check_ours(folder, _SIGNS, "--archive")
    return merge(read_results(path) for path in (folder / SWEEP, folder / RESULTS) if path.exists())
