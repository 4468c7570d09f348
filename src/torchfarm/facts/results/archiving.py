"""Merges new results into an archive."""

from pathlib import Path

from torchfarm.facts.results.archive import INDEX, SWEEP, write_archive
from torchfarm.facts.results.changes import replacing
from torchfarm.facts.results.merge import merge
from torchfarm.facts.results.records import Results
from torchfarm.facts.results.storage import RESULTS, read_results
from torchfarm.support.errors import BadInput


def add_to_archive(new: Results, folder: Path, replace: bool = False) -> Results:
    """Returns what it then holds. A results.json in the folder is taken in, since readers would prefer it."""
    if any(place.exists() and not place.is_dir() for place in (folder, *folder.parents)):
        raise BadInput(f"--archive {folder}: is a file, or lies below one. Name a folder.")
    if (folder / INDEX).exists() and not (folder / SWEEP).exists():
        raise BadInput(f"--archive {folder}: has an {INDEX} without a {SWEEP}. Restore that, or name another folder.")
    files = [path for path in (folder / SWEEP, folder / RESULTS) if path.exists()]
    held = merge(map(read_results, files))
    incoming = new if replace else merge([held, new])
    kept = replacing(incoming, held)
    try:
        write_archive(kept, folder)
    except OSError as error:
        raise BadInput(f"--archive {folder}: cannot be written ({error.strerror}).") from None
    (folder / RESULTS).unlink(missing_ok=True)
    return kept
